"""MiniGrid's own partial view, as numbers only."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import ObservationError
from teduo_gym.core.observations import perceive
from teduo_gym.core.sight import View, mark_shown
from teduo_gym.core.state import MAX_GOAL_BYTES, encode_goal
from teduo_gym.wrappers.full import cell_space, level_of, shows_grid


def view_space(size: int) -> spaces.Dict:
    return spaces.Dict(
        image=cell_space(size, size),
        direction=spaces.Discrete(4),
        mission=spaces.Box(0, 255, (MAX_GOAL_BYTES,), np.uint8),
    )


def view_observation(view: View, goal: str) -> dict[str, Any]:
    return {
        "image": cells.unpack(view.image),
        "direction": np.int64(view.heading or 0),
        "mission": encode_goal(goal),
    }


def view_of(obs: Any) -> View:
    if not isinstance(view := perceive(obs), View):
        raise ObservationError(
            "This needs the partial view or FullObservation's grid, and FullyObsWrapper gives neither. Leave it off."
        )
    return view


def tiles_in_view(level: Any) -> NDArray[np.bool_]:
    """A mask over the grid. The simulator says what is visible, since an env's own objects may block the view."""
    tiles, (x, y) = np.zeros((level.width, level.height), bool), map(int, level.agent_pos)
    mark_shown(tiles, level.gen_obs_grid()[1], x, y, int(level.agent_dir))
    return tiles


class PartialObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """A bare env's `image` and `direction`, with `mission` as zero-padded UTF-8, as SB3 and d3rlpy need.

    `info["goal"]` is the mission as text. On an env that has `FullObservation`, it brings the partial view back.

    >>> obs, info = PartialObservation(gym.make("MiniGrid-Empty-5x5-v0")).reset(seed=0)
    >>> obs["image"].shape, obs["mission"].shape, info["goal"]
    ((7, 7, 3), (512,), 'get to the green goal square')
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._level = level_of(env)
        parts: Any = getattr(env.observation_space, "spaces", {})
        self._is_whole = shows_grid(env)
        if not (self._is_whole or {"image", "direction"} <= set(parts)):
            raise ObservationError(
                "PartialObservation needs the image and the direction. Put it straight on what gym.make returns."
            )
        size = self._level.agent_view_size if self._is_whole else parts["image"].shape[0]
        self.observation_space = view_space(size)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        return self._observe(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[dict, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        obs, info = self._observe(obs, info)
        return obs, float(reward), terminated, truncated, info

    def _observe(self, inner: Any, info: dict) -> tuple[dict, dict]:
        mission = inner.get("mission")
        goal = mission if isinstance(mission, str) else info.get("goal", self._level.mission)
        view = view_of(self._level.gen_obs() if self._is_whole else inner)
        return view_observation(view, goal), {**info, "goal": goal}
