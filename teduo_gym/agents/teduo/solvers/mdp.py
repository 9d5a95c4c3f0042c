"""One goal's abstract MDP (the paper's section 3.1), solved by tabular Q-learning."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.qlearning import DISCOUNT, Graph, graph_of, number_states, q_values
from teduo_gym.agents.teduo.solvers.state_hashes import Keys, StateKeys
from teduo_gym.core import cells
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.marks import marks_by_content
from teduo_gym.world.steps import Steps

NEARNESS = 0.92  # paths start near the goal more often: far ones are mostly the collector's detours
MAX_PATH = 200


class MDPs:
    """Makes each clause's MDP. What recurs in the data is handled once, and counted."""

    def __init__(self, data: Transitions, labels: Labels, abstract: bool = True) -> None:
        self._labels, self._abstract = labels, abstract
        steps = Steps.of(data)
        keys = StateKeys.of(data, steps)
        whole, self.rules = keys(None), keys.rules
        states, firsts = number_states(whole)
        moves, self._rows = number_states(whole[steps.rows] * 3 + whole[steps.rows + 1] + steps.action)
        self._keys, self._steps, self._repeats = keys.only(firsts), steps.only(self._rows), np.bincount(moves)
        self._before, self._after = states[self._steps.rows], states[self._steps.rows + 1]
        self._marks: bytes | None = None

    def __getitem__(self, number: int) -> AbstractMDP:
        """Clauses in a row that mark the same things, as all about tiles do, share their states."""
        clause = self._labels.clauses[number] if self._abstract else None
        if (marks := marks_by_content(clause).tobytes() if clause else b"") != self._marks:
            keys = self._keys(clause)
            numbers, firsts = number_states(keys)
            states, next_states = numbers.take(self._before), numbers.take(self._after)
            shape = len(firsts), len(cells.ACTIONS)
            graph = graph_of(states, self._steps.action, next_states, self._repeats, shape)
            self._marks, self._shared = marks, (keys[firsts], graph, states, next_states)
        rewards = self._labels.rewards(self._steps, number)
        return AbstractMDP(*self._shared, self._steps.action, rewards, self._rows)


@dataclass(frozen=True, eq=False)
class AbstractMDP:
    """From `states` on, one entry for each distinct transition."""

    keys: Keys  # of each abstract state
    graph: Graph
    states: NDArray[np.int32]
    next_states: NDArray[np.int32]
    actions: NDArray[np.uint8]
    rewards: NDArray[np.bool_]
    rows: NDArray[np.int32]  # where in the data it first was

    @cached_property
    def q(self) -> NDArray[np.float64]:
        return q_values(self.graph, self.rewards)

    def paths(self, count: int, rng: np.random.Generator) -> list[list[int]]:
        """Greedy paths to success, as rows of the data. Each step takes the best observed outcome."""
        values = self.q.max(axis=1)
        rows = np.flatnonzero(
            (self.q[self.states, self.actions] == values[self.states]) & (values[self.states] > 0)
        )
        if not len(rows):
            return []
        rows = rows[
            np.argsort(np.where(self.rewards[rows], 2, values[self.next_states[rows]]), kind="stable")
        ]
        best = dict(zip(self.states[rows].tolist(), rows.tolist(), strict=True))
        starts = np.array(list(best))
        distances = (np.log(values[starts]) / np.log(DISCOUNT)).round().astype(int).clip(0)
        weights = NEARNESS**distances / np.bincount(distances)[distances]
        paths = []
        for start in rng.choice(starts, count, p=weights / weights.sum()).tolist():
            path = [best[start]]
            while not self.rewards[path[-1]] and len(path) < MAX_PATH:
                path.append(best[self.next_states.item(path[-1])])
            if self.rewards[path[-1]]:
                paths.append(self.rows[path].tolist())
        return paths
