"""Rows of (x, a, x′) as people log them: put in order, turned the right way round, and checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import StorageError
from teduo_gym.core.state import HEADINGS
from teduo_gym.datasets.frames import RECORD, Frames, Mask

MOST_ENVS, SAMPLE = 1024, 8192
ENOUGH = 50  # rows; fewer may look wrong by chance
IN_ORDER = 0.2  # the least share of rows that lead to the next


@dataclass(frozen=True)
class Log:
    before: Frames
    actions: NDArray[np.int64]
    after: Frames
    terminated: Mask | None  # None if the log does not say
    ended: Mask  # said to be terminated or truncated
    envs: int = 1  # whose rows lie one env after another; 0 if the rows are in no order

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def linked(self) -> Mask:
        """Whether the next row starts where this one ends."""
        return np.append(self.after[:-1].same_as(self.before[1:]), False)

    @cached_property
    def moves(self) -> NDArray[np.int64]:
        return self.after.tiles - self.before.tiles

    @cached_property
    def turns(self) -> NDArray[np.int64]:
        """Quarter turns to the right."""
        return (self.after.poses[:, 2] - self.before.poses[:, 2]) % len(HEADINGS)

    @cached_property
    def stepped(self) -> Mask:
        """Whether the agent went one tile and kept its heading."""
        return (abs(self.moves).sum(axis=1) == 1) & (self.turns == 0)

    @cached_property
    def fronts(self) -> cells.Cells:
        return self.before.at(self.before.tiles + self.before.facing)

    @cached_property
    def fronts_after(self) -> cells.Cells:
        """What the tile that was in front holds after the step."""
        return self.after.at(self.before.tiles + self.before.facing)


def as_actions(given: Any, rows: int) -> NDArray[np.int64]:
    """One integer for each row, from integers or one-hot rows."""
    actions = np.asarray(given)
    if actions.dtype.kind not in "biuf" or (actions % 1 != 0).any():
        raise _not_actions()
    if actions.ndim > 1 and actions.size == rows * actions.shape[-1] > rows:
        if not (np.isin(actions, (0, 1)).all() and (actions.sum(axis=-1) == 1).all()):
            raise _not_actions()
        actions = actions.argmax(axis=-1)
    return actions.ravel().astype(np.int64)


def tidied(log: Log) -> Log:
    log = _in_order(log)
    log = log if log.before.is_partial else _upright(log)
    _check_actions(log)
    return log


def _in_order(log: Log) -> Log:
    """A vector env's rows take turns among its envs, so each leads to the one that lies so many later."""
    going = ~log.ended[:SAMPLE]
    if going.sum() <= 20 or log.linked[:SAMPLE][going].mean() > 0.8:
        return log
    if log.before[:-1].same_as(log.after[1:]).mean() > 0.8:
        raise StorageError(
            "x and x_next are swapped, or the rows run backwards. Put them as they were played."
        )
    starts, ends = _hashes(log.before[:SAMPLE]), _hashes(log.after[:SAMPLE])
    strides = range(1, min(MOST_ENVS, len(going) // 4) + 1)
    shares = np.array([((ends[:-n] == starts[n:]) & going[:-n]).sum() / going.sum() for n in strides])
    if (envs := strides[shares.argmax()]) > 1 and shares.max() > shares[0] + IN_ORDER:
        order = np.argsort(np.arange(len(log)) % envs, kind="stable")
        terminated = None if log.terminated is None else log.terminated[order]
        return Log(
            log.before[order], log.actions[order], log.after[order], terminated, log.ended[order], envs
        )
    if shares[0] > np.median(shares) + IN_ORDER:
        return log
    if log.before.hands is None:
        lacking = "map" if log.before.is_partial else "carried object"
        raise StorageError(
            f"These transitions are not in the order played, so the {lacking} cannot be recovered. "
            "Keep them in order, or record through teduo_gym.wrappers.FullObservation."
        )
    return replace(log, envs=0)


def _hashes(frames: Frames) -> NDArray[np.int64]:
    rows = zip(frames.grids, frames.poses, strict=True)
    return np.array([hash((grid.tobytes(), pose.tobytes())) for grid, pose in rows])


def _upright(log: Log) -> Log:
    """Indexed [x, y]. Positions are [y, x] if the agent walks across its heading, and so are grids if it
    then walks through things."""
    moves, facing = log.moves[log.stepped], log.before.facing[log.stepped]
    poses = bool((moves[:, ::-1] == facing).all(axis=1).sum() > 2 * (moves == facing).all(axis=1).sum() + 2)
    grids = poses
    if log.before.hands is not None:
        frames = log.before.transposed(False, poses)
        as_is, swapped = (frames.at(frames.tiles[:, order]) for order in ([0, 1], [1, 0]))
        grids = bool(_misfit(swapped) < _misfit(as_is) / 2)
    if grids or poses:
        before, after = (side.transposed(grids, poses) for side in (log.before, log.after))
        log = replace(log, before=before, after=after)
    for side in (log.before, log.after):
        if ((side.poses < 0) | (side.poses >= (*side.grids.shape[1:], len(HEADINGS)))).any():
            raise StorageError(f"A position lies outside the grid, or a direction is not 0 to 3. {RECORD}")
    return log


def _misfit(underfoot: cells.Cells) -> int:
    """How often the agent would stand in what MiniGrid lets nobody stand in."""
    solid = [cells.kind(cells.cell_of(name)) for name in ("wall", "key", "ball", "box")]
    return int(np.isin(cells.kind(underfoot), solid).sum())


def _check_actions(log: Log) -> None:
    moving = log.actions < len(HEADINGS)
    absolute = log.after.poses[moving, 2] == log.actions[moving]
    if len(absolute) >= ENOUGH and absolute.mean() > 0.9 and len(np.unique(log.actions[moving])) > 2:
        raise StorageError(
            "These actions are MoveActionWrapper's four directions, and not MiniGrid's turns and steps. "
            "Record through teduo_gym.wrappers.RecordTransitions, which translates them."
        )
    if not np.isin(log.actions, range(len(cells.ACTIONS))).all():
        raise _not_actions()
    if not log.before.is_partial:
        check_moves(log.actions, log.moves, log.turns)


def check_moves(actions: NDArray[np.int64], moves: NDArray[np.int64], turns: NDArray[np.int64]) -> None:
    """Whatever each action means in this world, it must tell how the agent turns or steps."""
    rows = np.flatnonzero(abs(moves).sum(axis=1) + (turns != 0) == 1)
    if len(rows) < ENOUGH:
        return

    def explained(by: NDArray[np.int64]) -> float:
        counts = np.zeros((len(cells.ACTIONS), len(HEADINGS)))
        np.add.at(counts, (by[rows], turns[rows]), 1)
        return float(counts.max(axis=1).sum() / len(rows))

    own, blind = explained(actions), explained(np.zeros_like(actions))
    for shift, side in ((1, "before"), (-1, "after")):
        if explained(np.roll(actions, shift)) > own + 0.1:
            raise StorageError(
                f"The actions are shifted by one row: each move fits the action of the row {side} it. "
                "Let a[i] be the action that led from x[i] to x_next[i]."
            )
    if blind < 0.9 and own - blind < (1 - blind) / 4:
        raise StorageError(
            "The actions do not tell how the agent moved, so they belong to other rows. "
            "Let a[i] be the action that led from x[i] to x_next[i]."
        )


def _not_actions() -> StorageError:
    return StorageError(
        f"Actions must be MiniGrid's integers 0 to {len(cells.ACTIONS) - 1}, or one-hot rows. Convert them first."
    )
