"""TEDUO's three steps on a run's folder. Every job that trains an agent does so through this file.

Each method reads what the earlier ones stored, and writes its stage's files. The store decides when.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from tqdm.auto import tqdm

from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.judge import AskingJudge
from teduo_gym.agents.teduo.labels import Labels, judge_by_meaning, label
from teduo_gym.agents.teduo.planner import Planner
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, Starts, by_kind
from teduo_gym.agents.teduo.solvers.tabular import PATHS, Paths, TabularTeacher
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files, parallel
from teduo_gym.core.errors import GoalError
from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.language.goals import Goal
from teduo_gym.language.reader import GoalReader
from teduo_gym.models.model import saved_model
from teduo_gym.runs.config import Config
from teduo_gym.runs.folder import RunFolder

log = logging.getLogger(__name__)

FAULTS_SHOWN = 30


@dataclass
class Learning:
    folder: RunFolder
    config: Config
    team: Team = field(default_factory=Team)
    workers: parallel.Workers = 1
    progress: bool = False
    readings: Mapping[str, Goal] | None = None  # goals that are already read, in place of the reader's

    def prepare(self) -> None:
        """Called before any data are collected, so that an unreadable goal does not wait for the long work."""
        log.info("Read %d training goals.", len(self.goals))

    def label(self) -> None:
        goals = tqdm(self.goals.items(), "label", disable=not self.progress)
        judge = AskingJudge(self.reader.answers) if self.reader.asks else judge_by_meaning
        with self.reader.saving(self.folder.reader):
            labels = label(Steps.of(self.data), goals, judge, self.config["label"]["label_budget"])
        if unreached := labels.unreached:
            log.info(
                "%d of %d goals are never reached in the data; results.json lists them.",
                len(unreached),
                len(labels.goals),
            )
        if not labels.successes.any():
            raise NothingToLearn
        labels.save(self.folder.labels)

    def solve(self) -> None:
        if self.config["solve"]["solver"] == "tabular":
            paths = Paths.solve(self.data, self.labels, PATHS, self.seed, self.workers, self.progress)
            paths.save(self.folder.paths)
        Planner(self.reader, self.dynamics).save(self.folder.planner)

    def finetune(self) -> None:
        """If only another of the agent's files is missing, the student is not trained again."""
        from teduo_gym.agents.teduo.policy import TeduoPolicy
        from teduo_gym.agents.teduo.student.model import Student

        folder, weights = self.folder, self.folder.student
        if not self.is_trained:
            if not folder.best.exists():
                folder.checkpoint.unlink(missing_ok=True)  # it cannot bring back an earlier round's weights
            self.team.agree(self.config)
            files.write_json(folder.training, "training", self.train())
            weights = folder.best
        TeduoPolicy(self.reader, Student.load(weights), self.dynamics).save(folder.agent)

    def train(self) -> dict[str, Any]:
        from teduo_gym.agents.teduo.student.finetune import Teacher, finetune

        folder, stored = self.folder, self.config["finetune"]
        skills = 1 + len(by_kind(self.labels.clauses))  # getting about is one, and each kind of goal another
        needed = stored["examples_per_skill"] * skills
        examples = stored["examples"] or min(needed, stored["most_examples"] or needed)
        settings = Finetuning(
            **{field.name: stored[field.name] for field in fields(Finetuning)} | {"examples": examples}
        )
        teacher: Teacher
        if self.config["solve"]["solver"] == "tabular":
            teacher = TabularTeacher(self.data, self.labels, Paths.load(folder.paths), settings.prompt)
        else:
            teacher = ModelTeacher(self.dynamics, Starts(self.data, self.labels.clauses), settings.prompt)
        history = finetune(
            teacher, settings, folder.best, folder.checkpoint, self.team, self.seed, self.progress
        )
        return {"examples": examples, **history}

    @property
    def is_trained(self) -> bool:
        return self.folder.student.exists() and self.folder.training.exists()

    @property
    def seed(self) -> int:
        return self.config["collect"]["seed"]

    @cached_property
    def data(self) -> Transitions:
        return Transitions.load(self.folder.data)

    @cached_property
    def labels(self) -> Labels:
        return Labels.load(self.folder.labels)

    @cached_property
    def dynamics(self) -> Dynamics:
        return Dynamics.learn(Steps.of(self.data))

    @cached_property
    def reader(self) -> GoalReader:
        name, ask = self.config["label"]["reader"], self.config["label"]["ask"]
        # Answers that this model has given before, in this run or for the shipped agents, are not asked again.
        reader = GoalReader.load(self.folder.reader) if self.folder.reader.exists() else GoalReader.shipped()
        if (reader.name, reader.asks) == (name, ask):
            return reader
        return GoalReader(saved_model(name), ask)  # the name may come from a stored config

    @cached_property
    def goals(self) -> Mapping[str, Goal]:
        texts = self.config["label"]["goals"] or dict.fromkeys(
            goal
            for env_id in dict.fromkeys(self.config["collect"]["env"])
            for goal in training_goals(find_spec(env_id))
        )
        with self.reader.saving(self.folder.reader):
            self.reader.warm(texts)
            return self.readings or read_goals(self.reader, texts)


def read_goals(reader: GoalReader, goals: Mapping[str, int | None]) -> dict[str, Goal]:
    """Read every goal, or list all that cannot be read, by line where they have one."""
    read, faults = {}, []
    for text, line in goals.items():
        try:
            read[text] = reader.read(text)
        except GoalError as error:
            faults.append(f"  line {line}: {error}" if line else f"  {text!r:.80}: {error}")
    if faults:
        more = [f"  and {len(faults) - FAULTS_SHOWN} more"] if len(faults) > FAULTS_SHOWN else []
        head = (
            f"{len(faults)} of {len(goals)} goals cannot be read. Reword them, or leave them out of --goals. "
            "In a text file, put # before a title or a note."
        )
        raise GoalError("\n".join([head, *faults[:FAULTS_SHOWN], *more]))
    return read
