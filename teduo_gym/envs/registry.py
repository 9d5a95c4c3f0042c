"""Ready-wrapped envs: ours, any stock MiniGrid level, and users' own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from minigrid.envs.babyai import GoToLocal, Synth
from minigrid.minigrid_env import MiniGridEnv
from minigrid.wrappers import MoveActionWrapper

from teduo_gym.core.errors import ConfigError
from teduo_gym.core.parts import users_module
from teduo_gym.core.vocabulary import StateNames, Vocabulary
from teduo_gym.envs.assign import LAYOUTS, AssignGoal, Split
from teduo_gym.envs.synth import local_goals, synth_goals
from teduo_gym.envs.tasks import Task
from teduo_gym.wrappers import FullObservation, PartialObservation
from teduo_gym.wrappers.moves import layers

Maker = Callable[..., gym.Env]

_REGISTERED: dict[str, Maker] = {}


def entry_point(maker: Maker) -> Maker:
    """`gym.make` offers "rgb_array_list" only to an entry point that has a class's `metadata`."""
    maker.metadata = MiniGridEnv.metadata  # type: ignore[attr-defined]
    return maker


def register_env(
    env_id: str,
    level: Callable[..., MiniGridEnv],
    *,
    train_goals: Sequence[str | Task] = (),
    test_goals: Sequence[str | Task] = (),
    success: Callable[[Any, str], bool] | None = None,
    train_layouts: Sequence[int] = LAYOUTS["train"],
    test_layouts: Sequence[int] = LAYOUTS["test"],
    state_names: StateNames | None = None,
) -> None:
    """Make `gym.make(env_id)`, `evaluate` and `teduo run --env` work on a `MiniGridEnv` subclass.

    `success(level, goal)` says whether the goal holds after a step. Without it, the goals must be in
    BabyAI's words and the level a BabyAI one. Without goals, the level's own missions and reward are used.
    `state_names`, such as `{"lamp": ("off", "on")}`, says what a kind's numbered states are called.
    """
    if state_names:
        Vocabulary().naming(state_names)
        level = partial(_with_state_names, level, state_names)
    named = {"train": train_goals, "test": test_goals}
    goals = {
        name: tuple(goal if isinstance(goal, Task) else Task.of(goal) for goal in group)
        for name, group in named.items()
        if group
    }
    layouts = {**LAYOUTS, "train": train_layouts, "test": test_layouts}
    _REGISTERED[env_id] = entry_point(partial(wrap_level, level, Split(layouts, goals, success)))
    gym.register(env_id, f"{__name__}:make_registered", kwargs={"registered": env_id})


@entry_point
def make_registered(registered: str, **kwargs: Any) -> gym.Env:
    """An env of `register_env`, by name, since a spec that holds a function cannot be written as JSON."""
    if registered not in _REGISTERED:
        raise ConfigError(
            f"{registered} is not registered. Import the module that calls register_env for it."
        )
    return _REGISTERED[registered](**kwargs)


def _with_state_names(level: Callable[..., MiniGridEnv], state_names: StateNames, **kwargs: Any) -> gym.Env:
    env = level(**kwargs)
    own = getattr(env.unwrapped, "state_names", None) or {}
    env.unwrapped.state_names = {**own, **state_names}
    return env


@entry_point
def make_synth(max_steps: int = 500, **kwargs: Any) -> gym.Env:
    """`Teduo/Synth-v0`: the paper's 40 training layouts, goal lists and step limit."""
    split = Split({**LAYOUTS, "train": range(40)}, synth_goals())
    return wrap_level(Synth, split, max_steps=max_steps, **kwargs)


@entry_point
def make_go_to_local(**kwargs: Any) -> gym.Env:
    """`Teduo/GoToLocal-v0`: one room, with test goals that differ from the training goals only in their words."""
    return wrap_level(GoToLocal, Split(goals=local_goals()), **kwargs)


def wrap_level(
    level: Callable[..., gym.Env],
    split: Split,
    layouts: str = "train",
    goals: str | None = None,
    **kwargs: Any,
) -> gym.Env:
    return FullObservation(AssignGoal(level(**kwargs), split, layouts, goals))


def find_spec(env: str | gym.Env, **kwargs: Any) -> EnvSpec:
    """All that is needed to build an env, in this process or another. Takes `module:Id-v0` or a made env too."""
    spec = _named(env) if isinstance(env, str) else _of_made(env)
    if spec.id in _REGISTERED and "registered" in spec.kwargs:  # a worker may not have registered it
        own = {name: value for name, value in spec.kwargs.items() if name != "registered"}
        spec = replace(spec, entry_point=_REGISTERED[spec.id], kwargs=own)
    return replace(spec, kwargs={**spec.kwargs, **kwargs}, disable_env_checker=True)


def _of_made(env: gym.Env) -> EnvSpec:
    if not (spec := getattr(env, "spec", None)):
        raise ConfigError(f"Cannot make more envs like {env!r:.80}. Give an id, or what gym.make returned.")
    if unknown := [wrapper.name for wrapper in spec.additional_wrappers if wrapper.kwargs is None]:
        raise ConfigError(
            f"Cannot make more envs with {unknown[0]} on. Give what gym.make returned, and a view."
        )
    wrappers = list(spec.additional_wrappers)
    while wrappers and wrappers[-1].name in (FullObservation.__name__, PartialObservation.__name__):
        wrappers.pop()  # `make_env` sees to the observation
    is_ours = [wrapper.name for wrapper in wrappers] == [AssignGoal.__name__]  # the entry point puts it on
    return replace(spec, additional_wrappers=() if is_ours else tuple(wrappers))


def _named(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            users_module(module)
        return gym.spec(name)
    except (ImportError, gym.error.Error) as error:
        raise ConfigError(
            f"Cannot find the env {env_id!r}: {str(error).rstrip('.')}. "
            "Give a registered id, or module:Id-v0 to import its module."
        ) from error


def make_env(spec: EnvSpec) -> gym.Env:
    """Any MiniGrid env with `AssignGoal` and `FullObservation` on it."""
    try:
        env = gym.make(spec)
    except TypeError as error:
        raise ConfigError(f"{spec.id} does not take these arguments: {error}") from error
    if any(isinstance(layer, MoveActionWrapper) for layer in layers(env)):
        raise ConfigError(
            f"{spec.id} has MoveActionWrapper on, and policies here play MiniGrid's own actions. Register it "
            "without. To score a model that was trained with it, give it to the model's adapter in `wrap`."
        )
    is_ours = any(isinstance(layer, AssignGoal) for layer in layers(env))
    return env if is_ours else FullObservation(AssignGoal(env))


def split_of(env: gym.Env) -> Split:
    split: Split = env.get_wrapper_attr("split")
    return split


def training_goals(spec: EnvSpec, samples: int = 500) -> list[str]:
    """The env's list of training goals or, if it has none, the missions that it gives."""
    env = make_env(spec)
    if listed := split_of(env).goals.get("train"):
        return [task.text for task in listed]
    return list(dict.fromkeys(env.reset(seed=seed)[1]["goal"] for seed in range(samples)))
