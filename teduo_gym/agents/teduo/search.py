"""Near-shortest plans in the learned dynamics, by A*.

Every way to leave objects lying about is a state of its own, far too many to visit. So states count as
one when they agree on the pose, the hand, the cell in front and a short memory of what was moved. If that
finds nothing, the search is run again with a longer memory. Each run has a bound on its states.
"""

from heapq import heappop, heappush
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.steps import cell_at, tile_ahead
from teduo_gym.core import cells
from teduo_gym.core.cells import ANCHOR, CONTENT, EMPTY, MARKS, TARGET, Cells
from teduo_gym.core.facts import Fact, describe
from teduo_gym.core.rooms import find_rooms
from teduo_gym.core.state import HEADINGS, State

MAX_STATES = 400_000
FAR = 1 << 20

# Costs. Handling objects costs extra, so that they are moved only when it clearly pays. The small
# terms only break ties, always the same way, which makes the plans far easier to learn from.
STEP, HANDLING, EMPTY_HANDED, BURDENED = 100_000, 250_000, 300, 600

USABLE, AHEAD, RIGHT, TURN, FRONT, HAND, ENDS, NEEDS_TOOL = range(8)  # columns of `Rules.effects`
X, Y, HEADING, HELD, PARENT, ACTION, COST, DEPTH, EDIT, TILE, CELL, CLEARED, MOVED, FETCHED = range(
    14
)  # of a node


class Rules(NamedTuple):
    """`Dynamics` as arrays. Cells that it knows nothing about share the last row, where nothing is usable."""

    rows: np.ndarray  # (CODES,) cell -> its row and column in `effects`
    effects: np.ndarray  # (front, hand, action, column)
    yields: np.ndarray  # (CODES,) whether some action enters or changes this cell


class Search:
    def __init__(self, dynamics: Dynamics, max_states: int = MAX_STATES) -> None:
        self._rules, self._max_states = _tabulate(dynamics), max_states

    def plan(self, marked: State, fact: Fact) -> list[int] | None:
        """Actions whose last step makes `fact` true of the marked things, or None if none are found."""
        to_fetch, to_finish = _estimates(marked, fact, self._rules.yields)
        start = marked.x, marked.y, marked.heading, marked.hand
        if (to_finish if marked.hand & TARGET else to_fetch)[marked.x, marked.y] < FAR:
            by_door = find_rooms(marked.grid).beside_doorways
            for memory in range(4):
                plan = _search(
                    marked.grid,
                    start,
                    int(fact),
                    self._rules,
                    to_fetch,
                    to_finish,
                    by_door,
                    memory,
                    self._max_states,
                )
                if len(plan):
                    return plan.tolist()
        return None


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


