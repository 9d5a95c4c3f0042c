"""The compact description as agents of format 1 learned it. It knows BabyAI's keys and locks, and must not change."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from teduo_gym.abstraction.relevance import tiles_of
from teduo_gym.abstraction.words import VERBS, position
from teduo_gym.core import cells
from teduo_gym.core.cells import ANCHOR, DOOR, KEY, LOCKED, TARGET, color, is_lock, kind, status
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.language.goals import Clause
from teduo_gym.world.rooms import NO_ROOM, Tile, find_rooms

MAX_DOORS, MAX_OBSTACLES, MAX_KEYS, NEARBY = 6, 3, 2, 3  # these bound the description on any grid


class CompactV1:
    """Describes one episode. Each leg of an errand (to a key, with it, after it) has its own record of visits."""

    def __init__(self) -> None:
        self._legs: dict[tuple[object, ...], dict[int, int]] = {}
        self._clock = 0
        self._fetched: object = None  # the errand whose target has been in hand
        self.has_fetched = False
        self.rooms: dict[int, int] = {}  # room -> when the agent was last there, on this leg

    def note(self, marked: State, errand: Clause) -> int:
        """Record the agent's room, and return it."""
        self._marked, self._clause = marked, errand
        locks = marked.grid[is_lock(marked.grid)].tolist()
        with_key = kind(marked.hand) == KEY and color(marked.hand) in map(color, locks)
        self._fetched = errand if marked.hand & TARGET else self._fetched
        self.has_fetched = self._fetched == errand
        self.rooms = self._legs.setdefault((errand, self.has_fetched, with_key, len(locks)), {})
        room = find_rooms(marked.grid).room_of(marked)
        self._clock = self.rooms[room] = self._clock + 1
        return room

    def has_prospects(self) -> bool:
        present = np.bitwise_or.reduce(self._marked.grid, axis=None) | self._marked.hand
        return bool(present & TARGET and (present & ANCHOR or not self._clause.anchor))

    def describe(self) -> str:
        return " ".join([VERBS[self._clause.event], *_Scene(self._marked, self).words()])


@dataclass(frozen=True)
class _Sought:
    """All the tiles of one sort that matter to the goal, and the one that is described."""

    word: str
    tiles: list[Tile]
    shown: Tile


