"""Rooms as goals mean them: what MiniGrid's walls, lava and doors enclose, whatever its size and shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from teduo_gym.core import cells
from teduo_gym.core.state import HEADINGS, State

Tile = tuple[int, int]
NO_ROOM = -1
_FLOOR, _BARRIER, _DOOR, _UNSEEN = range(4)
_ROLE = np.zeros(cells.LARGEST[0] + 1, np.uint8)
_ROLE[[cells.WALL, cells.LAVA, cells.DOOR, cells.kind(cells.UNSEEN)]] = _BARRIER, _BARRIER, _DOOR, _UNSEEN


@dataclass(frozen=True, eq=False)
class Rooms:
    index: NDArray[np.int32]  # each tile's room; NO_ROOM on walls, lava and doorways
    doorways: NDArray[np.bool_]  # doors, and gaps in a line of wall or lava
    exits: dict[int, dict[Tile, int]]  # room -> doorway -> the room on its other side
    sides: dict[Tile, list[int]]  # doorway -> the rooms that it joins

    def at(self, tile: Tile) -> list[int]:
        """The rooms that a tile belongs to: one, or both sides of a doorway."""
        return self.sides.get(tile) or [self.index.item(tile)]

    def room_of(self, state: State) -> int:
        """The agent's room. In a doorway, the one that it faces, or else the one on its right."""
        width, height = self.index.shape
        for ahead, right in ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)):
            x, y = state.tile(ahead, right)
            if 0 <= x < width and 0 <= y < height and (room := self.index.item(x, y)) != NO_ROOM:
                return room
        return NO_ROOM

    def holding(self, things: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The floor of every room that one of these tiles belongs to."""
        rooms = {room for x, y in np.argwhere(things).tolist() for room in self.at((x, y))}
        return np.isin(self.index, list(rooms - {NO_ROOM}))

    def tiles_of(self, room: int) -> NDArray[np.bool_]:
        """A room's floor and doorways."""
        inside = self.index == room
        for doorway in self.exits[room]:
            inside[doorway] = True
        return inside


def find_rooms(grid: cells.Cells) -> Rooms:
    return _rooms(_ROLE[cells.kind(grid)].tobytes(), grid.shape)


@lru_cache(maxsize=4096)
def _rooms(plan: bytes, shape: tuple[int, int]) -> Rooms:
    roles = np.frombuffer(plan, np.uint8).reshape(shape)
    floor, solid = roles == _FLOOR, (roles == _BARRIER) | (roles == _DOOR)
    doorways = (roles == _DOOR) | floor & (_gaps(solid) | _gaps(solid.T).T)
    index = ndimage.label(floor & ~doorways)[0] + NO_ROOM
    exits: dict[int, dict[Tile, int]] = {room: {} for room in range(NO_ROOM, index.max() + 1)}
    sides = {}
    padded = np.pad(index, 1, constant_values=NO_ROOM)
    for x, y in np.argwhere(doorways).tolist():
        joined = sorted({padded.item(x + 1 + dx, y + 1 + dy) for dx, dy in HEADINGS} - {NO_ROOM})
        sides[x, y] = joined
        for room in joined:
            exits[room][x, y] = next((other for other in joined if other != room), NO_ROOM)
    return Rooms(index, doorways, exits, sides)


def _gaps(solid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Free tiles that interrupt a solid line along the first axis. A corridor's tiles do not."""
    width, height = solid.shape
    padded = np.pad(solid, 2)

    def shifted(dx: int, dy: int) -> NDArray[np.bool_]:
        return padded[2 + dx : 2 + dx + width, 2 + dy : 2 + dy + height]

    in_line = shifted(-1, 0) & shifted(1, 0) & (shifted(-2, 0) | shifted(2, 0))
    return in_line & ~(solid | shifted(0, -1) | shifted(0, 1))
