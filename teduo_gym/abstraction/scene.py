"""The compact description of a state: a few dozen words, relative to the agent.

    put holding target anchor ahead nine left two outside door ahead three left one to anchor object right one

It states facts only: the goal's things and the means to them, the hand, what is near, this area's exits, what
the next areas hold and where the agent has been. It holds no route, path distance or suggested action.
docs/method.md lists every word.
"""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from teduo_gym.abstraction.relevance import Relevance, Sought, relevance_of, tiles_of
from teduo_gym.abstraction.words import VERBS, position
from teduo_gym.core import cells
from teduo_gym.core.cells import ANCHOR, CONTENT, EMPTY, TARGET, UNSEEN
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.language.goals import Clause
from teduo_gym.world.areas import NO_AREA, Exit, find_areas
from teduo_gym.world.events import Event
from teduo_gym.world.rooms import Tile
from teduo_gym.world.traits import Role, Traits

NOUNS = {
    Role.HAZARD: "hazard",
    Role.WALL: "wall",
    Role.FIXTURE: "fixed",
    Role.PORTABLE: "object",
    Role.PUSHABLE: "heavy",
    Role.GATE: "door",
    Role.LOCK: "locked",
}
WORDS = (
    *NOUNS.values(),
    *("holding", "facing", "threshold", "dropped", "done"),
    *("target", "anchor", "tool", "trigger", "container", "blocker", "unseen"),
    *("doorway", "gap", "outside", "to", "blocked", "jammed", "fits", "last", "seen", "old", "spent"),
)
MAX_OBSTACLES, NEARBY = 4, 3  # these, with Relevance's, bound the description on any grid


class Compact:
    """Describes one episode. Each leg of an errand (to a tool, with it, after it) has its own record of visits."""

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self._legs: dict[Hashable, tuple[State, np.ndarray]] = {}
        self._clock = 0
        self._fetched: Clause | None = None  # the clause whose target has been in hand

    def note(self, marked: State, clause: Clause) -> Hashable:
        self.marked, self.clause = marked, clause
        self._fetched = clause if marked.hand & TARGET else self._fetched
        traits, areas = self.traits, find_areas(marked.grid, self.traits)
        roles, area = traits.roles(EMPTY).take(marked.grid & CONTENT), areas.area_of(marked)
        leg = self._leg(locks=(marked.grid[roles == Role.LOCK] & CONTENT).tolist())
        earlier, visits = self._legs.get(leg) or (marked, np.zeros(marked.grid.shape, np.int32))
        self._visits = marked.adopt(visits, earlier, 0)
        self._legs[leg] = marked, self._visits
        self._clock += 1
        if area != NO_AREA:
            self._visits[areas.tile_in(area, marked.x, marked.y)] = self._clock
        # On a map, areas change as more is seen, so what counts is that some new thing has come into sight.
        if marked.frame:
            things = np.count_nonzero((roles != Role.FLOOR) & (roles != Role.WALL) & (roles != Role.UNSEEN))
            return leg, things, areas.doorways.item(marked.x, marked.y)
        around = roles[max(marked.x - 1, 0) : marked.x + 2, max(marked.y - 1, 0) : marked.y + 2]
        is_at_risk = not traits.rules.is_certain and Role.HAZARD in around
        return area, marked.pose if is_at_risk else None

    def has_prospects(self) -> bool:
        return relevance_of(self.marked, self.clause, self.traits).has_prospects

    def describe(self) -> str:
        relevance = relevance_of(self.marked, self.clause, self.traits)
        scene = _Scene(relevance, self._visits, self._fetched == self.clause)
        return " ".join([VERBS[self.clause.event], *scene.words()])

    def _leg(self, locks: list[int]) -> Hashable:
        marked = self.marked
        has_tool = any(marked.hand & CONTENT in self.traits.to_pass(lock).tools for lock in locks)
        has_found = bool(marked.frame and (marked.grid & TARGET).any())
        return self.clause, self._fetched == self.clause, has_tool, len(locks), has_found


