"""Figures 4 and C.8: what the abstraction is worth to the tabular policies, and how many states it saves."""

from functools import partial

import numpy as np

from teduo_gym.agents.teduo.descriptions import describe_steps
from teduo_gym.agents.teduo.solvers.state_hashes import StateKeys
from teduo_gym.baselines.gcrl import GCRL
from teduo_gym.experiments.workspace import Tables, Workspace
from teduo_gym.world.steps import Steps

FRACTIONS = (0.1, 0.3, 1.0)


def measure(space: Workspace) -> Tables:
    whole = space.data()
    sizes = [max(round(fraction * len(whole)), 1) for fraction in FRACTIONS]
    scores, states = [], []
    curves: dict[str, list[float]] = {"abstract": [], "whole": []}
    for size in sizes:
        data = whole.head(size)
        labels, steps = space.labels(data), Steps.of(data)
        for name, curve in curves.items():
            policy = partial(GCRL, data, labels, space.reader, abstract=name == "abstract")
            score = space.score(f"{name}-{size}", policy, layouts="train", goals="train")
            scores.append({"transitions": size, "states": name, **score.columns()})
            curve.append(100 * score.success.mean)
        clauses, keys = labels.clauses[::10], StateKeys.of(data, steps)
        states.append(
            {
                "transitions": size,
                "whole": len(np.unique(keys(None))),
                "abstract": round(np.mean([len(np.unique(keys(c))) for c in clauses])),
                "goal-identifying": round(
                    np.mean([len(np.unique(describe_steps(steps, c))) for c in clauses]), 1
                ),
            }
        )
    space.plot(
        {
            "success (%)": {name: (sizes, curve) for name, curve in curves.items()},
            "distinct states": {name: (sizes, [row[name] for row in states]) for name in curves},
        },
        "transitions",
    )
    return {
        "Tabular policies, in training layouts on training goals": scores,
        "Distinct states, as a mean over goals": states,
    }
