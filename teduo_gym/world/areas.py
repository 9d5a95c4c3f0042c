"""Cut a grid into rectangles and the exits between them. A room is one area, and a maze has one for each corridor.

Nothing in a rectangle is out of sight of anything else, so a position in it needs no route.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import ndimage

from teduo_gym.core import cells
from teduo_gym.core.geometry import grown
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.world.rooms import Tile
from teduo_gym.world.traits import Role, Traits

NO_AREA = -1
_FLOOR, _DOOR, _UNSEEN, _FIXTURE, _TERRAIN = range(5)  # from _TERRAIN on, one for each kind
_SIDES = ndimage.generate_binary_structure(2, 1)


class Exit(NamedTuple):
    tiles: tuple[Tile, ...]  # a doorway, or the next area's tiles along an open side
    beyond: int
    heading: int  # the side that it is on


@dataclass(frozen=True, eq=False)
class Areas:
    index: NDArray[np.int32]  # each tile's area; NO_AREA on walls and doorways
    bounds: NDArray[np.int64]  # (areas, 4): left, top, and the first tiles past the right and the bottom
    doorways: NDArray[np.bool_]  # doors, and one-tile gaps between two areas
    seen: NDArray[np.bool_]
    _exits: dict[int, list[Exit]] = field(default_factory=dict)

    def at(self, tile: Tile) -> list[int]:
        """The areas that a tile belongs to: its own, or those beside it."""
        if (own := self.index.item(tile)) != NO_AREA:
            return [own]
        return [
            area for dx, dy in HEADINGS if (area := self._index_at(tile[0] + dx, tile[1] + dy)) != NO_AREA
        ]

    def area_of(self, state: State) -> int:
        """The agent's area. In a doorway, the one that it faces, or else the one on its right."""
        around = (
            self._index_at(*state.tile(*offset)) for offset in ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1))
        )
        return next((area for area in around if area != NO_AREA), NO_AREA)

    def window(self, area: int) -> tuple[slice, slice]:
        left, top, right, bottom = self.bounds[area].tolist() if area != NO_AREA else (0, 0, 0, 0)
        return np.s_[left:right, top:bottom]

    def tile_in(self, area: int, x: int, y: int) -> Tile:
        """The area's tile that is nearest to this one."""
        left, top, right, bottom = self.bounds[area].tolist()
        return min(max(x, left), right - 1), min(max(y, top), bottom - 1)

    def exits(self, area: int) -> list[Exit]:
        if area not in self._exits:
            self._exits[area] = [] if area == NO_AREA else self._find_exits(*self.bounds[area].tolist())
        return self._exits[area]

    @cached_property
    def beside_doorways(self) -> NDArray[np.bool_]:
        return grown(self.doorways) & ~self.doorways

    @cached_property
    def frontier(self) -> NDArray[np.bool_]:
        """The unseen tiles next to a seen one that is no wall."""
        return grown(self._open) & ~self.seen

    @cached_property
    def outskirts(self) -> NDArray[np.bool_]:
        """The frontier, but for holes in what has been seen."""
        unseen = ndimage.label(~self.seen)[0]
        return self.frontier & (unseen == unseen[0, 0])  # a partial map has a margin

    def frontier_of(self, area: int) -> NDArray[np.bool_]:
        return self.frontier & grown(self.index == area)

    @cached_property
    def parts(self) -> NDArray[np.int32]:
        """Tiles have the same number if what has been seen joins them, walls apart."""
        return ndimage.label(self._open)[0]

    @cached_property
    def _open(self) -> NDArray[np.bool_]:
        return self.seen & (self.doorways | (self.index != NO_AREA))

    def _index_at(self, x: int, y: int) -> int:
        return self.index.item(x, y) if self._holds(x, y) else NO_AREA

    def _holds(self, x: int, y: int) -> bool:
        return 0 <= x < self.index.shape[0] and 0 <= y < self.index.shape[1]

    def _find_exits(self, left: int, top: int, right: int, bottom: int) -> list[Exit]:
        across, down, exits = range(left, right), range(top, bottom), []
        sides = (
            [(right, y) for y in down],
            [(x, bottom) for x in across],
            [(left - 1, y) for y in down],
            [(x, top - 1) for x in across],
        )
        for heading, ((dx, dy), side) in enumerate(zip(HEADINGS, sides, strict=True)):
            borders: dict[int, list[Tile]] = {}
            for x, y in side:
                if not self._holds(x, y):
                    break
                if self.doorways.item(x, y):
                    exits.append(Exit(((x, y),), self._index_at(x + dx, y + dy), heading))
                elif (beyond := self.index.item(x, y)) != NO_AREA:
                    borders.setdefault(beyond, []).append((x, y))
            exits += [Exit(tuple(tiles), beyond, heading) for beyond, tiles in borders.items()]
        return exits


