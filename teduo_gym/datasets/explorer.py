"""A collection policy that needs no bot and knows no rule."""

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.state import State

HABITS = np.array([0.14, 0.14, 0.56, 0.07, 0.01, 0.08])
"""How often each action is played when nothing is new. Walking on and holding on both lead further."""


class Explorer:
    """Tries each action once with every pairing of what is in front and in hand, and otherwise wanders."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._untried: dict[tuple[int, int], list[int]] = {}

    def act(self, state: State) -> int:
        situation = state.front, state.hand
        if situation not in self._untried:
            self._untried[situation] = self._rng.permutation(cells.DONE).tolist()
        if untried := self._untried[situation]:
            return untried.pop()
        return int(HABITS.cumsum().searchsorted(self._rng.random() * HABITS.sum()))
