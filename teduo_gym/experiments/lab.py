"""What the TEDUO experiments share: stored data, agents and scores, so that a stopped one resumes."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.labels import Labels, label
from teduo_gym.agents.teduo.policy import TeduoPolicy
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.solvers.starts import Starts
from teduo_gym.agents.teduo.solvers.tabular import PATHS, Paths, TabularTeacher
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.agents.teduo.student.finetune import finetune
from teduo_gym.agents.teduo.student.model import Student
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files
from teduo_gym.core.extras import require
from teduo_gym.core.policy import Policy
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets import collect
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.evaluation.harness import evaluate
from teduo_gym.evaluation.report import Report, Score
from teduo_gym.experiments.options import ExperimentOptions
from teduo_gym.language.reader import GoalReader
from teduo_gym.runs.options import RunOptions

SYNTH = "Teduo/Synth-v0"
ROUNDS = 8
Tables = dict[str, list[dict[str, Any]]]  # title -> rows


class Lab:
    def __init__(self, options: ExperimentOptions) -> None:
        self.options = options
        self.root = options.out or Path("runs") / options.name

    @cached_property
    def reader(self) -> GoalReader:
        return GoalReader.shipped()

    def data(
        self, env: str = SYNTH, mix: Mapping[str, float] | None = None, name: str = "data"
    ) -> Transitions:
        path = self.root / f"{name}.safetensors"
        if not path.exists():
            mix = mix or {"bot": 1 - RunOptions.explore, "explore": RunOptions.explore}
            collect(env, self.options.transitions, mix=mix, seed=self.options.seed, progress=True).save(path)
        return Transitions.load(path)

    def labels(self, data: Transitions, goals: Sequence[str] | None = None) -> Labels:
        texts = goals or training_goals(find_spec(SYNTH))
        return label(Steps.of(data), [(text, self.reader.read(text)) for text in texts])

    def agent(
        self, name: str, data: Transitions, labels: Labels, tabular: bool = False, **changes: Any
    ) -> TeduoPolicy:
        """Fine-tuned with the default settings, but for `changes`."""
        folder, seed = self.root / name, self.options.seed
        best, checkpoint = folder / "student.safetensors", folder / "checkpoint.safetensors"
        settings = replace(Finetuning(examples=self.options.examples, rounds=ROUNDS), **changes)
        dynamics = Dynamics.learn(Steps.of(data))
        if checkpoint.exists() or not (folder / "training.json").exists():
            teacher = (
                TabularTeacher(data, labels, Paths.solve(data, labels, PATHS, seed), settings.prompt)
                if tabular
                else ModelTeacher(dynamics, Starts(data, labels.clauses), settings.prompt)
            )
            history = finetune(teacher, settings, best, checkpoint, Team(), seed, progress=True)
            files.write_json(folder / "training.json", "training", history)
            checkpoint.unlink()
        return TeduoPolicy(self.reader, Student.load(best), dynamics)

    def score(self, name: str, policy: Callable[[], Policy], env: str = SYNTH, **cell: Any) -> Score:
        """`policy` is called only if the score is not stored yet."""
        path = self.root / "episodes" / f"{name}.json"
        if not path.exists():
            cell = {"episodes": self.options.episodes, **cell}
            evaluate(policy(), env, progress=f"evaluate {name}", **cell).save(path)
        return Report.load(path).score()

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
