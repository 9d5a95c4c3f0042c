"""One goal's abstract MDP (the paper's section 3.1), solved by tabular Q-learning."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teduo_gym.agents.teduo.qlearning import DISCOUNT, number_states, q_values
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.core import cells
from teduo_gym.core.abstraction import abstract, marks_by_content
from teduo_gym.core.goals import Clause
from teduo_gym.core.state import MAX_GRID_SIDE
from teduo_gym.core.transitions import Transitions

NEARNESS = 0.92  # paths start near the goal more often: far ones are mostly the collector's detours
MAX_PATH = 200
_ALL = np.arange(cells.CODES, dtype=np.uint16)
_RANDOM = np.random.default_rng(0)
_OF_TILE, _OF_CELL, _OF_FRONT, _OF_HAND, _OF_POSE = (
    _RANDOM.integers(2**64, size=shape, dtype=np.uint64)
    for shape in ((MAX_GRID_SIDE,) * 2, 1 << 16, 1 << 16, 1 << 16, (MAX_GRID_SIDE, MAX_GRID_SIDE, 4))
)


def state_keys(data: Transitions, steps: Steps, clause: Clause | None) -> NDArray[np.uint64]:
    """A 64-bit hash of every stored state: abstracted for `clause`, or whole if that is None.

    An abstract state is the pose, the abstracted hand and cell in front, and where the goal's things,
    the scenery and the locked doors are. Other doors and objects count only when in front.
    """
    near = lasting = _ALL
    if clause:
        near = abstract(_ALL | marks_by_content(clause))
        fleeting = cells.is_object(_ALL) | ((cells.kind(_ALL) == cells.DOOR) & ~cells.is_lock(_ALL))
        lasting = np.where(fleeting & (near & cells.MARKS == 0), cells.EMPTY, near)
    value = _OF_CELL[lasting]
    first = np.array([(_OF_TILE[: len(grid), : grid.shape[1]] * value[grid]).sum() for grid in data.grids])

    # The hash of a grid is a sum over its tiles, so a running sum of the changes gives every later one.
    times, x, y, written = data.edits.T
    changes = np.zeros(len(data.poses), np.uint64)
    np.add.at(changes, steps.rows[times] + 1, _OF_TILE[x, y] * (value[written] - value[steps.replaced]))
    running = changes.cumsum()
    openings = steps.rows[data.starts[:-1]]
    grids = running + np.repeat(first[data.layouts] - running[openings], data.lengths + 1)

    fronts = np.empty(len(data.poses), np.uint16)
    fronts[steps.rows + 1], fronts[openings] = steps.ahead, steps.front[data.starts[:-1]]
    return grids + _OF_POSE[*data.poses.T] + _OF_FRONT[near][fronts] + _OF_HAND[near][data.hands]


@dataclass(frozen=True, eq=False)
class AbstractMDP:
    """One entry for each observed transition."""

    states: NDArray[np.int32]
    actions: NDArray[np.uint8]
    rewards: NDArray[np.bool_]
    next_states: NDArray[np.int32]
    size: int

    @classmethod
    def of(cls, keys: NDArray[np.uint64], steps: Steps, rewards: NDArray[np.bool_]) -> AbstractMDP:
        numbers = number_states(keys)
        return cls(
            numbers[steps.rows], steps.action, rewards, numbers[steps.rows + 1], int(numbers.max()) + 1
        )

    @cached_property
    def q(self) -> NDArray[np.float64]:
        return q_values(
            self.states, self.actions, self.rewards, self.next_states, (self.size, len(cells.ACTIONS))
        )

    def paths(self, count: int, rng: np.random.Generator) -> list[list[int]]:
        """Greedy paths to success, as rows of the data. Each step takes the best observed outcome."""
        values = self.q.max(axis=1)
        rows = np.flatnonzero(
            (self.q[self.states, self.actions] == values[self.states]) & (values[self.states] > 0)
        )
        if not len(rows):
            return []
        rows = rows[
            np.argsort(np.where(self.rewards[rows], 2, values[self.next_states[rows]]), kind="stable")
        ]
        best = dict(zip(self.states[rows].tolist(), rows.tolist(), strict=True))
        starts = np.array(list(best))
        distances = (np.log(values[starts]) / np.log(DISCOUNT)).round().astype(int).clip(0)
        weights = NEARNESS**distances / np.bincount(distances)[distances]
        paths = []
        for start in rng.choice(starts, count, p=weights / weights.sum()).tolist():
            path = [best[start]]
            while not self.rewards[path[-1]] and len(path) < MAX_PATH:
                path.append(best[self.next_states.item(path[-1])])
            if self.rewards[path[-1]]:
                paths.append(path)
        return paths
