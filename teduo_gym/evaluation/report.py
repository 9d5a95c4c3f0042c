"""Per-episode records, and the scores and tables that are made from them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.views import ViewName
from teduo_gym.evaluation.intervals import Estimate, ratio, share

MEASURES = {
    "success": (0.0, 1.0),
    "length": (0.0, math.inf),
    "invalid": (0.0, 1.0),
    "refused": (0.0, 1.0),
    "returns": (-math.inf, math.inf),
}
"""The estimates of a `Score`, each with the least and the most that it can be."""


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
    reward: float | None = None  # the sum of the env's own; format 1 did not keep it
    view: ViewName = "full"  # what the policy was shown


@dataclass(frozen=True)
class Score:
    episodes: int
    success: Estimate
    length: Estimate
    invalid: Estimate  # a share of the actions played
    refused: Estimate  # a share of the episodes; those that neither succeeded nor were refused failed
    returns: Estimate | None  # of the env's own reward; None for records that were stored without it

    @classmethod
    def of(cls, records: Sequence[Record]) -> Score:
        lengths, invalid, played, rewards = np.array(
            [(record.length, record.invalid, len(record.actions), record.reward) for record in records], float
        ).T
        each = np.ones(len(records))
        return cls(
            len(records),
            share(sum(bool(record.success) for record in records), len(records)),
            ratio(lengths, each, MEASURES["length"]),
            ratio(invalid, played, MEASURES["invalid"]),
            share(sum(record.refusal is not None for record in records), len(records)),
            None if np.isnan(rewards).any() else ratio(rewards, each, MEASURES["returns"]),
        )

    def columns(self) -> dict[str, str]:
        """For a table that a person reads."""
        return {
            "episodes": str(self.episodes),
            "success": f"{self.success:.1%}",
            "failed": f"{abs(1 - self.success.mean - self.refused.mean):.1%}",
            "refused": f"{self.refused.mean:.1%}",
            "return": f"{self.returns:.2f}" if self.returns else "-",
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
    def view(self) -> ViewName:
        return self.records[0].view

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
                    "view": self.view,
                    "layouts": layouts,
                    "goals": goals,
                    "kind": kind or "all",
                    "episodes": score.episodes,
                }
                for name in MEASURES:  # JSON has no infinity
                    figures = getattr(score, name) or [math.nan] * 3
                    row[name], *row[f"{name}_interval"] = (x if math.isfinite(x) else None for x in figures)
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
            cell = {
                **({"policy": name} if name else {}),
                "view": report.view,
                "layouts": layouts,
                "goals": goals,
            }
            overall.append(cell | report.score(layouts, goals).columns())
            kinds = report.success_by_kind(layouts, goals)
            by_kind.append(cell | {f"kind {kind}" if kind in cell else kind: kinds[kind] for kind in kinds})
    return f"{markdown(overall)}\n\nSuccess by kind of goal:\n\n{markdown(by_kind)}"


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    """A table that is aligned, so that it also reads well in a terminal. What it holds stays text."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    table = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    lines = [[as_text(str(value)) for value in line] for line in table]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def as_text(text: str) -> str:
    r"""One line that neither Markdown nor a terminal takes for more than text.

    >>> print(as_text("<b>a_b</b>\n[c](d) | e"))
    \<b\>a_b\</b\> \[c\](d) \| e
    """
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return re.sub(r"[\\`*<>\[\]&|~$]|\b_|_\b", r"\\\g<0>", line)
