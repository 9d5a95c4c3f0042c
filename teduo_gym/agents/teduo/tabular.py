"""The teacher for `--solver tabular`: the paths of each goal's Q-learning policy (the paper's section 3.3)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.mdp import AbstractMDP, state_keys
from teduo_gym.agents.teduo.pilot import Answer, Example, Pilot, PromptStyle, first_leg, read_plan, write_plan
from teduo_gym.agents.teduo.starts import NothingToLearn, by_kind
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.core import files
from teduo_gym.core.goals import Goal
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions


@dataclass(frozen=True, eq=False)
class Paths:
    """Paths to success, as many for each kind of goal as for any other."""

    clauses: NDArray[np.int64]  # (paths,) numbered as in `Labels`
    bounds: NDArray[np.int64]  # (paths + 1,) where each lies in `rows`
    rows: NDArray[np.int32]  # transitions

    @classmethod
    def solve(
        cls,
        data: Transitions,
        labels: Labels,
        count: int,
        seed: int,
        track: Callable[[list], Iterable] = iter,
    ) -> Paths:
        """About `count` paths. `track` wraps the list of goals, for a progress bar."""
        steps = Steps.of(data)
        numbers = {clause: n for n, clause in enumerate(labels.clauses) if labels.successes[n]}
        groups = by_kind(list(numbers))
        owners, paths = [], []
        for clause, share in track(
            [(clause, len(groups) * len(group)) for group in groups for clause in group]
        ):
            mdp = AbstractMDP.of(
                state_keys(data, steps, clause), steps, labels.rewards(steps, numbers[clause])
            )
            found = mdp.paths(1 + count // share, np.random.default_rng([seed, numbers[clause]]))
            owners += [numbers[clause]] * len(found)
            paths += found
        if not paths:
            raise NothingToLearn
        return cls(np.array(owners), np.cumsum([0, *map(len, paths)]), np.concatenate(paths, dtype=np.int32))

    def save(self, path: Path) -> None:
        files.write_arrays(path, "paths", vars(self))

    @classmethod
    def load(cls, path: Path) -> Paths:
        return cls(**files.read_arrays(path, "paths")[0])


class TabularTeacher:
    def __init__(self, data: Transitions, labels: Labels, paths: Paths, style: PromptStyle) -> None:
        self._data, self._labels, self._paths, self._style = data, labels, paths, style

    def examples(self, count: int, rng: np.random.Generator, student: Answer | None = None) -> list[Example]:
        """The student is not consulted: a table has no answer for the states that it would stray into."""
        examples: list[Example] = []
        while len(examples) < count:
            examples += self._along(int(rng.integers(len(self._paths.clauses))))
        return examples[:count]

    def _along(self, path: int) -> Iterator[Example]:
        rows = self._paths.rows[slice(*self._paths.bounds[path : path + 2])].tolist()
        states, actions = [self._state(row) for row in rows], self._data.actions[rows].tolist()
        goal = Goal(((self._labels.clauses[self._paths.clauses[path]],),))
        pilot = Pilot(goal, states[0], self._style)
        following = [*states[1:], states[-1]]
        for step, state in enumerate(states):
            if not pilot.queue:
                plan = write_plan(first_leg(state, zip(actions[step:], following[step:], strict=True)))
                pilot.queue = read_plan(plan)
                yield Example(pilot.prompt(), plan)
            pilot.queue.pop(0)
            pilot.advance(following[step])

    def _state(self, row: int) -> State:
        return self._data.state(*self._data.locate(row))