def _estimates(marked: State, fact: Fact, yields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower bounds on the steps left from each tile, before and after the target has been in hand."""
    passable, targets = yields[marked.grid & CONTENT], marked.grid & TARGET != 0
    passable[marked.x, marked.y] = True
    if fact == Fact.DROPPED_BESIDE and not marked.hand & ANCHOR:
        to_finish = _spread(np.where(marked.grid & ANCHOR, -2, FAR), passable)
    else:
        to_finish = np.zeros(marked.grid.shape, np.int64)
    return _spread(np.where(targets, to_finish - 1 - (fact == Fact.DROPPED_BESIDE), FAR), passable), to_finish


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


@njit(cache=True)
def _search(
    grid: Cells,
    start: tuple[int, int, int, int],
    fact: int,
    rules: Rules,
    to_fetch: np.ndarray,
    to_finish: np.ndarray,
    by_door: np.ndarray,
    memory: int,
    max_states: int,
) -> np.ndarray:
    """`memory` says which moved objects count: 0 none, 1 those by doors, 2 also the last other one, 3 all."""
    nodes = np.empty((max_states, 14), np.int64)
    nodes[0] = 0
    nodes[0, X], nodes[0, Y], nodes[0, HEADING], nodes[0, HELD] = start
    nodes[0, FETCHED] = start[3] & TARGET
    cheapest, frontier, count = {(0, 0): 0}, [(0, 0, False)], 1
    while frontier and count + rules.effects.shape[2] <= max_states:
        _, node, succeeded = heappop(frontier)
        if succeeded:
            return _actions_to(nodes, node)
        x, y, heading, hand = nodes[node, X], nodes[node, Y], nodes[node, HEADING], nodes[node, HELD]
        fx, fy = tile_ahead(x, y, heading)
        front = _cell(grid, nodes, node, fx, fy)
        for action in range(rules.effects.shape[2]):
            effect = rules.effects[rules.rows[front & CONTENT], rules.rows[hand & CONTENT], action]
            u = x + effect[AHEAD] * (fx - x) - effect[RIGHT] * (fy - y)
            v = y + effect[AHEAD] * (fy - y) + effect[RIGHT] * (fx - x)
            if not (effect[USABLE] and 0 <= u < grid.shape[0] and 0 <= v < grid.shape[1]):
                continue
            touched, held = _with_marks(effect[FRONT], front, hand), _with_marks(effect[HAND], hand, front)
            child = nodes[count]
            for column in range(COST, 14):
                child[column] = nodes[node, column]
            child[X], child[Y], child[HEADING], child[HELD] = u, v, (heading + effect[TURN]) % 4, held
            child[PARENT], child[ACTION] = node, action
            child[DEPTH] += 1
            child[FETCHED] |= held & TARGET
            child[COST] += (
                STEP + HANDLING * (held != hand) + action + min(child[DEPTH], 200) * (effect[TURN] != 0)
            )
            child[COST] += 0 if held & TARGET else EMPTY_HANDED if held == EMPTY else BURDENED
            if touched != front:
                child[EDIT], child[TILE], child[CELL] = count, fx << 8 | fy, touched
            if touched != front and not _last_edit(nodes, node, fx, fy):  # once a tile, so states stay finite
                signature = (child[TILE] + 1) ** 3
                taken = memory > 0 and held != hand and hand == EMPTY
                if effect[NEEDS_TOOL] or (taken and (by_door[fx, fy] or memory == 3)):
                    child[CLEARED] += signature
                elif taken and memory == 2:
                    child[MOVED] = signature

            ax, ay = tile_ahead(u, v, child[HEADING])
            ahead, around = _cell(grid, nodes, count, ax, ay), 0
            if held != hand:
                for dx, dy in HEADINGS:
                    around |= _cell(grid, nodes, count, fx + dx, fy + dy)
            succeeded = describe(front, touched, hand, held, ahead, int(grid[u, v]), around) & fact != 0
            if succeeded:
                heappush(frontier, (child[COST], count, True))
                count += 1
                continue
            if 0 < memory < 3 and held != hand and held == EMPTY and by_door[fx, fy]:
                continue  # or a blocker that was put straight back would be remembered as moved
            left = to_finish[u, v] if child[FETCHED] else to_fetch[u, v]
            key = (
                (((u << 8 | v) << 2 | child[HEADING]) << 16 | held) << 16 | ahead,
                child[CLEARED] * 31 + child[MOVED],
            )
            if effect[ENDS] or left >= FAR - 2 or (key in cheapest and cheapest[key] <= child[COST]):
                continue
            cheapest[key] = child[COST]
            heappush(frontier, (child[COST] + left * STEP, count, False))
            count += 1
    return np.empty(0, np.int64)


@njit(cache=True, inline="always")
def _cell(grid: Cells, nodes: np.ndarray, node: int, x: int, y: int) -> int:
    """A cell as the path to `node` has left it."""
    edit = _last_edit(nodes, node, x, y)
    return nodes[edit, CELL] if edit else cell_at(grid, x, y)


@njit(cache=True, inline="always")
def _last_edit(nodes: np.ndarray, node: int, x: int, y: int) -> int:
    """The last node on the path that changed this tile, or 0. Each node points to the last that changed any."""
    edit = nodes[node, EDIT]
    while edit and nodes[edit, TILE] != x << 8 | y:
        edit = nodes[nodes[edit, PARENT], EDIT]
    return edit


@njit(cache=True, inline="always")
def _with_marks(new: int, own: int, other: int) -> int:
    """Marks stay on a thing that changes state, and travel with one that changes place."""
    if new >> 3 == (own & CONTENT) >> 3:
        return new | own & MARKS
    return new | other & MARKS if new == other & CONTENT and new != EMPTY else new


@njit(cache=True)
def _actions_to(nodes: np.ndarray, node: int) -> np.ndarray:
    actions = np.empty(nodes[node, DEPTH], np.int64)
    while node:
        actions[nodes[node, DEPTH] - 1] = nodes[node, ACTION]
        node = nodes[node, PARENT]
    return actions
