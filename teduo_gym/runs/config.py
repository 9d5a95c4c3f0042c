"""A run's settings. Each is what a flag gives, or else `--config`, or else the stored run, or else its default."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from teduo_gym.core import files, parts
from teduo_gym.core.errors import ConfigError
from teduo_gym.language.reader import DEFAULT_READER
from teduo_gym.models import vllm
from teduo_gym.models.model import open_engine
from teduo_gym.runs.checks import check_names, checked
from teduo_gym.runs.goal_files import distinct_goals, read_goal_file
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.presets import PRESETS, QUICK

Config = dict[str, dict[str, Any]]  # stage -> setting -> value, in the form that JSON keeps
Flat = dict[str, Any]  # setting -> value

SOLVERS = ("model", "tabular")
MAY_BE_NULL = (
    "dataset",
    "transitions",
    "goals",
    "layers",
    "width",
    "examples",
    "most_examples",
    "max_steps",
    "view_size",
    "micro_batch_size",
    "labeler",
    "abstraction",
)


def defaults(
    quick: bool = False, preset: str = "cpu", dataset: str | None = None, view: str = "full", **_: Any
) -> Config:
    """Every setting, under the first stage that it shapes. Four of them decide the defaults of others."""
    finetuning, envs, size = PRESETS[preset]
    size = QUICK if quick else size
    return {
        "collect": {
            "env": list(envs),
            "view": view,
            "dataset": dataset,
            "transitions": None if dataset else size.transitions,
            "explore": 0.1,
            "random": 0.0,
            "seed": 0,
        },
        "label": {
            "goals": None,
            "reader": DEFAULT_READER,
            "ask": False,
            "label_budget": 5000,
            "labeler": None,
        },
        "solve": {"solver": "model", "solver_episodes": 3000},
        "finetune": {
            "quick": quick,
            "preset": preset,
            **asdict(finetuning),
            "partial_share": 1.0 if view == "partial" else finetuning.partial_share,
            "view_size": None,
            "rounds": size.rounds,
            "examples": None,
            "examples_per_skill": size.examples_per_skill,
            "most_examples": size.most_examples,
        },
        "evaluate": {"episodes": size.episodes, "max_steps": None},
    }


def flat(config: Config) -> Flat:
    return {name: value for group in config.values() for name, value in group.items()}


def resolve(options: RunOptions, stored: Config | None = None, settled: Collection[str] = ()) -> Config:
    """The stages in `settled` keep their settings, but for those that are given by name."""
    settings = flat(stored or defaults())
    kept = {name for stage in settled for name in defaults()[stage]}
    named = vars(options) | {role: parts.name_of(part) for role, part in parts.own_parts(options).items()}
    given = checked(RunOptions, {name: value for name, value in named.items() if value is not None})
    if options.config:
        file = Path(options.config).expanduser()
        settings = _overlaid(settings, _located(_read(file), file.parent), kept, trusted=False)
    flags = {name: value for name, value in given.items() if name in settings}
    settings = _overlaid(settings, _located(flags, Path()), kept, trusted=True)
    if settings["explore"] + settings["random"] > 1:
        raise ConfigError("--explore and --random are shares. Give values that add up to at most 1.")
    _check_parts(settings)
    if not settings["env"]:
        raise ConfigError("--env needs an id, such as BabyAI-BossLevel-v0.")
    if not (settings["transitions"] or settings["dataset"]):
        raise ConfigError("There is no dataset, so --transitions must say how many to collect.")
    return _grouped(settings)


def completed(content: Mapping[str, Any], source: Path) -> Config:
    """A stored config, checked, with defaults for the settings that its release lacked."""
    known = flat(defaults())
    found = _typed({name: value for name, value in _ungrouped(content).items() if name in known}, source)
    if isinstance(found.get("goals"), str):
        raise ConfigError(
            f"A run's own {source} holds its goals, not a path. Set it to null, and give --goals."
        )
    before = {"micro_batch_size": None, "low_memory": False, "width": None}  # as before there were these
    return _grouped(flat(defaults(**found)) | before | found)


def _check_parts(settings: Flat) -> None:
    solver = settings["solver"]
    if solver not in SOLVERS and not parts.is_own(solver):
        raise ConfigError(f"--solver is {solver!r}. Give model or tabular, or module:object for your own.")
    if solver != "model" and settings["partial_share"]:
        teacher = "A Q-table" if solver == "tabular" else "A solver that is shown the whole grid"
        raise ConfigError(f"{teacher} cannot teach where to look. With a partial view, use --solver model.")
    for role in ("abstraction", "labeler"):
        if settings[role] and not parts.is_own(settings[role]):
            raise ConfigError(f"--{role} is {settings[role]!r}. Give module:object.")
    if settings["ask"] and parts.is_own(settings["reader"]):
        raise ConfigError(
            "--ask needs a language model as --reader. With a reader of your own, leave it out."
        )


def _grouped(settings: Flat) -> Config:
    return {stage: {name: settings[name] for name in group} for stage, group in defaults().items()}


def _overlaid(old: Flat, given: Flat, kept: Collection[str], trusted: bool) -> Flat:
    """`old` with `given` on top. Settings that lay at a default follow it if it moves, as under `quick`."""
    served = {
        name: open_engine(given[name], saved=not trusted) for name in ("reader", "model") if name in given
    }  # opening a URL checks it and, if the user typed it, lets this process ask there
    if served.get("model"):
        if "reader" in given:
            raise ConfigError("A server or vllm:NAME cannot be fine-tuned. Give --model a name or a folder.")
        given = {"reader" if name == "model" else name: value for name, value in given.items()}
    before, after = flat(defaults(**old)), flat(defaults(**old | given))
    implied = {name: after[name] for name in old if old[name] == before[name]}
    if "model" in given and old["reader"] in (DEFAULT_READER, old["model"]):
        implied["reader"] = given["model"]
    return old | {name: value for name, value in implied.items() if name not in kept} | given


def _read(path: Path) -> Flat:
    """The settings in a file, at its top or under their stages."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Give --config a file.") from error
    except ValueError as error:
        raise ConfigError(
            f"Cannot read {path}: {error}. Write it in UTF-8, as JSON or, if it is named .toml, as TOML."
        ) from error
    if not isinstance(content, dict):
        raise ConfigError(f'{path} holds no settings. Write them as {{"seed": 1, "solver": "tabular"}}.')
    if content.get("format") == "run":
        content = files.checked(content, path, "run")
    settings = {name.replace("-", "_"): value for name, value in _ungrouped(content).items()}
    check_names(settings, flat(defaults()), path)
    return _typed(settings, path)


