"""The five stages of a run. Each reads what the earlier ones stored, so any of them can be resumed."""

from __future__ import annotations

import logging
import os
import time
from dataclasses import fields
from functools import cached_property, partial

from tqdm.auto import tqdm

from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.labels import Labels, label
from teduo_gym.agents.teduo.planner import Planner
from teduo_gym.agents.teduo.practice import ModelTeacher
from teduo_gym.agents.teduo.settings import Finetuning
from teduo_gym.agents.teduo.starts import NothingToLearn, Starts, by_kind
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.agents.teduo.tabular import Paths, TabularTeacher
from teduo_gym.core import files
from teduo_gym.core.goals import Goal
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets import collect
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.language.reader import GoalReader
from teduo_gym.runs.config import Config, continued, resolve
from teduo_gym.runs.folder import STAGES, RunFolder
from teduo_gym.runs.goal_files import read_goals
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.results import write_results

log = logging.getLogger(__name__)

TABULAR_PATHS = 30_000


def run(options: RunOptions, until: str | None = None, progress: bool = True) -> RunFolder:
    """Do whatever is missing, up to the stage `until`. Given a stage, the run's stored options are kept."""
    folder, config = RunFolder(options.folder), resolve(options)
    for env_id in options.env:
        find_spec(env_id)
    with folder.claimed():
        if until and (stored := folder.stored_config()):
            config = continued(stored, options)
        folder.adopt(config)
        stages = _Stages(folder, config, options.workers or min(len(_cores()), 8), progress)
        missing = [
            stage for stage in STAGES[: STAGES.index(until or STAGES[-1]) + 1] if not folder.is_done(stage)
        ]
        if "label" in missing:
            log.info(
                "Read %d training goals.", len(stages.goals)
            )  # a bad one must not wait for the long work
        for stage in missing:
            start = time.perf_counter()
            getattr(stages, stage)()
            log.info("%s: done in %.0f s.", stage, time.perf_counter() - start)
    return folder


def _cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


class _Stages:
    def __init__(self, folder: RunFolder, config: Config, workers: int, progress: bool) -> None:
        self.folder, self.config, self.workers, self.progress = folder, config, workers, progress
        self.seed = config["collect"]["seed"]

    def collect(self) -> None:
        settings = self.config["collect"]
        if settings["dataset"]:
            data = Transitions.load(settings["dataset"])
            data = data.head(settings["transitions"] or len(data))
        else:
            shares = {name: settings[name] for name in ("explore", "random")}
            mix = {"bot": max(1 - sum(shares.values()), 0), **shares}
            envs, total = settings["env"], settings["transitions"]
            counts = [len(range(number, total, len(envs))) for number in range(len(envs))]
            gather = partial(collect, mix=mix, seed=self.seed, workers=self.workers, progress=self.progress)
            data = Transitions.join(
                gather(env, count) for env, count in zip(envs, counts, strict=True) if count
            )
        data.save(self.folder.data)

    def label(self) -> None:
        goals = tqdm(self.goals.items(), "label", disable=not self.progress)
        labels = label(Steps.of(self.data), goals, budget=self.config["label"]["label_budget"])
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
            track = partial(tqdm, desc="solve", disable=not self.progress)
            Paths.solve(self.data, self.labels, TABULAR_PATHS, self.seed, track).save(self.folder.paths)
        Planner(self.reader, self.dynamics).save(self.folder.planner)

    def finetune(self) -> None:
        from teduo_gym.agents.teduo.finetune import Teacher, finetune
        from teduo_gym.agents.teduo.policy import TeduoPolicy
        from teduo_gym.agents.teduo.student import Student

        folder, stored = self.folder, self.config["finetune"]
        examples = stored["examples"] or stored["examples_per_kind"] * len(by_kind(self.labels.clauses))
        settings = Finetuning(
            **{field.name: stored[field.name] for field in fields(Finetuning)} | {"examples": examples}
        )
        teacher: Teacher
        if self.config["solve"]["solver"] == "tabular":
            teacher = TabularTeacher(self.data, self.labels, Paths.load(folder.paths), settings.prompt)
        else:
            teacher = ModelTeacher(self.dynamics, Starts(self.data, self.labels.clauses), settings.prompt)
        history = finetune(teacher, settings, folder.best, folder.checkpoint, self.seed, self.progress)
        files.write_json(folder.training, "training", {"examples": examples, **history})
        TeduoPolicy(self.reader, Student.load(folder.best), self.dynamics).save(folder.agent)
        folder.checkpoint.unlink()
        folder.best.unlink()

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
        name = self.config["label"]["reader"]
        if self.folder.reader.exists() and (reader := GoalReader.load(self.folder.reader)).name == name:
            return reader
        return GoalReader(name)

    @cached_property
    def goals(self) -> dict[str, Goal]:
        texts = self.config["label"]["goals"] or dict.fromkeys(
            goal for env_id in self.config["collect"]["env"] for goal in training_goals(find_spec(env_id))
        )
        self.reader.warm()
        try:
            return read_goals(self.reader, texts)
        finally:
            self.reader.save(self.folder.reader)
