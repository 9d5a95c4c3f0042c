"""Which steps may have changed a thing out of sight, as a switch opens a far door.

A change between two sightings came at one of the steps between them. Each sort of step gets a rate at which it
changes each kind of thing, fitted by expectation maximisation. Turns and plain moves also fill the many spans in
which nothing changed, so the blame leaves them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, SORT, UNSEEN
from teduo_gym.world.mapping.sightings import Sightings

LEAST_RATE = 0.05
DOUBT = 3  # quiet steps that each sort of step is taken to have had, so that one coincidence makes no suspect
ROUNDS = 40


@dataclass(frozen=True)
class Suspects:
    kinds: frozenset[int] = frozenset()  # those that were seen to change away from the agent
    keys: tuple[int, ...] = ()

    @classmethod
    def of(cls, each_walk: Callable[[], Iterable[Sightings]]) -> Suspects:
        spans = [
            (cells.kind(cell), _keys(own, np.arange(first, end), cell))
            for own in each_walk()
            for tile, first, end in own.changes().tolist()
            if (cell := own.seen.item(first, tile)) != EMPTY
        ]
        if not (kinds := frozenset(kind for kind, _ in spans)):
            return cls()
        chances: Counter[int] = Counter()
        for own in each_walk():
            is_changeable = np.isin(cells.kind(own.last[:-1]), list(kinds))
            steps, tiles = (is_changeable & (own.next[1:] != UNSEEN)).nonzero()
            chances.update(_keys(own, steps, own.last[steps, tiles]).tolist())
        keys, which = np.unique(np.concatenate([keys for _, keys in spans]), return_inverse=True)
        span = np.repeat(np.arange(len(spans)), [len(keys) for _, keys in spans])
        rates, totals = np.ones(len(keys)), np.array([chances[key] + DOUBT for key in keys.tolist()])
        for _ in range(ROUNDS):
            blame = rates[which] / np.bincount(span, rates[which])[span]
            rates = np.bincount(which, blame) / totals
        return cls(kinds, tuple(keys[rates >= LEAST_RATE].tolist()))

    def steps(self, sightings: Sightings, first: int, end: int, cell: int) -> NDArray[np.int64]:
        """Those from `first` to before `end` that may have changed this cell."""
        steps = np.arange(first, end)
        return steps[np.isin(_keys(sightings, steps, cell), self.keys)]


def _keys(sightings: Sightings, steps: NDArray[np.int64], cell: int | cells.Cells) -> NDArray[np.int64]:
    """The action, what is in front and underfoot, the cell's kind, and whether it has the colour of either."""
    front, under = sightings.walk.fronts[steps], sightings.last[steps, sightings.own_tiles[steps]]
    under = np.where(under == UNSEEN, EMPTY, under)
    matches = [(near != EMPTY) & (cells.color(near) == cells.color(cell)) for near in (front, under)]
    keys = sightings.walk.actions[steps]
    for part in (front & SORT, under & SORT, cells.kind(cell), matches[0] | matches[1]):
        keys = keys * cells.CODES + part
    return keys
