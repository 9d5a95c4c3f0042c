"""A 64-bit hash for each stored state, whole or as a goal's abstraction leaves it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.abstraction.levelling import abstract
from teduo_gym.core import cells
from teduo_gym.core.state import MAX_GRID_SIDE
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Clause
from teduo_gym.language.marks import marks_by_content
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.steps import Steps
from teduo_gym.world.traits import Role, traits_of

Keys = NDArray[np.uint64]

_RANDOM = np.random.default_rng(0)
_OF_TILE, _OF_CELL, _OF_FRONT, _OF_HAND, _OF_POSE = (
    _RANDOM.integers(2**64, size=shape, dtype=np.uint64)
    for shape in ((MAX_GRID_SIDE,) * 2, 1 << 16, 1 << 16, 1 << 16, (MAX_GRID_SIDE, MAX_GRID_SIDE, 4))
)


class _States(NamedTuple):
    """One entry for each state."""

    episode: NDArray[np.intp]
    edits: NDArray[np.intp]  # how many of the data's edits come before it
    pose: Keys
    front: cells.Cells
    hand: cells.Cells


@dataclass(frozen=True, eq=False)
class StateKeys:
    """An abstract state is the pose, the abstracted hand and cell in front, and where the goal's things,
    the scenery and the locked doors are. Other doors and objects count only when in front.
    """

    data: Transitions
    steps: Steps
    states: _States
    rules: Rules

    @classmethod
    def of(cls, data: Transitions, steps: Steps, rules: Rules | None = None) -> StateKeys:
        """For every row of `data.poses`. The rules, which say what matters, default to the data's own."""
        fronts = np.empty(len(data.poses), np.uint16)
        fronts[steps.rows + 1], fronts[steps.rows[data.starts[:-1]]] = (
            steps.ahead,
            steps.front[data.starts[:-1]],
        )
        episodes = np.repeat(np.arange(len(data.lengths)), data.lengths + 1)
        edits = np.bincount(steps.rows[data.edits[:, 0]] + 1, minlength=len(data.poses)).cumsum()
        return cls(
            data,
            steps,
            _States(episodes, edits, _OF_POSE[*data.poses.T], fronts, data.hands),
            rules or learn_rules(steps),
        )

    def only(self, rows: NDArray[np.integer]) -> StateKeys:
        return replace(self, states=_States._make(column[rows] for column in self.states))

    def __call__(self, clause: Clause | None) -> Keys:
        """The states' keys: abstracted for `clause`, or whole if that is None."""
        data, states = self.data, self.states
        near = lasting = cells.ALL
        if clause:
            traits = traits_of(self.rules)
            near, roles = abstract(cells.ALL | marks_by_content(clause), traits), traits.roles(cells.EMPTY)
            is_fleeting = (roles == Role.PORTABLE) | traits.doors & (roles != Role.LOCK)
            lasting = np.where(is_fleeting & (near & cells.MARKS == 0), cells.EMPTY, near)
        value = _OF_CELL[lasting]
        first = np.array(
            [(_OF_TILE[: len(grid), : grid.shape[1]] * value[grid]).sum() for grid in data.grids]
        )

        # The hash of a grid is a sum over its tiles, so a running sum of the changes gives every later one.
        times, x, y, written = data.edits.T
        running = np.append(
            np.uint64(0), _OF_TILE[x, y] * (value[written] - value[self.steps.edits[:, 2]])
        ).cumsum()
        offsets = first[data.layouts] - running[times.searchsorted(data.starts[:-1])]
        grids = offsets.take(states.episode) + running.take(states.edits)
        return grids + states.pose + _OF_FRONT[near].take(states.front) + _OF_HAND[near].take(states.hand)
