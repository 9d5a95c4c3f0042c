"""A comparison's options with every default filled in from its run, and where its files lie."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teduo_gym.agents.teduo.grounded import grounded
from teduo_gym.agents.teduo.solvers.tabular import Paths
from teduo_gym.baselines.lessons import Material
from teduo_gym.comparison.options import CompareOptions
from teduo_gym.comparison.tuning import Budget
from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.parts import ROLES, Parts, check_given, is_own, own_parts
from teduo_gym.core.views import ViewName
from teduo_gym.language.reader import GoalReader
from teduo_gym.models import vllm
from teduo_gym.models.devices import use_device
from teduo_gym.models.model import LanguageModel, open_model, saved_model
from teduo_gym.runs import pipeline
from teduo_gym.runs.checks import checked
from teduo_gym.runs.config import Config, flat
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.learning import Learning
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.results import scored_layouts
from teduo_gym.world.rule_files import load_rules

EXAMPLES_AN_UPDATE = 6  # the quickest baseline then trains for about as long as TEDUO does


@dataclass(frozen=True)
class Comparison:
    """Small enough to send to a worker process, which loads the data itself."""

    options: CompareOptions
    run: RunFolder
    config: Config
    budget: Budget  # for each learned baseline

    @classmethod
    def of(cls, options: CompareOptions) -> Comparison:
        checked(CompareOptions, {name: value for name, value in vars(options).items() if name not in ROLES})
        for role in ROLES:
            if (part := getattr(options, role)) is not None and not is_own(part):
                raise ConfigError(f"--{role} is {part!r}. Give the run's own module:object, or leave it out.")
        if options.updates and options.seconds:
            raise ConfigError("--updates and --seconds are two budgets. Give one of them.")
        use_device(options.device)
        run = RunFolder(Path(options.run).expanduser())
        if not run.config.exists():
            raise ConfigError(f"There is no run in {run.root}. Make one first: teduo run --out {run.root}")
        with run.claimed():
            config = pipeline.finished(run, options.env, own_parts(options))
        trains_again = options.seeds > 1 or options.view not in (None, config["collect"]["view"])
        needed = ROLES if trains_again else ("reader", "abstraction")
        check_given({role: flat(config)[role] for role in needed}, own_parts(options), run.root)
        examples = files.read_json(run.training, "training")["examples"]
        updates = options.updates or math.ceil(examples / EXAMPLES_AN_UPDATE)
        return cls(options, run, config, Budget(None if options.seconds else updates, options.seconds))

    @property
    def root(self) -> Path:
        return self.run.root / ("compare" if self.has_runs_view else f"compare-{self.view}")

    @property
    def parts(self) -> Parts:
        return own_parts(self.options)

    @property
    def view(self) -> ViewName:
        return self.options.view or self.config["collect"]["view"]

    @property
    def has_runs_view(self) -> bool:
        return bool(self.view == self.config["collect"]["view"])

    @property
    def env(self) -> str:
        return str(self.config["collect"]["env"][0])

    @property
    def layouts(self) -> list[str]:
        return scored_layouts(self.config)

    @property
    def model(self) -> str:
        return self.options.model or self.config["finetune"]["model"]

    def open_model(self) -> LanguageModel:
        """A name from the run's files is not the user's word that its server can be trusted."""
        return open_model(self.options.model or saved_model(self.model))

    def needs_engine(self, slow: bool) -> bool:
        """Whether a row may start vLLM, which takes most of a GPU in each process that does."""
        models = [self.config["label"]["reader"], *([self.model] if slow else [])]
        return any(name.startswith(vllm.PREFIX) for name in models)

    def episodes(self, slow: bool = False) -> int:
        episodes: int = self.options.episodes or self.config["evaluate"]["episodes"]
        return min(episodes, self.options.slow_episodes) if slow else episodes

    def relative(self, path: Path) -> str:
        """As files record it, so that the run can be moved."""
        return path.relative_to(self.run.root).as_posix()

    def folder(self, name: str, repeat: int) -> Path:
        return self.root / "policies" / name / f"seed-{repeat}"

    def curves(self, name: str, repeat: int) -> Path:
        return self.root / "curves" / name / f"seed-{repeat}"

    def seed(self, repeat: int) -> int:
        return int(self.config["collect"]["seed"]) + repeat

    def source(self, repeat: int) -> RunFolder:
        """The run whose data, labels and rules a repeat learns from. Both views share it."""
        return RunFolder(self.run.root / "seeds" / f"seed-{repeat}") if repeat else self.run

    def again(self, folder: RunFolder, repeat: int, until: str, **changes: Any) -> RunFolder:
        """The run once more, in `folder`, with a repeat's seed."""
        with folder.claimed():
            self.reader().save(folder.reader)  # so that no goal is put to the language model again
        env, seed = tuple(self.config["collect"]["env"]), self.seed(repeat)
        options = RunOptions(folder.root, config=self.run.config, env=env, seed=seed, **self.parts)
        return pipeline.run(replace(options, **changes), until, progress=False)

    def draw(self, repeat: int) -> None:
        """Steps 1 and 2 on data of the repeat's own. A dataset from elsewhere cannot be drawn again."""
        dataset = str(self.run.data) if self.config["collect"]["dataset"] else None
        self.again(self.source(repeat), repeat, "solve", dataset=dataset, workers=self.options.workers)

    def reader(self) -> GoalReader:
        """The run's reader, with all that it has been asked in this comparison."""
        kept, learned = self.root / "reader.json", Learning(self.run, self.config, parts=self.parts)
        if not kept.exists() or "reader" in self.parts:
            return learned.reader
        return grounded(GoalReader.load(kept), load_rules(self.run.planner))

    def keep(self, reader: GoalReader) -> None:
        reader.save(self.root / "reader.json")

    def material(self, repeat: int = 0) -> Material:
        learned = Learning(self.source(repeat), self.config)
        if self.view == "partial":
            return Material(learned.data, learned.labels, self.reader(), view_size=learned.view_size)
        paths = Paths.load(learned.folder.paths) if self.config["solve"]["solver"] != "model" else None
        return Material(learned.data, learned.labels, self.reader(), paths, solved=learned.solved)
