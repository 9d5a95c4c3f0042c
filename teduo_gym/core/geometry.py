"""Tiles and headings, for compiled code."""

import numpy as np
from numba import njit

from teduo_gym.core.cells import Cells
from teduo_gym.core.state import HEADINGS, OUTSIDE

inner = njit(cache=True, _nrt=False)
"""For small functions that make no array. Counting references to their arguments would double their time."""

_MOVES = np.array(HEADINGS)  # Numba would index a tuple by branching


@inner
def cell_at(grid: Cells, x: int, y: int) -> int:
    return int(grid[x, y]) if 0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] else OUTSIDE


@inner
def tile_at(x: int, y: int, heading: int, ahead: int, right: int) -> tuple[int, int]:
    dx, dy = _MOVES[heading, 0], _MOVES[heading, 1]
    return x + ahead * dx - right * dy, y + ahead * dy + right * dx
