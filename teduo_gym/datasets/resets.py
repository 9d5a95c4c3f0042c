"""Where a log's episodes end: at its breaks, unless rows are only missing, and at a vector env's own resets.

A world may have teleports, far edits and things that move by themselves. So no row is judged by its looks
until the log as a whole has shown that it holds resets, and then only against the rows like it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from minigrid.core.actions import Actions

from teduo_gym.core import cells
from teduo_gym.datasets.frames import HIDDEN, Frames, Mask
from teduo_gym.datasets.logs import Log

NEAR = 3  # steps that a few missing rows may hold


class Ends(NamedTuple):
    lost: Mask  # x′ is the next episode's first observation, as Stable-Baselines3 logs it
    spent: Mask  # no step at all but a reset, as Gymnasium's vector envs take one
    terminated: Mask
    gap: Mask  # the next row does not follow on, but may be of the same episode


def find_ends(log: Log) -> Ends:
    changes, jumped = log.before.changes(log.after), _jumped(log)
    usual = np.quantile(changes[~jumped], 0.9) if not jumped.all() else 0
    rows = np.flatnonzero(~log.linked[:-1] & ~log.ended[:-1] & bool(log.envs))
    last, following = log.after[rows], log.before[rows + 1]
    gap, near = np.zeros((2, len(log)), bool)
    gap[rows] = _same_scenery(last, following)
    near[rows] = abs(last.tiles - following.tiles).sum(axis=1) <= NEAR
    near[rows] &= last.changes(following) <= NEAR * usual + 2
    broken = ~log.linked & ~(gap & near) & bool(log.envs)

    lost, spent = _resets(log, jumped, changes, usual, int(broken.sum()) - log.envs)
    timed_out = _timed_out(log, lost | spent, jumped | (changes > usual))
    lost = lost | (timed_out & ~spent & ~log.ended)
    if (terminated := log.terminated) is None:
        resets = (lost | np.roll(spent, -1)) & ~timed_out if (lost | spent).any() else broken
        terminated = (resets | _fatal(log, lost | spent)) & ~log.ended
    return Ends(lost, spent, terminated, gap & ~lost)


def _resets(log: Log, jumped: Mask, changes: np.ndarray, usual: float, breaks: int) -> tuple[Mask, Mask]:
    none = np.zeros(len(log), bool)
    leaving = (log.actions == Actions.forward) & np.isin(cells.kind(log.fronts), (cells.GOAL, cells.LAVA))
    arrived = leaving & (log.moves == log.before.facing).all(axis=1) & (log.turns == 0)
    has_left = jumped & np.roll(arrived & log.linked, 1)
    sure = (jumped & ((changes > usual) | leaving)) | has_left

    likely = sure | (leaving & ~arrived) | _only_redrawn(log, jumped, changes, usual, sure)
    likely |= _only_jumped(log, jumped, sure)

    said = np.flatnonzero(log.ended[:-1])
    if not len(said):
        return (likely & ~has_left, has_left) if log.envs and breaks <= sure.sum() / 2 else (none, none)
    at_once, a_step_later = likely[said].mean(), likely[said + 1].mean()
    if log.linked[said].mean() < 0.5 or max(at_once, a_step_later) < 0.5:
        return none, none
    if at_once >= a_step_later:
        return likely | log.ended, none
    return none, (likely & ~log.ended) | np.roll(log.ended & log.linked, 1)


def _timed_out(log: Log, resets: Mask, odd: Mask) -> Mask:
    """Resets at a step limit, which shows as a common length. In a small room, some look like little else."""
    timed_out = np.zeros(len(log), bool)
    bounds = np.flatnonzero(np.append(True, resets | ~log.linked))
    lengths = np.diff(bounds)[resets[bounds[1:] - 1]]
    counts = np.bincount(lengths, minlength=1)
    limit = int(counts.argmax())
    if counts[limit] < max(3, len(lengths) / 5):
        return timed_out
    stepped_unasked = log.stepped & (log.actions != Actions.forward)
    turned_unasked = (log.turns != 0) & (log.actions > Actions.right)
    for first, end in pairwise(bounds):
        timed_out[first + limit - 1 : end : limit] = True
    return timed_out & (resets | odd | stepped_unasked | turned_unasked)


def _only_jumped(log: Log, jumped: Mask, sure: Mask) -> Mask:
    """In the same grid, a reset differs from a teleport in that few rows like it jump, and it leads to a start."""
    starts = np.unique(np.vstack([log.before.poses[:1], log.after.poses[sure]]), axis=0)
    to_a_start = len(starts) > log.envs or (log.after.poses[:, None] == starts).all(axis=2).any(axis=1)
    may_teleport = (log.actions == Actions.forward) | (cells.kind(log.fronts) > cells.AGENT)
    return jumped & to_a_start & ~(may_teleport & _is_the_rule(log, jumped))


def _only_redrawn(log: Log, jumped: Mask, changes: np.ndarray, usual: float, sure: Mask) -> Mask:
    """A reset may leave the agent in place, but seldom. What happens more often is the world's own doing."""
    far = changes - (log.fronts_after != log.fronts) * ~log.stepped
    redrawn = ~jumped & (far > usual)
    redrawn &= ~_is_the_rule(log, redrawn)
    return redrawn & (redrawn.sum() <= sure.sum() / 2)


def _jumped(log: Log) -> Mask:
    """More than a step or a quarter turn."""
    return abs(log.moves).sum(axis=1) + np.minimum(log.turns, 4 - log.turns) > 1


def _is_the_rule(log: Log, happened: Mask) -> Mask:
    """Whether this happens often in the rows with the same action and the same cell in front."""
    alike = log.actions * cells.CODES + log.fronts
    times = np.bincount(alike, happened)[alike]
    return (times > 1) & (4 * times > np.bincount(alike)[alike])


def _fatal(log: Log, resets: Mask) -> Mask:
    """Steps onto a kind of tile from which no row goes on."""
    entered = cells.kind(log.before.at(log.after.tiles))
    if log.before.hands is None:
        survived = entered[log.linked & ~resets & ~np.roll(resets, -1)]
    else:
        survived = cells.kind(log.before.at(log.before.tiles))[~resets]
    is_safe = np.isin(entered, survived) | np.isin(entered, (cells.kind(cells.EMPTY), cells.DOOR))
    return log.stepped & ~is_safe


def _same_scenery(one: Frames, other: Frames) -> Mask:
    """Walls, doors and floors, whatever their state."""
    first, second = (np.where(cells.is_object(f.grids), cells.EMPTY, f.grids) >> 3 for f in (one, other))
    return ((first == second) | (one.grids == HIDDEN) | (other.grids == HIDDEN)).all(axis=(1, 2))
