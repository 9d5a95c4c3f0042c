"""Keep a state from one observation to the next, and notice when a new episode has begun.

From partial views the state is a map with unseen cells, which grows as the agent goes. The whole grid is the
easy case: it needs no map, and only the question whether it is still the same episode.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from minigrid.core.actions import Actions
from numba import njit

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, UNSEEN, WALL, Cells, alike, kind
from teduo_gym.core.observations import Overhead, Percept
from teduo_gym.core.sight import View, view_tile
from teduo_gym.core.state import Frame, State

GROWTH = 6  # tiles that a map gains on a side, beyond what it needs
WALL_WEIGHT = 10  # a wall out of place says this much more than anything else that is
SURPRISE = 0.5  # what a move that was not forecast counts as, in cells out of place
_STAY, _STEP, _LEFT, _RIGHT = (0, 0, 0), (1, 0, 0), (0, 0, 3), (0, 0, 1)  # ahead, right, turn
_TURNS_AND_STEPS = _STAY, _STEP, _LEFT, _RIGHT
_STOCK_MOVES = {int(Actions.left): _LEFT, int(Actions.right): _RIGHT, int(Actions.forward): _STEP}
_SLIPS = (0, 1, 0), (0, -1, 0), (-1, 0, 0), (2, 0, 0)


class Forecast(NamedTuple):
    """What the last action should have led to."""

    states: Sequence[State] = ()  # the likeliest first
    closes: Callable[[], bool] = bool  # whether it should have completed the goal, and so the episode


def begin(percept: Percept) -> State:
    if isinstance(percept, View):
        size = len(percept.image)
        grid = np.full((2 * size + 1,) * 2, UNSEEN, np.uint16)
        grid[size, size] = EMPTY
        blank = State(grid, size, size, percept.heading or 0, EMPTY, Frame(size, (size, size)))
        return _painted(blank, percept)
    return percept.state() if isinstance(percept, Overhead) else percept


def advance(last: State, first: State, forecast: Forecast, percept: Percept) -> State | None:
    """The next state of the episode that began with `first`, or None if this cannot be that episode."""
    if isinstance(percept, View):
        is_alike = last.frame and last.frame.view_size == len(percept.image)
        return _located(last, forecast, percept) if is_alike else None
    state = percept.state(last, forecast.states) if isinstance(percept, Overhead) else percept
    return state if not last.frame and _goes_on(last, first, forecast, state) else None


def stock_forecast(state: State, action: int) -> Forecast:
    """For a policy that has learned no rules: how MiniGrid's own actions move the agent."""
    ahead, _, turn = _STOCK_MOVES.get(action, _STAY)
    front = state.front
    blocked = cells.is_object(front) or kind(front) == WALL or cells.status(front) != cells.OPEN
    return Forecast([_moved(state, 0 if blocked else ahead, 0, turn)])


def _moved(state: State, ahead: int, right: int, turn: int) -> State:
    return State(state.grid, *state.tile(ahead, right), (state.heading + turn) % 4, state.hand, state.frame)


def _goes_on(last: State, first: State, forecast: Forecast, state: State) -> bool:
    if state.grid.shape != last.grid.shape:
        return False
    foreseen = [own for own in forecast.states if (own.pose, own.hand) == (state.pose, state.hand)]
    if any(map(state.same_as, foreseen)):
        return True
    closes = forecast.closes()
    if foreseen and not closes and state.pose != last.pose:
        return True  # a new episode would hardly begin just where the agent was going
    is_as_at_first = state.pose[:2] == first.pose[:2] and state.holding(first.grid, first.hand).same_as(state)
    if closes and not foreseen and is_as_at_first:
        return False  # the goal was about to be met, and here is the first layout again
    step = (*last.offset(state.x, state.y), (state.heading - last.heading) % 4)
    has_slipped = step in _SLIPS and any(own.pose[:2] != last.pose[:2] for own in forecast.states)
    if not (foreseen or has_slipped or step in _TURNS_AND_STEPS):
        return False
    strangers = min(_strangers(own.grid, state.grid, last.tile(1)) for own in (*foreseen, last))
    is_touched = state.at(*last.tile(1)) != last.front
    tolerated = 2 if foreseen and not closes else 0
    return strangers <= tolerated and bool(foreseen or is_touched or state.hand == last.hand)


