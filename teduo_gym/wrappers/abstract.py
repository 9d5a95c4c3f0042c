"""The goal-specific abstraction as an observation."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from teduo_gym.abstraction.levelling import abstract
from teduo_gym.core import cells
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.events import Event
from teduo_gym.world.rules import Rules
from teduo_gym.wrappers.goal_aware import GoalAware


class AbstractObservation(GoalAware, gym.utils.RecordConstructorArgs):
    """Drops what the goal's current clause does not need (the paper's section 3.1.1).

    In `grid` and `carrying`, other objects become grey balls and unlocked doors turn grey. Three keys are
    added: `roles` and `carrying_role` (1 for a target, 2 for what it goes beside), and `fact`, the position
    in `world.events.Event` of the event that fulfils the clause.
    """

    def __init__(self, env: gym.Env, reader: GoalReader | None = None, rules: Rules | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, reader=reader, rules=rules, _disable_deepcopy=True)
        GoalAware.__init__(self, env, reader, rules)
        inner: Any = env.observation_space
        self.observation_space = spaces.Dict(
            **inner.spaces,
            roles=spaces.Box(0, 3, inner["grid"].shape[:2], np.uint8),
            carrying_role=spaces.Discrete(4),
            fact=spaces.Discrete(len(Event)),
        )

    def observation(self, obs: Any) -> dict[str, Any]:
        clause = self.progress.clause
        marked = self.progress.marked(clause)
        return {
            **obs,
            "grid": cells.unpack(abstract(marked.grid, self.traits)),
            "carrying": cells.unpack(abstract(np.array(marked.hand, np.uint16), self.traits)),
            "roles": (marked.grid // cells.TARGET).astype(np.uint8),
            "carrying_role": np.int64(marked.hand // cells.TARGET),
            "fact": np.int64(list(Event).index(clause.event)),
        }
