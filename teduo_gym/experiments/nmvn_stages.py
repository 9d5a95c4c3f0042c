"""The stages of `teduo experiment nmvn`. Each returns its figures, ready for JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

import teduo_gym
from teduo_gym.agents.nmvn import pretrain
from teduo_gym.agents.nmvn.algebra import MAXIMUM, MINIMUM, Expression, task
from teduo_gym.agents.nmvn.composer import Composer
from teduo_gym.agents.nmvn.learner import NMVNLearner
from teduo_gym.agents.nmvn.policy import NMVNPolicy
from teduo_gym.agents.nmvn.practice import Learner, learn_task, learn_together
from teduo_gym.agents.nmvn.rooms import Integers, successes
from teduo_gym.agents.nmvn.values import WorldValues
from teduo_gym.baselines.film_dqn import FiLMDQN
from teduo_gym.core.curves import Curves
from teduo_gym.core.pixels import Scenes
from teduo_gym.envs import pickup
from teduo_gym.envs.pickup import ANY_OBJECT, ATTRIBUTE_TASKS, TASKS, PickupRooms, Task

PRETRAINED = {MINIMUM: Task("nothing", frozenset()), MAXIMUM: ANY_OBJECT, **ATTRIBUTE_TASKS}
EXPRESSIONS = 30
VALIDATION_EPISODES = 100
HELD_OUT = (
    {"key", "ball"},
    {"red", "box"},
    {"blue", "ball"},
    {"yellow", "key"},
    {"red", "green"},
    {"blue", "purple"},
    {"yellow", "grey"},
)
"""No mission that the saved agent practises names both of a pair, in any form or order."""


def is_held_out(mission: Task) -> bool:
    return any(pair <= {*mission.name.split()} for pair in HELD_OUT)


def pretraining(path: Path, updates: int, seed: int, curves: Path) -> dict[str, Any]:
    def validate(values: WorldValues) -> float:
        expression = task(pickup.COLORS[0]) & task(pickup.TYPES[0])
        return success(values, expression, VALIDATION_EPISODES, np.random.default_rng([seed, 4]))

    rooms = PickupRooms(list(PRETRAINED.values()))
    pretrain.pretrain(rooms, list(PRETRAINED), updates, seed, None, Curves(curves), validate).save(path)
    return {"steps": pretrain.steps_taken(updates)}


def composition(path: Path, episodes: int, seed: int) -> dict[str, Any]:
    """The success of each value function and of expressions over them, with no language."""
    values, rng = WorldValues.load(path), np.random.default_rng([seed, 1])
    groups = {
        "pretrained tasks": [task(name) for name in PRETRAINED if name != MINIMUM],
        "colour and type": [task(color) & task(kind) for color in pickup.COLORS for kind in pickup.TYPES],
        "or/not expressions": sample_expressions(EXPRESSIONS, rng),
    }
    return {
        group: {str(expression): success(values, expression, episodes, rng) for expression in expressions}
        for group, expressions in groups.items()
    }


def truth(expression: Expression) -> frozenset[int]:
    """The objects that fit, by the env's own tasks and not by what the agent has learned of them."""
    fits = {name: np.isin(pickup.OBJECTS, list(known.wanted)) for name, known in PRETRAINED.items()}
    composed = expression.compose({name: torch.tensor(row).float() for name, row in fits.items()})
    return frozenset(pickup.OBJECTS[composed.bool().numpy()].tolist())


def success(values: WorldValues, expression: Expression, episodes: int, rng: np.random.Generator) -> float:
    def act(scenes: Scenes, rows: Integers) -> Integers:
        return values.best_actions(values.bounds(scenes), [expression] * len(rows))

    rooms, tasks = PickupRooms([Task(str(expression), truth(expression))]), np.zeros(episodes, np.int64)
    return float(successes(rooms, tasks, rooms.draw(tasks, rng), act).mean())


