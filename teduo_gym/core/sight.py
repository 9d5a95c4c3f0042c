"""MiniGrid's partial view: a square before the agent, in which walls and shut doors hide what is behind them."""

from typing import NamedTuple

import numpy as np
from numba import njit

from teduo_gym.core.cells import CONTENT, DOOR, EMPTY, OPEN, UNSEEN, WALL, Cells, kind, status
from teduo_gym.core.geometry import inner, tile_at
from teduo_gym.core.state import OUTSIDE, State


class View(NamedTuple):
    image: Cells  # (size, size), with the agent in the middle of the last row, facing up
    heading: int | None  # the compass, if the observation has one

    @classmethod
    def of(cls, state: State, size: int) -> "View":
        """What MiniGrid would show of a whole state."""
        image = _seen(state.grid, *state.pose, size)
        image[size // 2, -1] = state.hand
        return cls(image, state.heading)

    @property
    def hand(self) -> int:
        held = self.image.item(len(self.image) // 2, -1)
        return EMPTY if held == UNSEEN else held


@inner
def view_tile(x: int, y: int, heading: int, size: int, across: int, down: int) -> tuple[int, int]:
    """The tile that a cell of the image shows."""
    return tile_at(x, y, heading, size - 1 - down, across - size // 2)


@inner
def fill_window(window: Cells, grid: Cells, x: int, y: int, heading: int, outside: int) -> None:
    for across in range(len(window)):
        for down in range(len(window)):
            u, v = view_tile(x, y, heading, len(window), across, down)
            is_inside = 0 <= u < grid.shape[0] and 0 <= v < grid.shape[1]
            window[across, down] = grid[u, v] & CONTENT if is_inside else outside


@inner
def is_opaque(cell: int) -> bool:
    return kind(cell) == WALL or (kind(cell) == DOOR and status(cell) != OPEN)


@inner
def fill_visible(visible: np.ndarray, window: Cells) -> None:
    """As `Grid.process_vis`: light spreads along each row in both directions, and on to the next."""
    size = len(window)
    visible[:] = False
    visible[size // 2, size - 1] = True
    for down in range(size - 1, -1, -1):
        for step in (1, -1):
            for across in range(size - 1) if step == 1 else range(size - 1, 0, -1):
                if visible[across, down] and not is_opaque(window[across, down]):
                    visible[across + step, down] = True
                    if down:
                        visible[across, down - 1] = visible[across + step, down - 1] = True


@njit(cache=True)
def _seen(grid: Cells, x: int, y: int, heading: int, size: int) -> Cells:
    window, visible = np.empty((size, size), np.uint16), np.empty((size, size), np.bool_)
    fill_window(window, grid, x, y, heading, OUTSIDE)
    fill_visible(visible, window)
    return np.where(visible, window, np.uint16(UNSEEN))


@njit(cache=True)
def mark_shown(tiles: np.ndarray, shown: np.ndarray, x: int, y: int, heading: int) -> None:
    """Set the tiles that a view shows from a pose. `shown` is a mask over its image."""
    for across in range(len(shown)):
        for down in range(len(shown)):
            u, v = view_tile(x, y, heading, len(shown), across, down)
            if shown[across, down] and 0 <= u < tiles.shape[0] and 0 <= v < tiles.shape[1]:
                tiles[u, v] = True


@njit(cache=True)
def mark_visible(
    tiles: np.ndarray, grid: Cells, x: int, y: int, heading: int, size: int, x_rays: bool
) -> None:
    """Set the tiles that are in view. `x_rays` is MiniGrid's `see_through_walls`."""
    mark_shown(tiles, (_seen(grid, x, y, heading, size) != UNSEEN) | x_rays, x, y, heading)
