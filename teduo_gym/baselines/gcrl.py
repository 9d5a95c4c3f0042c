"""Steps 1 and 2 alone (the paper's Table 2): each training goal's tabular policy, with no step 3."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from teduo_gym.agents.teduo.grounded import grounded
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.mdp import MDPs
from teduo_gym.agents.teduo.solvers.state_hashes import StateKeys
from teduo_gym.core import files
from teduo_gym.core.cells import DONE
from teduo_gym.core.policy import Episode, Policy
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.language.goals import Clause
from teduo_gym.language.own_reader import load_reader
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.rules import Rules
from teduo_gym.world.steps import Steps

Table = tuple[np.ndarray, np.ndarray]  # the sorted keys of states that can succeed, and their actions


class GCRL(Policy):
    """Greedy where the goal's Q-table knows a way, and uniformly random elsewhere.

    A table takes milliseconds to solve and far more room than the data, so each is solved when first needed.
    """

    def __init__(self, data: Transitions, labels: Labels, reader: GoalReader, abstract: bool = True) -> None:
        super().__init__()
        self.abstract = abstract  # False keeps whole states, for Figure 4
        self._mdps = MDPs(data, labels, abstract)
        self.data, self.labels, self.reader = data, labels, grounded(reader, self._mdps.rules)
        self._reached = {clause: n for n, clause in enumerate(labels.clauses) if labels.successes[n]}
        self._tables: dict[Clause, Table] = {}

    def begin(self, goal: str, state: State) -> tuple[Progress, set[int]]:
        return Progress(self.reader.read(goal, state), state), set()

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        actions = {}
        asking: dict[Clause, list[int]] = {}
        for number, episode in enumerate(episodes):
            progress, _ = episode.memory
            if episode.previous:
                progress.advance(episode.state)
            actions[number] = int(episode.rng.integers(DONE))
            if progress.clause in self._reached:
                asking.setdefault(progress.clause, []).append(number)
        for clause, numbers in asking.items():
            known, best = self._table(clause)
            states = [episodes[number].state for number in numbers]
            keys = _keys(states, clause if self.abstract else None, self._mdps.rules)
            for number, key in zip(numbers, keys, strict=True):
                row, (_, followed) = int(known.searchsorted(key)), episodes[number].memory
                # The abstraction hides far obstacles, so a table can lead in a circle.
                # Every second visit to a state therefore keeps its random action.
                if row < len(known) and known[row] == key:
                    followed ^= {int(key)}
                    if int(key) in followed:
                        actions[number] = int(best[row])
        return list(actions.values())

    def explain(self, goal: str, state: State | None = None) -> str:
        clauses = self.reader.read(goal, state).clauses
        missing = [str(clause) for clause in clauses if clause not in self._reached]
        remark = f"\nActions are random where there is no table: {'; '.join(missing)}." if missing else ""
        return self.reader.explain(goal, state) + remark

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        self.data.save(folder / "data.safetensors")
        self.labels.save(folder / "labels.safetensors")
        self.reader.save(folder / "reader.json")
        files.write_json(folder / "agent.json", "agent", {"policy": "gcrl", "abstract": self.abstract})

    @classmethod
    def load(cls, folder: str | Path, reader: Any = None) -> GCRL:
        folder = Path(folder)
        return cls(
            Transitions.load(folder / "data.safetensors"),
            Labels.load(folder / "labels.safetensors"),
            load_reader(folder / "reader.json", reader),
            files.read_json(folder / "agent.json", "agent")["abstract"],
        )

    def _table(self, clause: Clause) -> Table:
        if clause not in self._tables:
            mdp = self._mdps[self._reached[clause]]
            hopeful = np.flatnonzero(mdp.q.any(axis=1))
            hopeful = hopeful[mdp.keys[hopeful].argsort()]
            self._tables[clause] = mdp.keys[hopeful], mdp.q[hopeful].argmax(axis=1).astype(np.uint8)
        return self._tables[clause]


def _keys(states: list[State], clause: Clause | None, rules: Rules) -> np.ndarray:
    """Keys by the very code that keyed the data: each state is passed as an episode of one idle step."""
    data = Transitions.of(Trajectory([state, state], [DONE]) for state in states)
    return StateKeys.of(data, Steps.of(data), rules)(clause)[::2]
