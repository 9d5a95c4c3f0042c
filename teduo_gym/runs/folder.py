"""A run's folder: where things lie in it, and the rule that it never serves two different runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.runs.config import Config

STAGES = ("collect", "label", "solve", "finetune", "evaluate")


class RunFolder:
    """Holds no absolute path to itself, so it can be moved."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / "config.json"
        self.data = root / "data.safetensors"
        self.reader = root / "reader.json"
        self.labels = root / "labels.safetensors"
        self.paths = root / "paths.safetensors"
        self.planner = root / "planner"
        self.checkpoint = root / "checkpoint.safetensors"
        self.best = root / "best.safetensors"
        self.agent = root / "agent"
        self.training = root / "training.json"
        self.episodes = root / "episodes"
        self.table = root / "results.md"
        self.gif = root / "demo.gif"
        self.results = root / "results.json"

    def is_done(self, stage: str) -> bool:
        """Each stage writes this file last."""
        last = self.data, self.labels, self.planner / "agent.json", self.agent / "agent.json", self.results
        return last[STAGES.index(stage)].exists()

    def has_begun(self, stage: str) -> bool:
        partial = {"finetune": self.checkpoint, "evaluate": self.episodes}
        return any(
            self.is_done(later) or (later in partial and partial[later].exists())
            for later in STAGES[STAGES.index(stage) :]
        )

    def stored_config(self) -> Config | None:
        return files.read_json(self.config, "run") if self.config.exists() else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this process. The lock goes with the process, however that ends."""
        if self.root.is_file() or (
            not self.config.exists() and any(not path.name.startswith(".") for path in self.root.glob("*"))
        ):
            raise ConfigError(f"{self.root} is in use for something else. Give --out a new or empty folder.")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise ConfigError(
                f"Another run is at work in {self.root}. Wait for it, or give --out another folder."
            ) from error
        except OSError as error:
            raise StorageError(
                f"Cannot write in {self.root}: {error.strerror}. Give --out another folder."
            ) from error
        with lock:
            for leftover in self.root.rglob(".*.partial"):
                leftover.unlink()
            yield

    def adopt(self, config: Config) -> None:
        """Record the config. Settings may change only for stages that have left nothing yet."""
        stored = self.stored_config()
        changes = [
            f"  {name}: {_brief(was)} there, {_brief(value)} now"
            for stage in STAGES
            if stored and self.has_begun(stage)
            for name, value in config[stage].items()
            if (was := stored[stage].get(name, value)) != value and _differs(was, value)
        ]
        if changes:
            head = f"{self.root} holds a different run. Repeat its options to resume it, or give --out a new folder."
            raise ConfigError("\n".join([head, *changes]))
        if config != stored:
            files.write_json(self.config, "run", config)


def _differs(was: object, value: object) -> bool:
    """Goals that only moved to other lines are the same goals."""
    return not (isinstance(was, dict) and isinstance(value, dict) and list(was) == list(value))


def _brief(value: object) -> str:
    return (
        f"a list of {len(value)}"
        if isinstance(value, dict)
        else "the default"
        if value is None
        else str(value)
    )
