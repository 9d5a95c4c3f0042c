"""The paper's description of a state: every feature, with its coordinates (Figures B.2 and B.3)."""

from collections import defaultdict
from functools import lru_cache, partial

import numpy as np

from teduo_gym.abstraction.levelling import OBSTACLE, abstract
from teduo_gym.core import cells
from teduo_gym.core.state import State
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.world.traits import Traits

COMPASS = ("east", "south", "west", "north")


def list_state(state: State, vocabulary: Vocabulary | None = None, traits: Traits | None = None) -> str:
    """One line for each sort of feature. With `traits`, a state that `Progress` has marked is abstracted.

    >>> grid = np.array([[cells.EMPTY, cells.cell_of("key", "red")]], np.uint16)
    >>> print(list_state(State(grid, 0, 0, 1)))
    It is a 1 by 2 tiles grid.
    red key: (0,1)
    Inventory: nothing.
    The agent is at (0,0), facing south.
    """
    vocabulary = vocabulary or Vocabulary()
    name = partial(_abstract_name, vocabulary, traits) if traits else vocabulary.name
    filled = state.grid & ~np.uint16(cells.ROOM) != cells.EMPTY
    contents, tiles = state.grid[filled].tolist(), _coordinates(*state.grid.shape)[filled].tolist()
    names, groups = {cell: name(cell) for cell in set(contents)}, defaultdict(list)
    for cell, tile in zip(contents, tiles, strict=True):
        groups[names[cell]].append(tile)
    return "\n".join(
        [
            "It is a {} by {} tiles grid.".format(*state.grid.shape),
            *(f"{feature}: {' '.join(tiles)}" for feature, tiles in groups.items()),
            f"Inventory: {name(state.hand)}.",
            f"The agent is at ({state.x},{state.y}), facing {COMPASS[state.heading]}.",
        ]
    )


@lru_cache(maxsize=16)
def _coordinates(width: int, height: int) -> np.ndarray:
    return np.array([[f"({x},{y})" for y in range(height)] for x in range(width)], object)


def _abstract_name(vocabulary: Vocabulary, traits: Traits, marked: int) -> str:
    if marked & cells.MARKS:
        role = "goal object" if marked & cells.TARGET else "goal location"
        return role if marked & cells.CONTENT == cells.EMPTY else f"{role}, {vocabulary.name(marked)}"
    cell = int(abstract(np.array(marked, np.uint16), traits))
    is_plain_door = traits.doors[cell] and not traits.matters[cell]
    return "obstacle" if cell == OBSTACLE else vocabulary.name(cell, colored=not is_plain_door)
