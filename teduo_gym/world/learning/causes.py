"""Tell what the agent caused from what changes by itself.

A change that comes about as often whatever the action is the world's own doing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, SORT, UNSEEN
from teduo_gym.core.state import HEADINGS
from teduo_gym.world.effects import ANYWHERE, FRONT, OFFSETS
from teduo_gym.world.steps import Steps

BY_ITSELF = 0.2  # of a change's mean rate, which the median action must reach
STANDS_OUT = 4.0  # how many times the median action's rate makes a change this action's doing after all
FEW = 30  # an action played fewer times says nothing about rates


class Causes(NamedTuple):
    """One entry for each edit, in `places` and `caused`."""

    places: NDArray[np.int64]  # relative to the agent, or ANYWHERE
    caused: NDArray[np.bool_]
    restless: frozenset[int]  # the sorts that come, go or change by themselves


def find_causes(steps: Steps) -> Causes:
    step = steps.data.edits[:, 0]
    x, y, old, new = steps.edits[:, :4].T
    ahead, right = relative(steps.pose[step], x, y)
    places = np.full(len(step), ANYWHERE)
    for place, offset in enumerate(OFFSETS):
        places[(ahead == offset[0]) & (right == offset[1])] = place

    seen = (old != UNSEEN) & (new != UNSEEN)
    change = (old & SORT).astype(np.int64) << 12 | new & SORT
    rate, median, mean = _rates(change, steps.action[step], steps.action)
    ambient = seen & (median > BY_ITSELF * mean)
    rate, median, _ = _rates(change << 8 | places & 255, steps.action[step], steps.action)
    hand, held = steps.hand[step], steps.held[step]
    handled = (places == FRONT) & (hand != held) & ((new == hand) | (old == held))
    near = abs(ahead) + abs(right) <= 1
    caused = seen & (~ambient | handled | (near & (rate > STANDS_OUT * median) & (rate > 1 / FEW)))
    # Nothing says where a thing will appear far away, as when what was eaten grows again.
    caused &= (old != EMPTY) | (right == 0) & (places != ANYWHERE) | near
    restless = np.union1d(old[ambient], new[ambient]) & SORT
    return Causes(places, caused, frozenset(restless.tolist()) - {EMPTY})


def relative(poses: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each tile lies ahead of its pose, and to the right of it."""
    dx, dy = np.array(HEADINGS)[poses[:, 2]].T
    east, south = x.astype(np.int64) - poses[:, 0], y.astype(np.int64) - poses[:, 1]
    return east * dx + south * dy, south * dx - east * dy


def _rates(changes: np.ndarray, actions: np.ndarray, played: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each edit, how often its like comes with its action, with the median action and with the mean one."""
    distinct, which = np.unique(changes, return_inverse=True)
    counts = np.zeros((len(distinct), len(cells.ACTIONS)))
    np.add.at(counts, (which, actions), 1)
    totals = np.bincount(played, minlength=len(cells.ACTIONS))
    rates = counts / totals.clip(1)
    known = np.sort(rates[:, totals >= min(FEW, totals.max())], axis=1)
    median = known[:, (known.shape[1] - 1) // 2] * (known.shape[1] > 2)
    return rates[which, actions], median[which], known.mean(axis=1)[which]