def _ungrouped(content: Mapping[str, Any]) -> Flat:
    settings: Flat = {}
    for name, value in content.items():
        settings |= value if name in defaults() and isinstance(value, dict) else {name: value}
    return settings


def _typed(settings: Flat, source: Path) -> Flat:
    """A file may hold its goals themselves: in a list or, as a run stores them, each with its line."""
    settings, listed = dict(settings), {}
    if isinstance(settings.get("goals"), list | dict):
        goals = settings.pop("goals")
        entries = goals.items() if isinstance(goals, dict) else [(goal, None) for goal in goals]
        listed["goals"] = distinct_goals(entries, source)
    for name, value in settings.items():
        if value is None and name not in MAY_BE_NULL:
            raise ConfigError(f"In {source}, {name} is null. Give it a value, or leave it out.")
    try:
        return checked(RunOptions, settings) | listed
    except ConfigError as error:
        raise ConfigError(f"In {source}, {error}") from None


def _located(given: Flat, base: Path) -> Flat:
    """Local paths are kept as absolute ones, so that the run resumes and loads from anywhere."""

    def locate(name: str) -> str:
        if name.startswith(vllm.PREFIX):
            return vllm.PREFIX + locate(name.removeprefix(vllm.PREFIX))
        path = base / Path(name).expanduser()
        return str(path.resolve()) if path.exists() else name

    given = given | {name: locate(given[name]) for name in ("dataset", "reader", "model") if given.get(name)}
    if isinstance(given.get("goals"), str):
        given["goals"] = read_goal_file(base / Path(given["goals"]).expanduser())
    return given | {name: None for name in ("layers", "width") if given.get(name) == 0}
