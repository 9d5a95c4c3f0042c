"""An observation for algorithms that take one flat vector."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from teduo_gym.abstraction.egocentric import SIZE, egocentric
from teduo_gym.language.own_reader import Reader
from teduo_gym.world.rules import Rules
from teduo_gym.wrappers.goal_aware import GoalAware


class EgocentricObservation(GoalAware, gym.utils.RecordConstructorArgs):
    """The goal and the state as one vector of flags, relative to the agent, of the same size on any grid.

    It holds what the 5×5 tiles around the agent and its hand hold, how far the nearest target and anchor
    lie to each side, and the event that is asked for. `teduo_gym.hindsight_dataset` gives the same vectors.
    """

    def __init__(self, env: gym.Env, reader: Reader | None = None, rules: Rules | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, reader=reader, rules=rules, _disable_deepcopy=True)
        GoalAware.__init__(self, env, reader, rules)
        self.observation_space = gym.spaces.Box(0, 1, (SIZE,), np.uint8)

    def observation(self, obs: Any) -> NDArray[np.uint8]:
        clause = self.progress.clause
        return egocentric(self.progress.marked(clause), clause, self.traits)
