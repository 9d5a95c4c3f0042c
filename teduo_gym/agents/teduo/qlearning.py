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
        counts[states[row], actions[row]] += 1
        if not rewards[row]:
            earlier_into[row], last_into[next_states[row]] = last_into[next_states[row]], row

    spread, waiting = np.zeros(shape[0]), np.zeros(shape[0], np.bool_)
    wave = []
    for hit in np.flatnonzero(rewards):
        q[states[hit], actions[hit]] += 1 / counts[states[hit], actions[hit]]
        wave.append(states[hit])
    while wave:
        current, wave = wave, wave[:0]
        for state in current:
            value = q[state].max()
            gain, spread[state], waiting[state] = value - spread[state], value, False
            row = last_into[state] if gain else -1
            while row >= 0:
                before, action = states[row], actions[row]
                q[before, action] += discount * gain / counts[before, action]
                if not waiting[before] and q[before, action] > spread[before] * (1 + TOLERANCE):
                    waiting[before] = True
                    wave.append(before)
                row = earlier_into[row]
    return q


@njit(cache=True)
def number_states(keys: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Number well-mixed keys 0, 1, ... in order of first appearance. Several times quicker than a sort."""
    size = 2 * len(keys) + 1
    firsts, numbers, count = np.full(size, -1, np.int32), np.empty(len(keys), np.int32), 0
    for row, key in enumerate(keys):
        slot = np.int64(key % np.uint64(size))
        while firsts[slot] >= 0 and keys[firsts[slot]] != key:
            slot = (slot + 1) % size
        if firsts[slot] < 0:
            firsts[slot], numbers[row] = row, count
            count += 1
        else:
            numbers[row] = numbers[firsts[slot]]
    return numbers
