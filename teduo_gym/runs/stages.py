"""The five stages of a run. Each reads what the earlier ones stored, so any of them can be resumed."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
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
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets import collect, open_dataset
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.language.goals import Goal
from teduo_gym.language.reader import GoalReader
from teduo_gym.models.model import saved_model
from teduo_gym.runs.config import Config
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.goal_files import read_goals
from teduo_gym.runs.results import write_results

log = logging.getLogger(__name__)


@dataclass
class Stages:
    folder: RunFolder
    config: Config
    team: Team
    workers: parallel.Workers
    progress: bool

    @property
    def seed(self) -> int:
        return self.config["collect"]["seed"]

    def check_source(self) -> None:
        source = self.config["collect"]["dataset"]
        if Path(source).exists() and self._imported().digest() != self.data.digest():
            raise ConfigError(
                f"{source} has changed since {self.folder.root} was begun. Give --out a new folder."
            )

    def _imported(self) -> Transitions:
        data = open_dataset(self.config["collect"]["dataset"])
        return data.head(self.config["collect"]["transitions"] or len(data))

    def collect(self) -> None:
        settings = self.config["collect"]
        if settings["dataset"]:
            data = self._imported()
        else:
            shares = {name: settings[name] for name in ("explore", "random")}
            mix = {"bot": max(1 - sum(shares.values()), 0), **shares}
            envs, total = settings["env"], settings["transitions"]
            counts = Counter[str]()
            for number, env in enumerate(envs):
                counts[env] += len(range(number, total, len(envs)))
            gather = partial(collect, mix=mix, seed=self.seed, workers=self.workers, progress=self.progress)
            data = Transitions.join(gather(env, count) for env, count in counts.items() if count)
        data.save(self.folder.data)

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
        from teduo_gym.agents.teduo.policy import TeduoPolicy
        from teduo_gym.agents.teduo.student.model import Student

        folder = self.folder
        self.team.agree(self.config)
        files.write_json(folder.training, "training", self.train())
        TeduoPolicy(self.reader, Student.load(folder.best), self.dynamics).save(folder.agent)
        folder.checkpoint.unlink()
        folder.best.unlink()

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

    def evaluate(self) -> None:
        write_results(self.folder, self.config, self.reader, self.workers, self.progress)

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
    def goals(self) -> dict[str, Goal]:
        texts = self.config["label"]["goals"] or dict.fromkeys(
            goal
            for env_id in dict.fromkeys(self.config["collect"]["env"])
            for goal in training_goals(find_spec(env_id))
        )
        with self.reader.saving(self.folder.reader):
            self.reader.warm(texts)
            return read_goals(self.reader, texts)
