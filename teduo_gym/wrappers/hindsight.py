"""The learned reward."""

from typing import Any, SupportsFloat

import gymnasium as gym

from teduo_gym.language.own_reader import Reader
from teduo_gym.world.rules import Rules
from teduo_gym.wrappers.goal_aware import GoalAware


class HindsightReward(GoalAware, gym.utils.RecordConstructorArgs):
    """Replaces the env's reward by step 1's label: 1, and the episode's end, when the goal is fulfilled.

    The env's own reward moves to `info["env_reward"]`. The goal is the one in `reset`'s options, or else `goal`, or
    else the env's mission. If it is not the env's mission, fulfilling that one does not end the episode.
    """

    def __init__(
        self, env: gym.Env, reader: Reader | None = None, rules: Rules | None = None, goal: str | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, reader=reader, rules=rules, goal=goal, _disable_deepcopy=True
        )
        GoalAware.__init__(self, env, reader, rules)
        self._options = {} if goal is None else {"goal": goal}

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        return super().reset(seed=seed, options=self._options | (options or {}) or None)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = super().step(action)
        terminated = terminated and not ("env_goal" in info and float(reward) > 0)
        info = {**info, "env_reward": reward}
        return obs, float(self._completed), terminated or self._completed, truncated, info
