"""Step 2 as in the paper: tabular Q-learning on observed transitions only (section 3.2, appendix B.4)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

DISCOUNT = 0.7
TOLERANCE = 1e-7


@njit(cache=True)
def q_values(
    states: NDArray[np.int32],
    actions: NDArray[np.uint8],
    rewards: NDArray[np.bool_],
    next_states: NDArray[np.int32],
    repeats: NDArray[np.int64],
    shape: tuple[int, int],
    discount: float = DISCOUNT,
) -> NDArray[np.float64]:
    """The table that the paper's update converges to. The inputs have one entry for each transition.

    Q(s, a) is the mean over the observed (s, a, s′) of 1 if rewarded, else discount × max Q(s′, ·).
    Values spread backwards from the rewards, so on deterministic data each state is handled once.
    The tolerance is relative, where the paper's is absolute: 0.7 ** 39 is already below its 1e-6.
    """
    counts, q = np.zeros(shape, np.int32), np.zeros(shape)
    last_into, earlier_into = np.full(shape[0], -1, np.int32), np.empty(len(states), np.int32)
    for row in range(len(states)):
        counts[states[row], actions[row]] += repeats[row]
        if not rewards[row]:
            earlier_into[row], last_into[next_states[row]] = last_into[next_states[row]], row

    spread, waiting = np.zeros(shape[0]), np.zeros(shape[0], np.bool_)
    wave = []
    for hit in np.flatnonzero(rewards):
        q[states[hit], actions[hit]] += repeats[hit] / counts[states[hit], actions[hit]]
        wave.append(states[hit])
    while wave:
        current, wave = wave, wave[:0]
        for state in current:
            value = 0.0
            for action in range(shape[1]):
                value = max(value, q[state, action])
            gain, spread[state], waiting[state] = value - spread[state], value, False
            row = last_into[state] if gain else -1
            while row >= 0:
                before, action = states[row], actions[row]
                q[before, action] += discount * gain * repeats[row] / counts[before, action]
                if not waiting[before] and q[before, action] > spread[before] * (1 + TOLERANCE):
                    waiting[before] = True
                    wave.append(before)
                row = earlier_into[row]
    return q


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
