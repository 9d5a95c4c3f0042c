"""A comparison's figures, as CSV, Markdown and LaTeX."""

import csv
import io
import math
import re
import statistics
from collections.abc import Sequence
from typing import Any

from teduo_gym.comparison.entries import Entry
from teduo_gym.comparison.study import Study
from teduo_gym.evaluation.report import Estimate, Z, markdown

Cell = tuple[str, str]  # layouts, goals
Table = list[dict[str, str]]

MEASURES = {"success": 1.0, "length": math.inf, "invalid": 1.0}  # each with its largest value
_STUDENT_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # 97.5%, by degrees of freedom
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the end of a row, these two would be read as its arguments
    "*": "{*}",
    "×": r"$\times$",
}


def estimate(entry: Entry, measure: str, cell: Cell, kind: str | None = None) -> Estimate:
    """The interval is across training seeds if there are several, and across episodes otherwise."""
    each: list[Estimate] = [getattr(outcome.report.score(*cell, kind), measure) for outcome in entry.outcomes]
    return each[0] if len(each) == 1 else across_seeds([one.mean for one in each], MEASURES[measure])


def across_seeds(means: Sequence[float], most: float) -> Estimate:
    """Student's 95% interval.

    >>> f"{across_seeds([0.5, 0.6, 0.7], 1.0):.2f}"
    '0.60 (0.35 to 0.85)'
    """
    freedom, mean = len(means) - 1, statistics.fmean(means)
    quantile = _STUDENT_T[freedom - 1] if freedom <= len(_STUDENT_T) else Z + 2.7 / freedom
    half = quantile * statistics.stdev(means) / math.sqrt(len(means))
    return Estimate(mean, max(mean - half, 0.0), min(mean + half, most))


def cells_of(entries: Sequence[Entry]) -> list[Cell]:
    return entries[0].outcomes[0].report.cells


def episodes_of(entry: Entry) -> int:
    report = entry.outcomes[0].report
    return len(report.records) // len(report.cells)


def cost(entry: Entry) -> dict[str, float]:
    """Means over seeds. Scoring time includes the env's own."""
    outcomes = entry.outcomes
    trained = {
        column: statistics.fmean(outcome.training.get(name, 0) for outcome in outcomes)
        for column, name in (
            ("train_seconds", "seconds"),
            ("search_seconds", "search_seconds"),
            ("threads", "threads"),
        )
    }
    each = (outcome.scoring_seconds / len(outcome.report.records) for outcome in outcomes)
    return {**trained, "seconds_per_episode": statistics.fmean(each)}


def summary(entries: Sequence[Entry]) -> Table:
    """One row for each policy: what it saw, what it cost, and its success in each cell."""
    rows = []
    for entry in entries:
        spent, seeds = cost(entry), len(entry.outcomes)
        training = f"{spent['train_seconds']:.0f} s × {spent['threads']:.2g}" if spent["threads"] else "-"
        rows.append(
            {
                "policy": entry.name,
                "learns from": entry.learns_from,
                "sees": entry.sees,
                "training × threads": training,
                "s / episode": f"{spent['seconds_per_episode']:.2f}",
                "episodes": f"{episodes_of(entry)}" + f" × {seeds} seeds" * (seeds > 1),
                **{
                    " / ".join(cell): _percent(estimate(entry, "success", cell)) for cell in cells_of(entries)
                },
            }
        )
    return rows


def details(entries: Sequence[Entry]) -> Table:
    """The paper's three measures, for each policy in each cell."""
    return [
        {
            "policy": entry.name,
            "layouts": cell[0],
            "goals": cell[1],
            "success %": _percent(estimate(entry, "success", cell)),
            "length": f"{estimate(entry, 'length', cell):.0f}",
            "invalid %": _percent(estimate(entry, "invalid", cell)),
        }
        for entry in entries
        for cell in cells_of(entries)
    ]


def legend(study: Study, entries: Sequence[Entry]) -> str:
    sentences = [
        "Success in percent, for each pairing of layouts / goals, with 95% intervals across episodes"
        + (" or, for a row with several seeds, across those." if study.options.seeds > 1 else "."),
        f"All policies play the same episodes, of at most {study.options.max_steps} steps.",
    ]
    if fewer := [entry.name for entry in entries if episodes_of(entry) < study.episodes()]:
        sentences.append(
            f"Slow rows ({', '.join(fewer)}) play only the first {study.episodes(slow=True)} of each cell."
        )
    return " ".join(sentences)


def as_csv(entries: Sequence[Entry]) -> str:
    rows: list[dict[str, Any]] = []
    for entry in entries:
        for cell in cells_of(entries):
            row = {"policy": entry.name, "layouts": cell[0], "goals": cell[1], "episodes": episodes_of(entry)}
            for measure in MEASURES:
                row |= zip(
                    (measure, f"{measure}_low", f"{measure}_high"),
                    estimate(entry, measure, cell),
                    strict=True,
                )
            about = {"seeds": len(entry.outcomes), "learns_from": entry.learns_from, "sees": entry.sees}
            rows.append(row | about | cost(entry))
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _for_spreadsheet(value) for column, value in row.items()} for row in rows)
    return text.getvalue()


def as_markdown(study: Study, entries: Sequence[Entry]) -> str:
    shown = [
        markdown([{column: _for_markdown(text) for column, text in row.items()} for row in table])
        for table in (summary(entries), details(entries))
    ]
    measures = "A failure's length is the step limit, and an invalid action changes nothing."
    title = f"# Comparison on {_for_markdown(study.env)}"
    return "\n\n".join([title, legend(study, entries), shown[0], measures, shown[1]]) + "\n"


def as_latex(study: Study, entries: Sequence[Entry]) -> str:
    rows = summary(entries)
    header, *body = (
        " & ".join(map(_for_latex, line)) + r" \\" for line in (rows[0], *map(dict.values, rows))
    )
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}",
            rf"\caption{{{_for_latex(f'{study.env}. {legend(study, entries)}')}}}",
            r"\resizebox{\textwidth}{!}{%",
            rf"\begin{{tabular}}{{lll{'r' * (len(rows[0]) - 3)}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
            "",
        ]
    )


def _percent(share: Estimate) -> str:
    return f"{Estimate(*(100 * value for value in share)):.0f}"


def _for_spreadsheet(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return "'" + value if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return round(value, 6)


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _for_latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()))
