"""One grid cell as one integer, and MiniGrid's names for what it holds.

Bits, high to low: three marks that a goal puts on the grid, one unused, kind (5), colour (4), state (3).
The helpers work alike on integers, on arrays and inside Numba.
"""

from typing import Any

import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

Cells = NDArray[np.uint16]

LARGEST = (31, 15, 7)  # kind, colour, state
CODES = 1 << 12
CONTENT = CODES - 1
KIND, COLOR, STATUS = 31 << 7, 15 << 3, 7  # the bits of each field
SORT = KIND | STATUS  # all but the colour
ROOM, TARGET, ANCHOR = 1 << 13, 1 << 14, 1 << 15  # ROOM is on the tiles of a room that is to be entered
MARKS = TARGET | ANCHOR

ACTIONS = tuple(action.name for action in Actions)
DONE = int(Actions.done)
AGENT = OBJECT_TO_IDX["agent"]  # the last of MiniGrid's own kinds
WALL, DOOR, KEY, LAVA, GOAL = (OBJECT_TO_IDX[name] for name in ("wall", "door", "key", "lava", "goal"))
OPEN, CLOSED, LOCKED = (STATE_TO_IDX[name] for name in ("open", "closed", "locked"))
EMPTY, UNSEEN = (OBJECT_TO_IDX[name] << 7 for name in ("empty", "unseen"))
SCENERY = ("unseen", "empty", "wall", "floor", "door", "goal", "lava", "agent")
"""Kinds that the word "object" does not cover."""


@register_jitable
def kind(cell: Any) -> Any:
    return cell >> 7 & 31


@register_jitable
def color(cell: Any) -> Any:
    return cell >> 3 & 15


@register_jitable
def status(cell: Any) -> Any:
    return cell & 7


@register_jitable
def alike(one: Any, other: Any) -> Any:
    """Whether two cells could hold the same thing, perhaps in another state."""
    return (one ^ other) & (KIND | COLOR) == 0


ALL = np.arange(CODES, dtype=np.uint16)
"""Every unmarked cell, to make tables over."""
_TRIPLES = np.stack([kind(ALL), color(ALL), status(ALL)], axis=-1).astype(np.uint8)
_PLACE_VALUES = np.array([1 << 7, 1 << 3, 1], np.uint16)


def pack(triples: ArrayLike) -> Cells:
    """Turn MiniGrid's (kind, colour, state) triples, on the last axis, into cells."""
    return np.asarray(triples, np.uint16) @ _PLACE_VALUES


def unpack(cells: ArrayLike) -> NDArray[np.uint8]:
    return _TRIPLES.take(np.asarray(cells) & CONTENT, axis=0)


def cell_of(kind_name: str, color_name: str = "red", state_name: str = "open") -> int:
    """
    >>> name(cell_of("door", "blue", "locked"))
    'locked blue door'
    """
    return int(pack([OBJECT_TO_IDX[kind_name], COLOR_TO_IDX[color_name], STATE_TO_IDX[state_name]]))


def kind_name(cell: int) -> str:
    return _name_in(OBJECT_TO_IDX, kind(cell))


def status_name(cell: int) -> str:
    return _name_in(STATE_TO_IDX, status(cell))


def name(cell: int) -> str:
    if cell & CONTENT == EMPTY:
        return "nothing"
    words = f"{_name_in(COLOR_TO_IDX, color(cell))} {kind_name(cell)}"
    return f"{status_name(cell)} {words}" if kind(cell) == DOOR else words


def is_lock(cells: Any) -> Any:
    return cells & SORT == DOOR << 7 | LOCKED


def is_object(cells: Any) -> Any:
    """Whether each cell holds what BabyAI calls an object: a key, ball, box or a custom kind."""
    return _IS_OBJECT[kind(cells)]


_IS_OBJECT = ~np.isin(np.arange(LARGEST[0] + 1), [OBJECT_TO_IDX[name] for name in SCENERY])


def _name_in(table: dict[str, int], index: int) -> str:
    # MiniGrid's tables are read live because custom envs add their own kinds and colours to them.
    return next((name for name, value in table.items() if value == index), "unknown")
