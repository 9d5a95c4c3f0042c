"""What each transition did, as columns. Labels and rules are both read from these."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core.cells import Cells
from teduo_gym.core.geometry import cell_at, tile_at
from teduo_gym.core.transitions import Transitions


@dataclass(frozen=True, eq=False)
class Steps:
    """One row for each transition. The cells are named as in `world.events.describe`."""

    data: Transitions
    edits: NDArray[np.int32]  # (changes, 8): x, y, the old and the new cell, and its neighbours afterwards
    front: Cells
    beyond: Cells
    ahead: Cells
    under: Cells
    hand: Cells
    held: Cells
    pose: NDArray[np.uint8]  # (transitions, 3)
    next_pose: NDArray[np.uint8]
    action: NDArray[np.uint8]
    ended: NDArray[np.bool_]  # the env terminated here
    spans: NDArray[np.int64]  # (transitions, 2): where its edits lie
    numbers: NDArray[np.int64]  # which of the data's transitions it is
    rows: NDArray[np.int64]  # the row of `Transitions.poses` that holds the state before

    @classmethod
    def of(cls, data: Transitions) -> Steps:
        numbers = np.arange(len(data))
        rows = numbers + np.repeat(np.arange(len(data.lengths)), data.lengths)
        ended = np.zeros(len(data), bool)
        ended[data.starts[1:] - 1] = data.terminated
        pose, next_pose = data.poses[rows], data.poses[rows + 1]
        bounds = np.append(0, np.bincount(data.edits[:, 0], minlength=len(data)).cumsum())
        spans = np.lib.stride_tricks.sliding_window_view(bounds, 2).copy()
        seen, edits = np.empty((4, len(data)), np.uint16), np.empty((len(data.edits), 8), np.int32)
        edits[:, [0, 1, 3]] = data.edits[:, 1:]
        for layout, first, end in zip(data.layouts, data.starts, data.starts[1:], strict=False):
            _replay(data.grids[layout].copy(), first, end, pose, next_pose, spans, edits, seen)
        front, beyond, ahead, under = seen
        near = front, beyond, ahead, under, data.hands[rows], data.hands[rows + 1]
        return cls(data, edits, *near, pose, next_pose, data.actions, ended, spans, numbers, rows)

    def __len__(self) -> int:
        return len(self.action)

    def distinct(self) -> tuple[Steps, NDArray[np.int64]]:
        """One row for each distinct step, wherever in the data it lies, and how often each occurs."""
        near = self.front, self.beyond, self.ahead, self.under, self.hand, self.held
        changes = self.summed(mixed(*self.edits.T))
        keys = mixed(*near, *self.pose.T, *self.next_pose.T, self.action, self.ended, changes)
        _, rows, repeats = np.unique(keys, return_index=True, return_counts=True)
        return self.only(rows), repeats

    def summed(self, of_edits: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """For each step, the sum of a value that each of its edits has."""
        running = np.append(np.uint64(0), of_edits).cumsum()
        return running[self.spans[:, 1]] - running[self.spans[:, 0]]

    def only(self, rows: NDArray[np.integer]) -> Steps:
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)[2:]})


def mixed(*columns: np.ndarray) -> NDArray[np.uint64]:
    """A hash of each row."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys = (keys ^ keys >> 29 ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return keys ^ keys >> np.uint64(32)


@njit(cache=True)
def _replay(
    grid: Cells,
    first: int,
    end: int,
    pose: np.ndarray,
    next_pose: np.ndarray,
    spans: np.ndarray,
    edits: np.ndarray,
    seen: Cells,
) -> None:
    """Fill in one episode's part of `seen` and `edits`."""
    for row in range(first, end):
        for distance in (1, 2):
            seen[distance - 1, row] = cell_at(
                grid, *tile_at(pose[row, 0], pose[row, 1], pose[row, 2], distance, 0)
            )
        for edit in range(spans[row, 0], spans[row, 1]):
            x, y = edits[edit, 0], edits[edit, 1]
            edits[edit, 2], grid[x, y] = grid[x, y], edits[edit, 3]
        for edit in range(spans[row, 0], spans[row, 1]):
            for side in range(4):
                edits[edit, 4 + side] = cell_at(grid, *tile_at(edits[edit, 0], edits[edit, 1], side, 1, 0))
        seen[2, row] = cell_at(grid, *tile_at(next_pose[row, 0], next_pose[row, 1], next_pose[row, 2], 1, 0))
        seen[3, row] = grid[next_pose[row, 0], next_pose[row, 1]]
