"""A run's identity: its options with every default filled in, grouped by the stage that they shape."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from teduo_gym.agents.teduo.student.settings import PAPER, Finetuning
from teduo_gym.core.errors import ConfigError, check_at_least
from teduo_gym.language.reader import DEFAULT_READER
from teduo_gym.models import vllm
from teduo_gym.models.model import open_engine
from teduo_gym.runs.goal_files import read_goal_file
from teduo_gym.runs.options import RunOptions

Config = dict[str, dict[str, Any]]  # stage -> setting -> value, in the form that JSON keeps

FULL = {"transitions": 100_000, "examples_per_skill": 10_000, "episodes": 100}
QUICK = {"transitions": 12_000, "examples_per_skill": 1_200, "episodes": 10}
QUICK_ROUNDS = 4
MOST_EXAMPLES = 42_000  # unless more are asked for: kinds of goal share most of what there is to learn


def resolve(options: RunOptions) -> Config:
    _check(options)
    size = QUICK if options.quick else FULL
    finetuning = PAPER if options.preset == "paper" else Finetuning()
    finetuning = replace(
        finetuning,
        model=_located(_student(options) or finetuning.model),
        layers=finetuning.layers if options.layers is None else options.layers or None,
        rounds=QUICK_ROUNDS if options.quick else finetuning.rounds,
    )
    return {
        "collect": {
            "env": list(options.env),
            "dataset": options.dataset and _located(options.dataset),
            "transitions": options.transitions or (None if options.dataset else size["transitions"]),
            "explore": options.explore,
            "random": options.random,
            "seed": options.seed,
        },
        "label": {
            "goals": read_goal_file(options.goals) if options.goals else None,
            "reader": _located(options.reader or options.model or DEFAULT_READER),
            "ask": options.ask,
            "label_budget": options.label_budget,
        },
        "solve": {"solver": options.solver},
        "finetune": {
            **asdict(finetuning),
            "examples": options.examples,
            "examples_per_skill": size["examples_per_skill"],
            "most_examples": MOST_EXAMPLES,
        },
        "evaluate": {"episodes": options.episodes or size["episodes"]},
    }


def continued(stored: Config, options: RunOptions) -> Config:
    """For one stage alone: the run's own settings, but for those that the options change from the defaults."""
    asked, defaults = resolve(options), resolve(RunOptions())
    defaults["collect"] = resolve(RunOptions(quick=options.quick))["collect"]  # --quick keeps the run's data
    return {
        stage: {
            name: value if value != defaults[stage][name] else stored[stage].get(name, value)
            for name, value in group.items()
        }
        for stage, group in asked.items()
    }


def _student(options: RunOptions) -> str | None:
    """`--model`, if its weights can be trained. Opening a URL checks it, and lets this process ask there."""
    _, served = (name and open_engine(name) for name in (options.reader, options.model))
    if served and options.reader:
        raise ConfigError("A server or vllm:NAME cannot be fine-tuned. Give --model a name or a folder.")
    return None if served else options.model


def _located(name: str) -> str:
    """A local path is kept as an absolute one, so that the run resumes and loads from anywhere."""
    if name.startswith(vllm.PREFIX):
        return vllm.PREFIX + _located(name.removeprefix(vllm.PREFIX))
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def _check(options: RunOptions) -> None:
    check_at_least(
        options, transitions=1, label_budget=1, examples=1, episodes=1, workers=1, layers=0, seed=0
    )
    if not (options.explore >= 0 and options.random >= 0 and options.explore + options.random <= 1):
        raise ConfigError(
            "--explore and --random are shares. Give values of 0 or more that add up to at most 1."
        )
    if not options.env:
        raise ConfigError("--env needs an id, such as BabyAI-BossLevel-v0.")
