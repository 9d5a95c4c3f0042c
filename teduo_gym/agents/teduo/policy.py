"""The fine-tuned agent. It reads the goal, describes what it sees and asks its model: it runs no search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.prompting import Prompter, read_plan
from teduo_gym.agents.teduo.student.served import ServedStudent
from teduo_gym.core import files
from teduo_gym.core.cells import DONE
from teduo_gym.core.policy import Episode, Policy
from teduo_gym.core.state import State
from teduo_gym.language.reader import GoalReader

if TYPE_CHECKING:
    from teduo_gym.agents.teduo.student.model import Student


@dataclass
class _Memory:
    prompter: Prompter
    expected: State | None = None  # where the last action should have led


class TeduoPolicy(Policy):
    """Every action comes from the model, but for `done`, played when the goal names something absent.

    The learned dynamics serve one purpose here: to notice that the last step did not go as planned,
    as when the caller played another action, so that the model is asked again.
    """

    def __init__(self, reader: GoalReader, student: Student | ServedStudent, dynamics: Dynamics) -> None:
        super().__init__()
        self.reader, self.student, self.dynamics = reader, student, dynamics
        self._answer = student.answer if isinstance(student, ServedStudent) else student.merged().answer

    def begin(self, goal: str, state: State) -> _Memory:
        return _Memory(Prompter(self.reader.read(goal, state), state, self.student.settings.prompt))

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        asking = []
        for episode in episodes:
            prompter = episode.memory.prompter
            if episode.previous:
                prompter.advance(episode.state, as_planned=episode.state.same_as(episode.memory.expected))
            if not prompter.queue and prompter.sees_its_things():
                asking.append((prompter, prompter.prompt(), prompter.temperature(), episode.rng))
        if asking:
            prompters, *questions = zip(*asking, strict=True)
            for prompter, plan in zip(prompters, self._answer(*questions), strict=True):
                prompter.queue = read_plan(plan)
        return [self._next_action(episode.memory, episode.state) for episode in episodes]

    def _next_action(self, memory: _Memory, state: State) -> int:
        action = memory.prompter.queue.pop(0) if memory.prompter.queue else DONE
        memory.expected, _ = self.dynamics.step(state, action)
        return action

    def explain(self, goal: str) -> str:
        return self.reader.explain(goal)

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        self.reader.save(folder / "reader.json")
        self.student.save(folder / "student.safetensors")
        self.dynamics.save(folder / "dynamics.safetensors")
        files.write_json(folder / "agent.json", "agent", {"policy": "teduo"})

    @classmethod
    def load(cls, folder: str | Path, served_by: str | None = None) -> TeduoPolicy:
        folder = Path(folder)
        return cls(
            GoalReader.load(folder / "reader.json"),
            _load_student(folder / "student.safetensors", served_by),
            Dynamics.load(folder / "dynamics.safetensors"),
        )


def _load_student(path: Path, served_by: str | None) -> Student | ServedStudent:
    if served_by is not None:
        return ServedStudent(path, served_by)
    from teduo_gym.agents.teduo.student.model import Student

    return Student.load(path)
