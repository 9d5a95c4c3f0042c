"""What the wrappers that depend on the goal's meaning have in common."""

from typing import Any, SupportsFloat

import gymnasium as gym

from teduo_gym.core.errors import ObservationError
from teduo_gym.core.state import State
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.rule_files import shipped_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.traits import traits_of


def require_full_observation(env: gym.Env) -> None:
    if "grid" not in getattr(env.observation_space, "spaces", ()):
        raise ObservationError(
            "This wrapper needs the whole grid. Put teduo_gym.wrappers.FullObservation on first."
        )


class GoalAware(gym.Wrapper):
    """Has a language model read the goal at each reset, and follows it from the observations alone.

    The default reader and rules are the shipped agents'. For an env with mechanics of its own, give a run's:
    `teduo_gym.load(run).rules`.
    """

    progress: Progress

    def __init__(self, env: gym.Env, reader: GoalReader | None, rules: Rules | None) -> None:
        require_full_observation(env)
        super().__init__(env)
        self.traits = traits_of(rules or shipped_rules())
        self.vocabulary = self.traits.rules.vocabulary.joined(Vocabulary()).naming(Vocabulary.of(env).states)
        self._reader = reader or GoalReader.shipped()
        if rules or not reader:  # otherwise it may already have a world
            self._reader = self._reader.for_world(self.vocabulary, self.traits.abilities)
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