def _strangers(before: Cells, after: Cells, front: tuple[int, int]) -> int:
    """How many things came or went, other than in front, by a change of state or by a step."""
    changed = [(x, y) for x, y in np.argwhere(~alike(before, after)).tolist()]

    def is_stranger(x: int, y: int, there: Cells, other: Cells) -> bool:
        return (
            there[x, y] != EMPTY
            and not alike(other[max(x - 1, 0) : x + 2, max(y - 1, 0) : y + 2], there[x, y]).any()
        )

    return sum(
        (x, y) != front and (is_stranger(x, y, before, after) or is_stranger(x, y, after, before))
        for x, y in changed
    )


def _located(last: State, forecast: Forecast, view: View) -> State | None:
    """Of the poses that one action could lead to, take that from which the view fits the map best."""
    best, least, foreseen = None, np.inf, False
    for guess, cost in _guesses(last, forecast):
        if view.heading in (None, guess.heading) and kind(guess.at(guess.x, guess.y)) != WALL:
            misfits = _misfits(guess.grid, *guess.pose, view.image, *last.tile(1))
            if (total := misfits + cost + SURPRISE * (guess.hand != view.hand)) < least:
                best, least, foreseen = guess, total, cost == 0 and guess.hand == view.hand
            if least == 0:
                break
    # Things may have moved. Walls have not, though one may have been opened from afar.
    limit = 1 + SURPRISE if least and forecast.closes() else 2 * WALL_WEIGHT if foreseen else WALL_WEIGHT
    return _painted(best, view, last.tile(1)) if best and least < limit else None


def _guesses(last: State, forecast: Forecast) -> Iterator[tuple[State, float]]:
    """Each with how surprising it would be, the least first."""
    yield from ((own, 0.0) for own in forecast.states)
    yield from ((_moved(last, *move), SURPRISE) for move in _TURNS_AND_STEPS)
    if any(own.pose[:2] != last.pose[:2] for own in forecast.states):
        yield from ((_moved(last, *move), 2 * SURPRISE) for move in _SLIPS)


def _painted(state: State, view: View, front: tuple[int, int] | None = None) -> State:
    """The map with the view drawn on it. What moves by itself is remembered only while it is in sight."""
    assert state.frame
    size, (left, top), wanderers = state.frame
    grid, x, y = state.grid, state.x, state.y
    pads = [
        [0 if room > size else size + GROWTH - room for room in (at + 1, side - at)]
        for at, side in zip((x, y), grid.shape, strict=True)
    ]
    (dx, _), (dy, _) = pads
    grid = np.pad(grid, pads, constant_values=UNSEEN) if any(map(any, pads)) else grid.copy()
    before = grid.copy()
    shown, differs = _paint(grid, x + dx, y + dy, state.heading, view.image)
    if front and differs:
        changed = (before != grid) & (before != UNSEEN)
        changed[front[0] + dx, front[1] + dy] = False
        gone, come = kind(before[changed]), kind(grid[changed & (before == EMPTY)])
        wanderers |= set(np.intersect1d(gone, come).tolist()) - {kind(EMPTY)}
    if wanderers:
        grid[np.isin(kind(grid), list(wanderers)) & ~shown] = UNSEEN
    frame = Frame(size, (left + dx, top + dy), wanderers)
    return State(grid, x + dx, y + dy, state.heading, view.hand, frame)


@njit(cache=True)
def _misfits(grid: Cells, x: int, y: int, heading: int, image: Cells, front_x: int, front_y: int) -> int:
    """How badly a view fits the map from a pose. The tile that was in front may have changed in any way."""
    total, size = 0, len(image)
    for across in range(size):
        for down in range(size):
            u, v = view_tile(x, y, heading, size, across, down)
            if 0 <= u < grid.shape[0] and 0 <= v < grid.shape[1] and (u, v) != (x, y):
                known, shown = grid[u, v], image[across, down]
                if known != UNSEEN and shown != UNSEEN and known != shown:
                    is_wall = (kind(known) == WALL) != (kind(shown) == WALL)
                    total += WALL_WEIGHT if is_wall else (u, v) != (front_x, front_y)
    return total


@njit(cache=True)
def _paint(grid: Cells, x: int, y: int, heading: int, image: Cells) -> tuple[np.ndarray, bool]:
    """Draw the view on the map. Says which tiles it shows, and whether one had looked otherwise.

    The agent's own tile shows its hand instead.
    """
    shown, differs, size = np.zeros(grid.shape, np.bool_), False, len(image)
    for across in range(size):
        for down in range(size):
            u, v = view_tile(x, y, heading, size, across, down)
            if image[across, down] != UNSEEN and (u, v) != (x, y):
                differs |= grid[u, v] not in (UNSEEN, np.int64(image[across, down]))
                grid[u, v], shown[u, v] = image[across, down], True
    if grid[x, y] == UNSEEN:
        grid[x, y] = EMPTY
    return shown, differs
