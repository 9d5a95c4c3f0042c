"""Step 2, beyond the paper: learn what each action does, given what is in front and in hand.

An effect is carried over to new positions and headings always, to new colours once it has been seen with
two, and to any hand once it has been seen with a full and an empty one. One counter-example stops that.
It is never carried over to another kind of thing in front: what was not observed stays unknown.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX

from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.core import cells, files
from teduo_gym.core.cells import EMPTY, color, kind, status
from teduo_gym.core.state import HEADINGS, State

AGREEMENT = 0.9
"""The share of a situation's outcomes that must agree before we count on them."""

Situation = tuple[int, int, int]  # action, front, hand


class Effect(NamedTuple):
    ahead: int
    right: int
    turn: int  # quarter turns clockwise
    front: int  # what the cell in front becomes
    hand: int
    ends: bool  # it always terminated the episode


class Dynamics:
    """Learned from `outcomes`: distinct rows of (situation, move, new front, new hand, terminations, count)."""

    def __init__(self, outcomes: np.ndarray) -> None:
        self.outcomes = outcomes
        counts: dict[Situation, Counter[tuple]] = defaultdict(Counter)
        survived = set()
        for action, front, hand, *move, touched, held, ended, count in outcomes.tolist():
            change = (*move, _as_change(touched, front, hand), _as_change(held, hand, front))
            counts[action, front, hand][change] += count
            if ended < count:
                survived.add((action, _colorless(front), change))
        self._survived = survived
        self._effects: dict[Situation, Effect | None] = {}
        self._seen = {situation: _agreed(changes) for situation, changes in counts.items()}
        self._general: dict[Hashable, tuple | None] = {}
        for group, is_enough in ((_any_color, _has_two_colors), (_any_hand, _has_both_hands)):
            members = defaultdict(list)
            for situation in self._seen:
                members[group(*situation)].append(situation)
            for key, situations in members.items():
                changes = {self._seen[situation] for situation in situations}
                if len(changes) == 1 and is_enough(situations):
                    self._general[key] = changes.pop()

    @classmethod
    def learn(cls, steps: Steps) -> Dynamics:
        steps, repeats = steps.distinct()
        moved = steps.next_pose.astype(np.int64) - steps.pose
        dx, dy = np.array(HEADINGS)[steps.pose[:, 2]].T
        move = moved[:, 0] * dx + moved[:, 1] * dy, moved[:, 1] * dx - moved[:, 0] * dy, moved[:, 2] % 4
        columns = np.stack(
            [steps.action, steps.front, steps.hand, *move, steps.touched, steps.held], 1, dtype=np.int16
        )
        _, first, which = np.unique(columns.view("V16").ravel(), return_index=True, return_inverse=True)
        return cls(
            np.column_stack(
                [columns[first], np.bincount(which, repeats * steps.ended), np.bincount(which, repeats)]
            ).astype(np.int64)
        )

    def effect(self, action: int, front: int, hand: int) -> Effect | None:
        """What the action does, or None if the data do not say."""
        situation = action, front, hand
        if situation not in self._effects:
            self._effects[situation] = self._infer(situation)
        return self._effects[situation]

    def _infer(self, situation: Situation) -> Effect | None:
        action, front, hand = situation
        if situation in self._seen:
            change = self._seen[situation]
        else:
            change = self._general.get(_any_color(*situation)) or self._general.get(_any_hand(*situation))
        if change is None:
            return None
        ahead, right, turn, touched, held = change
        ends = (action, _colorless(front), change) not in self._survived
        return Effect(ahead, right, turn, _applied(touched, front, hand), _applied(held, hand, front), ends)

    def step(self, state: State, action: int) -> tuple[State | None, bool]:
        """The next state, or None if the data do not say, and whether the episode ends there."""
        front = state.front
        effect = self.effect(action, front, state.hand)
        if effect is None:
            return None, False
        grid = state.grid
        if effect.front != front:
            grid = grid.copy()
            grid[state.tile(1)] = effect.front
        x, y = state.tile(effect.ahead, effect.right)
        return State(grid, x, y, (state.heading + effect.turn) % 4, effect.hand), effect.ends

    @cached_property
    def palette(self) -> list[int]:
        """Every cell that the data could tell us about: those seen, in every colour."""
        seen = set(self.outcomes[:, [1, 2, 6, 7]].ravel().tolist())
        tinted = {_colorless(cell) | shade << 3 for cell in seen - {EMPTY} for shade in COLOR_TO_IDX.values()}
        return sorted(seen | tinted | {EMPTY})

    def save(self, path: Path) -> None:
        files.write_arrays(path, "dynamics", {"outcomes": self.outcomes})

    @classmethod
    def load(cls, path: Path) -> Dynamics:
        return cls(files.read_arrays(path, "dynamics")[0]["outcomes"])


def _as_change(new: int, own: int, other: int) -> tuple[str, int]:
    """Say what became of the front cell or the hand in a way that does not depend on colour."""
    if new == own:
        return "same", 0
    if new == other:
        return "swapped", 0
    if kind(new) == kind(own) and color(new) == color(own):
        return "state", status(new)
    return "cell", new


def _applied(change: tuple[str, int], own: int, other: int) -> int:
    how, value = change
    return {"same": own, "swapped": other, "state": own - status(own) + value, "cell": value}[how]


def _agreed(changes: Counter[Any]) -> tuple | None:
    change, count = changes.most_common(1)[0]
    return change if count >= AGREEMENT * changes.total() else None


def _colorless(cell: int) -> int:
    return cell & ~(cells.LARGEST[1] << 3)


def _any_color(action: int, front: int, hand: int) -> Hashable:
    alike = EMPTY not in (front, hand) and color(front) == color(hand)
    return action, _colorless(front), _colorless(hand), alike


def _any_hand(action: int, front: int, hand: int) -> Hashable:
    return action, _colorless(front)


def _has_two_colors(situations: list[Situation]) -> bool:
    return len(situations) > 1


def _has_both_hands(situations: Iterable[Situation]) -> bool:
    return len({hand == EMPTY for _, _, hand in situations}) == 2
