"""Time every public path beside its peer, on a small room, Synth and a 49-room maze.

python benchmarks/speed.py [--groups wrappers policies]

Each contender has a fresh process, and meets the levels from small to large. So its peak memory, which
includes Python and the libraries, is the largest so far. Every figure is a cost: lower is better.
"""

import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args

import tyro

from teduo_gym.evaluation.report import markdown

Group = Literal["wrappers", "data", "steps", "policies", "commands", "run"]


@dataclass
class Options:
    """Time every public path beside its peer."""

    groups: tuple[Group, ...] = get_args(Group)
    out: Path = Path("runs/benchmarks")
    """Keeps the datasets between calls, and a table for each group."""


def contend(timer, levels):
    """A cost and the peak memory in megabytes, for each level."""
    unit = 2**20 if sys.platform == "darwin" else 2**10
    results = []
    for level in levels:
        cost = timer(level)
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        results.append((cost, max(usage.ru_maxrss for usage in usages) // unit))
    return results


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def figure(cost):
    return f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"


def rows(race):
    ours = apart(contend, race.ours, race.levels)
    theirs = apart(contend, race.theirs, race.levels) if race.theirs else [None] * len(ours)
    for level, (cost, memory), peer in zip(race.levels, ours, theirs, strict=True):
        row = {"path": race.path, "level": level, "unit": race.unit, "ours": figure(cost), "MB": memory}
        if peer:
            row |= {"peer": race.peer, "its cost": figure(peer[0]), "its MB": peer[1]}
            row["ratio"] = f"{figure(peer[0] / cost)}×"
        print(*row.values(), file=sys.stderr)
        yield row


def main(options):
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ["TEDUO_BENCHMARKS"] = str(options.out.resolve())
    for name in options.groups:
        group = import_module(f"timed.{name}")
        if hasattr(group, "prepare"):
            apart(group.prepare)
        table = markdown([row for race in group.RACES for row in rows(race)])
        (options.out / f"{name}.md").write_text(table + "\n")
        print(f"\n## {name}\n\n{table}", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Options))
