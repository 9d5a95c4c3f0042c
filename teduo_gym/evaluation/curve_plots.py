"""Training and validation curves, plotted from their TensorBoard files."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from teduo_gym.core.curves import read_curves
from teduo_gym.core.extras import require

COLUMNS = 4


def plot_curves(folders: Mapping[str, Sequence[Path]], form: str) -> bytes | None:
    """Panels for each method and tag, with a line for each folder, as "svg" or "png". None if there are no curves."""
    panels: dict[str, list] = {}
    for name, each in folders.items():
        for folder in each:
            for tag, points in sorted(read_curves(folder).items()):
                panels.setdefault(f"{name}\n{tag}", []).append(points)
    if not panels:
        return None
    rows = -(-len(panels) // COLUMNS)
    figure = require("matplotlib.figure", "baselines").Figure((3 * COLUMNS, 2.2 * rows), layout="constrained")
    for number, (title, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number)
        for points in lines:
            axes.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else None, linewidth=1.2)
        axes.set_title(title, fontsize=9, parse_math=False)
        axes.set(ylim=(-0.03, 1.03) if title.endswith("success") else None)
        axes.locator_params(nbins=4)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture := io.BytesIO(), format=form, metadata={"Date": None} if form == "svg" else None)
    return picture.getvalue()
