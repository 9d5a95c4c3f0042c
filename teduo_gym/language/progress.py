"""Follow a goal through an episode: where its things are, and which clauses are done."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.state import State
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.marks import marks_by_content
from teduo_gym.language.things import OPENING, Thing
from teduo_gym.world.events import describe_step


@dataclass
class _Followed:
    """A thing picked out by where it was at the start, such as "the ball on your left"."""

    tiles: NDArray[np.bool_]
    held: bool = False


class Progress:
    """Tracks a goal from observations alone, by the facts that the language model chose for its clauses."""

    def __init__(self, goal: Goal, start: State) -> None:
        self.goal = goal
        self.state = start
        self._followed = {
            thing: _Followed(thing.locate(start, clause.vocabulary))
            for clause in goal.clauses
            for thing in clause.things
            if thing.place or thing.tile or thing.kind == OPENING
        }
        self._stages = [list(stage) for stage in goal.stages]
        self._marked = {clause: self._mark(clause) for clause in goal.clauses}

    @property
    def pending(self) -> list[Clause]:
        """The clauses that can be worked on now."""
        return self._stages[0]

    @property
    def clause(self) -> Clause:
        """The clause to work on: the first that is pending, unless another's target is in hand."""
        if len(pending := self.pending) == 1:
            return pending[0]
        return max(pending, key=lambda clause: self._marked[clause].hand & cells.TARGET)

    def marked(self, clause: Clause) -> State:
        """The current state, with `TARGET` and `ANCHOR` set on the clause's things."""
        return self._marked[clause]

    def advance(self, state: State) -> bool:
        """Take in the next state, and say whether this step completed the goal.

        A completed goal starts over: if the episode goes on, the env has not accepted it.
        """
        self._follow(state)
        self.state = state
        before, self._marked = self._marked, {clause: self._mark(clause) for clause in self._marked}
        while self._stages:  # as in BabyAI, one step may finish a stage and the next one too
            self._stages[0] = [
                c for c in self.pending if c.event not in describe_step(before[c], self._marked[c])
            ]
            if self.pending:
                return False
            del self._stages[0]
        self._stages = [list(stage) for stage in self.goal.stages]
        return True

    def _follow(self, state: State) -> None:
        if state.hand != self.state.hand:
            front = self.state.tile(1)
            for thing, followed in self._followed.items():
                if thing.place:
                    followed.held, followed.tiles[front] = bool(followed.tiles[front]), followed.held

    def _mark(self, clause: Clause) -> State:
        state, by_content = self.state, marks_by_content(clause)
        grid, hand = state.grid | by_content[state.grid], state.hand | by_content.item(state.hand)
        for thing, mark in zip(clause.things, (cells.TARGET, cells.ANCHOR), strict=False):
            if followed := self._followed.get(thing):
                grid = self._narrow(grid, thing, followed.tiles, mark)
                hand = hand if followed.held else hand & ~mark
        return State(grid, state.x, state.y, state.heading, hand)

    @staticmethod
    def _narrow(grid: cells.Cells, thing: Thing, tiles: NDArray[np.bool_], mark: int) -> cells.Cells:
        if thing.place and thing.kind != OPENING:  # a box that was opened is gone
            tiles = tiles & (grid & mark != 0)
        return np.where(tiles, grid | mark, grid & ~np.uint16(mark))