def sample_expressions(count: int, rng: np.random.Generator) -> list[Expression]:
    """Random expressions with "or" or "not", up to three deep, that want different, small sets of objects."""

    def grow(depth: int) -> Expression:
        if depth == 0 or rng.random() < 0.25:
            return task(str(rng.choice(list(ATTRIBUTE_TASKS))))
        left, right = grow(depth - 1), grow(depth - 1)
        return (left & right, left | right, ~left)[rng.integers(3)]

    found: dict[frozenset[int], Expression] = {}
    while len(found) < count:
        # An expression that most objects fit would be passed by picking up anything.
        expression = grow(3)
        if {"or", "not"} & {*expression.postfix} and 0 < len(truth(expression)) <= 12:
            found.setdefault(truth(expression), expression)
    return list(found.values())


def training(path: Path, folder: Path, steps: int, seed: int, curves: Path) -> dict[str, Any]:
    """Train the agent that is saved, on every mission that is not held out."""
    torch.manual_seed(seed)
    values, practised = WorldValues.load(path), [known for known in TASKS.values() if not is_held_out(known)]
    composer = Composer(values.names, slots=3, negation=True)
    learner = NMVNLearner(values, composer, replay_size=20_000, batch_size=256, learning_rate=0.01)
    rooms, rng = PickupRooms(practised), np.random.default_rng([seed, 2])

    def validate() -> float:
        """In fresh rooms. It goes past the learner, which would count these missions as practised."""
        own = np.random.default_rng([seed, 4])
        tasks = own.integers(len(practised), size=VALIDATION_EPISODES)
        scenes = rooms.draw(tasks, own)
        read = composer.read(rooms.missions(tasks, scenes))

        def act(playing: Scenes, rows: Integers) -> Integers:
            return values.best_actions(values.bounds(playing), [read[row] for row in rows])

        return float(successes(rooms, tasks, scenes, act).mean())

    learn_together(learner, rooms, range(len(practised)), steps, rng, Curves(curves), validate)
    NMVNPolicy(values, composer, learner.practised).save(folder)
    return {"steps": steps}


def missions(folder: Path, episodes: int) -> dict[str, Any]:
    """The saved agent in the real env, and how many missions it reads as exactly the right objects."""
    policy = NMVNPolicy.load(folder)
    plain = [ANY_OBJECT, *ATTRIBUTE_TASKS.values(), *pickup.PAIR_TASKS]
    groups = {
        f"{kind}, {'held out' if held_out else 'practised'}": [t for t in tasks if is_held_out(t) == held_out]
        for kind, tasks in (("colour, type or both", plain), ("or/not", pickup.LOGIC_TASKS))
        for held_out in (False, True)
    }

    def score(tasks: Sequence[Task]) -> dict[str, Any]:
        report = teduo_gym.evaluate(
            policy,
            env="Teduo/PickupObject-v0",
            episodes=5 * episodes,
            max_steps=pickup.MAX_STEPS,
            env_kwargs={"tasks": [known.name for known in tasks]},
        )
        read = policy.composer.read([known.mission() for known in tasks])
        exact = sum(truth(expression) == known.wanted for expression, known in zip(read, tasks, strict=True))
        return {"count": len(tasks), "exact": exact, "success": report.success}

    return {"groups": {group: score(tasks) for group, tasks in groups.items()}}


def curriculum(
    path: Path | None, names: Sequence[str], limit: int, seed: Sequence[int], curves: Path
) -> dict[str, Any]:
    """One trial of Figure 3: by NMVN with the value functions at `path`, or else by the baseline."""
    rng = np.random.default_rng([*seed, 3])
    torch.manual_seed(int(rng.integers(2**32)))
    values = WorldValues.load(path) if path else None
    learner: Learner = NMVNLearner(values, Composer(values.names)) if values else FiLMDQN()
    rooms, outcomes = PickupRooms([TASKS[name] for name in names]), []
    for number, name in enumerate(names):
        own = Curves(curves / f"task-{number + 1}")
        outcomes.append({"task": name, **asdict(learn_task(learner, rooms, number, limit, rng, own))})
        own.write()
        if isinstance(learner, NMVNLearner):
            outcomes[-1]["expression"] = str(learner.composer.read([TASKS[name].mission()])[0])
    return {"tasks": outcomes}
