"""`teduo compare`, from top to bottom."""

import logging
from functools import partial
from itertools import chain
from pathlib import Path

import torch

from teduo_gym.comparison import tables
from teduo_gym.comparison.entries import Entry, Job, builtin_entry, find_policy, own_entry
from teduo_gym.comparison.methods import METHODS
from teduo_gym.comparison.options import CompareOptions
from teduo_gym.comparison.page import page
from teduo_gym.comparison.settings import Comparison
from teduo_gym.core import files, parallel
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.extras import require
from teduo_gym.envs.bot import checks_by_babyai
from teduo_gym.envs.registry import find_spec, make_env

log = logging.getLogger(__name__)

MAX_WORKERS = 8


def compare(options: CompareOptions) -> Path:
    """Train and score whatever is missing, print the table, and return the folder with the reports."""
    comparison = Comparison.of(options)
    entries = score_all(comparison)
    reports = {
        "results.csv": tables.as_csv(entries),
        "results.md": tables.as_markdown(comparison, entries),
        "results.tex": tables.as_latex(comparison, entries),
        "report.html": page(comparison, entries),
    }
    with comparison.run.claimed():
        for name, text in reports.items():
            files.write_bytes(comparison.root / name, text.encode())
    print(f"{reports['results.md']}\nSaved in {comparison.root}: {', '.join(reports)}")
    return comparison.root


def score_all(comparison: Comparison) -> list[Entry]:
    """Every policy's entry, once whatever is missing has been trained and scored."""
    options, names = comparison.options, _names(comparison)
    for module in ("matplotlib", *filter(None, (METHODS[name].needs for name in names))):
        require(module, "baselines")
    own = {reference: find_policy(reference) for reference in options.add}
    if clashes := [name for name in own if name in names]:
        raise ConfigError(f"--add {clashes[0]} has the name of a built-in policy. Give it as ./{clashes[0]}.")
    jobs = [
        Job(comparison, name, repeat)
        for name in names
        for repeat in range(options.seeds if METHODS[name].seeded else 1)
    ]
    with comparison.run.claimed():
        for repeat in sorted({job.repeat for job in jobs} - {0}):
            comparison.draw(repeat)
        missing = [job for job in jobs if not job.is_done]
        if any(METHODS[job.name].slow for job in missing):
            comparison.open_model().generate(["1,"], 1)  # a bad name must not wait for the training
        added = [own_entry(comparison, name, policy) for name, policy in own.items()]
        _work(comparison, missing)
        return [*(builtin_entry(name, jobs) for name in names), *added]


def _names(comparison: Comparison) -> list[str]:
    asked = comparison.options.policies
    if unknown := [name for name in asked if name not in METHODS]:
        raise ConfigError(
            f"There is no policy called {unknown[0]!r}. Choose from: {', '.join(METHODS)}. "
            "Use --add for your own."
        )
    bot_can_play = checks_by_babyai(make_env(find_spec(comparison.env)))
    if "bot" in asked and not bot_can_play:
        raise ConfigError(f"The bot cannot play {comparison.env}. Leave it out of --policies.")
    return list(dict.fromkeys(asked)) or [name for name in METHODS if name != "bot" or bot_can_play]


def _work(comparison: Comparison, jobs: list[Job]) -> None:
    if not jobs:
        return
    threads = torch.get_num_threads()
    workers = min(comparison.options.workers or min(threads, MAX_WORKERS), len(jobs))
    training = [job for job in jobs if METHODS[job.name].is_budgeted and not job.is_made]
    log.info(
        "%d to score, %d at a time. Of these, %d first train for %s each, after a search.",
        len(jobs),
        workers,
        len(training),
        comparison.budget,
    )
    # The long jobs go first, so that no worker is left alone with one at the end.
    jobs.sort(key=lambda job: (job not in training, not METHODS[job.name].slow))
    # Rows that ask vLLM stay in this process, so that one engine serves them all.
    here = [job for job in jobs if comparison.needs_engine(METHODS[job.name].slow)]
    spread = [job for job in jobs if job not in here]
    try:
        with parallel.pool(workers if spread else 1) as run:
            done = chain(
                run(partial(Job.run, threads=max(threads // workers, 1)), spread),
                map(partial(Job.run, threads=threads), here),
            )
            for number, job in enumerate(done, 1):
                success = f"{job.outcome().report.success:.0%}"
                log.info("[%d/%d] %s, seed %d: %s success.", number, len(jobs), job.name, job.repeat, success)
    finally:
        torch.set_num_threads(threads)
