"""MiniGrid's picture of a grid, pixel for pixel, by looking tiles up and for many grids at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import ObservationError
from teduo_gym.core.state import State

Pixels = NDArray[np.uint8]

TILE_SIZE = 8


@dataclass(frozen=True)
class Scenes:
    """Grids of one size, each with an agent on it. Indexing takes or replaces rows."""

    grid: cells.Cells  # [n, width, height]
    position: NDArray[np.int64]  # [n, 2]
    heading: NDArray[np.int64]  # [n]

    @classmethod
    def of(cls, states: Sequence[State]) -> Scenes:
        return cls(
            np.stack([state.grid for state in states]),
            np.array([(state.x, state.y) for state in states], np.int64),
            np.array([state.heading for state in states], np.int64),
        )

    def __len__(self) -> int:
        return len(self.grid)

    def __getitem__(self, rows: Any) -> Scenes:
        return Scenes(self.grid[rows], self.position[rows], self.heading[rows])

    def __setitem__(self, rows: Any, other: Scenes) -> None:
        self.grid[rows], self.position[rows], self.heading[rows] = other.grid, other.position, other.heading

    def facing_east(self) -> Scenes:
        """Each square scene turned as a whole until its agent faces east."""
        grid, position = self.grid.copy(), self.position.copy()
        for turns in (1, 2, 3):
            rows = self.heading >= turns
            x, y = position[rows].T
            grid[rows] = grid[rows].swapaxes(1, 2)[:, :, ::-1]
            position[rows] = np.stack([y, grid.shape[1] - 1 - x], axis=1)
        return Scenes(grid, position, np.zeros_like(self.heading))


@dataclass(frozen=True)
class Mosaic:
    """Pictures stored as their distinct tiles and where each one goes."""

    tiles: Pixels  # [distinct, size, size, 3]
    layout: NDArray[np.intp]  # [n, rows, columns]

    def pixels(self) -> Pixels:
        """The pictures themselves: [n, rows × size, columns × size, 3]."""
        (count, rows, columns), size = self.layout.shape, self.tiles.shape[1]
        lines = self.tiles.reshape(-1, size * 3)
        which = self.layout[:, :, None, :] * size + np.arange(size)[:, None]
        return lines.take(which, axis=0).reshape(count, rows * size, columns * size, 3)


def mosaic(scenes: Scenes, tile_size: int = TILE_SIZE) -> Mosaic:
    # The bits that a goal's marks use elsewhere hold the agent's heading here, plus one.
    looks = (scenes.grid & cells.CONTENT).astype(np.intp)
    looks[np.arange(len(scenes)), *scenes.position.T] += (scenes.heading + 1) * cells.CODES
    distinct = np.flatnonzero(np.bincount(looks.ravel()) > 0) if looks.size > 4096 else np.unique(looks)
    return Mosaic(_tiles(tuple(distinct.tolist()), tile_size), distinct.searchsorted(looks.swapaxes(1, 2)))


def render(scenes: Scenes, tile_size: int = TILE_SIZE) -> Pixels:
    """What `env.get_frame(highlight=False, tile_size=tile_size)` gives, for every scene.

    >>> room = np.full((3, 2), cells.EMPTY, np.uint16)
    >>> render(Scenes.of([State(room, x=0, y=0, heading=0)])).shape
    (1, 16, 24, 3)
    """
    return mosaic(scenes, tile_size).pixels()


@lru_cache(maxsize=4096)
def tile(cell: int, heading: int | None = None, size: int = TILE_SIZE) -> Pixels:
    """The picture of one cell, with the agent on it if `heading` is given. Shared, so read-only."""
    try:
        thing = WorldObj.decode(*cells.unpack(cell).tolist())
    except (AssertionError, KeyError) as error:
        raise ObservationError(
            f"Cannot draw a {cells.name(cell)} from its encoding: only MiniGrid's own objects can be. "
            "For custom objects, use minigrid.wrappers.RGBImgObsWrapper."
        ) from error
    picture = Grid.render_tile(thing, agent_dir=heading, tile_size=size).astype(np.uint8)
    picture.flags.writeable = False
    return picture


@lru_cache(maxsize=256)
def _tiles(looks: tuple[int, ...], size: int) -> Pixels:
    parts = (divmod(look, cells.CODES) for look in looks)
    tiles = np.stack([tile(cell, agent - 1 if agent else None, size) for agent, cell in parts])
    tiles.flags.writeable = False
    return tiles
