"""A sweep over seeds and one setting, which ends in one table. Run it again to resume.

python agents/sweep.py --setting learning_rate --values 0.001 0.003 --seeds 3 --config base.toml
"""

import statistics
from dataclasses import dataclass
from pathlib import Path

import tyro

from teduo_gym.evaluation.report import Report, markdown
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run


@dataclass
class Sweep:
    setting: str
    """A key of config.json."""
    values: tuple[int | float | str, ...]
    seeds: int = 3
    config: Path | None = None
    """The settings that all the runs share."""
    out: Path = Path("runs/sweep")
    workers: int | None = None


def main(sweep: Sweep) -> None:
    rows = []
    for value in sweep.values:
        successes = []
        for seed in range(sweep.seeds):
            out, varied = sweep.out / f"{sweep.setting}-{value}-seed-{seed}", {sweep.setting: value}
            done = run(RunOptions(out, config=sweep.config, seed=seed, workers=sweep.workers, **varied))
            report = Report.load(done.episodes / "teduo.json")
            successes.append(report.score(*report.cells[-1]).success.mean)  # the hardest cell
        each = {f"seed {seed}": f"{success:.1%}" for seed, success in enumerate(successes)}
        rows.append({sweep.setting: value, "mean success": f"{statistics.fmean(successes):.1%}", **each})
    print(markdown(rows))


if __name__ == "__main__":
    main(tyro.cli(Sweep))
