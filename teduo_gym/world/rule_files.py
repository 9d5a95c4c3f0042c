"""Rules in an agent's folder."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from teduo_gym.core import cells, files
from teduo_gym.core.errors import StorageError
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.world.effects import (
    HAND,
    OFFSETS,
    SAME,
    Chance,
    Condition,
    Edit,
    Outcome,
    Pattern,
    Rule,
    Score,
)
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.steps import Steps

NAME = "rules.json"
_SETS = ("standable", "deadly", "restless")


def save_rules(rules: Rules, folder: Path) -> None:
    sets = {name: sorted(getattr(rules, name)) for name in _SETS}
    content = {
        "names": rules.vocabulary.to_json(),
        **sets,
        "uncovered": rules.uncovered,
        "rules": _packed(rules.rules),
    }
    files.write_json(folder / NAME, "rules", content)


def load_rules(folder: Path) -> Rules:
    if not (folder / NAME).exists() and (old := folder / "dynamics.safetensors").exists():
        return _from_format_1(files.read_arrays(old, "dynamics")[0]["outcomes"])
    stored = files.read_json(folder / NAME, "rules")
    try:
        sets = {name: frozenset(map(int, stored[name])) for name in _SETS}
        rules = Rules(
            [_rule(*rule) for rule in stored["rules"]],
            **sets,
            vocabulary=Vocabulary.from_json(stored["names"]),
            uncovered=stored["uncovered"],
        )
        _ = rules.program, rules.odds  # built now, so that damage shows here
    except (KeyError, TypeError, ValueError, IndexError, ZeroDivisionError) as error:
        raise StorageError(
            f"{folder / NAME} is damaged. Restore it from a copy, or make it again."
        ) from error
    rules.vocabulary.joined(Vocabulary())  # refuses names that clash with those of this process
    return rules


@cache
def shipped_rules() -> Rules:
    """Those of MiniGrid's own things."""
    return load_rules(files.PRETRAINED / "planner")


def _packed(value: Any) -> Any:
    """Nested lists, without the pairing of each colour with itself."""
    if isinstance(value, Pattern) and value.pairing == SAME:
        return value[:3]
    return [_packed(part) for part in value] if isinstance(value, list | tuple) else value


def _rule(action: int, front: int | None, conditions: list, chances: list, score: list) -> Rule:
    return Rule(
        action,
        front,
        tuple(Condition(_place(place), _pattern(*pattern), holds) for place, pattern, holds in conditions),
        tuple(Chance(_outcome(*outcome), times, ended) for outcome, times, ended in chances),
        Score(*score),
    )


def _outcome(ahead: int, right: int, turn: int, edits: list) -> Outcome:
    parts = (
        Edit(_place(at), _place(source), _pattern(*change), _pattern(*where))
        for at, source, change, where in edits
    )
    return Outcome(ahead, right, turn, tuple(parts))


def _pattern(mask: int, value: int, paired_with: int, pairing: Any = SAME) -> Pattern:
    return Pattern(mask, value, _place(paired_with), tuple(pairing))


def _place(place: int) -> int:
    """Compiled code does not check its indices."""
    if place not in range(HAND, len(OFFSETS)):
        raise ValueError(place)
    return place


def _from_format_1(outcomes: np.ndarray) -> Rules:
    """Format 1 counted what each action did, given the cell in front and the hand. Replay that, and learn."""
    episodes = []
    for action, front, hand, ahead, right, turn, touched, held, ended, count in outcomes.tolist():
        reach = max(abs(ahead), abs(right), 1)
        before = State(np.full((2 * reach + 1,) * 2, cells.EMPTY, np.uint16), reach, reach, 0, hand)
        before.grid[before.tile(1)] = front
        after = State(before.grid.copy(), *before.tile(ahead, right), turn, held)
        after.grid[before.tile(1)] = touched
        episodes += [Trajectory([before, after], [action], ended == count)] * math.ceil(math.log2(count + 1))
    return learn_rules(Steps.of(Transitions.of(episodes)))
