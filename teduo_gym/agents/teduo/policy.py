"""The fine-tuned agent. It reads the goal, describes what it sees and asks its model: it runs no search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from teduo_gym.agents.teduo.grounded import GroundedPolicy
from teduo_gym.agents.teduo.prompting import Prompter, read_plan
from teduo_gym.agents.teduo.student.served import ServedStudent
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ObservationError
from teduo_gym.core.policy import Episode
from teduo_gym.core.state import State
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.rule_files import load_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.traits import traits_of

if TYPE_CHECKING:
    from teduo_gym.agents.teduo.student.model import Student


@dataclass
class _Memory:
    prompter: Prompter
    expected: State | None = None  # where the last action should have led


class TeduoPolicy(GroundedPolicy):
    """Every action comes from the model, but for `done`, played when the goal is met or names something absent.

    The learned rules say what is worth describing, and show when a step did not go as planned, as when the
    caller played another action, so that the model is asked again.
    """

    name = "teduo"

    def __init__(self, reader: GoalReader, student: Student | ServedStudent, rules: Rules) -> None:
        super().__init__(reader, rules)
        self.student = student
        self._answer = student.answer if isinstance(student, ServedStudent) else student.merged().answer

    def begin(self, goal: str, state: State) -> _Memory:
        settings = self.student.settings
        if state.frame and not settings.partial_share:
            raise ObservationError(
                "This agent was trained on the whole grid, and got a partial view. Wrap the env with "
                "teduo_gym.wrappers.FullObservation(env), or train with --view partial."
            )
        return _Memory(
            Prompter(Progress(self.read(goal, state), state), settings.prompt, traits_of(self.rules))
        )

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        asking = []
        for episode in episodes:
            prompter, state = episode.memory.prompter, episode.state
            is_met = episode.previous and prompter.advance(state, state.bears_out(episode.memory.expected))
            if not (is_met or prompter.queue) and prompter.describer.has_prospects():
                asking.append((prompter, prompter.prompt(), prompter.temperature(), episode.rng))
        if asking:
            prompters, *questions = zip(*asking, strict=True)
            for prompter, plan in zip(prompters, self._answer(*questions), strict=True):
                prompter.queue = read_plan(plan)
        return [self._next_action(episode.memory, episode) for episode in episodes]

    def _next_action(self, memory: _Memory, episode: Episode) -> int:
        prompter = memory.prompter
        action = prompter.queue.pop(0) if prompter.queue else DONE
        memory.expected = self.foresee(episode, action, prompter.progress)
        return action

    def save(self, folder: str | Path) -> None:
        self.student.save(Path(folder) / "student.safetensors")
        super().save(folder)

    @classmethod
    def load(cls, folder: str | Path, served_by: str | None = None) -> TeduoPolicy:
        folder = Path(folder)
        return cls(
            GoalReader.load(folder / "reader.json"),
            _load_student(folder / "student.safetensors", served_by),
            load_rules(folder),
        )


def _load_student(path: Path, served_by: str | None) -> Student | ServedStudent:
    if served_by is not None:
        return ServedStudent(path, served_by)
    from teduo_gym.agents.teduo.student.model import Student

    return Student.load(path)
