"""When each tile of a walk was seen, and what it held then."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, UNSEEN, Cells
from teduo_gym.core.state import HEADINGS
from teduo_gym.world.mapping.walks import Walk


class Sightings:
    """Arrays are (T + 1, tiles), over the flattened grid. `cleared` are the kinds that go when walked into."""

    def __init__(self, walk: Walk, cleared: Collection[int] = ()) -> None:
        seen, self.poses = walk.sightings()
        self.walk, self.shape, self.seen = walk, seen.shape[1:], seen.reshape(len(seen), -1)
        self.own_tiles = self._flat(self.poses[:, :2])
        self.front_tiles = self._flat(self.poses[:, :2] + np.array(HEADINGS)[self.poses[:, 2]])
        self._entries = np.flatnonzero(
            (self.own_tiles[1:] == self.front_tiles[:-1]) & (walk.fronts[:-1] != EMPTY)
        )
        clearing = self._entries[np.isin(cells.kind(walk.fronts[self._entries]), list(cleared))] + 1
        self.seen[clearing, self.own_tiles[clearing]] = EMPTY

    @cached_property
    def last_time(self) -> NDArray[np.int32]:
        """Of the latest sighting up to each time, or 0."""
        times = np.arange(len(self.seen), dtype=np.int32)[:, None]
        return np.maximum.accumulate(times * (self.seen != UNSEEN), axis=0)

    @cached_property
    def last(self) -> Cells:
        return np.take_along_axis(self.seen, self.last_time, axis=0)

    @cached_property
    def next(self) -> Cells:
        """The first sighting from each time on."""
        following = self.seen.copy()
        for time in range(len(following) - 2, -1, -1):
            np.copyto(following[time], following[time + 1], where=following[time] == UNSEEN)
        return following

    def changes(self) -> NDArray[np.int64]:
        """Rows of tile, and the times of two sightings that differ. What changed in front at once is left out."""
        steps, tiles = ((self.seen[1:] != self.last[:-1]) & (self.seen[1:] != UNSEEN)).nonzero()
        firsts = self.last_time[steps, tiles]
        kept = (self.last[steps, tiles] != UNSEEN) & ((firsts < steps) | (tiles != self.front_tiles[steps]))
        return np.column_stack([tiles, firsts, steps + 1])[kept]

    def left_empty(self) -> Counter[int]:
        """For each kind that was walked into, how much more often its tile was next seen empty than not."""
        balance: Counter[int] = Counter()
        for step in self._entries.tolist():
            if (then := self.next[step + 1, self.own_tiles[step + 1]]) != UNSEEN:
                balance[cells.kind(self.walk.fronts.item(step))] += 1 if then == EMPTY else -1
        return balance

    def _flat(self, tiles: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.ravel_multi_index(tuple(tiles.T), self.shape, mode="clip")
