"""Step 2 as in the paper: tabular Q-learning on observed transitions only (section 3.2, appendix B.4).

Large arrays are made outside the compiled loops: NumPy asks for huge pages, and Numba does not.
"""

from typing import Any, NamedTuple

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


def graph_of(
    states: NDArray[np.int32],
    actions: NDArray[np.uint8],
    next_states: NDArray[np.int32],
    repeats: NDArray[np.int64],
    shape: tuple[int, int],
) -> Graph:
    blanks: Any = np.empty_like(states), np.empty_like(states), np.empty_like(actions), np.empty(len(states))
    graph = Graph(shape, np.zeros(shape[0] + 1, np.int32), *blanks)
    _fill(graph, np.zeros(shape, np.int32), states, actions, next_states, repeats)
    return graph


@njit(cache=True, error_model="numpy")
def _fill(
    graph: Graph,
    counts: NDArray[np.int32],
    states: NDArray[np.int32],
    actions: NDArray[np.uint8],
    next_states: NDArray[np.int32],
    repeats: NDArray[np.int64],
) -> None:
    """A counting sort."""
    _, bounds, rows, sources, moves, shares = graph
    for row in range(len(states)):
        counts[states[row], actions[row]] += repeats[row]
        bounds[next_states[row]] += 1
    for state in range(1, len(bounds)):
        bounds[state] += bounds[state - 1]
    for row in range(len(states) - 1, -1, -1):
        at = bounds[next_states[row]] - 1
        bounds[next_states[row]], rows[at], sources[at], moves[at] = at, row, states[row], actions[row]
        shares[at] = repeats[row] / counts[states[row], actions[row]]


def q_values(graph: Graph, rewards: NDArray[np.bool_], discount: float = DISCOUNT) -> NDArray[np.float64]:
    """The table that the paper's update converges to, given each transition's reward.

    Q(s, a) is the mean over the observed (s, a, s′) of 1 if rewarded, else discount × max Q(s′, ·).
    The tolerance is relative, where the paper's is absolute: 0.7 ** 39 is already below it.
    """
    q, (values, spread) = np.zeros(graph.shape), np.zeros((2, graph.shape[0]))
    _spread(graph, rewards.take(graph.rows), discount, q, values, spread)
    return q


@njit(cache=True)
def _spread(
    graph: Graph,
    rewards: NDArray[np.bool_],
    discount: float,
    q: NDArray[np.float64],
    values: NDArray[np.float64],
    spread: NDArray[np.float64],
) -> None:
    """Pass each gain in a state's value back to the states before it. `spread` is what has been passed on.

    States are numbered as they appear, so one sweep from last to first follows whole episodes, in memory's order.
    """
    (size, _), bounds, _, states, actions, shares = graph
    waiting = np.zeros(size, np.bool_)

    def add(at: int, gain: float) -> None:
        state, action = states[at], actions[at]
        q[state, action] += gain * shares[at]
        values[state] = max(values[state], q[state, action])
        waiting[state] |= values[state] > spread[state] * (1 + TOLERANCE)

    for at in range(len(rewards)):
        if rewards[at]:
            add(at, 1.0)
    while waiting.any():
        for state in range(size - 1, -1, -1):
            if waiting[state]:
                gain = discount * (values[state] - spread[state])
                spread[state], waiting[state] = values[state], False
                for at in range(bounds[state], bounds[state + 1]):
                    if not rewards[at]:
                        add(at, gain)


def number_states(keys: NDArray[np.uint64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Number well-mixed keys in order of appearance, and say where each first appears. Quicker than a sort."""
    numbers, firsts = np.empty((2, len(keys)), np.int32)
    table = np.full(2 << len(keys).bit_length(), -1, np.int32)
    return numbers, firsts[: _number(keys, table, numbers, firsts)]


@njit(cache=True)
def _number(
    keys: NDArray[np.uint64], table: NDArray[np.int32], numbers: NDArray[np.int32], firsts: NDArray[np.int32]
) -> int:
    count, mask = 0, len(table) - 1
    for row, key in enumerate(keys):
        slot = np.int64(key ^ key >> np.uint64(32)) & mask
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = slot + 1 & mask
        if table[slot] < 0:
            table[slot], numbers[row], firsts[count] = row, count, row
            count += 1
        else:
            numbers[row] = numbers[table[slot]]
    return count
