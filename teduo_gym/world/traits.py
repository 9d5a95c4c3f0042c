"""What each thing is to the agent, and what it takes to pass or change it. All of it follows from the rules.

A tool is whatever a rule wants in the hand, and a trigger whatever must be worked first, somewhere else.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, KIND, SORT, UNSEEN, alike
from teduo_gym.world.abilities import CARRIED, PUSHED, SEEN, STOCK, Abilities, Ability
from teduo_gym.world.events import Event
from teduo_gym.world.rules import Rules, table_of
from teduo_gym.world.ways import How, Way, find_ways


class Role(IntEnum):
    FLOOR = 0
    HAZARD = 1  # stepping on it ends the episode
    WALL = 2  # nothing can be done with it
    FIXTURE = 3  # it changes, but stays in the way
    PORTABLE = 4
    PUSHABLE = 5
    GATE = 6  # it gives way to the agent alone
    LOCK = 7  # it gives way to a tool or a trigger
    UNSEEN = 8


class Means(NamedTuple):
    """Any one of these will do."""

    tools: frozenset[int] = frozenset()
    triggers: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.tools or self.triggers)

    def __or__(self, other: Means) -> Means:
        return Means(self.tools | other.tools, self.triggers | other.triggers)


@lru_cache(maxsize=16)
def traits_of(rules: Rules) -> Traits:
    return Traits(rules)


class Traits:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.ways = rules, find_ways(rules)
        self._on: dict[int, list[Way]] = defaultdict(list)
        for way in self.ways:
            if way.is_sure and way.how != How.MADE:
                self._on[way.cell].append(way)
        self._passable = {EMPTY}
        while more := {c for c in self._on if c not in self._passable and self._clearing(c)}:
            self._passable |= more
        self.to_pass, self.to_make = cache(self._to_pass), cache(self._to_make)
        self.roles = cache(self._roles)

    def __reduce__(self) -> tuple[object, ...]:
        return traits_of, (self.rules,)  # its caches cannot be sent to a worker

    def ways_to(self, event: Event, cell: int, wanted: np.ndarray | None = None) -> list[Way]:
        """The sure ways to do to a cell what the event needs done. `wanted` is as in `Aim`."""
        ways = self._on.get(cell, [])
        if event in (Event.GONE, Event.BECAME):
            # Failing a direct way, any change of state may lead on to one.
            changes = [way for way in ways if way.how == How.CHANGED]
            steps = [way for way in changes if alike(cell, way.result)]
            if event == Event.GONE:
                return [way for way in changes if way not in steps] or steps
            return [way for way in steps if wanted is None or wanted[way.result]] or steps
        moves = (How.TAKEN, How.PUSHED) if event & PUSHED else (How.TAKEN,) if event & CARRIED else ()
        return [way for way in ways if way.how in moves]

    def means(self, ways: Iterable[Way]) -> Means:
        """Nothing, if the agent alone can take one of the ways."""
        found = Means()
        for way in ways:
            triggers = {way.lever} - {way.cell, EMPTY} | self._awaited(way)
            if not (own := Means(frozenset({way.hand} - {EMPTY}), frozenset(triggers))):
                return own
            found |= own
        return found

    def containers(self, missing: frozenset[int]) -> frozenset[int]:
        """What may turn out to hold one of these. What came out by chance in one colour may do so in any."""
        sorts = {cell & SORT for cell in missing}
        by_chance = (way for way in self._creations if not way.is_sure)
        return frozenset(way.lever for way in by_chance if way.result & SORT in sorts)

    @cached_property
    def doors(self) -> NDArray[np.bool_]:
        """For every cell, whether its kind can be passed in one state and is opened from another."""
        opened = {
            w.cell & KIND
            for c in self._on
            for w in self._clearing(c)
            if w.how == How.CHANGED and alike(c, w.result)
        }
        return np.isin(cells.ALL & KIND, list(opened))

    @cached_property
    def made(self) -> NDArray[np.bool_]:
        """For every cell, whether it surely comes of something else."""
        return np.isin(cells.ALL, [way.result for way in self._creations if way.is_sure])

    @cached_property
    def matters(self) -> NDArray[np.bool_]:
        """For every cell, whether it is a lock, or a means to pass or change something else."""
        table = self.roles(EMPTY) == Role.LOCK
        for cell, ways in self._on.items():
            for means in (self.to_pass(cell), self.means(way for way in ways if way.how == How.CHANGED)):
                table[list(means.tools | means.triggers)] = True
        return table

    @cached_property
    def abilities(self) -> Abilities:
        found: dict[str, Ability] = {}
        for name, number in self.rules.vocabulary.kinds.items():
            if sorts := {sort for sort in self.rules.sorts - {EMPTY} if cells.kind(sort) == number}:
                ability = self._ability(number, stands=bool(sorts & self.rules.standable))
                # Data in which a stock thing was never touched leave its goals unreached, not unreadable.
                found[name] = STOCK.get(name, ability) if ability.events == SEEN else ability
        return {**STOCK, **found}

    def _ability(self, kind: int, stands: bool) -> Ability:
        events, states = SEEN | Event.STANDING_ON * stands, set()
        for way in (way for way in self.ways if cells.kind(way.cell) == kind):
            events |= {How.TAKEN: CARRIED, How.PUSHED: PUSHED}.get(way.how, 0)
            if way.how == How.CHANGED and alike(way.cell, way.result):
                events |= Event.BECAME
                states.add(cells.status(way.result))
            elif way.how == How.CHANGED:
                events |= Event.GONE
        return Ability(Event(events), frozenset(states))

    @cached_property
    def _creations(self) -> list[Way]:
        """The ways that leave a thing which was not there, surely or by chance."""
        return [
            w
            for w in self.ways
            if w.how in (How.CHANGED, How.MADE) and w.result != EMPTY and not alike(w.cell, w.result)
        ]

    def _clearing(self, cell: int) -> list[Way]:
        return [
            way for way in self._on.get(cell, ()) if way.how != How.CHANGED or way.result in self._passable
        ]

    def _to_pass(self, cell: int) -> Means:
        return self.means(self._clearing(cell))

    def _to_make(self, missing: frozenset[int]) -> Means:
        """What surely brings one of these about: the thing to work, and what to work it with."""
        ways = [way for way in self._creations + self._refills if way.is_sure and way.result in missing]
        tools, triggers = frozenset(way.hand for way in ways), frozenset(way.lever for way in ways)
        return Means(tools - {EMPTY}, triggers - {EMPTY})

    @cached_property
    def _refills(self) -> list[Way]:
        return [way for way in self.ways if way.how == How.CHANGED and way.cell == way.hand]

    def _awaited(self, way: Way) -> set[int]:
        """The cells to change, so that what the way awaits comes true."""
        return {
            other.cell
            for mask, value, must_match in way.awaits
            for other in self.ways
            if other.cell != way.cell
            and (other.cell & mask == value) != must_match
            and (other.how != How.ENTERED if not must_match else other.result & mask == value)
        }

    def _roles(self, hand: int) -> NDArray[np.uint8]:
        """Every cell's role. A kind that the data lack is taken for what MiniGrid calls it: an object, or scenery."""
        known = table_of(self.rules.sorts) | table_of(way.result & SORT for way in self.ways)
        roles = np.where(cells.is_object(cells.ALL) & ~known, Role.PORTABLE, Role.WALL).astype(np.uint8)
        roles[table_of(self.rules.deadly)] = Role.HAZARD
        for cell in self._on:
            ways = self._clearing(cell)
            hows = {way.how for way in ways}
            if How.TAKEN in hows or How.PUSHED in hows:
                roles[cell] = Role.PORTABLE if How.TAKEN in hows else Role.PUSHABLE
            elif any(way.how == How.ENTERED and way.hand in (EMPTY, hand) for way in ways):
                roles[cell] = Role.FLOOR
            elif ways:
                roles[cell] = Role.LOCK if self.to_pass(cell) else Role.GATE
            elif roles[cell] != Role.HAZARD:
                roles[cell] = Role.FIXTURE
        roles[[EMPTY, UNSEEN]] = Role.FLOOR, Role.UNSEEN
        return roles
