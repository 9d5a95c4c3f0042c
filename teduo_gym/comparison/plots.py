"""The report's plots, as SVG. They use no pyplot, so they need no display and change no global state."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from teduo_gym.comparison.entries import Entry
from teduo_gym.comparison.tables import cells_of, estimate
from teduo_gym.core.extras import require

OURS, OTHERS, PRIVILEGED = "#2563a8", "#8a97a6", "#d9a441"
COLORS = {"teduo": OURS, "planner": OURS, "ppo": PRIVILEGED, "bot": PRIVILEGED}


def success_bars(entries: Sequence[Entry]) -> bytes:
    """A panel for each cell, and in it a bar with its interval for each policy."""
    figure, panels = _panels(entries)
    for axes, cell in zip(panels, cells_of(entries), strict=True):
        mean, low, high = 100 * np.transpose([estimate(entry, "success", cell) for entry in entries])
        colors = [COLORS.get(entry.name, OTHERS) for entry in entries]
        axes.barh(
            range(len(entries)), mean, 0.68, xerr=[mean - low, high - mean], color=colors, error_kw={"lw": 1}
        )
        axes.set(xlim=(0, 100), xlabel="success (%)", axisbelow=True)
        axes.grid(axis="x", color="#e6e9ed")
    return _svg(figure)


def kinds_grid(entries: Sequence[Entry]) -> bytes:
    """Success on each kind of goal. A square is blank where a slow row played no such episode."""
    figure, panels = _panels(entries)
    for axes, cell in zip(panels, cells_of(entries), strict=True):
        played = [entry.outcomes[0].report.kinds(*cell) for entry in entries]
        kinds = sorted({kind for own in played for kind in own})
        shares = np.array(
            [
                [estimate(entry, "success", cell, kind).mean if kind in own else np.nan for kind in kinds]
                for entry, own in zip(entries, played, strict=True)
            ]
        )
        edges = (np.arange(count + 1) - 0.5 for count in shares.shape[::-1])
        axes.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white")
        axes.set_xticks(range(len(kinds)), kinds, parse_math=False)
        for row, column in np.argwhere(~np.isnan(shares)):
            ink = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, f"{100 * shares[row, column]:.0f}", ha="center", va="center", color=ink)
    return _svg(figure)


def _panels(entries: Sequence[Entry]) -> tuple[Any, Any]:
    cells = cells_of(entries)
    size = 2 + 2.6 * len(cells), 1 + 0.3 * len(entries)
    figure = require("matplotlib.figure", "baselines").Figure(size, layout="constrained")
    panels = figure.subplots(1, len(cells), sharey=True, squeeze=False)[0]
    for axes, (layouts, goals) in zip(panels, cells, strict=True):
        axes.set_title(f"{layouts} layouts, {goals} goals", fontsize=10, parse_math=False)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    names = [name if len(name := entry.name) <= 28 else "..." + name[-25:] for entry in entries]
    panels[0].set_yticks(range(len(entries)), names, parse_math=False)
    panels[0].set_ylim(len(entries) - 0.5, -0.5)
    return figure, panels


def _svg(figure: Any) -> bytes:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
