"""MiniGrid's encoding of a grid, kept up to date at a fraction of the cost."""

from itertools import compress, count
from operator import is_not
from typing import Any

import numpy as np
from minigrid.core.world_object import Wall
from numpy.typing import NDArray

from teduo_gym.core import cells

NOTHING = tuple(cells.unpack(cells.EMPTY).tolist())


class GridEncoder:
    """`Grid.encode`, redone only for what has moved or changed. Of a plain wall only the colour can change."""

    def __init__(self) -> None:
        self._slots: list[Any] = []
        self._plan = self._array = np.empty((0, 0, 3), np.uint8)  # the walls alone, and everything
        self._walls: dict[int, Wall] = {}  # by slot
        self._others: dict[int, Any] = {}
        self._colors: list[str] | None = None
        self._looks: list[tuple[int, int, int]] | None = None

    def encode(self, grid: Any) -> NDArray[np.uint8]:
        if self._plan.shape[:2] != (grid.width, grid.height):
            self._slots, self._walls, self._others, self._colors = [None] * len(grid.grid), {}, {}, None
        if grid.grid != self._slots:
            for slot in list(compress(count(), map(is_not, grid.grid, self._slots))):
                self._put(slot, grid.grid[slot])
        if (colors := [wall.color for wall in self._walls.values()]) != self._colors:
            blank = np.full((grid.width, grid.height, 3), NOTHING, np.uint8)
            self._plan, self._colors, self._looks = _drawn(blank, self._walls), colors, None
        if (looks := [thing.encode() for thing in self._others.values()]) != self._looks:
            self._array, self._looks = _drawn(self._plan, self._others), looks
        return self._array.copy()

    def _put(self, slot: int, thing: Any) -> None:
        if self._walls.pop(slot, None) or type(thing) is Wall:
            self._colors = None
        self._others.pop(slot, None)
        self._slots[slot], self._looks = thing, None
        if thing is not None:
            (self._walls if type(thing) is Wall else self._others)[slot] = thing


def _drawn(background: NDArray[np.uint8], things: dict[int, Any]) -> NDArray[np.uint8]:
    array = background.copy()
    if things:
        y, x = np.divmod(list(things), len(array))
        array[x, y] = [thing.encode() for thing in things.values()]
    return array
