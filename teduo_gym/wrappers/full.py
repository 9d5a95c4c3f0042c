"""The whole grid, as numbers only."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid.minigrid_env import MiniGridEnv

from teduo_gym.core import cells
from teduo_gym.core.errors import ObservationError
from teduo_gym.core.state import MAX_GOAL_BYTES, check_grid_size, encode_goal
from teduo_gym.wrappers.encoder import NOTHING, GridEncoder

_IGNORE_THE_VIEW = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit)


def cell_space(*shape: int) -> spaces.Box:
    """Of MiniGrid's triples. Its bounds lie below 255, or SB3 would take a grid for a photo."""
    return spaces.Box(0, np.tile(np.array(cells.LARGEST, np.uint8), (*shape, 1)), dtype=np.uint8)


def observation_space(width: int, height: int) -> spaces.Dict:
    check_grid_size(width, height)
    return spaces.Dict(
        grid=cell_space(width, height),
        position=spaces.Box(0, np.array([width - 1, height - 1]), dtype=np.int64),
        direction=spaces.Discrete(4),
        carrying=cell_space(),
        mission=spaces.Box(0, 255, (MAX_GOAL_BYTES,), np.uint8),
    )


def level_of(env: gym.Env) -> Any:
    if not isinstance(env.unwrapped, MiniGridEnv):
        raise ObservationError(f"{env.unwrapped} is not a MiniGrid env. Pass a MiniGridEnv subclass.")
    return env.unwrapped


def shows_grid(env: gym.Env) -> bool:
    """Whether its observations hold `FullObservation`'s."""
    return "grid" in getattr(env.observation_space, "spaces", ())


def require_full_observation(env: gym.Env) -> None:
    if not shows_grid(env):
        raise ObservationError(
            "This wrapper needs the whole grid. Put teduo_gym.wrappers.FullObservation on first."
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
        self._level = level_of(env)
        self.observation_space = observation_space(self._level.width, self._level.height)
        self._encoder = GridEncoder()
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
            "carrying": np.array(level.carrying.encode() if level.carrying else NOTHING, np.uint8),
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
