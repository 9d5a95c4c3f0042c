"""One policy's place in a comparison: made if it is missing, scored if it has not been, and read back."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from teduo_gym.agents.loading import load, load_with
from teduo_gym.baselines.adapters import adapt
from teduo_gym.comparison.methods import METHODS
from teduo_gym.comparison.settings import Comparison
from teduo_gym.core import files, parts
from teduo_gym.core.errors import ConfigError
from teduo_gym.envs.registry import find_spec, make_env, split_of
from teduo_gym.evaluation.harness import evaluate
from teduo_gym.evaluation.players import as_player
from teduo_gym.evaluation.report import Report
from teduo_gym.runs.scoring import still_holds
from teduo_gym.runs.store import Step, Store

UNSAVED = ("random", "bot")  # the harness knows these by name


@dataclass(frozen=True)
class Outcome:
    """One training seed of one policy."""

    report: Report
    training: dict[str, Any]  # empty if there was none
    scoring_seconds: float


@dataclass(frozen=True)
class Entry:
    name: str
    about: str
    learns_from: str
    sees: str
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Job:
    comparison: Comparison
    name: str
    repeat: int

    @property
    def folder(self) -> Path:
        return self.comparison.folder(self.name, self.repeat)

    @property
    def store(self) -> Store:
        return Store(self.comparison.run.root, f"delete {self.folder.parent} to make {self.name} anew")

    @property
    def is_made(self) -> bool:
        """Hours of training are never overwritten, nor passed off as what other options asked for."""
        if self._made.exists() and not self.store.knows(self._making):  # format 1 kept no records
            options = files.read_json(self._made, "baseline")["options"]
            self.store.record(replace(self._making, settings=options), done=True)
        if self.repeat and self._made.exists() and "data" not in files.read_json(self._made, "baseline"):
            raise ConfigError(
                f"{self.folder} was trained on the first seed's data, and each seed now draws its own. "
                "Delete that folder, and it is made anew."
            )
        return self.store.is_done(self._making)

    @property
    def is_done(self) -> bool:
        if not (self.is_made and self.store.is_done(self._scoring)):
            return False
        episodes = _episodes(self.comparison, self._is_slow)
        return still_holds(self.outcome().report, self.comparison.env, **episodes)

    def run(self, threads: int) -> Job:
        """For a job that is not done."""
        if METHODS[self.name].is_budgeted and self.comparison.budget.updates:
            threads = 1  # sums come out differently on more, and no result may depend on --workers
        torch.set_num_threads(threads)
        self.store.make(self._making, partial(self._make, threads))
        self.store.make(self._scoring, self._score, holds=lambda: False)
        return self

    def outcome(self) -> Outcome:
        return Outcome(
            Report.load(self._scored("episodes")),
            files.read_json(self._made, "baseline")["training"],
            files.read_json(self._scored("cost"), "cost")["seconds"],
        )

    def _make(self, threads: int) -> None:
        folder, training = METHODS[self.name].make(self.comparison, self.folder, self.repeat)
        made = {
            "options": self._options,
            "source": self.name if self.name in UNSAVED else self.comparison.relative(folder),
            "data": self.comparison.relative(self.comparison.source(self.repeat).data),
            "training": training and {"threads": threads, **training},
        }
        files.write_json(self._made, "baseline", made)

    def _score(self) -> None:
        comparison, source = self.comparison, files.read_json(self._made, "baseline")["source"]
        policy: Any = (
            source if source in UNSAVED else load_with(comparison.run.root / source, comparison.parts)
        )
        if reads := getattr(policy, "reader", None):
            policy.reader = comparison.reader()  # it keeps a language model's answers for the other rows
        report, seconds = _timed(comparison, policy, self._is_slow)
        if reads:
            comparison.keep(policy.reader)
        report.save(self._scored("episodes"))
        files.write_json(self._scored("cost"), "cost", {"seconds": seconds})

    @property
    def _making(self) -> Step:
        name = f"{self.comparison.root.name}/{self.name}-{self.repeat}"
        return Step(name, [self.folder], self._options, ignores=("episodes-*.json", "cost-*.json"))

    @property
    def _scoring(self) -> Step:
        episodes, run = self._scored("episodes"), self.comparison.run
        agents = {"teduo": [run.agent], "planner": [self.comparison.source(self.repeat).planner]}
        outputs = [episodes, self._scored("cost")]
        return Step(
            f"{self._making.name}-{episodes.stem}", outputs, needs=[self._made, *agents.get(self.name, [])]
        )

    @property
    def _is_slow(self) -> bool:
        return METHODS[self.name].slow

    @property
    def _made(self) -> Path:
        return self.folder / "made.json"

    def _scored(self, what: str) -> Path:
        limit = self.comparison.options.max_steps or "own"
        return self.folder / f"{what}-{self.comparison.episodes(self._is_slow)}x{limit}.json"

    @property
    def _options(self) -> dict[str, Any]:
        given = self.comparison.options
        options = {**vars(given), **vars(self.comparison.budget), "model": self.comparison.model}
        if not (given.updates or given.seconds):
            del options["seconds"]  # so that what an earlier release trained by the clock is kept
        return {name: options[name] for name in METHODS[self.name].depends_on if name in options}


def builtin_entry(name: str, jobs: list[Job]) -> Entry:
    method = METHODS[name]
    outcomes = [job.outcome() for job in jobs if job.name == name]
    sees = method.sees
    if outcomes[0].report.view == "partial":
        sees = sees.replace("raw state", "raw view").replace("state", "map")
    return Entry(name, method.about, method.learns_from, sees, outcomes)


def own_entry(comparison: Comparison, name: str, policy: Any) -> Entry:
    """A user's policy is scored every time, since its code may have changed. It may describe itself."""
    report, seconds = _timed(comparison, policy, slow=False)
    learns_from, sees = (str(getattr(policy, what, "not stated")) for what in ("learns_from", "sees"))
    return Entry(name, "Added with --add.", learns_from, sees, [Outcome(report, {}, seconds)])


def find_policy(reference: str) -> Any:
    """The policy in a folder, or at `module:object`."""
    if Path(reference).expanduser().is_dir():
        return load(Path(reference))
    if not parts.is_own(reference):
        raise ConfigError(f"--add {reference} is no folder. Give an agent's folder, or module:object.")
    policy = adapt(parts.find(reference, "add"))
    as_player(policy)  # what cannot be scored is refused now, and not after hours of training
    return policy


def _episodes(comparison: Comparison, slow: bool) -> dict[str, Any]:
    """Every policy gets the harness's default seed, so the episodes are those of the run's own results."""
    return {
        "view": comparison.view,
        "episodes": comparison.episodes(slow),
        "layouts": comparison.layouts,
        "goals": list(split_of(make_env(find_spec(comparison.env))).wordings),
        "max_steps": comparison.options.max_steps,
    }


def _timed(comparison: Comparison, policy: Any, slow: bool) -> tuple[Report, float]:
    start = time.perf_counter()
    return evaluate(policy, comparison.env, **_episodes(comparison, slow)), time.perf_counter() - start
