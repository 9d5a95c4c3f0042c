"""A state and a clause as one short vector of flags, relative to the agent, that a small MLP can learn from."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.state import OUTSIDE, State
from teduo_gym.language.goals import Clause
from teduo_gym.world.events import Event
from teduo_gym.world.traits import Role, Traits

RADIUS = 2
_AHEAD, _RIGHT = np.indices((2 * RADIUS + 1,) * 2).reshape(2, -1) - RADIUS
_ROLES = [Role.HAZARD, Role.PORTABLE, Role.PUSHABLE, Role.GATE, Role.LOCK]
_MARKS = np.array([cells.TARGET, cells.ANCHOR])
_DISTANCES = np.array([1, 2, 3, 4, 6, 8, 12])
_EVENTS = np.array(list(Event))

SIZE = (len(_AHEAD) + 1) * (len(_MARKS) + 2 + len(_ROLES)) + len(_MARKS) * 4 * len(_DISTANCES) + len(_EVENTS)


def egocentric(marked: State, clause: Clause, traits: Traits) -> NDArray[np.uint8]:
    """`SIZE` zeros and ones: what each nearby tile and the hand hold, where the goal's things lie, and its event."""
    x, y = marked.tile(_AHEAD, _RIGHT)  # type: ignore[arg-type]
    width, height = marked.grid.shape
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    near = np.append(np.where(inside, marked.grid[x % width, y % height], OUTSIDE), marked.hand)
    parts = [
        near[:, None] & _MARKS != 0,
        _flags(traits, marked.hand & cells.CONTENT)[near & cells.CONTENT],
        *(_bearing(marked, mark) for mark in _MARKS),
        clause.event.value == _EVENTS,
    ]
    return np.concatenate(parts, axis=None).astype(np.uint8)


def _bearing(marked: State, mark: int) -> NDArray[np.bool_]:
    """Whether the nearest marked tile is at least so far ahead, behind, to the right and to the left."""
    ahead, right = marked.offset(*np.nonzero(marked.grid & mark))
    if not len(ahead):
        return np.zeros((4, len(_DISTANCES)), bool)
    # Ties go by the offset, and not by the compass, so that they fall alike whichever way the agent faces.
    nearest = np.lexsort([right, -ahead, abs(ahead) + abs(right)])[0]
    sides = np.array([ahead[nearest], -ahead[nearest], right[nearest], -right[nearest]])
    return sides[:, None] >= _DISTANCES


@lru_cache(maxsize=64)
def _flags(traits: Traits, hand: int) -> NDArray[np.bool_]:
    """For every cell: whether it is in the way, whether it is a lock, tool or trigger, and its role."""
    roles = traits.roles(hand)
    return np.column_stack([roles != Role.FLOOR, traits.matters, roles[:, None] == _ROLES])
