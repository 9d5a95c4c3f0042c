"""What the wrappers that depend on the goal's meaning have in common."""

from typing import Any, SupportsFloat

import gymnasium as gym

from teduo_gym.core.errors import ObservationError
from teduo_gym.core.state import State
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader


def require_full_observation(env: gym.Env) -> None:
    if "grid" not in getattr(env.observation_space, "spaces", ()):
        raise ObservationError(
            "This wrapper needs the whole grid. Put teduo_gym.wrappers.FullObservation on first."
        )


class GoalAware(gym.Wrapper):
    """Has a language model read the goal at each reset, and follows it from the observations alone.

    The default reader is the shipped agents'. It downloads its model only for words that are new to it.
    """

    progress: Progress

    def __init__(self, env: gym.Env, reader: GoalReader | None) -> None:
        require_full_observation(env)
        super().__init__(env)
        self._reader = reader or GoalReader.shipped()
        self._completed = False

    def observation(self, obs: Any) -> Any:
        return obs

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._begin(State.from_observation(obs), info["goal"])
        return self.observation(obs), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._advance(State.from_observation(obs))
        return self.observation(obs), reward, terminated, truncated, info

    def _begin(self, state: State, goal: str) -> None:
        self.progress = Progress(self._reader.read(goal, state), state)

    def _advance(self, state: State) -> None:
        self._completed = self.progress.advance(state)
