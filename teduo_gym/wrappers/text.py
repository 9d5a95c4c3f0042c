"""The state as text."""

import string
from typing import Any, Literal

import gymnasium as gym

from teduo_gym.abstraction.describers import describer
from teduo_gym.abstraction.listing import list_state
from teduo_gym.abstraction.own import Abstraction, OwnAbstraction
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import State
from teduo_gym.language.own_reader import Reader
from teduo_gym.world.rules import Rules
from teduo_gym.wrappers.goal_aware import GoalAware


class TextObservation(GoalAware, gym.utils.RecordConstructorArgs):
    """The observation is one string; the goal stays in `info["goal"]`.

    "listing" is the paper's full list of features, and needs no language model.
    "compact" is what the fine-tuned agent is told: the goal's things and their surroundings, relative to it.
    An `abstraction` of your own takes the place of either.
    """

    def __init__(
        self,
        env: gym.Env,
        style: Literal["listing", "compact"] = "listing",
        reader: Reader | None = None,
        rules: Rules | None = None,
        abstraction: Abstraction | None = None,
    ) -> None:
        if style not in ("listing", "compact"):
            raise ConfigError(f"Unknown style {style!r}. Use 'listing' or 'compact'.")
        gym.utils.RecordConstructorArgs.__init__(
            self, style=style, reader=reader, rules=rules, abstraction=abstraction, _disable_deepcopy=True
        )
        GoalAware.__init__(self, env, reader, rules)
        self._own = None if abstraction is None else OwnAbstraction(abstraction)
        self._reads = bool(self._own) or style == "compact"
        tiles = env.get_wrapper_attr("width") * env.get_wrapper_attr("height")
        self.observation_space = gym.spaces.Text(2000 + 10 * tiles, charset=string.printable)

    def observation(self, obs: Any) -> str:
        if not self._reads:
            return list_state(State.from_observation(obs), self.vocabulary)
        clause = self.progress.clause
        self._describer.note(self.progress.marked(clause), clause)
        return self._describer.describe()

    def _begin(self, state: State, goal: str) -> None:
        if self._reads:
            self._describer = describer(self._own or "compact", self.traits)
            super()._begin(state, goal)

    def _advance(self, state: State) -> None:
        if self._reads:
            super()._advance(state)
