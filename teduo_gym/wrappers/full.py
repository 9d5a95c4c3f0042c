"""The observation that every policy here takes."""

from operator import attrgetter
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid.core.world_object import Wall
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import ObservationError
from teduo_gym.core.state import MAX_GOAL_BYTES, check_grid_size, encode_goal

_NOTHING = tuple(cells.unpack(cells.EMPTY))


def observation_space(width: int, height: int) -> spaces.Dict:
    check_grid_size(width, height)
    largest = np.array(cells.LARGEST, np.uint8)  # below 255, or SB3 would take the grid for a photo
    return spaces.Dict(
        grid=spaces.Box(0, np.tile(largest, (width, height, 1)), dtype=np.uint8),
        position=spaces.Box(0, np.array([width - 1, height - 1]), dtype=np.int64),
        direction=spaces.Discrete(4),
        carrying=spaces.Box(0, largest, dtype=np.uint8),
        mission=spaces.Box(0, 255, (MAX_GOAL_BYTES,), np.uint8),
    )


class FullObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Any MiniGrid env, seen whole, as a flat dict of numeric arrays.

    `grid` is (width, height, 3) in MiniGrid's encoding, without the agent, so the cell under it shows.
    `position`, `direction` and `carrying` describe the agent. `mission` is the goal as zero-padded
    UTF-8, and `info["goal"]` is the same as text.

    >>> obs, info = FullObservation(gym.make("MiniGrid-Empty-5x5-v0")).reset(seed=0)
    >>> obs["grid"].shape, obs["position"].tolist(), info["goal"]
    ((5, 5, 3), [1, 1], 'get to the green goal square')
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, MiniGridEnv):
            raise ObservationError(f"{env.unwrapped} is not a MiniGrid env. Pass a MiniGridEnv subclass.")
        self._level: Any = env.unwrapped
        self.observation_space = observation_space(self._level.width, self._level.height)
        self._encoder = _GridEncoder()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        return self._observe(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[dict, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        obs, info = self._observe(obs, info)
        return obs, float(reward), terminated, truncated, info

    def _observe(self, inner: Any, info: dict) -> tuple[dict, dict]:
        level = self._level
        mission = inner.get("mission") if isinstance(inner, dict) else None
        goal = mission if isinstance(mission, str) else level.mission
        obs = {
            "grid": self._encoder.encode(level.grid),
            "position": np.array(level.agent_pos, np.int64),
            "direction": np.int64(level.agent_dir),
            "carrying": np.array(level.carrying.encode() if level.carrying else _NOTHING, np.uint8),
            "mission": encode_goal(goal),
        }
        return obs, {**info, "goal": goal}


class _GridEncoder:
    """`Grid.encode`, redone only when an object has moved or its encoding has changed."""

    def __init__(self) -> None:
        self._slots: list[Any] = []
        self._looks: tuple[list, list] | None = None

    def encode(self, grid: Any) -> NDArray[np.uint8]:
        if grid.grid != self._slots:
            self._slots, self._looks = list(grid.grid), None
            self._filled = [slot for slot, thing in enumerate(self._slots) if thing is not None]
            things = [self._slots[slot] for slot in self._filled]
            self._walls = [thing for thing in things if type(thing) is Wall]
            self._others = [thing for thing in things if type(thing) is not Wall]
        looks = list(map(attrgetter("color"), self._walls)), [thing.encode() for thing in self._others]
        if looks != self._looks:
            flat = np.full((len(self._slots), 3), _NOTHING, np.uint8)
            flat[self._filled] = np.reshape([self._slots[slot].encode() for slot in self._filled], (-1, 3))
            self._looks, self._array = looks, flat.reshape(grid.height, grid.width, 3).swapaxes(0, 1).copy()
        return self._array.copy()
