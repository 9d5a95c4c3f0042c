"""Collection policies that need no bot and no reward, and begin with no idea of what the actions do."""

from collections import Counter

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.cells import ANCHOR, COLOR, EMPTY, SORT, TARGET, UNSEEN
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.world.events import Aim, Event
from teduo_gym.world.search import Search
from teduo_gym.world.traits import Role

HABITS = np.array([0.14, 0.14, 0.56, 0.07, 0.01, 0.08])
"""How often each action is played when nothing is new. Walking on and holding on both lead further."""
FROM_ANY_SIDE, BRINGING, AGAIN = 0.4, 0.2, 0.5  # shares of errands, and of actions that did something
_FACING, _STANDING, _PUTTING = map(Aim.at, (Event.FACING, Event.STANDING_ON, Event.MOVED_BESIDE))

Errand = list[tuple[Aim, dict[tuple[int, int], int]]]
"""Aims in turn, each with the marks to put on tiles."""


class Wanderer:
    """Tries each action once with every pairing of what is in front and in hand, and otherwise walks about."""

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


class Experimenter:
    """Goes to a thing by the rules learned so far, or brings it another, and tries the actions that it has tried least.

    As it plans in those rules, it gets past each mechanic that it has found, and on to the next.
    """

    def __init__(self, search: Search, tried: Counter[tuple], rng: np.random.Generator) -> None:
        self._search, self._tried, self._rng = search, tried, rng  # `tried` lasts for many episodes
        self._wanderer = Wanderer(rng)
        self._errand: Errand = []  # what is left of it
        self._plan: list[int] = []
        self._expected: State | None = None
        self._last: tuple[State, int] | None = None
        self._tries = self._idling = 0

    def act(self, state: State) -> int:
        if self._last and state.frame:
            self._follow_map(self._last[0], state)
        if not self._expected or _near(state) != _near(self._expected):
            self._plan = []
        action = self._choose(state)
        self._last, self._expected = (state, action), self._search.rules.step(state, action)[0]
        return action

    def _follow_map(self, last: State, state: State) -> None:
        """A map from partial views grows, which moves its tiles. One that was begun anew ends the errand."""
        assert self._last
        dx, dy = state.shift_from(last)
        if min(dx, dy) < 0 or any(np.add(last.grid.shape, (dx, dy)) > state.grid.shape):
            self._errand, self._expected, self._last = [], None, None
            return
        self._errand = [
            (aim, {(x + dx, y + dy): mark for (x, y), mark in marks.items()}) for aim, marks in self._errand
        ]
        self._expected = self._expected and self._expected.in_frame_of(state)
        self._last = last.in_frame_of(state), self._last[1]

    def _choose(self, state: State) -> int:
        if not (self._plan or self._errand or self._tries or self._idling):
            self._errand, self._tries = self._new_errand(state), int(self._rng.integers(1, 4))
        if self._errand and not self._plan:
            aim, marks = self._errand.pop(0)
            grid = state.grid.copy()
            for tile, mark in marks.items():
                grid[tile] |= mark
            search = self._search.plan if marks else self._search.pursue  # with no target, that looks around
            self._plan = search(state.holding(grid, state.hand), aim) or []
            if not self._plan:
                self._errand, self._tries, self._idling = [], 0, 3
        if self._plan:
            return self._plan.pop(0)
        if self._idling:
            self._idling -= 1
            return self._wanderer.act(state)
        self._tries -= 1
        return self._try(state)

    def _new_errand(self, state: State) -> Errand:
        thing, rng = self._pick(state), self._rng
        if state.at(*thing) == UNSEEN:
            return [(_FACING, {})]
        role = self._search.traits.roles(EMPTY)[state.at(*thing)]
        if role in (Role.PORTABLE, Role.PUSHABLE) and rng.random() < BRINGING * (1 + (role == Role.PUSHABLE)):
            return [(_PUTTING, {self._pick(state): ANCHOR, thing: TARGET})]
        dx, dy = HEADINGS[rng.integers(4)]
        side = thing[0] + dx, thing[1] + dy
        detour = [(_STANDING, {side: TARGET})] * (rng.random() < FROM_ANY_SIDE and state.at(*side) == EMPTY)
        return [*detour, (_FACING, {thing: TARGET})]

    def _pick(self, state: State) -> tuple[int, int]:
        """A tile of any content, the less tried with this hand the likelier."""
        contents = np.unique(state.grid).tolist()
        weights = np.array([(1 + self._tried[_situation(cell, state.hand)]) ** -0.7 for cell in contents])
        chosen = contents[self._rng.choice(len(contents), p=weights / weights.sum())]
        tiles = np.argwhere(state.grid == chosen)
        near = tiles[abs(tiles - (state.x, state.y)).sum(axis=1).argsort()[:8]]
        x, y = near[self._rng.integers(len(near))].tolist()
        return x, y

    def _try(self, state: State) -> int:
        """Not a turn, which would waste the walk. What has just done something is often done again."""
        if (
            self._last
            and (self._last[0].grid != state.grid).any()
            and self._last[0].hand == state.hand
            and self._rng.random() < AGAIN
        ):
            return self._last[1]
        rules, situation = self._search.rules, _situation(state.front, state.hand)
        weights = np.array([(1.0 + self._tried[*situation, action]) ** -1 for action in range(cells.DONE)])
        for action in range(cells.DONE):
            if (rule := rules.rule_for(state, action)) >= 0:
                outcome = rules.rules[rule].chances[0].outcome
                weights[action] *= 0.05 if outcome.turn else 3 if outcome.edits else 1
        action = int(self._rng.choice(cells.DONE, p=weights / weights.sum()))
        self._tried.update([situation, (*situation, action)])
        return action


def _near(state: State) -> tuple[int, ...]:
    return *state.pose, state.hand, state.front


def _situation(front: int, hand: int) -> tuple[int, int, bool]:
    return front & SORT, hand & SORT, EMPTY not in (front, hand) and (front ^ hand) & COLOR == 0
