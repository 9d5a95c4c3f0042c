"""Each walk as a trajectory on a cropped grid. Learning may use hindsight, so a tile is known before it is seen.

A tile is UNSEEN if it never was seen, and while it may or may not have changed.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, UNSEEN, Cells
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory
from teduo_gym.world.mapping.sightings import Sightings
from teduo_gym.world.mapping.suspects import Suspects
from teduo_gym.world.mapping.walks import Walk


def mapped(walks: Sequence[Walk]) -> Iterator[Trajectory]:
    """One trajectory for each walk. Give all of a dataset's at once: together they tell what causes what."""
    balance: Counter[int] = Counter()
    for walk in walks:
        balance.update(Sightings(walk).left_empty())
    cleared = list(+balance)

    def each_walk() -> Iterator[Sightings]:
        return (Sightings(walk, cleared) for walk in walks)

    suspects = Suspects.of(each_walk)
    for own in each_walk():
        grids = _filled(own, suspects).reshape(-1, *own.shape)
        rows = zip(grids, own.poses.tolist(), own.walk.hands().tolist(), strict=True)
        states = [State(grid, x, y, heading, hand) for grid, (x, y, heading), hand in rows]
        yield Trajectory(states, own.walk.actions.tolist(), own.walk.terminated)


def _filled(own: Sightings, suspects: Suspects) -> Cells:
    grids = np.where(own.last == UNSEEN, own.next, own.last)
    changeable = np.isin(cells.kind(own.seen), list(suspects.kinds)).nonzero()[1]
    for tile in np.union1d(changeable, own.changes()[:, 0]).tolist():
        times = np.flatnonzero(own.seen[:, tile] != UNSEEN).tolist()
        for first, end in pairwise([0, *times, len(grids) - 1]):
            before, after = own.seen.item(first, tile), own.seen.item(end, tile)
            if end - first < (1 if UNSEEN in (before, after) else 2):
                continue
            steps = suspects.steps(own, first, end, after if before == UNSEEN else before)
            if len(steps):
                grids[first : steps[0] + 1, tile] = before
                grids[steps[0] + 1 : steps[-1] + 1, tile] = UNSEEN
                grids[steps[-1] + 1 : end + 1, tile] = after
            elif UNSEEN not in (before, after) and before != after:
                grids[first + 1 : end, tile] = UNSEEN
    walked = np.unique(own.own_tiles)
    grids[:, walked[own.next[0, walked] == UNSEEN]] = EMPTY
    return grids
