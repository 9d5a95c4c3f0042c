"""A run's folder: where things lie in it, and which stage makes each."""

from __future__ import annotations

from pathlib import Path

from teduo_gym.core import files
from teduo_gym.runs.config import Config, completed
from teduo_gym.runs.format_1 import upgraded
from teduo_gym.runs.store import Settings, Step, Store

STAGES = ("collect", "label", "solve", "finetune", "evaluate")


class RunFolder(Store):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.config = root / "config.json"
        self.data = root / "data.safetensors"
        self.reader = root / "reader.json"
        self.readings = root / "readings.txt"
        self.labels = root / "labels.safetensors"
        self.paths = root / "paths.safetensors"
        self.solved = root / "solved.safetensors"  # what a user's own solver played
        self.planner = root / "planner"
        self.checkpoint = root / "checkpoint.safetensors"
        self.best = root / "best.safetensors"
        self.agent = root / "agent"
        self.student = self.agent / "student.safetensors"
        self.training = root / "training.json"
        self.curves = root / "curves" / "teduo"  # no step owns them, so they may be deleted
        self.episodes = root / "episodes"
        self.table = root / "results.md"
        self.gif = root / "demo.gif"
        self.results = root / "results.json"

    def step(self, stage: str, settings: Settings) -> Step:
        """A student takes long to train and stands alone, so it is kept if the files before it are made again."""
        learned = [self.data, self.labels]
        return {
            "collect": Step(stage, [self.data], settings),
            "label": Step(stage, [self.labels], settings, needs=[self.data]),
            "solve": Step(stage, [self.planner, self.paths, self.solved], settings, needs=learned),
            "finetune": Step(
                stage, [self.agent, self.training], settings, scratch=[self.checkpoint, self.best]
            ),
            "evaluate": Step(
                stage, [self.table, self.gif, self.results], settings, [*learned, self.episodes]
            ),
        }[stage]

    def scoring(self, policy: str, settings: Settings) -> Step:
        agent = {"teduo": [self.agent], "planner": [self.planner]}.get(policy, [])
        return Step(f"score-{policy}", [self.episodes / f"{policy}.json"], settings, needs=agent)

    def has_begun(self, stage: str) -> bool:
        step = self.step(stage, {})
        left = [*step.outputs, *step.scratch, *([self.episodes] if stage == "evaluate" else [])]
        return any(path.exists() for path in left)

    def stored_config(self) -> Config | None:
        if not self.config.exists():
            return None
        content = files.read_json(self.config, "run")
        return completed(upgraded(content, self.has_begun), self.config)

    def _is_ours(self) -> bool:
        return super()._is_ours() or self.stored_config() is not None
