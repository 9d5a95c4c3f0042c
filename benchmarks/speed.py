"""Time every public path beside its peer, on a small room, Synth, a 49-room maze and a world of its own.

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

Group = Literal["wrappers", "data", "worlds", "steps", "policies", "commands", "run"]
Level = Literal["room", "Synth", "maze", "world", "Boss"]


@dataclass
class Options:
    """Time every public path beside its peer."""

    groups: tuple[Group, ...] = get_args(Group)
    out: Path = Path("runs/benchmarks")
    """Keeps the datasets between calls, and a table for each group."""
    paths: tuple[str, ...] = ()
    """Only these rows, such as "step 3, training"."""
    levels: tuple[Level, ...] = get_args(Level)
    transitions: int | None = None
    """Smaller datasets than the usual. They are kept in a folder of their own."""
    examples: int | None = None
    """Fewer fine-tuning examples than the usual."""
    cpu_time: bool = False
    """For a busy machine: one thread, and its CPU time. The commands and the run keep to the wall clock."""
    release: Path | None = None
    """A checkout of an earlier release, to time beside this one in the group `run`."""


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
    small = apart(contend, race.small_head, race.levels) if race.small_head else [None] * len(ours)
    for level, (cost, memory), peer, headed in zip(race.levels, ours, theirs, small, strict=True):
        row = {"path": race.path, "level": level, "unit": race.unit, "ours": figure(cost), "MB": memory}
        if peer:
            row |= {"peer": race.peer, "its cost": figure(peer[0]), "its MB": peer[1]}
            row["ratio"] = f"{figure(peer[0] / cost)}×"
        if headed:
            row |= {"with our head": figure(headed[0]), "that ratio": f"{figure(headed[0] / cost)}×"}
        print(*row.values(), file=sys.stderr)
        yield row


def main(options):
    out = options.out / str(options.transitions or "")
    out.mkdir(parents=True, exist_ok=True)
    os.environ["TEDUO_BENCHMARKS"] = str(out.resolve())
    os.environ["TEDUO_BENCHMARK_TRANSITIONS"] = str(options.transitions or "")
    os.environ["TEDUO_BENCHMARK_EXAMPLES"] = str(options.examples or "")
    os.environ["TEDUO_BENCHMARK_RELEASE"] = str(options.release.resolve() if options.release else "")
    if options.cpu_time:
        os.environ |= {"TEDUO_BENCHMARK_CPU_TIME": "1", "OMP_NUM_THREADS": "1"}
    for name in options.groups:
        group = import_module(f"timed.{name}")
        races = [
            race._replace(levels=levels)
            for race in group.RACES
            if (levels := tuple(level for level in race.levels if level in ("", *options.levels)))
            and race.path in (options.paths or [race.path])
        ]
        if not races:
            continue
        if hasattr(group, "prepare"):
            apart(group.prepare)
        table = markdown([row for race in races for row in rows(race)])
        (out / f"{name}.md").write_text(table + "\n")
        print(f"\n## {name}\n\n{table}", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Options))
