"""The paper's description of a state: every feature, with its coordinates (Figures B.2 and B.3)."""

from collections import defaultdict

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.abstraction import OBSTACLE, abstract
from teduo_gym.core.state import State

COMPASS = ("east", "south", "west", "north")


def list_state(state: State, *, abstracted: bool = False) -> str:
    """One line for each sort of feature. `abstracted` takes a state that `Progress` has marked.

    >>> grid = np.array([[cells.EMPTY, cells.cell_of("key", "red")]], np.uint16)
    >>> print(list_state(State(grid, 0, 0, 1)))
    It is a 1 by 2 tiles grid.
    red key: (0,1)
    Inventory: nothing.
    The agent is at (0,0), facing south.
    """
    name = _abstract_name if abstracted else cells.name
    groups = defaultdict(list)
    for x, y in np.argwhere(state.grid != cells.EMPTY).tolist():
        groups[name(state.at(x, y))].append(f"({x},{y})")
    return "\n".join(
        [
            "It is a {} by {} tiles grid.".format(*state.grid.shape),
            *(f"{feature}: {' '.join(tiles)}" for feature, tiles in groups.items()),
            f"Inventory: {name(state.hand)}.",
            f"The agent is at ({state.x},{state.y}), facing {COMPASS[state.heading]}.",
        ]
    )


def _abstract_name(marked: int) -> str:
    if marked & cells.MARKS:
        role = "goal object" if marked & cells.TARGET else "goal location"
        return role if marked & cells.CONTENT == cells.EMPTY else f"{role}, {cells.name(marked)}"
    cell = int(abstract(np.array(marked, np.uint16)))
    if cells.kind(cell) == cells.DOOR and cells.status(cell) != cells.LOCKED:
        return f"{cells.status_name(cell)} door"
    return "obstacle" if cell == OBSTACLE else cells.name(cell)
