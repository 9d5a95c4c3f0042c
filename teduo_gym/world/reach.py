"""What could be reached if nothing were ever used up or in the way. It bounds the search, and spares a vain one."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core.cells import CODES, CONTENT, EMPTY, Cells
from teduo_gym.core.state import HEADINGS
from teduo_gym.world.astar import FAR
from teduo_gym.world.ways import How


class Reach(NamedTuple):
    passable: NDArray[np.bool_]  # (width, height)
    at_hand: NDArray[np.bool_]  # (CODES,) the cells that can be come by


@njit(cache=True)
def find_reach(ways: np.ndarray, grid: Cells, x: int, y: int, hand: int, leaps: bool) -> Reach:
    """`ways` has the first five fields of every sure `Way`. If the agent `leaps`, walls hold nothing back."""
    at_hand, yields = np.zeros(CODES, np.bool_), np.zeros(CODES, np.bool_)
    at_hand[EMPTY] = at_hand[hand & CONTENT] = yields[EMPTY] = True
    passable, met = np.zeros(grid.shape, np.bool_), np.zeros(grid.shape, np.bool_)
    queue, barred, met[x, y] = [(x, y)], [(x, y)][:0], True
    while queue:
        while queue:
            x, y = queue.pop()
            passable[x, y] = True
            for dx, dy in HEADINGS:
                u, v = x + dx, y + dy
                if 0 <= u < grid.shape[0] and 0 <= v < grid.shape[1] and not met[u, v]:
                    met[u, v] = at_hand[grid[u, v] & CONTENT] = True
                    (queue if leaps or yields[grid[u, v] & CONTENT] else barred).append((u, v))
        grows = True
        while grows:
            grows = False
            for cell, result, how, lever, tool in ways:
                if at_hand[lever] and at_hand[tool]:
                    clears = how < How.CHANGED or yields[result]
                    grows |= not at_hand[result] or (clears and not yields[cell])
                    at_hand[result] = True
                    yields[cell] |= clears
        queue = [(u, v) for u, v in barred if yields[grid[u, v] & CONTENT]]
        barred = [(u, v) for u, v in barred if not yields[grid[u, v] & CONTENT]]
    return Reach(passable, at_hand)


@njit(cache=True)
def spread(distance: np.ndarray, passable: np.ndarray) -> np.ndarray:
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
