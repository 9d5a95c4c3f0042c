"""Runs of format 1, which lack some of today's settings and have no records of their steps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from teduo_gym.core import files
from teduo_gym.runs.store import Step, Store
from teduo_gym.world import rule_files

_DYNAMICS = "dynamics.safetensors"
_AGENT = ("reader.json", _DYNAMICS, "agent.json")
MEMBERS = {"planner": _AGENT, "agent": (*_AGENT, "student.safetensors")}


def upgraded(content: dict[str, Any], has_begun: Callable[[str], bool]) -> dict[str, Any]:
    """A stored config, with the values that its work was made with. Stages yet to begin get today's defaults."""
    tuning, scoring = content.get("finetune"), content.get("evaluate")
    if not (isinstance(tuning, dict) and isinstance(scoring, dict)) or "preset" in tuning:
        return content
    implied = {
        "quick": tuning.get("examples_per_skill") == 1200,
        "preset": "paper" if tuning.get("prompt") == "listing" else "cpu",
        **({"most_examples": None} if has_begun("finetune") else {}),
    }
    limit = {"max_steps": 500} if has_begun("evaluate") else {}
    if tuning.get("prompt") == "compact" and has_begun("finetune"):
        tuning = tuning | {"prompt": "compact-v1"}
    return content | {"finetune": implied | tuning, "evaluate": limit | scoring}


def _in_todays_form(path: Path) -> Path:
    """A run of today's format may have lost its records too."""
    rules = path.with_name(rule_files.NAME)
    return rules if path.name == _DYNAMICS and rules.exists() else path


def adopt(store: Store, step: Step, optional: tuple[str, ...] = ()) -> None:
    """Record the files of a step that has no record. It counts as done if all are there, and can be checked."""
    if store.knows(step) or not any(path.exists() for path in (*step.outputs, *step.scratch)):
        return
    wanted = [path / name for path in step.outputs for name in MEMBERS.get(path.name, [""])]
    wanted = [_in_todays_form(path) for path in wanted]
    whole = [path for path in wanted if path.is_file() and path.suffix in (".json", ".safetensors")]
    for path in whole:
        files.check_whole(path)
    store.record(step, done=all(path in whole or path.name in optional for path in wanted))