class _Scene:
    def __init__(self, relevance: Relevance, visits: np.ndarray, has_fetched: bool) -> None:
        self.relevance, self.visits, self.has_fetched = relevance, visits, has_fetched
        self.state, self.areas, self.area = relevance.state, relevance.areas, relevance.area

    def words(self) -> list[str]:
        state, words = self.state, []
        for verb, cell in (("holding", state.hand), ("facing", state.front)):
            if nouns := self._nouns(cell):
                words += [verb, *nouns]
        words += ["blocker"] * self._is_blocker(state.tile(1))
        words += ["threshold"] if self.areas.doorways.item(state.x, state.y) else self._sides()
        for sought in self.relevance.sought:
            words += ["dropped"] * (sought.word == "target" and self.has_fetched)
            words += [sought.word, *self._position(sought.shown), *self._condition(sought)]
        for way_out in self.relevance.exits:
            words += self._exit(way_out)
        for tile in self._obstacles():
            noun = "blocker" if self._is_blocker(tile) else self._nouns(state.at(*tile))[0]
            words += [noun, *self._position(tile)]
        return words

    def _sides(self) -> list[str]:
        words = []
        for side, right in (("left", -1), ("right", 1)):
            cell = self.state.at(*self.state.tile(0, right))
            if (role := self.relevance.role(cell)) in (Role.WALL, Role.HAZARD) and not cell & cells.MARKS:
                words += [NOUNS[role], side]
        return words

    def _exit(self, way_out: Exit) -> list[str]:
        tile = self.relevance.nearest(way_out)
        words = [*self._passage(tile), *self._position(tile, way_out), *self._blockage(tile)]
        if held := self.relevance.held_in(way_out.beyond):
            words += ["to", *held]
        if when := self._last_visit(way_out.beyond):
            words += ["spent"] * self._is_spent(way_out)
            times = [
                time for other in self.areas.exits(self.area) if (time := self._last_visit(other.beyond))
            ]
            words.append("last" if when == max(times) else "old" if when == min(times) else "seen")
        return words

    def _is_spent(self, way_out: Exit) -> bool:
        """Whether the agent has been to, and seen, everywhere that the exit leads, but for empty dead ends."""
        relevance, behind = self.relevance, [way_out.beyond]
        for area in behind:
            if "unseen" in relevance.held_in(area):
                return False
            if not (self._last_visit(area) or relevance.is_dead_end(area)):
                return False
            for onward in self.areas.exits(area):
                cell = self.state.at(*onward.tiles[0])
                is_barred = relevance.role(cell) == Role.LOCK and not self._fit(cell)
                if not is_barred and onward.beyond not in (NO_AREA, self.area, *behind):
                    behind.append(onward.beyond)
        return True

    def _last_visit(self, area: int) -> int:
        return int(self.visits[self.areas.window(area)].max(initial=0))

    def _passage(self, tile: Tile) -> list[str]:
        cell = self.state.at(*tile)
        role = self.relevance.role(cell)
        if role not in (Role.FLOOR, Role.UNSEEN) and not (role == Role.HAZARD and cell & cells.MARKS):
            return [NOUNS[role], *self._fit(cell)]
        return ["doorway" if self.areas.doorways.item(tile) else "gap"]

    def _fit(self, cell: int) -> list[str]:
        return ["fits"] * (self.state.hand & CONTENT in self.relevance.traits.to_pass(cell & CONTENT).tools)

    def _blockage(self, door: Tile) -> list[str]:
        """Where something stands on this side of the door ("blocked"), and whether on the other ("jammed")."""
        if not self.areas.doorways.item(door) or door == (self.state.x, self.state.y):
            return []
        blockers = list(filter(self._is_blocker, ((door[0] + dx, door[1] + dy) for dx, dy in HEADINGS)))
        near = [tile for tile in blockers if self.areas.index.item(tile) == self.area]
        words = ["blocked", *self._position(near[0])] if near else []
        return words + ["jammed"] * (len(blockers) > len(near))

    def _is_blocker(self, tile: Tile) -> bool:
        is_loose = self.relevance.role(self.state.at(*tile)) in (Role.PORTABLE, Role.PUSHABLE)
        return is_loose and self.areas.beside_doorways.item(tile)

    def _condition(self, sought: Sought) -> list[str]:
        tile, aim = sought.shown, self.relevance.aim
        asks_for_a_state = sought.word == "target" and aim.event == Event.BECAME and not aim.wanted.all()
        words = ["done"] if asks_for_a_state and aim.wanted[self.state.at(*tile) & CONTENT] else []
        if not self.relevance.is_here(tile):
            return [*words, "outside", *["locked"] * bool(self.relevance.locks_on(tile))]
        if self.areas.doorways.item(tile):
            return [*words, *self._passage(tile), *self._blockage(tile)]
        return words

    def _obstacles(self) -> list[Tile]:
        """What stands in this area, and the hazards that border it if moves can go astray."""
        state, relevance = self.state, self.relevance
        left, top = max(state.x - NEARBY, 0), max(state.y - NEARBY, 0)
        window = np.s_[left : state.x + NEARBY + 1, top : state.y + NEARBY + 1]
        roles = relevance.roles.take(state.grid[window] & CONTENT)
        matters = (self.areas.index[window] == self.area) & (roles != Role.FLOOR) & (roles != Role.UNSEEN)
        if not relevance.traits.rules.is_certain:
            matters |= roles == Role.HAZARD
        described = {state.tile(1), *(sought.shown for sought in relevance.sought)}
        sides = state.tile(0, -1), state.tile(0, 1)
        described |= {tile for tile in sides if relevance.role(state.at(*tile)) in (Role.WALL, Role.HAZARD)}
        found = {(x + left, y + top) for x, y in tiles_of(matters)} - described
        near = [tile for tile in found if relevance.gap(tile) <= NEARBY]
        return sorted(near, key=lambda tile: (relevance.gap(tile), state.offset(*tile)))[:MAX_OBSTACLES]

    def _nouns(self, cell: int) -> list[str]:
        if cell in (EMPTY, UNSEEN):
            return []
        role = self.relevance.role(cell)
        named = ["target"] if cell & TARGET else ["anchor"] if cell & ANCHOR else []
        named += self.relevance.uses_of(cell & CONTENT)
        if self.relevance.traits.doors[cell & CONTENT] or role in (Role.GATE, Role.LOCK):
            return [*named, NOUNS.get(role, "doorway"), *self._fit(cell)]
        return named or ([NOUNS[role]] if role in NOUNS else [])

    def _position(self, tile: Tile, way_out: Exit | None = None) -> list[str]:
        """For an exit of this area, the direction of its side comes first."""
        if not way_out and self.areas.doorways.item(tile):
            way_out = next((own for own in self.areas.exits(self.area) if own.tiles[0] == tile), None)
        return position(
            *self.state.offset(*tile), bool(way_out and (way_out.heading - self.state.heading) % 2)
        )
