"""The whole grid as an RGB picture."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.pixels import TILE_SIZE, Scenes, render, tile
from teduo_gym.core.state import State
from teduo_gym.wrappers.full import require_full_observation


class PixelObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Add `image` to `FullObservation`'s dict: MiniGrid's own picture of the grid, without the highlight.

    Tiles are drawn from their encoding, so the grid may hold only MiniGrid's own kinds of object.

    >>> from teduo_gym.wrappers.full import FullObservation
    >>> env = PixelObservation(FullObservation(gym.make("MiniGrid-Empty-5x5-v0")), tile_size=8)
    >>> env.reset(seed=0)[0]["image"].shape
    (40, 40, 3)
    """

    def __init__(self, env: gym.Env, tile_size: int = TILE_SIZE) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, tile_size=tile_size)
        gym.ObservationWrapper.__init__(self, env)
        require_full_observation(env)
        if not isinstance(tile_size, int | np.integer) or tile_size < 1:
            raise ConfigError(f"tile_size is {tile_size!r}. Give a whole number of pixels, 1 or more.")
        self.tile_size = int(tile_size)
        inner: Any = env.observation_space
        width, height, _ = inner["grid"].shape
        image = spaces.Box(0, 255, (height * tile_size, width * tile_size, 3), np.uint8)
        self.observation_space = spaces.Dict({**inner.spaces, "image": image})
        self._contents = b""  # the grid that the backdrop shows

    def observation(self, observation: dict[str, NDArray]) -> dict[str, NDArray]:
        x, y = observation["position"].tolist()
        size, heading = self.tile_size, int(observation["direction"])
        under_agent = np.s_[y * size : (y + 1) * size, x * size : (x + 1) * size]
        if (contents := observation["grid"].tobytes()) != self._contents:
            self._grid = cells.pack(observation["grid"])
            self._backdrop = render(Scenes.of([State(self._grid, x, y, heading)]), size)[0]
            self._backdrop[under_agent], self._contents = tile(self._grid.item(x, y), None, size), contents
        image = self._backdrop.copy()
        image[under_agent] = tile(self._grid.item(x, y), heading, size)
        return {**observation, "image": image}
