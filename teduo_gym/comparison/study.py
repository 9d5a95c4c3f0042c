"""A comparison's options with every default filled in from its run, and where its files lie."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.tabular import Paths
from teduo_gym.baselines.lessons import Material
from teduo_gym.comparison.options import CompareOptions
from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, check_at_least
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.reader import GoalReader
from teduo_gym.models.model import LanguageModel, open_model, saved_model
from teduo_gym.runs.config import Config
from teduo_gym.runs.folder import RunFolder


@dataclass(frozen=True)
class Study:
    """Small enough to send to a worker process, which loads the data itself."""

    options: CompareOptions
    run: RunFolder
    config: Config
    seconds: float  # of training, for each learned baseline

    @classmethod
    def of(cls, options: CompareOptions) -> Study:
        check_at_least(
            options,
            seeds=1,
            episodes=1,
            slow_episodes=1,
            validation_episodes=1,
            max_steps=1,
            questions=0,
            workers=1,
        )
        if options.seconds is not None and not 0 < options.seconds < math.inf:
            raise ConfigError(f"--seconds is {options.seconds}. Give a number above 0.")
        run = RunFolder(Path(options.run).expanduser())
        if not (config := run.stored_config()):
            raise ConfigError(f"There is no run in {run.root}. Make one first: teduo run --out {run.root}")
        if not run.is_done("finetune"):
            raise ConfigError(
                f"The run in {run.root} has no agent yet. Finish it: teduo finetune --out {run.root}"
            )
        return cls(
            options, run, config, options.seconds or files.read_json(run.training, "training")["seconds"]
        )

    @property
    def root(self) -> Path:
        return self.run.root / "compare"

    @property
    def env(self) -> str:
        return str(self.config["collect"]["env"][0])

    @property
    def layouts(self) -> list[str]:
        """A dataset from elsewhere did not come from the env's training layouts."""
        return ["test"] if self.config["collect"]["dataset"] else ["train", "test"]

    @property
    def model(self) -> str:
        return self.options.model or self.config["finetune"]["model"]

    def open_model(self) -> LanguageModel:
        """A name from the run's files is not the user's word that its server can be trusted."""
        return open_model(self.options.model or saved_model(self.model))

    def episodes(self, slow: bool = False) -> int:
        episodes: int = self.options.episodes or self.config["evaluate"]["episodes"]
        return min(episodes, self.options.slow_episodes) if slow else episodes

    def folder(self, name: str, seed: int) -> Path:
        return self.root / "policies" / name / f"seed-{seed}"

    def reader(self) -> GoalReader:
        """The run's reader, with all that it has been asked in this comparison."""
        kept = self.root / "reader.json"
        return GoalReader.load(kept if kept.exists() else self.run.reader)

    def keep(self, reader: GoalReader) -> None:
        reader.save(self.root / "reader.json")

    def material(self) -> Material:
        paths = Paths.load(self.run.paths) if self.config["solve"]["solver"] == "tabular" else None
        return Material(Transitions.load(self.run.data), Labels.load(self.run.labels), self.reader(), paths)
