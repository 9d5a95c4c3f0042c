"""The goal-specific abstraction as an observation."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from teduo_gym.abstraction.levelling import abstract
from teduo_gym.abstraction.own import Abstraction, OwnAbstraction
from teduo_gym.core import cells
from teduo_gym.language.own_reader import Reader
from teduo_gym.world.events import Event
from teduo_gym.world.rules import Rules
from teduo_gym.wrappers.goal_aware import GoalAware


class AbstractObservation(GoalAware, gym.utils.RecordConstructorArgs):
    """Drops what the goal's current clause does not need (the paper's section 3.1.1).

    In `grid` and `carrying`, other objects become grey balls and unlocked doors turn grey. Three keys are
    added: `roles` and `carrying_role` (1 for a target, 2 for what it goes beside), and `fact`, the position
    in `world.events.Event` of the event that fulfils the clause.

    With an `abstraction` of your own, the observation holds what that selects.
    """

    def __init__(
        self,
        env: gym.Env,
        reader: Reader | None = None,
        rules: Rules | None = None,
        abstraction: Abstraction | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, reader=reader, rules=rules, abstraction=abstraction, _disable_deepcopy=True
        )
        GoalAware.__init__(self, env, reader, rules)
        self._own = None if abstraction is None else OwnAbstraction(abstraction)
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
        if self._own:
            kept = self._own.select(marked, clause, self.traits)
        else:
            hand = abstract(np.array(marked.hand, np.uint16), self.traits)
            kept = marked.holding(abstract(marked.grid, self.traits), int(hand))
        return {
            **obs,
            "grid": cells.unpack(kept.grid),
            "carrying": cells.unpack(kept.hand),
            "roles": (kept.grid // cells.TARGET).astype(np.uint8),
            "carrying_role": np.int64(kept.hand // cells.TARGET),
            "fact": np.int64(list(Event).index(clause.event)),
        }
