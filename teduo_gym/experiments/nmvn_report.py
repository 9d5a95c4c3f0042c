"""The table and the plot of `teduo experiment nmvn`."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teduo_gym.agents.nmvn.practice import PASS_MARK, WARM_UP
from teduo_gym.experiments.nmvn import BASE_TASKS, CURRICULA

METHODS = {"nmvn": ("NMVN", "#1f6fb2"), "baseline": ("FiLM DQN", "#d9822b")}


def table(results: dict[str, Any]) -> str:
    pretraining, training, composition = results["pretraining"], results["training"], results["composition"]
    held_out = np.maximum(_column(results["nmvn"], "steps")[..., BASE_TASKS:] - WARM_UP, 0)
    lines = [
        "| Stage | Env steps | CPU minutes | Wall minutes |",
        "|---|--:|--:|--:|",
        *(
            f"| {name} | {stage['steps']:,} | {stage['cpu_seconds'] / 60:.1f} | {stage['seconds'] / 60:.1f} |"
            for name, stage in (("Pretraining", pretraining), ("The saved agent's missions", training))
        ),
        "",
        "| Value functions, with no language | Count | Mean success | Lowest |",
        "|---|--:|--:|--:|",
    ]
    for group in ("pretrained tasks", "colour and type", "or/not expressions"):
        rates = list(composition[group].values())
        lines.append(f"| {group} | {len(rates)} | {np.mean(rates):.2%} | {min(rates):.1%} |")

    lines += ["", "| The saved agent's missions | Count | Read exactly | Success |", "|---|--:|--:|--:|"]
    for group, row in results["missions"]["groups"].items():
        lines.append(f"| {group} | {row['count']} | {row['exact']} | {row['success']:.1%} |")

    methods = [method for method in METHODS if results[method][0]]
    headings = "".join(f" {METHODS[m][0]} steps | Passed | Last test |" for m in methods)
    lines += ["", f"| Curriculum task |{headings}", "|---|" + "--:|" * 3 * len(methods)]
    for number, tasks in enumerate(CURRICULA):
        for place, task in enumerate(tasks):
            line = f"| {'abc'[number]}. {task}{' (held out)' * (place >= BASE_TASKS)} |"
            for method in methods:
                steps, success = (_column(results[method], k)[number, :, place] for k in ("steps", "success"))
                passed = f"{np.sum(success >= PASS_MARK)}/{len(success)}"
                line += f" {steps.mean():,.0f} ± {steps.std():,.0f} | {passed} | {success.mean():.0%} |"
            lines.append(line)
    return "\n".join(lines) + (
        f"\n\nSteps are means and standard deviations over trials, and include the warm-up of {WARM_UP:,}. "
        f"Held-out tasks took NMVN {held_out.mean():.1f} steps after warm-up on average.\n"
    )


def plot(results: dict[str, Any]) -> bytes:
    """Figure 3, with the baseline and the cost of pretraining, as PNG."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4), layout="constrained")
    methods = [method for method in METHODS if results[method][0]]
    width, limit = 0.84 / len(methods), results["settings"]["limit"]
    for number, (axes, tasks) in enumerate(zip(figure.subplots(1, 3, sharey=True), CURRICULA, strict=True)):
        for order, method in enumerate(methods):
            steps, success = (_column(results[method], key)[number] for key in ("steps", "success"))
            label, color = METHODS[method]
            places = np.arange(len(tasks)) + (order - (len(methods) - 1) / 2) * width
            label = f"{label}, {len(steps)} trial{'s' * (len(steps) > 1)}"
            bars = axes.bar(places, steps.mean(0), width, yerr=steps.std(0), color=color, label=label)
            notes = [
                f"{mean:,.0f}" if (rates >= PASS_MARK).all() else f"failed\n{rates.mean():.0%}"
                for mean, rates in zip(steps.mean(0), success.T, strict=True)
            ]
            axes.bar_label(bars, notes, padding=2, fontsize=8)
        axes.axhline(WARM_UP, color="0.3", linestyle="--", linewidth=0.8, label="End of warm-up")
        names = [task + "\n(held out)" * (place >= BASE_TASKS) for place, task in enumerate(tasks)]
        axes.set_xticks(range(len(tasks)), names, fontsize=9)
        axes.set_yscale("symlog", linthresh=2 * WARM_UP, linscale=1.5)
        ticks = sorted({0, WARM_UP, 2 * WARM_UP, 5 * WARM_UP, limit})
        axes.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.set_ylim(0, 2 * max(limit, 2 * WARM_UP))
        axes.set_title(f"({'abc'[number]})", loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(f"Env steps to {PASS_MARK:.0%} success\n(logarithmic above {2 * WARM_UP:,})")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.suptitle(
        f"Tasks learned in turn. NMVN's value functions took {results['pretraining']['steps']:,} steps "
        "beforehand, which the bars leave out.",
        fontsize=11,
    )
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()


def _column(curricula: list[list[dict]], key: str) -> NDArray[np.float64]:
    """[curricula, trials, tasks]"""
    return np.array([[[task[key] for task in trial["tasks"]] for trial in trials] for trials in curricula])