def find_areas(grid: cells.Cells, traits: Traits) -> Areas:
    return _areas(_plans(traits).take(grid).tobytes(), grid.shape)


@lru_cache(maxsize=16)
def _plans(traits: Traits) -> NDArray[np.uint8]:
    """What every cell, marked or not, is in a floor plan. A hazard that the goal names is floor."""
    roles = traits.roles(cells.EMPTY)
    plans = np.select(
        [traits.doors, roles == Role.UNSEEN, roles == Role.FIXTURE, np.isin(roles, [Role.WALL, Role.HAZARD])],
        [_DOOR, _UNSEEN, _FIXTURE, _TERRAIN + cells.kind(cells.ALL).astype(int)],
    )
    marked = np.arange(1 << 16)
    is_sought = (marked & cells.MARKS != 0) & (roles[marked & cells.CONTENT] == Role.HAZARD)
    return np.where(is_sought, _FLOOR, plans[marked & cells.CONTENT]).astype(np.uint8)


@lru_cache(maxsize=2048)
def _areas(key: bytes, shape: tuple[int, int]) -> Areas:
    plan = np.frombuffer(key, np.uint8).reshape(shape)
    doors, seen = plan == _DOOR, plan != _UNSEEN
    floor = seen & ~doors & ~_structure(plan)
    if not seen.all():
        floor |= _presumed(floor, doors) & ~seen
    index, bounds, gaps = _rectangles(floor)
    return Areas(index, bounds, doors | gaps, seen)


def _presumed(floor: NDArray[np.bool_], doors: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """What is taken for floor until it is seen: the tiles that square off a room, and those behind a door."""
    presumed = np.zeros_like(floor)
    for room in ndimage.find_objects(ndimage.label(floor, _SIDES)[0]):
        presumed[room] = True
    for x, y in np.argwhere(doors).tolist():
        for dx, dy in HEADINGS:  # a partial map has a margin, so these tiles exist
            if floor.item(x - dx, y - dy):
                presumed[x + dx, y + dy] = True
    return presumed


@njit(cache=True)
def _structure(unpadded: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Terrain that touches its like or a door, and whatever is set in it. The rest merely stands in an area."""
    plan = np.zeros((unpadded.shape[0] + 2, unpadded.shape[1] + 2), np.uint8)
    plan[1:-1, 1:-1] = unpadded
    solid = np.zeros(plan.shape, np.bool_)
    for x, y in np.argwhere(plan >= _TERRAIN):
        around = plan[x - 1 : x + 2, y - 1 : y + 2]
        solid[x, y] = ((around == plan[x, y]) | (around == _DOOR)).sum() > 1
    inset = np.zeros(plan.shape, np.bool_)
    for x, y in np.argwhere(plan >= _FIXTURE):
        inset[x, y] = (solid[x - 1, y] and solid[x + 1, y]) or (solid[x, y - 1] and solid[x, y + 1])
    return (solid | inset)[1:-1, 1:-1]


@njit(cache=True)
def _rectangles(floor: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.bool_]]:
    """Cover the floor with rectangles, the largest first. A lone tile between two of them is a gap."""
    index, gaps, free = np.full(floor.shape, NO_AREA, np.int32), np.zeros(floor.shape, np.bool_), floor.copy()
    bounds, count = np.empty((floor.sum(), 4), np.int64), 0
    while free.any():
        found = _largest(free)
        for size, left, top, right, bottom in found:
            if 2 * size > found[0][0]:  # sizes are negative; smaller ones wait for what these leave over
                break
            if free[left:right, top:bottom].all():
                free[left:right, top:bottom] = False
                if size == -1 and _is_gap(floor, left, top):
                    gaps[left, top] = True
                else:
                    index[left:right, top:bottom], bounds[count] = count, (left, top, right, bottom)
                    count += 1
    return index, bounds[:count], gaps


@njit(cache=True)
def _largest(free: NDArray[np.bool_]) -> list[tuple[int, int, int, int, int]]:
    """The rectangles that cannot grow sideways or up, sorted. A line counts for less than a block of its size."""
    found, heights = [], np.zeros(free.shape[0] + 1, np.int64)
    for y in range(free.shape[1]):
        heights[:-1] = (heights[:-1] + 1) * free[:, y]
        stack = [(0, 0)]
        for x, height in enumerate(heights):
            left = x
            while stack[-1][1] > height:
                left, tall = stack.pop()
                found.append((-(x - left) * tall * min(x - left, tall, 2), left, y + 1 - tall, x, y + 1))
            if height > stack[-1][1]:
                stack.append((left, height))
    return sorted(found)


@njit(cache=True)
def _is_gap(floor: NDArray[np.bool_], x: int, y: int) -> bool:
    if not (0 < x < floor.shape[0] - 1 and 0 < y < floor.shape[1] - 1):
        return False
    return floor[x - 1, y] == floor[x + 1, y] != floor[x, y - 1] == floor[x, y + 1]
