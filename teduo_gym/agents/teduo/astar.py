"""One run of the search, compiled."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numba import njit

from teduo_gym.agents.teduo.steps import cell_at, tile_ahead
from teduo_gym.core.cells import CONTENT, EMPTY, MARKS, TARGET, Cells
from teduo_gym.core.state import HEADINGS
from teduo_gym.world.events import Event, describe

FAR = 1 << 20

# Costs. Handling objects costs extra, so that they are moved only when it clearly pays. The small
# terms only break ties, always the same way, which makes the plans far easier to learn from.
STEP, HANDLING, EMPTY_HANDED, BURDENED = 100_000, 250_000, 300, 600

USABLE, AHEAD, RIGHT, TURN, FRONT, HAND, ENDS, NEEDS_TOOL = range(8)  # columns of `Rules.effects`
X, Y, HEADING, HELD, PARENT, ACTION, COST, DEPTH = range(8)  # columns of a node,
EDIT, TILE, CELL, CLEARED, MOVED, FETCHED = range(8, 14)  # what its path has changed,
KEY, NEXT = range(14, 16)  # and its entry in the table of states met
BUCKET_BITS, NODE_BITS = 15, 20
MIXER = 0x1E3779B97F4A7C15  # any large odd number
_PICKED_UP, _MOVED_BESIDE = int(Event.PICKED_UP), int(Event.MOVED_BESIDE)

_inner = njit(cache=True, _nrt=False)  # counting references to their arrays would take a third of the time


class Rules(NamedTuple):
    """`Dynamics` as arrays. Cells that it knows nothing about share the last row, where nothing is usable."""

    rows: np.ndarray  # (CODES,) cell -> its row and column in `effects`
    effects: np.ndarray  # (front, hand, action, column)
    yields: np.ndarray  # (CODES,) whether some action enters or changes this cell


class Place(NamedTuple):
    grid: Cells
    by_door: np.ndarray
    to_fetch: np.ndarray  # lower bounds on the steps left, before and after the target has been in hand
    to_finish: np.ndarray


@njit(cache=True)
def a_star(
    place: Place, start: tuple[int, int, int, int], fact: int, rules: Rules, memory: int, nodes: np.ndarray
) -> np.ndarray:
    """`memory` says which moved objects count: 0 those by doors, 1 also the last other one, 2 all."""
    grid, by_door, to_fetch, to_finish = place
    effects, rows, buckets = rules.effects, rules.rows, np.zeros(1 << BUCKET_BITS, np.int32)
    nodes[0] = 0
    nodes[0, X], nodes[0, Y], nodes[0, HEADING], nodes[0, HELD] = start
    nodes[0, FETCHED] = start[3] & TARGET
    frontier, child = [0], 1  # an entry's bits: the estimated cost, the node, whether it succeeds
    while frontier and child + effects.shape[2] <= len(nodes):
        node, succeeded = divmod(heappop(frontier) & (2 << NODE_BITS) - 1, 2)
        if succeeded:
            return _actions_to(nodes, node)
        x, y, heading, hand = nodes[node, X], nodes[node, Y], nodes[node, HEADING], nodes[node, HELD]
        fx, fy = tile_ahead(x, y, heading)
        front = _cell(grid, nodes, node, fx, fy)
        for action in range(effects.shape[2]):
            case = rows[front & CONTENT], rows[hand & CONTENT], action
            forward, right, turn = effects[(*case, AHEAD)], effects[(*case, RIGHT)], effects[(*case, TURN)]
            u, v = x + forward * (fx - x) - right * (fy - y), y + forward * (fy - y) + right * (fx - x)
            if not (effects[(*case, USABLE)] and 0 <= u < grid.shape[0] and 0 <= v < grid.shape[1]):
                continue
            touched = _with_marks(effects[(*case, FRONT)], front, hand)
            held = _with_marks(effects[(*case, HAND)], hand, front)
            if node and not (forward or right or turn or touched != front or held != hand):
                continue  # standing still can help only at the start, where the goal may already hold
            for column in range(COST, KEY):
                nodes[child, column] = nodes[node, column]
            facing = (heading + turn) & 3
            nodes[child, X], nodes[child, Y], nodes[child, HEADING], nodes[child, HELD] = u, v, facing, held
            nodes[child, PARENT], nodes[child, ACTION] = node, action
            nodes[child, DEPTH] += 1
            nodes[child, FETCHED] |= held & TARGET
            nodes[child, COST] += _cost(action, turn, hand, held, nodes[child, DEPTH])
            if touched != front:
                nodes[child, EDIT], nodes[child, TILE], nodes[child, CELL] = child, fx << 8 | fy, touched
            if touched != front and not _last_edit(nodes, node, fx, fy):  # once a tile, so states stay finite
                signature = (nodes[child, TILE] + 1) ** 3
                taken = held != hand and hand == EMPTY
                if effects[(*case, NEEDS_TOOL)] or (taken and (by_door[fx, fy] or memory == 2)):
                    nodes[child, CLEARED] += signature
                elif taken and memory == 1:
                    nodes[child, MOVED] = signature

            ax, ay = tile_ahead(u, v, facing)
            ahead, around = _cell(grid, nodes, child, ax, ay), 0
            if held != hand:
                for dx, dy in HEADINGS:
                    around |= _cell(grid, nodes, child, fx + dx, fy + dy)
            if describe(front, touched, hand, held, ahead, int(grid[u, v]), around) & fact:
                heappush(frontier, (nodes[child, COST] << NODE_BITS | child) << 1 | 1)
                child += 1
                continue
            if memory < 2 and held != hand and held == EMPTY and by_door[fx, fy]:
                continue  # or a blocker that was put straight back would be remembered as moved
            left = to_finish[u, v] if nodes[child, FETCHED] else to_fetch[u, v]
            view = (((u << 8 | v) << 2 | facing) << 16 | held) << 16 | ahead
            nodes[child, KEY] = view + (nodes[child, CLEARED] * 31 + nodes[child, MOVED]) * MIXER
            if not effects[(*case, ENDS)] and left < FAR - 2 and _admit(nodes, buckets, child):
                estimate = nodes[child, COST] + left * STEP + _handlings_left(fact, held) * (STEP + HANDLING)
                heappush(frontier, (estimate << NODE_BITS | child) << 1)
                child += 1
    return np.empty(0, np.int64)


@njit(cache=True)
def _cost(action: int, turn: int, hand: int, held: int, depth: int) -> int:
    carrying = 0 if held & TARGET else EMPTY_HANDED if held == EMPTY else BURDENED
    return STEP + HANDLING * (held != hand) + carrying + action + min(depth, 200) * (turn != 0)


@njit(cache=True)
def _handlings_left(fact: int, held: int) -> int:
    """How often the hand must still change, at the least."""
    to_take = 1 if held == EMPTY else 2
    if fact == _MOVED_BESIDE:
        return 1 if held & TARGET else to_take + 1
    return to_take if fact == _PICKED_UP else 0


@_inner
def _admit(nodes: np.ndarray, buckets: np.ndarray, node: int) -> bool:
    """Enter a node in the table, unless its state has been reached as cheaply."""
    bucket = nodes[node, KEY] * MIXER >> 64 - BUCKET_BITS & len(buckets) - 1
    rival = buckets[bucket]
    while rival and nodes[rival, KEY] != nodes[node, KEY]:
        rival = nodes[rival, NEXT]
    if rival and nodes[rival, COST] <= nodes[node, COST]:
        return False
    nodes[node, NEXT], buckets[bucket] = buckets[bucket], node
    return True


@_inner
def _cell(grid: Cells, nodes: np.ndarray, node: int, x: int, y: int) -> int:
    """A cell as the path to `node` has left it."""
    edit = _last_edit(nodes, node, x, y)
    return nodes[edit, CELL] if edit else cell_at(grid, x, y)


@_inner
def _last_edit(nodes: np.ndarray, node: int, x: int, y: int) -> int:
    """The last node on the path that changed this tile, or 0. Each node points to the last that changed any."""
    edit = nodes[node, EDIT]
    while edit and nodes[edit, TILE] != x << 8 | y:
        edit = nodes[nodes[edit, PARENT], EDIT]
    return edit


@njit(cache=True)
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
