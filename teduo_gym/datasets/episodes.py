"""A log's rows, cut into episodes."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from minigrid.core.actions import Actions

from teduo_gym.core import cells
from teduo_gym.core.transitions import Trajectory
from teduo_gym.datasets.frames import Frames
from teduo_gym.datasets.last_steps import completed
from teduo_gym.datasets.logs import Log, tidied
from teduo_gym.datasets.recovery import to_states
from teduo_gym.datasets.resets import Ends, find_ends


def episodes_of(log: Log) -> list[Trajectory]:
    """Where rows are missing, an episode becomes several, of which only the last can be terminated."""
    log = tidied(log)
    ends, episodes, last_actions = find_ends(log), [], []
    taken = (log.actions == Actions.pickup) & (log.fronts_after == cells.EMPTY)
    portable = set(cells.kind(log.fronts[taken & cells.is_object(log.fronts) & ~ends.lost]).tolist())
    portable |= {cells.kind(cells.cell_of(name)) for name in ("key", "ball", "box")}
    for pieces in _stretches(log, ends):
        parts, between = [], []
        for first, end in pieces:
            stop = end - int(ends.lost[end - 1])
            parts += [log.before[first:end], log.after[end - 1 : stop]]
            between += [*log.actions[first:stop].tolist(), None]
        states = iter(to_states(Frames.join(parts), between[:-1], portable))
        for first, end in pieces:
            actions = log.actions[first:end].tolist()
            last_actions.append(actions.pop() if ends.lost[end - 1] else None)
            seen = [next(states) for _ in range(len(actions) + 1)]
            episodes.append(Trajectory(seen, actions, bool(ends.terminated[end - 1])))
    return completed(episodes, last_actions) if ends.lost.any() else episodes


def _stretches(log: Log, ends: Ends) -> Iterator[list[tuple[int, int]]]:
    """Unbroken runs of rows, as (first, end), grouped where only a gap lies between them."""
    cuts = ~log.linked | log.ended | ends.lost | ends.spent | np.roll(ends.spent, -1) | (log.envs == 0)
    pieces = []
    for first, end in pairwise([0, *(np.flatnonzero(cuts) + 1).tolist()]):
        if not ends.spent[first]:
            pieces.append((first, end))
        if pieces and not ends.gap[end - 1]:
            yield pieces
            pieces = []
