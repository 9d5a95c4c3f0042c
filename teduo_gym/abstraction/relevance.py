"""What in a state matters to a clause: its things, the means that the rules say they need, and the exits."""

from __future__ import annotations

from collections.abc import Iterable, Set
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core.cells import ANCHOR, CONTENT, EMPTY, MARKS, TARGET, kind
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.language.goals import Clause
from teduo_gym.language.marks import aim_of
from teduo_gym.world.areas import NO_AREA, Exit, find_areas
from teduo_gym.world.events import ANCHORED, Aim, Event
from teduo_gym.world.rooms import Tile
from teduo_gym.world.traits import Means, Role, Traits

MAX_EXITS, MAX_MEANS, MAX_TILES = 6, 3, 64
_ROLES = list(Role)


class Sought(NamedTuple):
    """All the tiles of one sort that matter, and the one that is described."""

    word: str
    areas: frozenset[int]
    shown: Tile
    how_many: int


class Relevance:
    def __init__(self, state: State, aim: Aim, traits: Traits) -> None:
        if state.hand & TARGET:  # one target is enough, so any others are mere objects
            state = state.holding(state.grid & ~np.uint16(TARGET), state.hand)
        self.state, self.aim, self.traits = state, aim, traits
        self.roles = traits.roles(state.hand & CONTENT)
        self.areas = find_areas(state.grid, traits)
        self.area = self.areas.area_of(state)
        self._here = {self.area, *self.areas.at((state.x, state.y))}
        self.sought: list[Sought] = []
        self._content = state.grid & CONTENT
        self._uses: dict[int, str] = {}
        self._locks: dict[int, list[Tile]] = {}  # for each area, its exits if all are locked
        self._met: set[Means] = set()

        absent = 0
        for word, mark in (("target", TARGET), ("anchor", ANCHOR))[: 1 + bool(aim.event & ANCHORED)]:
            absent |= 0 if self._seek(word, state.grid & mark) or state.hand & mark else mark
        self._missing = set(np.flatnonzero(aim.marks & absent).tolist()) if absent else set()
        self._seek_means(self._needs())
        named = len(self.sought)
        if absent:
            self._seek_means([traits.to_make(frozenset(self._missing))])
        if state.frame and (absent or self._missing or not self._is_joined()):
            self._seek("unseen", self._worth_a_look(state.frame.wanderers))
            self._seek_means(self._needs())
        if self._missing and not self._can_look_further():
            self._seek_cells("container", traits.containers(frozenset(self._missing)))
        self.has_prospects = not absent or len(self.sought) > named
        """False if the clause names something that is not there, and there is nowhere left to look."""

    def role(self, cell: int) -> Role:
        return _ROLES[self.roles.item(cell & CONTENT)]

    def uses_of(self, content: int) -> list[str]:
        return [self._uses[content]] if content in self._uses else []

    def gap(self, tile: Tile) -> int:
        return abs(tile[0] - self.state.x) + abs(tile[1] - self.state.y)

    def is_here(self, tile: Tile) -> bool:
        """Whether it is in the agent's area or, from a doorway, on either side."""
        return not self._here.isdisjoint(self.areas.at(tile))

    def nearest(self, way_out: Exit) -> Tile:
        return min(way_out.tiles, key=self.gap)

    def held_in(self, area: int) -> list[str]:
        return list(dict.fromkeys(sought.word for sought in self.sought if area in sought.areas))

    @property
    def exits(self) -> list[Exit]:
        """This area's, less those to empty dead ends. As in the paper, none if all that matters is in here."""
        if all(self.is_here(sought.shown) for sought in self.sought):
            return []
        exits = [way_out for way_out in self.areas.exits(self.area) if not self.is_dead_end(way_out.beyond)]
        exits.sort(key=lambda way_out: (self.gap(tile := self.nearest(way_out)), self.state.offset(*tile)))
        return exits[:MAX_EXITS]

    def is_dead_end(self, area: int) -> bool:
        return len(self.areas.exits(area)) <= 1 and not self.held_in(area)

    def locks_on(self, tile: Tile) -> list[Tile]:
        """A lock itself, or the exits of another area whose exits are all locked."""
        if self._must_be_opened(self.state.at(*tile)):
            return [tile]
        locks = [] if self.is_here(tile) else [self._locks_of(area) for area in self.areas.at(tile)]
        return min(locks, key=len, default=[])

    def narrowed(self) -> State:
        """Where the description picks one target or anchor in this area, all others of its sort are unmarked."""
        grid = self.state.grid
        for sought in self.sought:
            mark = np.uint16({"target": TARGET, "anchor": ANCHOR}.get(sought.word, 0))
            if mark and sought.how_many > 1 and self.is_here(sought.shown):
                grid = grid & ~mark
                grid[sought.shown] |= mark
        return self.state.holding(grid, self.state.hand)

    def unseen_nearby(self) -> NDArray[np.bool_] | None:
        """The unseen tile that the description picks, if it is in this area."""
        for sought in self.sought:
            if sought.word == "unseen" and self.is_here(sought.shown):
                tiles = np.zeros(self.state.grid.shape, bool)
                tiles[sought.shown] = True
                return tiles
        return None

    def _must_be_opened(self, cell: int) -> bool:
        """A lock that is only to be faced, or to have something put beside it, is none to this clause."""
        is_only_a_place = cell & ANCHOR or (cell & TARGET and self.aim.event == Event.FACING)
        return self.role(cell) == Role.LOCK and not is_only_a_place

    def _locks_of(self, area: int) -> list[Tile]:
        if area not in self._locks:
            doors = [way_out.tiles[0] for way_out in self.areas.exits(area)]
            self._locks[area] = doors * all(self.role(self.state.at(*door)) == Role.LOCK for door in doors)
        return self._locks[area]

    def _worth_a_look(self, wanderers: Set[int]) -> NDArray[np.bool_]:
        """What wanders off leaves a hole in the map, again and again. Those come last, unless it is what is sought."""
        if wanderers and wanderers.isdisjoint(map(kind, self._missing)) and self.areas.outskirts.any():
            return self.areas.outskirts
        return self.areas.frontier

    def _can_look_further(self) -> bool:
        has_means = self.state.hand & CONTENT in self._uses or any(
            sought.word in ("tool", "trigger") for sought in self.sought
        )
        return any(s.word == "unseen" and (has_means or not self.locks_on(s.shown)) for s in self.sought)

    def _seek(self, word: str, where: np.ndarray) -> bool:
        if not (tiles := tiles_of(where)):
            return False
        homes = {tile: self.areas.at(tile) for tile in sorted(tiles, key=self.gap)[:MAX_TILES]}

        def remoteness(tile: Tile) -> tuple[bool, bool, bool, int]:
            return (
                bool(self.locks_on(tile)),
                self._here.isdisjoint(homes[tile]),
                self._near.isdisjoint(homes[tile]),
                self.gap(tile),
            )

        areas = frozenset(area for own in homes.values() for area in own)
        self.sought.append(Sought(word, areas, min(homes, key=remoteness), len(tiles)))
        return True

    def _seek_cells(self, word: str, contents: frozenset[int]) -> bool:
        for content in contents:
            self._uses.setdefault(content, word)
        table = np.zeros(CONTENT + 1, bool)
        table[list(contents)] = True
        return bool(contents) and self._seek(word, table.take(self._content))

    def _seek_means(self, needs: Iterable[Means]) -> None:
        """Each means may itself be locked away, need a tool, or have to be made first."""
        queue = list(needs)
        for means in queue:
            if not means or means in self._met or len(self._met) == MAX_MEANS:
                continue
            self._met.add(means)
            is_held = self.state.hand & CONTENT in means.tools
            if is_held:
                self._uses[self.state.hand & CONTENT] = "tool"
            elif means.tools and not self._seek_cells("tool", means.tools):
                self._missing |= means.tools
                queue.append(self.traits.to_make(means.tools))
            self._seek_cells("trigger", means.triggers)
            queue += self._needs()

    def _needs(self) -> list[Means]:
        """For the event itself, for the locks on what is sought, and for those in the way here."""
        state, traits, needs = self.state, self.traits, []
        targets = [state.at(*sought.shown) for sought in self.sought if sought.word == "target"]
        targets += [state.hand] if state.hand & TARGET else []
        if self.aim.event not in (Event.FACING, Event.STANDING_ON, Event.IN_ROOM_OF):
            needs += [
                traits.means(traits.ways_to(self.aim.event, cell & CONTENT, self.aim.wanted))
                for cell in targets
            ]
        groups = [self.locks_on(sought.shown) for sought in self.sought]
        groups += [[self.nearest(way_out)] for way_out in self.exits]
        for tiles in groups:
            pooled = Means()
            for tile in tiles:
                cell = state.at(*tile)
                is_only_faced = cell & TARGET and self.aim.event == Event.FACING
                if self.role(cell) == Role.LOCK and not is_only_faced:
                    pooled |= traits.to_pass(cell & CONTENT)
            needs.append(pooled)
        return needs + self._barriers

    @cached_property
    def _barriers(self) -> list[Means]:
        """For locks that are no doors, such as water or thickets, which may be in the way anywhere."""
        is_barrier = (self.traits.roles(EMPTY) == Role.LOCK) & ~self.traits.doors
        if not is_barrier.any():
            return []
        barriers = self._content[is_barrier.take(self._content) & (self.state.grid & MARKS == 0)]
        return [self.traits.to_pass(cell) for cell in np.unique(barriers).tolist()]

    @cached_property
    def _near(self) -> set[int]:
        return {self.area, *(way_out.beyond for way_out in self.areas.exits(self.area))} - {NO_AREA}

    def _is_joined(self) -> bool:
        """Whether what has been seen joins the agent to all that is sought."""
        parts = self.areas.parts
        own = parts.item(self.state.x, self.state.y)
        return all(
            any(parts.item(x + dx, y + dy) == own for dx, dy in ((0, 0), *HEADINGS))
            for x, y in (sought.shown for sought in self.sought)
        )


@lru_cache(maxsize=256)
def relevance_of(marked: State, clause: Clause, traits: Traits) -> Relevance:
    """Cached by the state's identity, as a teacher and the description both ask."""
    return Relevance(marked, aim_of(clause), traits)


def tiles_of(where: np.ndarray) -> list[Tile]:
    return [divmod(at, where.shape[1]) for at in where.ravel().nonzero()[0].tolist()]
