"""Step 2 as in the paper: tabular Q-learning on observed transitions only (section 3.2, appendix B.4)."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

DISCOUNT = 0.7
TOLERANCE = 1e-6


class Graph(NamedTuple):
    """Observed transitions, listed by the state that they lead to. The same for all goals with these states."""

    shape: tuple[int, int]  # states, actions
    bounds: NDArray[np.int32]  # (states + 1,) where each state's incoming transitions lie
    rows: NDArray[np.int32]  # each one's number, in the order that they were given
    states: NDArray[np.int32]
    actions: NDArray[np.uint8]
    shares: NDArray[np.float64]  # of all the outcomes of its state and action


@njit(cache=True, error_model="numpy")
def graph_of(
    states: NDArray[np.int32],
    actions: NDArray[np.uint8],
    next_states: NDArray[np.int32],
    repeats: NDArray[np.int64],
    shape: tuple[int, int],
) -> Graph:
    counts, bounds = np.zeros(shape, np.int32), np.zeros(shape[0] + 2, np.int32)
    for row in range(len(states)):
        counts[states[row], actions[row]] += repeats[row]
        bounds[next_states[row] + 2] += 1
    for state in range(shape[0]):
        bounds[state + 2] += bounds[state + 1]
    rows, shares = np.empty(len(states), np.int32), np.empty(len(states))
    sources, moves = np.empty_like(states), np.empty_like(actions)
    for row in range(len(states)):
        at = bounds[next_states[row] + 1]
        bounds[next_states[row] + 1] += 1
        rows[at], sources[at], moves[at] = row, states[row], actions[row]
        shares[at] = repeats[row] / counts[states[row], actions[row]]
    return Graph(shape, bounds[:-1], rows, sources, moves, shares)


@njit(cache=True)
def q_values(graph: Graph, rewards: NDArray[np.bool_], discount: float = DISCOUNT) -> NDArray[np.float64]:
    """The table that the paper's update converges to, given each transition's reward.

    Q(s, a) is the mean over the observed (s, a, s′) of 1 if rewarded, else discount × max Q(s′, ·).
    Values spread backwards from the rewards, so on deterministic data each state is handled once.
    The tolerance is relative, where the paper's is absolute: 0.7 ** 39 is already below it.
    """
    (size, _), bounds, rows, states, actions, shares = graph
    q, values, spread = np.zeros(graph.shape), np.zeros(size), np.zeros(size)  # the last: what was passed on
    queue, waiting, head, tail = np.empty(size + 1, np.int32), np.zeros(size, np.bool_), 0, 0  # a ring
    # The rewards come first, as if from one state that every rewarded transition leads to.
    first, end, gain, rewarded = 0, len(rows), 1.0, True
    while True:
        for at in range(first, end):
            if rewards[rows[at]] == rewarded:
                state, action = states[at], actions[at]
                q[state, action] += gain * shares[at]
                values[state] = max(values[state], q[state, action])
                if not waiting[state] and values[state] > spread[state] * (1 + TOLERANCE):
                    waiting[state], queue[tail] = True, state
                    tail = tail + 1 if tail < size else 0
        if head == tail:
            return q
        state, head = queue[head], (head + 1 if head < size else 0)
        first, end, rewarded = bounds[state], bounds[state + 1], False
        gain, spread[state], waiting[state] = discount * (values[state] - spread[state]), values[state], False


@njit(cache=True)
def number_states(keys: NDArray[np.uint64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Number well-mixed keys in order of appearance, and say where each first appears. Quicker than a sort."""
    size = 4
    while size < 2 * len(keys):
        size *= 2
    table, numbers = np.full(size, -1, np.int32), np.empty(len(keys), np.int32)
    firsts, count = np.empty(len(keys), np.int32), 0
    for row, key in enumerate(keys):
        slot = np.int64(key ^ key >> np.uint64(32)) & size - 1
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = slot + 1 & size - 1
        if table[slot] < 0:
            table[slot], numbers[row], firsts[count] = row, count, row
            count += 1
        else:
            numbers[row] = numbers[table[slot]]
    return numbers, firsts[:count]
