"""The learned reward."""

from typing import Any, SupportsFloat

import gymnasium as gym

from teduo_gym.language.reader import GoalReader
from teduo_gym.world.rules import Rules
from teduo_gym.wrappers.goal_aware import GoalAware


class HindsightReward(GoalAware, gym.utils.RecordConstructorArgs):
    """Replaces the env's reward by step 1's label: 1, and the episode's end, when the goal is fulfilled.

    The env's own reward moves to `info["env_reward"]`.
    """

    def __init__(self, env: gym.Env, reader: GoalReader | None = None, rules: Rules | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, reader=reader, rules=rules, _disable_deepcopy=True)
        GoalAware.__init__(self, env, reader, rules)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = super().step(action)
        return (
            obs,
            float(self._completed),
            terminated or self._completed,
            truncated,
            {**info, "env_reward": reward},
        )
