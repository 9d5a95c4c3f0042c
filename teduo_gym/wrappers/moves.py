"""MiniGrid's own actions behind those of a wrapped env."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from minigrid.core.actions import Actions
from minigrid.wrappers import MoveActionWrapper

from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import HEADINGS


def layers(env: gym.Env) -> Iterator[gym.Wrapper]:
    """The wrappers on an env, outermost first."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def turns(heading: int, wanted: int) -> list[int]:
    """The fewest turns from one heading to another.

    >>> turns(0, 3), turns(0, 2)
    ([0], [1, 1])
    """
    quarters = (wanted - heading) % len(HEADINGS)
    return [int(Actions.left)] if quarters == 3 else [int(Actions.right)] * quarters


def own_action(env: gym.Env, action: Any, heading: int) -> tuple[int, int]:
    """What `action` stands for, and the heading in which it is played.

    A wrapper that keeps the action space, as one that makes the agent slip does, is a part of the world.
    """
    for layer in layers(env):
        if isinstance(layer, MoveActionWrapper):
            heading = int(action) if action < len(HEADINGS) else heading
            action = layer._actions[int(action)]
        elif isinstance(layer, gym.ActionWrapper) and layer.action_space != layer.env.action_space:
            action = layer.action(action)
    if action not in range(len(Actions)):
        raise ConfigError(
            f"The action {action!r} is none of MiniGrid's. Put the wrapper that changes actions on last."
        )
    return int(action), heading
