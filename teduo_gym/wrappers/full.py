"""The observation that every policy here takes."""

from itertools import compress, count
from operator import is_not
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

_NOTHING = tuple(cells.unpack(cells.EMPTY).tolist())
_IGNORE_THE_VIEW = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit)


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
        self._skips_view = _nothing_reads_the_view(env)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        return self._observe(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[dict, SupportsFloat, bool, bool, dict]:
        if self._skips_view:  # MiniGrid's partial view takes most of a step, and would be thrown away
            self._level.gen_obs = self._blank_view
        try:
            obs, reward, terminated, truncated, info = self.env.step(action)
        finally:
            if self._skips_view:
                vars(self._level).pop("gen_obs", None)
        obs, info = self._observe(obs, info)
        return obs, float(reward), terminated, truncated, info

    def _blank_view(self) -> dict:
        """Stands in for one call only, so that a success check which looks through the agent's eyes can."""
        level = self._level
        del level.gen_obs
        image = np.zeros((level.agent_view_size, level.agent_view_size, 3), np.uint8)
        return {"image": image, "direction": level.agent_dir, "mission": level.mission}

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


def _nothing_reads_the_view(env: Any) -> bool:
    """True only if the level and all the wrappers on it are known. Those of ours say so with `ignores_view`."""
    while isinstance(env, gym.Wrapper):
        if type(env) not in _IGNORE_THE_VIEW and not vars(type(env)).get("ignores_view"):
            return False
        env = env.env
    return type(env).__module__.startswith(("minigrid.", "teduo_gym.")) and "gen_obs" not in vars(env)


class _GridEncoder:
    """`Grid.encode`, redone only for what has moved or changed. Of a plain wall only the colour can change."""

    def __init__(self) -> None:
        self._slots: list[Any] = []
        self._plan = self._array = np.empty((0, 0, 3), np.uint8)  # the walls alone, and everything
        self._walls: dict[int, Wall] = {}  # by slot
        self._others: dict[int, Any] = {}
        self._colors: list[str] | None = None
        self._looks: list[tuple[int, int, int]] | None = None

    def encode(self, grid: Any) -> NDArray[np.uint8]:
        if self._plan.shape[:2] != (grid.width, grid.height):
            self._slots, self._walls, self._others, self._colors = [None] * len(grid.grid), {}, {}, None
        if grid.grid != self._slots:
            for slot in list(compress(count(), map(is_not, grid.grid, self._slots))):
                self._put(slot, grid.grid[slot])
        if (colors := [wall.color for wall in self._walls.values()]) != self._colors:
            blank = np.full((grid.width, grid.height, 3), _NOTHING, np.uint8)
            self._plan, self._colors, self._looks = _drawn(blank, self._walls), colors, None
        if (looks := [thing.encode() for thing in self._others.values()]) != self._looks:
            self._array, self._looks = _drawn(self._plan, self._others), looks
        return self._array.copy()

    def _put(self, slot: int, thing: Any) -> None:
        if self._walls.pop(slot, None) or type(thing) is Wall:
            self._colors = None
        self._others.pop(slot, None)
        self._slots[slot], self._looks = thing, None
        if thing is not None:
            (self._walls if type(thing) is Wall else self._others)[slot] = thing


def _drawn(background: NDArray[np.uint8], things: dict[int, Any]) -> NDArray[np.uint8]:
    array = background.copy()
    if things:
        y, x = np.divmod(list(things), len(array))
        array[x, y] = [thing.encode() for thing in things.values()]
    return array
