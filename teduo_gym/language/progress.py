"""Follow a goal through an episode: where its things are, and which clauses are done."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import State
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.marks import ROLES, aim_of
from teduo_gym.language.things import OPENING, Thing
from teduo_gym.world.events import Aim, Event, describe_step
from teduo_gym.world.rooms import find_rooms
from teduo_gym.world.rules import Rules
from teduo_gym.world.trail import Trail


class Progress:
    """Tracks a goal from observations alone. `verdicts` are step 1's, for clauses that were judged otherwise."""

    def __init__(self, goal: Goal, start: State, verdicts: Mapping[Clause, np.ndarray] | None = None) -> None:
        self.goal, self.state = goal, start
        self.aims: dict[Clause, Aim] = {clause: aim_of(clause) for clause in goal.clauses}
        for clause, aim in self.aims.items():
            if verdicts and clause in verdicts:
                self.aims[clause] = aim._replace(verdicts=verdicts[clause])
        self._followed = {
            t: clause for clause in goal.clauses for t in clause.things if t.is_placed or t.state
        }
        for thing in self._followed:
            _check_tile(thing, start)
        self._trail = Trail(start) if self._followed else None
        self._began = self._locate()
        self._stages = [list(stage) for stage in goal.stages]
        self._marked = {clause: self._mark(clause) for clause in self.aims}

    @property
    def pending(self) -> list[Clause]:
        """The clauses that can be worked on now."""
        return self._stages[0]

    @property
    def clause(self) -> Clause:
        """The clause to work on: the first that is pending, unless another's target is in hand or in sight."""
        if len(pending := self.pending) == 1:
            return pending[0]
        return max(pending, key=self._readiness)

    def marked(self, clause: Clause) -> State:
        """The current state, with `TARGET` and `ANCHOR` set on the clause's things."""
        return self._marked[clause]

    def advance(self, state: State) -> bool:
        """Take in the next state, and say whether this step completed the goal.

        A completed goal starts over: if the episode goes on, the env has not accepted it.
        """
        if self._trail and self._trail.advance(state):
            self._began = self._locate()
        self.state = state
        before, self._marked = self._marked, {clause: self._mark(clause) for clause in self.aims}
        while self._stages:  # as in BabyAI, one step may finish a stage and the next one too
            self._stages[0] = [c for c in self.pending if not self._fulfils(c, before[c], self._marked[c])]
            if self.pending:
                return False
            del self._stages[0]
        self._stages = [list(stage) for stage in self.goal.stages]
        return True

    def would_complete(self, rules: Rules, action: int) -> bool:
        """Whether this action is likely to complete the goal."""
        if len(self._stages) > 1 or len(self.pending) > 1:
            return False
        before = self._marked[clause := self.pending[0]]
        after, _ = rules.step(before, action)
        return after is not None and self._fulfils(clause, before, after)

    def _fulfils(self, clause: Clause, before: State, after: State) -> bool:
        aim = self.aims[clause]
        return bool(aim.verdicts[describe_step(before.in_frame_of(after), after, aim.wanted)])

    def _readiness(self, clause: Clause) -> tuple[bool, bool]:
        marked = self._marked[clause]
        return bool(marked.hand & cells.TARGET), not marked.frame or bool((marked.grid & cells.TARGET).any())

    def _locate(self) -> dict[Thing, NDArray[np.bool_]]:
        trail = self._trail
        return {t: t.locate(trail.first, clause.vocabulary) for t, clause in self._followed.items() if trail}

    def _mark(self, clause: Clause) -> State:
        state, by_content = self.state, self.aims[clause].marks
        grid, hand = state.grid | by_content.take(state.grid), state.hand | by_content.item(state.hand)
        for thing, mark in zip(clause.things, ROLES, strict=False):
            if thing in self._began:
                tiles, is_held = self._whereabouts(thing)
                if thing.is_placed:  # otherwise it has a state, and is what was or is in that state
                    grid, hand = grid & ~np.uint16(mark), hand & ~mark
                grid, hand = grid | tiles * np.uint16(mark), hand | mark * is_held
        if clause.event == Event.IN_ROOM_OF:
            things = grid & cells.TARGET != 0
            things[state.x, state.y] |= bool(hand & cells.TARGET)
            grid |= find_rooms(state.grid).holding(things) * np.uint16(cells.ROOM)
        return state.holding(grid, hand)

    def _whereabouts(self, thing: Thing) -> tuple[NDArray[np.bool_], bool]:
        assert self._trail
        began = self._began[thing]
        if thing.tile or thing.kind == OPENING:
            return began, False
        is_bare = self._trail.first.grid == cells.EMPTY  # what is meant there is the tile, which stays
        tiles, is_held = self._trail.whereabouts(began & ~is_bare)
        return tiles | began & is_bare, is_held


def _check_tile(thing: Thing, start: State) -> None:
    if thing.tile and start.frame:
        raise GoalError(
            f"A partial view does not tell where {thing} is. Name a thing to go to, or give the whole grid, "
            "with teduo_gym.wrappers.FullObservation."
        )
    if thing.tile and (thing.tile[0] >= start.grid.shape[0] or thing.tile[1] >= start.grid.shape[1]):
        raise GoalError(
            "The grid is {}×{}, so it lacks {}. Count x and y from 0.".format(*start.grid.shape, thing)
        )
