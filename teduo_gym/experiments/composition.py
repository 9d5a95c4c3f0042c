"""Table 3: does an agent that learned boxes and doors apart fetch a box from behind a door?"""

from functools import partial

from teduo_gym.agents.teduo.policy import TeduoPolicy
from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.experiments.lab import Lab, Tables

STEPS = 20


def measure(lab: Lab) -> Tables:
    def train(levels: str) -> TeduoPolicy:
        data = Transitions.join(lab.data(f"Teduo/Skills{level}-v0", name=level) for level in levels)
        goals = [goal for level in levels for goal in training_goals(find_spec(f"Teduo/Skills{level}-v0"))]
        return lab.agent(levels, data, lab.labels(data, goals))

    rows = [
        {
            "trained on": " and ".join(levels),
            **lab.score(levels, partial(train, levels), "Teduo/SkillsC-v0", max_steps=STEPS).columns(),
        }
        for levels in ("A", "B", "AB")
    ]
    return {"On level C": rows}
