"""What each round of fine-tuning trains on. Nothing here needs PyTorch, so a light process can draw it."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from teduo_gym.agents.teduo.prompting import Answer, Example
from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.agents.teduo.student.settings import Finetuning

TEACHER_ONLY = 0.15  # the share of rounds before the student is good enough to be worth following


class Teacher(Protocol):
    def examples(
        self, count: int, rng: np.random.Generator, student: Answer | None = None
    ) -> list[Example]: ...


@dataclass(frozen=True)
class Rounds:
    """A round is drawn while the one before it is trained on, so it follows the student of one round ago."""

    teacher: Teacher
    settings: Finetuning
    team: Team = field(default_factory=Team)
    seed: int = 0

    @property
    def size(self) -> int:
        """Each process of a team draws its own share."""
        return max(self.settings.examples // (self.settings.rounds * self.team.size), 1)

    def validation(self) -> list[Example]:
        count = min(self.settings.validation_examples, self.settings.examples // 10 + 1)  # Table B.1's tenth
        return self.teacher.examples(count, np.random.default_rng([self.seed, 0]))

    def follows(self, number: int) -> bool:
        """Whether some of a round's examples are from where the student goes."""
        return self.settings.student_share > 0 and number >= max(TEACHER_ONLY * self.settings.rounds, 2)

    def draw(self, number: int, student: Answer | None) -> list[Example]:
        if number == self.settings.rounds:
            return []
        rng, own = self.rng(number), int(self.size * self.settings.student_share) if student else 0
        return self.teacher.examples(self.size - own, rng) + self.teacher.examples(own, rng, student)

    def rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1 + self.team.rank, number])
