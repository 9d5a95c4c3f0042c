"""Per-episode records, and the scores and tables that are made from them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError

Z = 1.96


@dataclass(frozen=True)
class Record:
    layouts: str
    goals: str
    kind: str
    goal: str
    layout: int
    seed: int  # with `options`, what the env was reset with
    options: dict[str, str]
    success: bool
    length: int  # a failure counts as the step limit
    invalid: int  # actions that changed nothing
    actions: str  # one digit each
    refusal: str | None = None  # why the policy gave up, if it did


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(frozen=True)
class Score:
    episodes: int
    success: Estimate
    length: Estimate
    invalid: Estimate  # a share of the actions played

    @classmethod
    def of(cls, records: Sequence[Record]) -> Score:
        successes, lengths, invalid, played = np.array(
            [(record.success, record.length, record.invalid, len(record.actions)) for record in records],
            float,
        ).T
        return cls(
            len(records),
            wilson(int(successes.sum()), len(records)),
            _ratio(lengths, np.ones(len(records)), math.inf),
            _ratio(invalid, played, 1.0),
        )

    def columns(self) -> dict[str, str]:
        """For a table that a person reads."""
        return {
            "episodes": str(self.episodes),
            "success": f"{self.success:.1%}",
            "length": f"{self.length:.1f}",
            "invalid": f"{self.invalid:.1%}",
        }


@dataclass(frozen=True)
class Report:
    """What `evaluate` returns. Print it for a table."""

    records: Sequence[Record]

    def score(self, layouts: str | None = None, goals: str | None = None, kind: str | None = None) -> Score:
        """The score over the episodes that match; None matches any."""
        wanted = {"layouts": layouts, "goals": goals, "kind": kind}
        chosen = [r for r in self.records if all(v in (None, getattr(r, k)) for k, v in wanted.items())]
        if not chosen:
            raise ConfigError(f"No episode matches {wanted}. This report has the cells {self.cells}.")
        return Score.of(chosen)

    @property
    def success(self) -> float:
        """The share of all episodes that succeeded."""
        return self.score().success.mean

    @property
    def cells(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys((record.layouts, record.goals) for record in self.records))

    def kinds(self, layouts: str, goals: str) -> list[str]:
        return sorted({r.kind for r in self.records if (r.layouts, r.goals) == (layouts, goals)})

    def success_by_kind(self, layouts: str, goals: str) -> dict[str, str]:
        return {
            kind: f"{self.score(layouts, goals, kind).success:.0%}" for kind in self.kinds(layouts, goals)
        }

    def rows(self) -> list[dict[str, Any]]:
        """Plain data: one row for each cell ("all" kinds), and one for each kind of goal in it."""
        rows = []
        for layouts, goals in self.cells:
            for kind in (None, *self.kinds(layouts, goals)):
                score = self.score(layouts, goals, kind)
                row: dict[str, Any] = {
                    "layouts": layouts,
                    "goals": goals,
                    "kind": kind or "all",
                    "episodes": score.episodes,
                }
                for name in ("success", "length", "invalid"):
                    row[name], *row[f"{name}_interval"] = getattr(score, name)
                rows.append(row)
        return rows

    def save(self, path: str | Path) -> None:
        files.write_json(Path(path), "episodes", {"records": [asdict(record) for record in self.records]})

    @classmethod
    def load(cls, path: str | Path) -> Report:
        return cls([Record(**record) for record in files.read_json(Path(path), "episodes")["records"]])

    def __str__(self) -> str:
        return score_tables({"": self})


def score_tables(reports: Mapping[str, Report]) -> str:
    """Markdown: each policy's score in each cell, then its success on each kind of goal."""
    overall, by_kind = [], []
    for name, report in reports.items():
        for layouts, goals in report.cells:
            cell = {**({"policy": name} if name else {}), "layouts": layouts, "goals": goals}
            overall.append(cell | report.score(layouts, goals).columns())
            by_kind.append(cell | report.success_by_kind(layouts, goals))
    return f"{markdown(overall)}\n\nSuccess by kind of goal:\n\n{markdown(by_kind)}"


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    """A table that is aligned, so that it also reads well in a terminal."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([str(row.get(column, "")).replace("|", r"\|") for column in columns] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def wilson(successes: int, trials: int) -> Estimate:
    """
    >>> f"{wilson(98, 100):.1%}"
    '98.0% (93.0% to 99.4%)'
    """
    share, shrink = successes / trials, 1 + Z**2 / trials
    middle = (share + Z**2 / (2 * trials)) / shrink
    half = Z * math.sqrt(share * (1 - share) / trials + Z**2 / (4 * trials**2)) / shrink
    return Estimate(share, max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half)))


def _ratio(counts: np.ndarray, sizes: np.ndarray, most: float) -> Estimate:
    """sum(counts) / sum(sizes), with episodes, not steps, as the independent draws."""
    total, n = max(float(sizes.sum()), 1.0), len(counts)
    mean = float(counts.sum()) / total
    half = Z * math.sqrt(((counts - mean * sizes) ** 2).sum() * n / max(n - 1, 1)) / total
    return Estimate(mean, max(0.0, mean - half), min(most, mean + half))
