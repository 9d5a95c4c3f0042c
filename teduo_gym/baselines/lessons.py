"""What the offline baselines learn from: paths that end in success, from step 1's labels or from step 2."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.abstraction.relevance import relevance_of
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.practice import SEARCH_STATES
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, Starts, by_kind
from teduo_gym.agents.teduo.solvers.tabular import Paths
from teduo_gym.baselines.senses import Row, Senses, Watch
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.search import Search
from teduo_gym.world.steps import Steps

FIRST_LESSONS, KEPT_LESSONS = 32, 10_000


class Lesson(NamedTuple):
    """Each action is taken in the state of the same number. The last one fulfils the goal."""

    text: str
    goal: Goal
    states: list[State]
    actions: list[int]


Source = Callable[[np.random.Generator], Lesson]


@dataclass(frozen=True, eq=False)
class Material:
    """All that TEDUO had: transitions, step 1's labels and, if its solver was tabular, step 2's paths."""

    data: Transitions
    labels: Labels
    reader: GoalReader
    paths: Paths | None = None

    def hindsight(self, horizon: int) -> Source:
        """Step 1's data: up to `horizon` logged steps before a transition that is labelled a success."""
        groups = by_kind([c for c, n in zip(self.labels.clauses, self.labels.successes, strict=True) if n])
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
        return self._tabular(self.paths) if self.paths else self._imagined()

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
            for clause, state in starts.draw(rng):
                progress = Progress(Goal(((clause,),)), state, self.labels.by_clause)
                marked = relevance_of(progress.marked(clause), clause, search.traits).narrowed()
                if plan := search.plan(marked, progress.aims[clause]):
                    states = [state, *(following for _, following in self.rules.course(state, plan[:-1]))]
                    return self._lesson(clause, states, plan[: len(states)], rng)
            raise NothingToLearn

        return draw

    def _logged(self, clause: Clause, rows: list[int], rng: np.random.Generator) -> Lesson:
        states = [self.data.state(*self.data.locate(row)) for row in rows]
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


class Seen(NamedTuple):
    """A lesson through some senses."""

    rows: Row
    actions: list[int]


class Replay:
    """The latest lessons. Fresh ones keep coming, so that each step is used about `reuse` times."""

    def __init__(self, source: Source, senses: Senses, rng: np.random.Generator, reuse: float = 4) -> None:
        self._source, self._senses, self._rng, self._reuse = source, senses, rng, reuse
        self._kept: deque[Seen] = deque(maxlen=KEPT_LESSONS)
        self._owed = 0.0  # fresh steps

    def lessons(self, count: int) -> list[Seen]:
        drawn = self._draw(count)
        self._owed += sum(len(seen.actions) for seen in drawn) / self._reuse
        return drawn

    def transitions(self, count: int) -> tuple[Row, NDArray[np.int64], Row, NDArray[np.bool_]]:
        """Rows, actions, next rows and successes. After a success, the next row is a filler."""
        drawn = self._draw(count)
        self._owed += count / self._reuse
        lengths = np.array([len(seen.actions) for seen in drawn])
        picks = list(zip(drawn, steps := self._rng.integers(lengths), strict=True))
        return (
            np.stack([seen.rows[step] for seen, step in picks]),
            np.array([seen.actions[step] for seen, step in picks]),
            np.stack([seen.rows[(step + 1) % len(seen.rows)] for seen, step in picks]),
            steps == lengths - 1,
        )

    def _draw(self, count: int) -> list[Seen]:
        while self._owed > 0 or len(self._kept) < FIRST_LESSONS:
            lesson = self._source(self._rng)
            rows = Watch(self._senses, lesson.text, lesson.goal, learning=True).see_all(lesson.states)
            self._kept.append(Seen(rows, lesson.actions))
            self._owed -= len(rows)
        return [self._kept[number] for number in self._rng.integers(len(self._kept), size=count)]
