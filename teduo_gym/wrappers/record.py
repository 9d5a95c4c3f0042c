"""Record a dataset while any policy plays."""

from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium as gym
from minigrid.core.actions import Actions

from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.wrappers.goal_aware import require_full_observation
from teduo_gym.wrappers.moves import own_action, turns


class RecordTransitions(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Keeps every (x, a, x′), without goal or reward. No transition crosses a reset.

    The actions are MiniGrid's own. A move of `MoveActionWrapper` is kept as turns and a step forward.

    >>> from teduo_gym.wrappers import FullObservation
    >>> env = RecordTransitions(FullObservation(gym.make("MiniGrid-Empty-5x5-v0")))
    >>> _ = env.reset(seed=0), env.step(2), env.step(1)
    >>> env.transitions
    <2 transitions in 1 episodes, 1 layouts>
    """

    def __init__(self, env: gym.Env) -> None:
        require_full_observation(env)
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._finished: list[Transitions] = []
        self._states: list[State] = []
        self._actions: list[int] = []

    @property
    def transitions(self) -> Transitions:
        """All that has been recorded, with the episode under way. Write it with `.save(path)`."""
        return Transitions.join(self._finished + self._packed(terminated=False))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._start_from(State.from_observation(obs), terminated=False)
        return obs, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        if not self._states:
            raise gym.error.ResetNeeded("Call reset() before step().")
        # A `MoveActionWrapper` outside this one has already turned the level's agent.
        heading = int(getattr(self.unwrapped, "agent_dir", self._states[-1].heading))
        own, heading = own_action(self.env, action, heading)
        obs, reward, terminated, truncated, info = self.env.step(action)
        for turn in turns(self._states[-1].heading, heading):
            last = self._states[-1]
            self._states.append(
                replace(last, heading=(last.heading + (1 if turn == Actions.right else -1)) % 4)
            )
            self._actions.append(turn)
        self._states.append(State.from_observation(obs))
        self._actions.append(own)
        if terminated or truncated:
            self._start_from(self._states[-1], terminated)
        return obs, reward, terminated, truncated, info

    def _packed(self, terminated: bool) -> list[Transitions]:
        return (
            [Transitions.of([Trajectory(self._states, self._actions, terminated)])] if self._actions else []
        )

    def _start_from(self, state: State, terminated: bool) -> None:
        self._finished += self._packed(terminated)
        self._states, self._actions = [state], []
