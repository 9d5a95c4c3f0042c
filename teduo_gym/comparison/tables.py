"""A comparison's figures, as CSV, Markdown and LaTeX."""

import csv
import io
import math
import statistics
from collections.abc import Sequence
from typing import Any

from teduo_gym.comparison.entries import Entry
from teduo_gym.comparison.settings import Comparison
from teduo_gym.core.views import VIEWS
from teduo_gym.envs.assign import PLAIN
from teduo_gym.evaluation.intervals import Estimate, across_seeds
from teduo_gym.evaluation.report import MEASURES, as_text, markdown

Cell = tuple[str, str]  # layouts, goals
Table = list[dict[str, str]]

DETAILS = (
    "A refused episode is one whose goal the policy declined. The return is the env's own. "
    "A failure's length is the step limit, and an invalid action changes nothing."
)
EFFECTS = (
    "Abstraction and wording apart, in points of success on the same episodes. The abstraction's effect is "
    "measured on goals in plain words. The wording's is the change when those goals are reworded."
)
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
    """The interval covers the episodes and, if there are several, the training seeds."""
    each = [getattr(outcome.report.score(*cell, kind), measure) for outcome in entry.outcomes]
    return across_seeds(each, MEASURES[measure]) if all(each) else Estimate(math.nan, math.nan, math.nan)


def cells_of(entries: Sequence[Entry]) -> list[Cell]:
    return entries[0].outcomes[0].report.cells


def view_of(entry: Entry) -> str:
    return entry.outcomes[0].report.view


def episodes_of(entry: Entry) -> int:
    report = entry.outcomes[0].report
    return len(report.records) // len(report.cells)


def cost(entry: Entry) -> dict[str, float]:
    """Means over seeds. Scoring time includes the env's own."""
    outcomes = entry.outcomes

    def mean(name: str) -> float:
        return statistics.fmean(outcome.training.get(name, 0) for outcome in outcomes)

    each = (outcome.scoring_seconds / len(outcome.report.records) for outcome in outcomes)
    return {
        "train_seconds": mean("seconds"),
        "search_seconds": mean("search_seconds"),
        "threads": mean("threads"),
        "seconds_per_episode": statistics.fmean(each),
        "updates": mean("updates"),
    }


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
                "view": view_of(entry),
                "updates": f"{spent['updates']:,.0f}" if spent["updates"] else "-",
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
    """The paper's three measures, refusals and the return, for each policy in each cell."""
    return [
        {
            "policy": entry.name,
            "view": view_of(entry),
            "layouts": cell[0],
            "goals": cell[1],
            "success %": _percent(estimate(entry, "success", cell)),
            "refused %": f"{100 * estimate(entry, 'refused', cell).mean:.0f}",
            "return": _return(estimate(entry, "returns", cell)),
            "length": f"{estimate(entry, 'length', cell):.0f}",
            "invalid %": _percent(estimate(entry, "invalid", cell)),
        }
        for entry in entries
        for cell in cells_of(entries)
    ]


def effects(entries: Sequence[Entry]) -> Table:
    """For each method with a raw row and an abstracted one, what the abstraction and the wording each do."""
    named, rows = {entry.name: entry for entry in entries}, []
    pairs = [(raw, named[twin]) for raw in entries if (twin := f"{raw.name}-abstract") in named]
    for layouts, plain in (cell for cell in cells_of(entries) if cell[1].endswith(PLAIN)):
        goals = plain.removesuffix(PLAIN)
        for pair in pairs:
            (raw, raw_reworded), (abstracted, abstracted_reworded) = (
                [100 * estimate(entry, "success", (layouts, told)).mean for told in (plain, goals)]
                for entry in pair
            )
            rows.append(
                {
                    "policy": pair[0].name,
                    "view": view_of(pair[0]),
                    "layouts": layouts,
                    "goals": goals,
                    "abstraction": f"{abstracted - raw:+.0f}",
                    "wording, raw": f"{raw_reworded - raw:+.0f}",
                    "wording, abstracted": f"{abstracted_reworded - abstracted:+.0f}",
                }
            )
    return rows


def legend(comparison: Comparison, entries: Sequence[Entry]) -> str:
    limit = comparison.options.max_steps
    sentences = [
        "Success in percent, for each pairing of layouts / goals, with 95% intervals across episodes"
        + (" and, for a row with several, across seeds." if comparison.options.seeds > 1 else "."),
        f"All policies play the same episodes, up to {f'{limit} steps' if limit else 'the step limit of the env'}.",
        f"They are trained and scored with {VIEWS[comparison.view]}.",
    ]
    if comparison.options.seeds > 1:
        is_given = comparison.config["collect"]["dataset"]
        sentences.append(
            "All seeds learn from the run's dataset." if is_given else "Each seed draws its own data."
        )
    if not comparison.has_runs_view:
        sentences.append(f"The run's data were collected with {VIEWS[comparison.config['collect']['view']]}.")
    if fewer := [entry.name for entry in entries if episodes_of(entry) < comparison.episodes()]:
        count = comparison.episodes(slow=True)
        sentences.append(f"Slow rows ({', '.join(fewer)}) play only the first {count} of each pairing.")
    return " ".join(sentences)


def as_csv(entries: Sequence[Entry]) -> str:
    rows: list[dict[str, Any]] = []
    for entry in entries:
        for cell in cells_of(entries):
            row = {"policy": entry.name, "layouts": cell[0], "goals": cell[1], "episodes": episodes_of(entry)}
            for measure in MEASURES:
                mean, low, high = estimate(entry, measure, cell)
                row |= {measure: mean, f"{measure}_low": low, f"{measure}_high": high}
            about = {"seeds": len(entry.outcomes), "learns_from": entry.learns_from, "sees": entry.sees}
            rows.append(row | about | cost(entry) | {"view": view_of(entry)})
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _for_spreadsheet(value) for column, value in row.items()} for row in rows)
    return text.getvalue()


def as_markdown(comparison: Comparison, entries: Sequence[Entry]) -> str:
    parts = [
        f"# Comparison on {as_text(comparison.env)}",
        as_text(legend(comparison, entries)),
        markdown(summary(entries)),
    ]
    if gains := effects(entries):
        parts += [EFFECTS, markdown(gains)]
    return "\n\n".join([*parts, DETAILS, markdown(details(entries))]) + "\n"


def as_latex(comparison: Comparison, entries: Sequence[Entry]) -> str:
    rows = summary(entries)
    header, *body = (
        " & ".join(map(_for_latex, line)) + r" \\" for line in (rows[0], *map(dict.values, rows))
    )
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}",
            rf"\caption{{{_for_latex(f'{comparison.env}. {legend(comparison, entries)}')}}}",
            r"\resizebox{\textwidth}{!}{%",
            rf"\begin{{tabular}}{{llll{'r' * (len(rows[0]) - 4)}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
            "",
        ]
    )


def _percent(share: Estimate) -> str:
    return f"{Estimate(*(100 * value for value in share)):.0f}"


def _return(returns: Estimate) -> str:
    return "-" if math.isnan(returns.mean) else f"{returns:.2f}"


def _for_spreadsheet(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return round(value, 6) if math.isfinite(value) else ""


def _for_latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()))
