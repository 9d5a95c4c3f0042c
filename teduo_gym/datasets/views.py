"""A log of partial views, cut into episodes and mapped."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from teduo_gym.core.errors import StorageError
from teduo_gym.core.transitions import Trajectory
from teduo_gym.datasets.frames import Mask
from teduo_gym.datasets.last_steps import completed
from teduo_gym.datasets.logs import ENOUGH, Log, check_moves, tidied
from teduo_gym.world.mapping.maps import mapped
from teduo_gym.world.mapping.walks import Walk, Walker

MOST_BREAKS = 0.25  # the share of rows whose x′ cannot follow from their x
SAMPLE = 200  # ends of episodes, which tell how a vector env logged its resets


def episodes_of_views(logs: Iterable[Log]) -> list[Trajectory]:
    walks: list[Walk] = []
    last_actions: list[int | None] = []
    rows = breaks = 0
    for log in map(tidied, logs):
        for own, last_action in _walks(log):
            walks += own
            last_actions += [*[None] * (len(own) - 1), last_action]
            breaks += len(own) - 1
        rows += len(log)
    if rows >= ENOUGH and breaks > MOST_BREAKS * rows:
        raise StorageError(
            f"In {breaks / rows:.0%} of the rows, no turn or step leads from the view x to the view x_next. "
            "Keep MiniGrid's images as it gives them, and let a[i] be the action that led from x[i] to x_next[i]."
        )
    if walks:
        steps = np.concatenate([np.diff(walk.poses, axis=0) for walk in walks])
        check_moves(np.concatenate([walk.actions for walk in walks]), steps[:, :2], steps[:, 2] % 4)
    episodes = list(mapped(walks))
    return completed(episodes, last_actions) if set(last_actions) - {None} else episodes


def _walks(log: Log) -> Iterator[tuple[list[Walk], int | None]]:
    """Those of each unbroken run of rows, and the last action if a reset took the place of its outcome."""
    lost, spent = _resets(log)
    terminated = ~log.linked & ~log.ended if log.terminated is None else log.terminated
    for first, end in pairwise([0, *(np.flatnonzero(~log.linked | log.ended | spent) + 1).tolist()]):
        if not spent[first]:
            walker = Walker(log.before.view(first))
            for row in range(first, end - int(lost[end - 1])):
                walker.step(log.actions.item(row), log.after.view(row))
            last_action = log.actions.item(end - 1) if lost[end - 1] else None
            yield walker.walks(bool(terminated[end - 1])), last_action


def _resets(log: Log) -> tuple[Mask, Mask]:
    """The rows whose x′ is the next episode's first view (SB3), and those that are only a reset (Gymnasium)."""
    none, joined = np.zeros(len(log), bool), log.ended & log.linked
    if not joined.any() or joined.sum() < log.ended.sum() / 2:
        return none, none

    def breaks(rows: np.ndarray) -> int:
        return sum(
            not Walker(log.before.view(row)).step(log.actions.item(row), log.after.view(row)) for row in rows
        )

    ends = np.flatnonzero(joined)[:SAMPLE]
    at_once, a_step_later = breaks(ends), breaks(ends + 1)
    if at_once == a_step_later:
        return none, none
    return (log.ended, none) if at_once > a_step_later else (none, np.roll(joined, 1))
