"""What the wrappers that depend on the goal's meaning have in common."""

from typing import Any, SupportsFloat

import gymnasium as gym

from teduo_gym.core.state import State, check_goal, encode_goal
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.own_reader import Reader, as_reader
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.rule_files import shipped_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.traits import Traits, traits_of
from teduo_gym.wrappers.full import require_full_observation


def world_of(reader: Any, rules: Rules | None, names: Vocabulary) -> tuple[Traits, Vocabulary, GoalReader]:
    """What is not given is the shipped agents'. `names` brings the env's names for states."""
    traits = traits_of(rules or shipped_rules())
    vocabulary = traits.rules.vocabulary.joined(Vocabulary()).naming(names.states)
    if isinstance(reader, GoalReader) and reader.has_world and not rules:
        return traits, vocabulary, reader
    reader = GoalReader.shipped() if reader is None else as_reader(reader)
    return traits, vocabulary, reader.for_world(vocabulary, traits.abilities)


class GoalAware(gym.Wrapper):
    """Has a language model read the goal at each reset, and follows it from the observations alone.

    `reset(options={"goal": text})` gives the episode that goal. If the env does not take it up, it replaces the
    mission in the observation and in `info["goal"]`, and the env's own moves to `info["env_goal"]`.

    The default reader and rules are the shipped agents'. For an env with mechanics of its own, give a run's:
    `teduo_gym.load(run).rules`.
    """

    progress: Progress

    def __init__(self, env: gym.Env, reader: Reader | None, rules: Rules | None) -> None:
        require_full_observation(env)
        super().__init__(env)
        self.traits, self.vocabulary, self._reader = world_of(reader, rules, Vocabulary.of(env))
        self._completed = False
        self._given: str | None = None

    def observation(self, obs: Any) -> Any:
        return obs

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        obs, info = self.env.reset(seed=seed, options=options)
        goal = (options or {}).get("goal")
        self._given = None if goal is None else check_goal(getattr(goal, "text", goal))  # a `Task` has a text
        obs, info = self._told(obs, info)
        self._begin(State.from_observation(obs), info["goal"])
        return self.observation(obs), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        obs, info = self._told(obs, info)
        self._advance(State.from_observation(obs))
        return self.observation(obs), reward, terminated, truncated, info

    def _told(self, obs: Any, info: dict) -> tuple[Any, dict]:
        if self._given is None or self._given == info["goal"]:
            return obs, info
        goals = {"goal": self._given, "env_goal": info["goal"]}
        return obs | {"mission": encode_goal(self._given)}, info | goals

    def _begin(self, state: State, goal: str) -> None:
        self.progress = Progress(self._reader.read(goal, state), state)

    def _advance(self, state: State) -> None:
        self._completed = self.progress.advance(state)
