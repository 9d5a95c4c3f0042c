"""The planner: goal reading plus search in the learned dynamics, with no fine-tuned model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.search import Search
from teduo_gym.core import files
from teduo_gym.core.cells import DONE
from teduo_gym.core.policy import Episode, Policy
from teduo_gym.core.state import State
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader


@dataclass
class _Memory:
    progress: Progress
    plan: list[int] = field(default_factory=list)
    expected: State | None = None  # where the last action should have led


class Planner(Policy):
    """Plays `done` while it finds no plan, and searches again when anything changes."""

    def __init__(self, reader: GoalReader, dynamics: Dynamics) -> None:
        super().__init__()
        self.reader, self.dynamics = reader, dynamics
        self._search = Search(dynamics)

    def begin(self, goal: str, state: State) -> _Memory:
        return _Memory(Progress(self.reader.read(goal, state), state))

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        return [self._act(episode.memory, episode) for episode in episodes]

    def explain(self, goal: str) -> str:
        return self.reader.explain(goal)

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        self.reader.save(folder / "reader.json")
        self.dynamics.save(folder / "dynamics.safetensors")
        files.write_json(folder / "agent.json", "agent", {"policy": "planner"})

    @classmethod
    def load(cls, folder: str | Path) -> Planner:
        folder = Path(folder)
        return cls(GoalReader.load(folder / "reader.json"), Dynamics.load(folder / "dynamics.safetensors"))

    def _act(self, memory: _Memory, episode: Episode) -> int:
        state, progress = episode.state, memory.progress
        pending = list(progress.pending)
        if episode.previous:
            progress.advance(state)
        if not (memory.plan and progress.pending == pending and state.same_as(memory.expected)):
            plans = (self._search.plan(progress.marked(clause), clause.event) for clause in progress.pending)
            memory.plan = min(filter(None, plans), key=len, default=[DONE])
        if memory.plan == [DONE]:
            memory.expected = state
            return DONE
        action = memory.plan.pop(0)
        memory.expected, _ = self.dynamics.step(state, action)
        return action
