"""Follow every thing from where it was first seen, as it is carried, pushed or changed."""

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core.cells import EMPTY, UNSEEN, alike
from teduo_gym.core.state import State

_NO_THING, _FIRST_IN_HAND = 0, 1


class Trail:
    def __init__(self, start: State) -> None:
        self.first = start
        """The first pose, and every tile as it was when first seen."""
        self._last = start
        self._born = np.arange(2, start.grid.size + 2).reshape(start.grid.shape)  # a number for each thing
        self._now, self._held = np.where(start.grid == EMPTY, _NO_THING, self._born), _FIRST_IN_HAND

    def whereabouts(self, began: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], bool]:
        """The tiles that now hold the things which were first on these, and whether one is in hand."""
        chosen = np.zeros(self._born.max() + 1, bool)
        chosen[self._born[began]] = True
        return chosen[self._now], bool(chosen[self._held])

    def advance(self, state: State) -> bool:
        """Take in the next state, and say whether it shows tiles for the first time."""
        last = self._last.in_frame_of(state)
        if last is not self._last:
            fresh = self._born.max() + 1 + np.arange(state.grid.size).reshape(state.grid.shape)
            born = state.adopt(self._born, self._last, _NO_THING)
            self._born, self._now = np.where(born, born, fresh), state.adopt(self._now, self._last, _NO_THING)
            self.first = self.first.in_frame_of(state)
        is_new = (self.first.grid == UNSEEN) & (state.grid != UNSEEN)
        self._match(last, state, ~alike(last.grid, state.grid) & ~is_new)
        grew = last is not self._last or bool(is_new.any())
        if grew:
            self.first = self.first.holding(np.where(is_new, state.grid, self.first.grid), self.first.hand)
            self._now[is_new] = np.where(state.grid == EMPTY, _NO_THING, self._born)[is_new]
        self._last = state
        return grew

    def _match(self, last: State, state: State, changed: NDArray[np.bool_]) -> None:
        """Each thing that has come is the nearest of its like that has gone."""
        tiles = [(x, y) for x, y in np.argwhere(changed).tolist()]
        gone = [(tile, last.grid.item(tile), self._now.item(tile)) for tile in tiles]
        handled = not alike(last.hand, state.hand)
        gone += [((last.x, last.y), last.hand, self._held)] * handled

        def claim(x: int, y: int, cell: int) -> int:
            likes = [entry for entry in gone if cell != EMPTY and alike(entry[1], cell)]
            if not likes:
                return _NO_THING
            gone.remove(nearest := min(likes, key=lambda entry: abs(entry[0][0] - x) + abs(entry[0][1] - y)))
            return nearest[2]

        if handled:
            self._held = claim(*last.tile(1), state.hand)
        for tile in tiles:
            self._now[tile] = claim(*tile, state.grid.item(tile))
