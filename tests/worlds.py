"""Small grids drawn as text."""

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.state import State

LEGEND = {
    "#": cells.cell_of("wall", "grey"),
    "~": cells.cell_of("lava", "red"),
    "*": cells.cell_of("goal", "green"),
    "o": cells.cell_of("ball", "red"),
    "x": cells.cell_of("box", "blue"),
    "k": cells.cell_of("key", "yellow"),
    "D": cells.cell_of("door", "green", "closed"),
    "L": cells.cell_of("door", "yellow", "locked"),
}


def world(picture, hand=None):
    """The agent is one of > v < ^."""
    rows = picture.split()
    grid = np.array([[LEGEND.get(mark, cells.EMPTY) for mark in row] for row in rows], np.uint16).T.copy()
    x, y, mark = next((x, y, m) for y, row in enumerate(rows) for x, m in enumerate(row) if m in ">v<^")
    return State(grid, x, y, ">v<^".index(mark), LEGEND.get(hand, cells.EMPTY))
