"""The contract that every agent and baseline keeps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import belief
from teduo_gym.core.cells import DONE
from teduo_gym.core.observations import is_stacked, mission_of, perceive, unstack
from teduo_gym.core.state import Observation, State, check_goal


@dataclass
class Episode:
    """What a policy keeps about one env. It starts afresh when the goal or the episode changes."""

    goal: str
    state: State  # from partial views, a map of what has been seen
    rng: np.random.Generator
    previous: State | None = None  # the state one step ago
    memory: Any = None  # whatever `Policy.begin` returned
    first: State | None = None  # the state in which the goal was given, once that is past
    action: int = DONE  # the answer to `state`
    forecast: belief.Forecast | None = None  # where that should lead, if `act` has rules to tell by


class Policy(ABC):
    """Chooses actions from MiniGrid's observations, partial or whole, and a goal in words.

    Subclasses write `act`, and `begin` if they read the goal or remember anything.
    """

    def __init__(self) -> None:
        self._episodes: dict[int, Episode] = {}
        self._rngs: dict[int, np.random.Generator] = {}
        self._seed: int | None = None

    def begin(self, goal: str, state: State) -> Any:
        """Make the memory of a new episode, or raise `GoalError`."""
        return None

    @abstractmethod
    def act(self, episodes: Sequence[Episode]) -> Sequence[int]:
        """One action for each episode's current state."""

    def explain(self, goal: str) -> str:
        """How the goal was read, for a person."""
        return f"{check_goal(goal).strip()!r} is passed to {type(self).__name__} as it is."

    def predict(self, obs: Observation, goal: str | None = None, **sb3_arguments: Any) -> int:
        """One action. Without `goal`, the observation's own mission is followed."""
        if sb3_arguments:
            raise TypeError(
                f"predict() takes only obs and goal, but got {', '.join(sb3_arguments)}. "
                "For Stable-Baselines3's signature, use policy.as_sb3()."
            )
        return int(self.predict_batch([obs], [goal])[0])

    def predict_batch(
        self,
        observations: Observation | Sequence[Observation],
        goals: str | Sequence[str | None] | None = None,
        envs: Sequence[int] | None = None,
    ) -> NDArray[np.int64]:
        """One action for each env, from a list of observations or a vector env's stacked one.

        Memory is kept by position in the batch, or by the numbers in `envs` if the batch changes.
        """
        rows = unstack(observations)
        texts = [goals] * len(rows) if goals is None or isinstance(goals, str) else goals
        envs = range(len(rows)) if envs is None else envs
        if not len(rows) == len(texts) == len(set(envs)):
            raise ValueError(
                f"Got {len(rows)} observations, {len(texts)} goals and {len(set(envs))} envs. "
                "Pass one of each for every env."
            )
        # Nothing is stored until every goal has been accepted, so a refusal costs no env its memory.
        episodes = [self._advance(*row) for row in zip(envs, rows, texts, strict=True)]
        self._episodes.update(zip(envs, episodes, strict=True))
        actions = self.act(episodes) if episodes else []
        for episode, action in zip(episodes, actions, strict=True):
            episode.action = action
        return np.array(actions, np.int64)

    def reset(self, seed: int | None = None, *, env: int | None = None) -> None:
        """Forget the episode, in every env or in one. A seed makes what follows repeatable."""
        if env is None:
            self._episodes.clear()
            if seed is not None:
                self._seed, self._rngs = seed, {}
        else:
            self._episodes.pop(env, None)
            if seed is not None:
                self._rngs[env] = np.random.default_rng([seed, 0])

    def as_sb3(self, goal: str | None = None) -> SB3View:
        """This policy with Stable-Baselines3's `predict` signature. Without `goal`, missions are followed."""
        return SB3View(self, goal)

    def _advance(self, env: int, obs: Observation, goal: str | None) -> Episode:
        percept = perceive(obs)
        goal = check_goal(mission_of(obs) if goal is None else goal)
        last = self._episodes.get(env)
        if last and last.goal == goal:
            forecast = last.forecast or belief.stock_forecast(last.state, last.action)
            if state := belief.advance(last.state, last.first or last.state, forecast, percept):
                return Episode(goal, state, self._rng(env), last.state, last.memory, last.first or last.state)
        state = belief.begin(percept)
        return Episode(goal, state, self._rng(env), None, self.begin(goal, state))

    def _rng(self, env: int) -> np.random.Generator:
        if env not in self._rngs:
            self._rngs[env] = np.random.default_rng(None if self._seed is None else [self._seed, env])
        return self._rngs[env]


def temperature_after(repeats: int) -> float:
    """A network acts greedily when it first meets a situation. Repeats are sampled, ever hotter, to break loops."""
    return min(0.4 * repeats, 1.5)


class RandomPolicy(Policy):
    """Uniform over every action but `done`."""

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        return [int(episode.rng.integers(DONE)) for episode in episodes]


@dataclass(frozen=True)
class SB3View:
    policy: Policy
    goal: str | None = None

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[NDArray[np.int64], None]:
        """`deterministic` changes nothing: seed the policy with `reset` to repeat a run."""
        for env in np.flatnonzero(False if episode_start is None else episode_start):
            self.policy.reset(env=int(env))
        if not is_stacked(observation):
            return np.array(self.policy.predict(observation, self.goal)), None
        return self.policy.predict_batch(observation, self.goal), None
