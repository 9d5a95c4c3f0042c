"""What each transition did near the agent, as columns. Labels and dynamics are both read from these."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core.cells import Cells
from teduo_gym.core.state import HEADINGS, OUTSIDE
from teduo_gym.core.transitions import Transitions

_MOVES = np.array(HEADINGS)  # Numba would index a tuple by branching


class Steps(NamedTuple):
    """One row for each transition. The cells are named as in `core.facts.describe`."""

    front: Cells
    touched: Cells
    hand: Cells
    held: Cells
    ahead: Cells
    under: Cells
    around: Cells  # (transitions, 4), in the order of HEADINGS
    pose: NDArray[np.uint8]  # (transitions, 3)
    next_pose: NDArray[np.uint8]
    action: NDArray[np.uint8]
    ended: NDArray[np.bool_]  # the env terminated here
    rows: NDArray[np.int64]  # the row of `Transitions.poses` that holds the state before
    replaced: Cells  # (changes,) what each of `Transitions.edits` overwrote

    @classmethod
    def of(cls, data: Transitions) -> Steps:
        rows = np.arange(len(data)) + np.repeat(np.arange(len(data.lengths)), data.lengths)
        ended = np.zeros(len(data), bool)
        ended[data.starts[1:] - 1] = data.terminated
        pose, next_pose = data.poses[rows], data.poses[rows + 1]
        seen, replaced = np.empty((len(data), 8), np.uint16), np.empty(len(data.edits), np.uint16)
        edit = 0
        for layout, first, end in zip(data.layouts, data.starts, data.starts[1:], strict=False):
            grid = data.grids[layout].copy()
            edit = _replay(grid, first, end, pose, next_pose, data.edits, edit, seen, replaced)
        front, touched, ahead, under = seen[:, :4].T.copy()
        hand, held, around = data.hands[rows], data.hands[rows + 1], seen[:, 4:].copy()
        return cls(
            front,
            touched,
            hand,
            held,
            ahead,
            under,
            around,
            pose,
            next_pose,
            data.actions,
            ended,
            rows,
            replaced,
        )

    def distinct(self) -> tuple[Steps, NDArray[np.int64]]:
        """One row for each distinct step, wherever in the data it lies, and how often each occurs."""
        keys = np.zeros(len(self.action), np.uint64)
        for column in (*self[:6], *self.around.T, *self.pose.T, *self.next_pose.T, self.action, self.ended):
            keys = (keys ^ keys >> 29 ^ column) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        _, rows, repeats = np.unique(keys, return_index=True, return_counts=True)
        return self.only(rows), repeats

    def only(self, rows: NDArray[np.integer]) -> Steps:
        return Steps._make([*(column[rows] for column in self[:-1]), self.replaced])


@njit(cache=True, _nrt=False)
def cell_at(grid: Cells, x: int, y: int) -> int:
    return int(grid[x, y]) if 0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] else OUTSIDE


@njit(cache=True)
def tile_ahead(x: int, y: int, heading: int) -> tuple[int, int]:
    return x + _MOVES[heading, 0], y + _MOVES[heading, 1]


@njit(cache=True)
def _replay(
    grid: Cells,
    first: int,
    end: int,
    pose: np.ndarray,
    next_pose: np.ndarray,
    edits: np.ndarray,
    edit: int,
    seen: Cells,
    replaced: Cells,
) -> int:
    """Fill one episode's rows of `seen` and `replaced`, and return the next episode's first edit."""
    for row in range(first, end):
        x, y = tile_ahead(pose[row, 0], pose[row, 1], pose[row, 2])
        seen[row, 0] = cell_at(grid, x, y)
        while edit < len(edits) and edits[edit, 0] == row:
            replaced[edit] = grid[edits[edit, 1], edits[edit, 2]]
            grid[edits[edit, 1], edits[edit, 2]] = edits[edit, 3]
            edit += 1
        seen[row, 1] = cell_at(grid, x, y)
        seen[row, 2] = cell_at(grid, *tile_ahead(next_pose[row, 0], next_pose[row, 1], next_pose[row, 2]))
        seen[row, 3] = grid[next_pose[row, 0], next_pose[row, 1]]
        for side in range(4):
            seen[row, 4 + side] = cell_at(grid, *tile_ahead(x, y, side))
    return edit
