"""What the offline baselines learn from: paths that end in success, from step 1's labels or from step 2."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.abstraction.relevance import relevance_of
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.practice import SEARCH_STATES
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, Starts, by_kind
from teduo_gym.agents.teduo.solvers.tabular import Paths
from teduo_gym.core import belief
from teduo_gym.core.sight import View
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.search import Search
from teduo_gym.world.steps import Steps

LONGEST_LESSON = 500


class Lesson(NamedTuple):
    """Each action is taken in the state of the same number. The last one fulfils the goal."""

    text: str
    goal: Goal
    states: list[State]
    actions: list[int]


Source = Callable[[np.random.Generator], Lesson]


@dataclass(frozen=True, eq=False)
class Material:
    """All that TEDUO had: transitions, step 1's labels and, unless its solver searched, step 2's paths.

    With a `view_size`, the lessons' states are maps of what a partial view has shown since each lesson began.
    """

    data: Transitions
    labels: Labels
    reader: GoalReader
    paths: Paths | None = None
    view_size: int | None = None
    solved: Transitions | None = None  # the transitions that `paths` lie in, if not `data`

    def hindsight(self, horizon: int) -> Source:
        """Step 1's data: up to `horizon` logged steps before a transition that is labelled a success."""
        reached = (c for c, n in zip(self.labels.clauses, self.labels.successes, strict=True) if n)
        groups = by_kind([c for c in reached if not (self.view_size and any(t.tile for t in c.things))])
        if not groups:
            raise NothingToLearn

        @cache
        def successes(clause: Clause) -> NDArray[np.int64]:
            return np.flatnonzero(self.labels.rewards(self.steps, self.labels.clauses.index(clause)))

        def draw(rng: np.random.Generator) -> Lesson:
            group = groups[rng.integers(len(groups))]
            rows = successes(clause := group[rng.integers(len(group))])
            number = rng.integers(len(rows))
            last, earlier = rows[number], rows[number - 1] if number else -1
            first = max(last - self.data.locate(last)[1], earlier + 1, last - horizon + 1)
            return self._logged(clause, list(range(first, last + 1)), rng)

        return draw

    def demonstrations(self) -> Source:
        """Step 2's data, from the same solver, and the same kind of starts, that taught TEDUO's model."""
        if self.paths:
            return replace(self, data=self.solved or self.data)._tabular(self.paths)
        return self._imagined()

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.data)

    @cached_property
    def rules(self) -> Rules:
        return learn_rules(self.steps)

    def _tabular(self, paths: Paths) -> Source:
        def draw(rng: np.random.Generator) -> Lesson:
            path = rng.integers(len(paths.clauses))
            rows = paths.rows[paths.bounds[path] : paths.bounds[path + 1]].tolist()
            return self._logged(self.labels.clauses[paths.clauses[path]], rows, rng)

        return draw

    def _imagined(self) -> Source:
        search = Search(self.rules, SEARCH_STATES)
        starts = Starts(self.data, self.labels.clauses, search.traits)

        def draw(rng: np.random.Generator) -> Lesson:
            for clause, world in starts.draw(rng, tiles=not self.view_size):
                if path := self._solved(search, clause, world):
                    return self._lesson(clause, *path, rng)
            raise NothingToLearn

        return draw

    def _solved(self, search: Search, clause: Clause, world: State) -> tuple[list[State], list[int]] | None:
        """The teacher plans on what has been seen, and plans again when it sees more."""
        seen = belief.begin(View.of(world, self.view_size)) if self.view_size else world
        progress = Progress(Goal(((clause,),)), seen, self.labels.by_clause)
        states, actions, plan, known = list[State](), list[int](), list[int](), 0
        while len(actions) < LONGEST_LESSON:
            knew, known = known, int(np.count_nonzero(seen.grid))
            if known != knew or not plan:
                relevance = relevance_of(progress.marked(clause), clause, search.traits)
                found = search.pursue(relevance.narrowed(), progress.aims[clause], relevance.unseen_nearby())
                plan = found or []
            following, ended = self.rules.step(world, plan[0]) if plan else (None, True)
            if not (following and (now := _after(seen, world, following))):
                return None
            states.append(seen)
            actions.append(plan.pop(0))
            if progress.advance(now):
                return states, actions
            if ended:
                return None
            seen, world = now, following
        return None

    def _logged(self, clause: Clause, rows: list[int], rng: np.random.Generator) -> Lesson:
        states = [self.data.state(*self.data.locate(row)) for row in rows]
        if size := self.view_size:
            maps = [belief.begin(View.of(states[0], size))]
            for before, after in pairwise(states):
                now = _after(maps[-1], before, after)
                maps = [*maps, now] if now else [belief.begin(View.of(after, size))]
            states, rows = maps, rows[-len(maps) :]
        return self._lesson(clause, states, self.data.actions[rows].tolist(), rng)

    def _lesson(
        self, clause: Clause, states: list[State], actions: list[int], rng: np.random.Generator
    ) -> Lesson:
        # A clause that occurs only inside longer goals has no wording of its own, so it gets ours.
        texts = self._wordings.get(clause) or [str(clause)]
        return Lesson(texts[rng.integers(len(texts))], Goal(((clause,),)), states, actions)

    @cached_property
    def _wordings(self) -> dict[Clause, list[str]]:
        wordings: dict[Clause, list[str]] = {}
        for text, number in self.labels.simple.items():
            wordings.setdefault(self.labels.clauses[number], []).append(text)
        return wordings


def _after(seen: State, before: State, after: State) -> State | None:
    """What the agent knows once the world has gone from `before` to `after`, or None if it has lost its map."""
    if not seen.frame:
        return after
    x, y = seen.tile(*before.offset(after.x, after.y))
    moved = replace(seen, x=x, y=y, heading=after.heading, hand=after.hand)
    return belief.advance(seen, seen, belief.Forecast([moved]), View.of(after, seen.frame.view_size))
