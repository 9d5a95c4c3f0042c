"""Record a dataset while any policy plays."""

from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium as gym
from minigrid.core.actions import Actions

from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.world.mapping.maps import mapped
from teduo_gym.world.mapping.walks import Walk, Walker
from teduo_gym.wrappers.full import level_of, shows_grid
from teduo_gym.wrappers.moves import own_action, turns
from teduo_gym.wrappers.partial import view_of


class RecordTransitions(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Keeps every (x, a, x′), without goal or reward. No transition crosses a reset.

    On a bare env it keeps only what the partial view showed, and on `FullObservation` the whole grid.
    The actions are MiniGrid's own. A move of `MoveActionWrapper` is kept as turns and a step forward.

    >>> env = RecordTransitions(gym.make("MiniGrid-Empty-5x5-v0"))
    >>> _ = env.reset(seed=0), env.step(2), env.step(1)
    >>> env.transitions
    <2 transitions in 1 episodes, 1 layouts>
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._level = level_of(env)
        self._log = _Grids() if shows_grid(env) else _Views()
        self._heading: int | None = None

    @property
    def transitions(self) -> Transitions:
        """All that has been recorded, with the episode under way. Write it with `.save(path)`."""
        return replace(self._log.transitions(), vocabulary=Vocabulary.of(self))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._log.begin(obs, terminated=False)
        self._heading = int(self._level.agent_dir)
        return obs, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        if self._heading is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        # A `MoveActionWrapper` outside this one has already turned the level's agent.
        own, heading = own_action(self.env, action, int(self._level.agent_dir))
        for turn in turns(self._heading, heading):
            self._log.turn(turn)
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._log.step(own, obs)
        self._heading = int(self._level.agent_dir)
        if terminated or truncated:
            self._log.begin(obs, terminated)
        return obs, reward, terminated, truncated, info


class _Grids:
    def __init__(self) -> None:
        self._finished: list[Transitions] = []
        self._states: list[State] = []
        self._actions: list[int] = []

    def begin(self, obs: Any, terminated: bool) -> None:
        self._finished += self._packed(terminated)
        self._states, self._actions = [State.from_observation(obs)], []

    def turn(self, action: int) -> None:
        last, quarters = self._states[-1], 1 if action == Actions.right else -1
        self._states.append(replace(last, heading=(last.heading + quarters) % 4))
        self._actions.append(action)

    def step(self, action: int, obs: Any) -> None:
        self._states.append(State.from_observation(obs))
        self._actions.append(action)

    def transitions(self) -> Transitions:
        return Transitions.join(self._finished + self._packed(terminated=False))

    def _packed(self, terminated: bool) -> list[Transitions]:
        episode = Trajectory(self._states, self._actions, terminated)
        return [Transitions.of([episode])] if self._actions else []


class _Views:
    def __init__(self) -> None:
        self._finished: list[Walk] = []
        self._walker: Walker | None = None

    def begin(self, obs: Any, terminated: bool) -> None:
        self._finished += self._walks(terminated)
        self._walker = Walker(view_of(obs))

    def turn(self, action: int) -> None:
        raise ConfigError(
            "MoveActionWrapper skips the views between its turns. Put teduo_gym.wrappers.FullObservation on first."
        )

    def step(self, action: int, obs: Any) -> None:
        assert self._walker
        self._walker.step(action, view_of(obs))

    def transitions(self) -> Transitions:
        return Transitions.of(mapped(self._finished + self._walks(terminated=False)))

    def _walks(self, terminated: bool) -> list[Walk]:
        return list(filter(len, self._walker.walks(terminated))) if self._walker else []
