"""The fine-tuned agent. It reads the goal, describes what it sees and asks its model: it runs no search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teduo_gym.abstraction.own import OwnAbstraction
from teduo_gym.agents.teduo.grounded import GroundedPolicy, load_grounds, save_grounds
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.prompting import Prompter, read_plan
from teduo_gym.agents.teduo.student.served import ServedStudent
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ConfigError, ObservationError
from teduo_gym.core.parts import check_given, name_of
from teduo_gym.core.policy import Episode, Policy
from teduo_gym.core.state import State
from teduo_gym.language.goals import UNREAD
from teduo_gym.language.progress import Progress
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
    caller played another action, so that the model is asked again. With the direct prompt the goal is not read
    at all, so nothing is refused, and the model acts until the episode ends.
    """

    name = "teduo"

    def __init__(
        self,
        reader: Any,
        student: Student | ServedStudent,
        rules: Rules,
        labels: Labels | None = None,
        abstraction: Any = None,
    ) -> None:
        super().__init__(reader, rules, labels)
        trained = student.settings.abstraction
        check_given({"abstraction": trained}, {"abstraction": abstraction}, "This agent")
        # The module may differ, as when a script has been renamed.
        if abstraction is not None and name_of(abstraction).split(":")[-1] != str(trained).split(":")[-1]:
            raise ConfigError(
                f"This agent learned to read {trained or 'our own prompt'}, and not {name_of(abstraction)}. "
                f"{'Pass that one' if trained else 'Leave the abstraction out'}, or train an agent with --abstraction."
            )
        self.student = student
        self._style = OwnAbstraction(abstraction) if trained else student.settings.prompt
        self._answer = student.answer if isinstance(student, ServedStudent) else student.answerer()

    def begin(self, goal: str, state: State) -> _Memory:
        settings = self.student.settings
        if state.frame and not settings.partial_share:
            raise ObservationError(
                "This agent was trained on the whole grid, and got a partial view. Wrap the env with "
                "teduo_gym.wrappers.FullObservation(env), or train with --view partial."
            )
        progress = Progress(UNREAD, state) if self._style == "direct" else self.follow(goal, state)
        return _Memory(Prompter(progress, self._style, traits_of(self.rules), goal))

    def explain(self, goal: str, state: State | None = None) -> str:
        return Policy.explain(self, goal) if self._style == "direct" else super().explain(goal, state)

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
        abstraction = self.student.settings.abstraction
        save_grounds(Path(folder), self.name, self.reader, self.rules, self.labels, abstraction)

    @classmethod
    def load(
        cls, folder: str | Path, served_by: str | None = None, reader: Any = None, abstraction: Any = None
    ) -> TeduoPolicy:
        reader, rules, labels = load_grounds(Path(folder), reader)
        student = _load_student(Path(folder) / "student.safetensors", served_by)
        return cls(reader, student, rules, labels, abstraction)


def _load_student(path: Path, served_by: str | None) -> Student | ServedStudent:
    if served_by is not None:
        return ServedStudent(path, served_by)
    from teduo_gym.agents.teduo.student.model import Student

    return Student.load(path)
