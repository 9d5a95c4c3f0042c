"""What the TEDUO experiments share: stored data, agents and scores, so that a stopped one resumes."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from teduo_gym.agents.teduo.labels import Labels, label
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files
from teduo_gym.core.extras import require
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets import collect
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.evaluation.report import Report, Score
from teduo_gym.experiments.options import ExperimentOptions
from teduo_gym.language.goals import Goal
from teduo_gym.language.reader import GoalReader
from teduo_gym.models.loading import load_causal
from teduo_gym.runs.config import defaults
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.goal_files import read_goals
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.runs.scoring import scored
from teduo_gym.runs.store import Step, Store
from teduo_gym.world.steps import Steps

SYNTH = "Teduo/Synth-v0"
ROUNDS = 8
Tables = dict[str, list[dict[str, Any]]]  # title -> rows


class Workspace:
    def __init__(self, options: ExperimentOptions) -> None:
        self.options = options
        self.root = Path(options.out or f"runs/{options.name}").expanduser()
        self.store = Store(self.root)

    @cached_property
    def reader(self) -> GoalReader:
        return GoalReader.shipped()

    def step(self, name: str, *outputs: Path) -> Step:
        return Step(name, outputs, self.options.identity())

    def data(
        self, env: str = SYNTH, mix: Mapping[str, float] | None = None, name: str = "data"
    ) -> Transitions:
        path, explore = self.root / f"{name}.safetensors", defaults()["collect"]["explore"]
        how: dict[str, Any] = {
            "mix": mix or {"bot": 1 - explore, "explore": explore},
            "seed": self.options.seed,
        }
        self.store.make(
            self.step(name, path),
            lambda: collect(env, self.options.transitions, **how, progress=True).save(path),
        )
        return Transitions.load(path)

    def labels(self, data: Transitions, goals: Sequence[str] | None = None) -> Labels:
        texts = dict.fromkeys(goals or training_goals(find_spec(SYNTH)))
        return label(Steps.of(data), read_goals(self.reader, texts).items())

    def agent(
        self,
        name: str,
        data: Transitions,
        goals: Sequence[str] = (),
        readings: Mapping[str, Goal] | None = None,
        **changes: Any,
    ) -> Path:
        """The folder of a run on `data` and `goals`, with the default options but for `changes`."""
        dataset, listed = (self.root / "inputs" / f"{name}{end}" for end in (".safetensors", ".txt"))
        data.save(dataset)
        files.write_bytes(listed, "\n".join(goals or training_goals(find_spec(SYNTH))).encode())
        sizes: dict[str, Any] = {
            "examples": self.options.examples,
            "rounds": ROUNDS,
            "seed": self.options.seed,
        } | changes
        options = RunOptions(self.root / name, dataset=str(dataset), goals=listed, workers=1, **sizes)
        return run(options, until="finetune", readings=readings).root

    def score(self, name: str, policy: Callable[[], Any], env: str = SYNTH, **cell: Any) -> Score:
        return self.report(name, policy, env, **cell).score()

    def report(self, name: str, policy: Callable[[], Any], env: str, **cell: Any) -> Report:
        """`policy` is called only if the score is not stored yet, or if the agent of this name has changed since."""
        step = self.step(f"score-{name}", self.root / "episodes" / f"{name}.json")
        step = replace(step, needs=[RunFolder(self.root / name).agent])
        cell = {"episodes": self.options.episodes, "progress": f"evaluate {name}", **cell}
        return scored(self.store, step, policy, env, **cell)

    def untrained(self, settings: Finetuning) -> str:
        """A folder with the architecture and tokenizer of the settings' model, and freshly drawn weights."""
        folder = self.root / "untrained-model"

        def draw() -> None:
            tokenizer, model = load_causal(settings.model, **settings.depth)
            torch.manual_seed(self.options.seed)
            type(model)(model.config).save_pretrained(folder)
            tokenizer.save_pretrained(folder)

        self.store.make(self.step(folder.name, folder), draw)
        return str(folder.resolve())

    def plot(self, panels: Mapping[str, Mapping[str, tuple[Sequence, Sequence]]], x_label: str) -> None:
        """Write plot.png: one panel for each quantity, with a line for each series of (x, y)."""
        figure = require("matplotlib.figure", "baselines").Figure(
            figsize=(4.2 * len(panels), 3.4), layout="constrained"
        )
        for axes, (quantity, series) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for name, points in series.items():
                axes.plot(*points, marker="o", label=name)
            axes.set(xlabel=x_label, ylabel=quantity)
            axes.legend(frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=120)
        files.write_bytes(self.root / "plot.png", picture.getvalue())
