"""A level with what MiniGrid's own levels lack, for the shipped agents to learn from.

It has floor tiles, pillars, scattered lava, and missions that use every event.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, SupportsFloat

import gymnasium as gym
from minigrid.core.constants import COLOR_NAMES
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Ball, Box, Door, Floor, Goal, Key, Lava, Wall
from minigrid.minigrid_env import MiniGridEnv

from teduo_gym.envs.assign import Split
from teduo_gym.envs.registry import entry_point, wrap_level

WIDTH, HEIGHT = 15, 9


class Courtyard(MiniGridEnv):
    def __init__(self, max_steps: int = 150, **kwargs: Any) -> None:
        missions = MissionSpace(_any_mission)
        super().__init__(missions, width=WIDTH, height=HEIGHT, max_steps=max_steps, **kwargs)

    def _gen_grid(self, width: int, height: int) -> None:
        self.grid, middle = Grid(width, height), self._rand_int(5, width - 5)
        self.grid.wall_rect(0, 0, width, height)
        self.grid.vert_wall(middle, 0)
        colors = self._rand_subset(COLOR_NAMES, 4)
        door = Door(colors[0], is_open=self._rand_bool())
        key, ball, box = Key(colors[1]), Ball(colors[2]), Box(colors[3])
        self.put_obj(door, middle, self._rand_int(1, height - 1))
        self.agent_pos = (-1, -1)
        obstacles = [self._rand_elem([Lava, Lava, Wall])() for _ in range(self._rand_int(0, 7))]
        for thing in (goal := Goal(), *obstacles):
            with suppress(RecursionError):  # there is no room left for it
                self.place_obj(thing, reject_fn=_is_crowded, max_tries=200)
        for thing in (key, ball, box):
            self.place_obj(thing)
        for _ in range(self._rand_int(0, 12)):
            self.place_obj(Floor(self._rand_color()))
        self.place_agent()
        x, y = self.place_obj(None)
        missions: dict[str, Callable[[], bool]] = {
            f"close the {door.color} door": lambda: self._was_open and not door.is_open,
            f"drop the {key.color} key": lambda: self._held is key and self.carrying is None,
            f"open the {box.color} box": lambda: self.carrying is not box and box not in self.grid.grid,
            f"carry the {ball.color} ball to the green goal square": lambda: (
                self.carrying is ball and self._is_on(goal)
            ),
            f"go to the room with the {box.color} box": lambda: (
                self.agent_pos[0] != middle and (self.agent_pos[0] < middle) == (box.init_pos[0] < middle)
            ),
            f"put the {ball.color} ball on the tile ({x},{y})": lambda: self.grid.get(x, y) is ball,
            "get to the green goal square": lambda: self._is_on(goal),
        }
        self.mission = self._rand_elem(list(missions))
        self._door, self._is_won = door, missions[self.mission]

    def step(self, action: Any) -> tuple[dict, SupportsFloat, bool, bool, dict]:
        self._was_open, self._held = self._door.is_open, self.carrying
        obs, _, terminated, truncated, info = super().step(action)
        return obs, self._reward() * (won := self._is_won()), terminated or won, truncated, info

    def _is_on(self, thing: Goal) -> bool:
        return self.grid.get(*self.agent_pos) is thing


def _any_mission() -> str:
    return "get to the green goal square"


def _is_crowded(level: MiniGridEnv, tile: tuple[int, int]) -> bool:
    """Whether anything is next to the tile, so that something put there could close off a way."""
    return any(level.grid.get(tile[0] + dx, tile[1] + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1))


@entry_point
def make_courtyard(**kwargs: Any) -> gym.Env:
    return wrap_level(Courtyard, Split(), **kwargs)
