"""Table 3: does an agent that learned boxes and doors apart fetch a box from behind a door?"""

from functools import partial
from pathlib import Path

from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.experiments.workspace import Tables, Workspace

STEPS = 20


def measure(space: Workspace) -> Tables:
    def train(levels: str) -> Path:
        data = Transitions.join(space.data(f"Teduo/Skills{level}-v0", name=level) for level in levels)
        goals = [goal for level in levels for goal in training_goals(find_spec(f"Teduo/Skills{level}-v0"))]
        return space.agent(levels, data, goals)

    rows = [
        {
            "trained on": " and ".join(levels),
            **space.score(levels, partial(train, levels), "Teduo/SkillsC-v0", max_steps=STEPS).columns(),
        }
        for levels in ("A", "B", "AB")
    ]
    return {"On level C": rows}
