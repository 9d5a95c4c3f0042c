"""The one store behind runs, comparisons and experiments: it locks a folder, and does each step of work once.

A step's record holds the settings that it was begun with and, once it is done, a checksum of each of its files.
So other settings are refused, a missing file is made again, and a damaged one is named.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, StorageError

Settings = Mapping[str, Any]  # name -> a value that JSON can hold


@dataclass(frozen=True)
class Step:
    name: str
    outputs: Sequence[Path]  # files and folders
    settings: Settings = field(default_factory=dict)  # once it has left work, others are refused
    needs: Sequence[Path] = ()  # it is done again if one of these is made anew
    scratch: Sequence[Path] = ()  # what unfinished work leaves, to go on from
    ignores: Sequence[str] = ()  # patterns for files in its folders that belong to other steps


class Store:
    """Records hold no absolute path to the folder, so it can be moved."""

    def __init__(self, root: Path, remedy: str = "give --out a new folder") -> None:
        self.root, self.remedy = root, remedy
        self.steps = root / "steps"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this process. The lock goes with the process, however that ends."""
        if self.root.is_file() or (any(self.root.glob("[!.]*")) and not self._is_ours()):
            raise ConfigError(f"{self.root} is in use for something else. Give --out a new or empty folder.")
        try:
            self.steps.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise ConfigError(
                f"Another run is at work in {self.root}. Wait for it, or work in another folder."
            ) from error
        except OSError as error:
            raise StorageError(
                f"Cannot write in {self.root}: {error.strerror}. Work in another folder."
            ) from error
        with lock:
            for leftover in self.root.rglob(".*.partial"):
                leftover.unlink()
            yield

    def check(self, settings: Settings, step: str = "*") -> None:
        """Refuse settings that differ from those of any work in the folder, or of one step's."""
        given = json.loads(json.dumps(settings))
        changes: dict[str, Any] = {}
        for path in sorted(self.steps.glob(f"{step}.json")):
            record = files.read_json(path, "step")
            if any((self.root / name).exists() for name in record["leaves"]):
                stored = record["settings"]
                changes |= {name: was for name, was in stored.items() if given.get(name, was) != was}
        if changes:
            head = (
                f"{self.root} holds work that was made otherwise. Go back to what it had, or {self.remedy}."
            )
            lines = (
                f"  {name}: {_brief(was)} there, {_brief(given[name])} now" for name, was in changes.items()
            )
            raise ConfigError("\n".join([head, *lines]))

    def knows(self, step: Step) -> bool:
        return self._path(step).exists()

    def is_done(self, step: Step) -> bool:
        """False if a file is missing or out of date. One that has changed is an error, and is left as it is."""
        self.check(step.settings, step.name)
        record = files.read_json(self._path(step), "step") if self.knows(step) else {}
        if "files" not in record:
            return False
        found = self._digests(step.outputs, step.ignores)
        if damaged := [name for name, digest in record["files"].items() if found.get(name, digest) != digest]:
            raise StorageError(
                f"Cut short, damaged or edited: {', '.join(str(self.root / name) for name in damaged)}. "
                "Restore it from a copy, or delete it and repeat the command, which makes it again."
            )
        return record["files"].keys() <= found.keys() and record["needs"] == self._digests(step.needs)

    def make(self, step: Step, work: Callable[[], object], holds: Callable[[], bool] = lambda: True) -> None:
        """Call `work`, which writes the step's outputs, unless they are there and `holds` finds them still true."""
        if not (self.is_done(step) and holds()):
            self.record(step, done=False)
            work()
            self.record(step, done=True)
        for path in step.scratch:
            path.unlink(missing_ok=True)

    def record(self, step: Step, done: bool) -> None:
        leaves = [self._name(path) for path in (*step.outputs, *step.scratch)]
        record: dict[str, Any] = {"settings": dict(step.settings), "leaves": leaves}
        if done:
            record |= {"files": self._digests(step.outputs, step.ignores), "needs": self._digests(step.needs)}
        files.write_json(self._path(step), "step", record)

    def _is_ours(self) -> bool:
        return self.steps.is_dir() and all(path.suffix == ".json" for path in self.steps.glob("[!.]*.*"))

    def _path(self, step: Step) -> Path:
        return self.steps / f"{step.name}.json"

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _digests(self, paths: Iterable[Path], ignores: Sequence[str] = ()) -> dict[str, str]:
        return {
            self._name(file): files.digest(file)
            for path in paths
            for file in (path, *sorted(path.rglob("[!.]*")))
            if file.is_file() and not any(map(file.match, ignores))
        }


def _brief(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else "none" if value is None else str(value)
