"""What training asks of a simulator, and the test that the paper puts a policy to."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.pixels import Scenes

Integers = NDArray[np.int64]

ACTIONS = 4  # left, right, forward and pickup: the first four of MiniGrid's
MAX_STEPS = 50


class Rooms(Protocol):
    """Batched rooms with numbered tasks, such as `teduo_gym.envs.pickup.PickupRooms`."""

    def draw(self, tasks: Integers, rng: np.random.Generator) -> Scenes: ...

    def step(self, scenes: Scenes, actions: Integers) -> tuple[Scenes, cells.Cells]: ...

    def reward(self, tasks: Integers, picked: cells.Cells) -> NDArray[np.float32]: ...

    def missions(self, tasks: Integers, scenes: Scenes) -> list[str]: ...


def successes(
    rooms: Rooms, tasks: Integers, scenes: Scenes, act: Callable[[Scenes, Integers], Integers]
) -> NDArray[np.bool_]:
    """Whether each episode ends in a rewarded pick-up. `act` gets the unfinished scenes and their rows.

    `act` must depend on nothing else, so that an agent that meets a pose twice can be stopped there.
    """
    won, rows = np.zeros(len(scenes), bool), np.arange(len(scenes))
    visited = np.zeros((*scenes.grid.shape, 4), bool)
    for _ in range(MAX_STEPS):
        visited[rows, *scenes.position.T, scenes.heading] = True
        scenes, picked = rooms.step(scenes, act(scenes, rows))
        won[rows] = rooms.reward(tasks[rows], picked) > 0
        going = (picked == cells.EMPTY) & ~visited[rows, *scenes.position.T, scenes.heading]
        if not going.any():
            break
        scenes, rows = scenes[going], rows[going]
    return won
