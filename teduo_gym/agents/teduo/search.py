"""Near-shortest plans in the learned dynamics, by A*.

Every way to leave objects lying about is a state of its own, far too many to visit. So states count as
one when they agree on the pose, the hand, the cell in front and a short memory of what was moved. If that
finds nothing, the search is run again with a longer memory. Each run has a bound on its states.
"""

from functools import cache
from itertools import product

import numpy as np
from numba import njit

from teduo_gym.agents.teduo.astar import FAR, NEXT, Place, Rules, a_star
from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.core import cells
from teduo_gym.core.cells import ANCHOR, CONTENT, EMPTY, TARGET
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.world.events import Event
from teduo_gym.world.rooms import find_rooms

MAX_STATES = 400_000  # below 2 ** astar.NODE_BITS


class Search:
    def __init__(self, dynamics: Dynamics, max_states: int = MAX_STATES) -> None:
        self._rules, self._max_states = _tabulate(dynamics), max_states

    def plan(self, marked: State, fact: Event) -> list[int] | None:
        """Actions whose last step makes `fact` true of the marked things, or None if none are found."""
        to_fetch, to_finish = _estimates(marked, fact, self._rules.yields)
        start = marked.x, marked.y, marked.heading, marked.hand
        if (to_finish if marked.hand & TARGET else to_fetch)[marked.x, marked.y] < FAR:
            place = Place(marked.grid, find_rooms(marked.grid).beside_doorways, to_fetch, to_finish)
            for memory in range(3):
                plan = a_star(place, start, int(fact), self._rules, memory, _nodes(self._max_states))
                if len(plan):
                    return plan.tolist()
        return None


@cache
def _nodes(count: int) -> np.ndarray:
    """Room for one search at a time. Fresh memory would cost as much as the search itself."""
    return np.empty((count, NEXT + 1), np.int64)


def _tabulate(dynamics: Dynamics) -> Rules:
    palette = dynamics.palette
    rows = np.full(cells.CODES, len(palette), np.int64)
    rows[palette] = range(len(palette))
    effects = np.zeros((len(palette) + 1, len(palette) + 1, len(cells.ACTIONS), 8), np.int32)
    yields = np.zeros(cells.CODES, bool)
    hands = [cell for cell in palette if cell == EMPTY or cells.is_object(cell)]
    for front, hand, action in product(palette, hands, range(len(cells.ACTIONS))):
        if effect := dynamics.effect(action, front, hand):
            if [effect.front, effect.hand].count(EMPTY) > [front, hand].count(EMPTY):
                continue  # it destroys something that a later clause may need
            changes = effect.front != front
            bare = dynamics.effect(action, front, EMPTY)
            needs_tool = changes and effect.hand == hand and (not bare or bare.front != effect.front)
            effects[rows[front], rows[hand], action] = True, *effect, needs_tool
            yields[front] |= changes or (effect.ahead > 0 and not effect.ends)
    return Rules(rows, effects, yields)


def _estimates(marked: State, fact: Event, yields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower bounds on the steps left from each tile, before and after the target has been in hand."""
    passable, targets = yields[marked.grid & CONTENT], marked.grid & TARGET != 0
    passable[marked.x, marked.y] = True
    if fact == Event.MOVED_BESIDE and not marked.hand & ANCHOR:
        to_finish = _spread(np.where(marked.grid & ANCHOR, -2, FAR), passable)
    else:
        to_finish = np.zeros(marked.grid.shape, np.int64)
    return _spread(np.where(targets, to_finish - 1 - (fact == Event.MOVED_BESIDE), FAR), passable), to_finish


@njit(cache=True)
def _spread(distance: np.ndarray, passable: np.ndarray) -> np.ndarray:
    """Extend the given distances to every passable tile."""
    width, height = distance.shape
    queue = [(x, y) for x in range(width) for y in range(height) if distance[x, y] < FAR - 2]
    done = 0
    while done < len(queue):
        x, y = queue[done]
        done += 1
        for dx, dy in HEADINGS:
            u, v = x + dx, y + dy
            if 0 <= u < width and 0 <= v < height and passable[u, v] and distance[x, y] + 1 < distance[u, v]:
                distance[u, v] = distance[x, y] + 1
                queue.append((u, v))
    return np.maximum(distance, 0)