class _Scene:
    def __init__(self, state: State, visits: CompactV1) -> None:
        if state.hand & TARGET:  # one target is enough, so any others are mere objects
            state = replace(state, grid=state.grid & ~np.uint16(TARGET))
        self.state, self.visited, self.has_fetched = state, visits.rooms, visits.has_fetched
        self.rooms = find_rooms(state.grid)
        self.room = self.rooms.room_of(state)
        self.exits = self.rooms.exits[self.room]
        self.sought: list[_Sought] = []
        self.lock_colors: set[int] = set()
        self._seek("target", state.grid & TARGET)
        self._seek("anchor", state.grid & ANCHOR)
        self._seek_keys()

    def words(self) -> list[str]:
        state, words = self.state, []
        for verb, cell in (("holding", state.hand), ("facing", state.front)):
            if noun := self._noun(cell):
                words += [verb, *noun]
        words += ["threshold"] if (state.x, state.y) in self.exits else self._sides()
        for sought in self.sought:
            words += ["dropped"] * (sought.word == "target" and self.has_fetched)
            words += [sought.word, *self._position(sought.shown), *self._condition(sought.shown)]
        for door in self._doors():
            words += self._door(door)
        for tile in self._obstacles():
            words += [self._noun(state.at(*tile))[0], *self._position(tile)]
        return words

    def _sides(self) -> list[str]:
        words = []
        for side, right in (("left", -1), ("right", 1)):
            if kind(cell := self.state.at(*self.state.tile(0, right))) in (cells.WALL, cells.LAVA):
                words += [cells.kind_name(cell), side]
        return words

    def _seek(self, word: str, where: np.ndarray) -> None:
        if tiles := tiles_of(where):
            near = {self.room, *self.exits.values()}

            def remoteness(tile: Tile) -> tuple[bool, bool, bool, int]:
                rooms = self.rooms.at(tile)
                return (
                    bool(self._locks_on(tile)),
                    self.room not in rooms,
                    near.isdisjoint(rooms),
                    self._gap(tile),
                )

            self.sought.append(_Sought(word, tiles, min(tiles, key=remoteness)))

    def _seek_keys(self) -> None:
        """Keys are relevant if they share a colour with a lock on something relevant."""
        grid, hand = self.state.grid, self.state.hand
        for _ in range(MAX_KEYS):
            locks = [lock for sought in self.sought for lock in self._locks_on(sought.shown)]
            locks += [door for door in self._doors() if is_lock(grid.item(door))]
            if not (new := {color(grid.item(lock)) for lock in locks} - self.lock_colors):
                return
            self.lock_colors |= new
            if not (kind(hand) == KEY and color(hand) in new):
                self._seek("key", (kind(grid) == KEY) & np.isin(color(grid), list(new)))

    def _locks_on(self, tile: Tile) -> list[Tile]:
        """A locked door itself, or the doors of another room whose doors are all locked."""
        if is_lock(self.state.at(*tile)):
            return [tile]
        rooms = self.rooms.at(tile)
        doors = [] if self.room in rooms or not rooms else list(self.rooms.exits[rooms[0]])
        return doors if all(is_lock(self.state.at(*door)) for door in doors) else []

    def _doors(self) -> list[Tile]:
        """This room's doors, less those to empty dead ends. As in the paper, none if all is in here."""
        if all(self.room in self.rooms.at(sought.shown) for sought in self.sought):
            return []
        doors = [
            door
            for door, beyond in self.exits.items()
            if self._held_in(beyond) or len(self.rooms.exits[beyond]) > 1
        ]
        return sorted(doors, key=lambda door: (self._gap(door), self.state.offset(*door)))[:MAX_DOORS]

    def _door(self, door: Tile) -> list[str]:
        beyond = self.exits[door]
        words = [_door_word(self.state.at(*door)), *self._position(door), *self._blockage(door)]
        if held := self._held_in(beyond):
            words += ["to", *held]
        if beyond in self.visited:
            times = [self.visited[room] for room in self.exits.values() if room in self.visited]
            when = self.visited[beyond]
            words.append("last" if when == max(times) else "old" if when == min(times) else "seen")
        return words

    def _held_in(self, room: int) -> list[str]:
        return [s.word for s in self.sought if any(room in self.rooms.at(tile) for tile in s.tiles)]

    def _blockage(self, door: Tile) -> list[str]:
        """An object stands on this side of the door ("blocked"), or on the other ("jammed")."""
        sides = [(door[0] + dx, door[1] + dy) for dx, dy in HEADINGS]
        rooms = {self.rooms.index.item(tile) for tile in sides if cells.is_object(self.state.at(*tile))}
        return ["blocked"] * (self.room in rooms) + ["jammed"] * bool(rooms - {self.room})

    def _condition(self, tile: Tile) -> list[str]:
        cell = self.state.at(*tile)
        if self.room not in self.rooms.at(tile):
            return ["outside", "locked"] if self._locks_on(tile) else ["outside"]
        if tile in self.exits:
            return [_door_word(cell), *self._blockage(tile)]
        return []

    def _obstacles(self) -> list[Tile]:
        state = self.state
        described = {state.tile(1), *(sought.shown for sought in self.sought)}
        left, top = max(state.x - NEARBY, 0), max(state.y - NEARBY, 0)
        window = np.s_[left : state.x + NEARBY + 1, top : state.y + NEARBY + 1]
        solid = cells.is_object(state.grid[window]) | (kind(state.grid[window]) == cells.GOAL)
        found = tiles_of(solid & (self.rooms.index[window] == self.room))
        tiles = [tile for x, y in found if (tile := (x + left, y + top)) not in described]
        near = [tile for tile in tiles if self._gap(tile) <= NEARBY]
        return sorted(near, key=lambda tile: (self._gap(tile), state.offset(*tile)))[:MAX_OBSTACLES]

    def _noun(self, cell: int) -> list[str]:
        role = ["target"] if cell & TARGET else ["anchor"] if cell & ANCHOR else []
        if kind(cell) == DOOR:
            return [*role, _door_word(cell)]
        if kind(cell) == KEY and color(cell) in self.lock_colors:
            return [*role, "key"]
        if cells.is_object(cell):
            return role or ["object"]
        return role or [cells.kind_name(cell)] * (kind(cell) in (cells.WALL, cells.LAVA, cells.GOAL))

    def _position(self, tile: Tile) -> list[str]:
        """How far ahead and aside. For a door of this room, the direction of its wall comes first."""
        ahead, right = self.state.offset(*tile)
        inner = self.state.tile(ahead, right - 1 if right > 0 else right + 1)
        return position(
            ahead, right, bool(tile in self.exits and right and self.rooms.index[inner] != NO_ROOM)
        )

    def _gap(self, tile: Tile) -> int:
        return abs(tile[0] - self.state.x) + abs(tile[1] - self.state.y)


def _door_word(cell: int) -> str:
    if kind(cell) != DOOR or status(cell) == cells.OPEN:
        return "doorway"
    return "locked" if status(cell) == LOCKED else "door"
