"""The paper's central claim: that what a language model already knows carries a policy to new wordings."""

from functools import partial
from itertools import product
from pathlib import Path

from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.experiments.workspace import Tables, Workspace
from teduo_gym.runs.presets import PRESETS

CELLS = {"plain": "test-plain", "reworded": "test"}  # the same episodes, in two wordings
MEASURES = ("success", "length")  # an agent that tries one thing after another shows in the length


def measure(space: Workspace) -> Tables:
    settings, envs, _ = PRESETS["direct"]
    data = Transitions.join(space.data(env, name=find_spec(env).name) for env in envs)
    goals = [goal for env in envs for goal in training_goals(find_spec(env))]
    agent = partial(space.agent, data=data, goals=goals, preset="direct", reader=space.reader.name)

    def train(name: str, weights: str, share: float) -> Path:
        model = space.untrained(settings) if weights == "random" else settings.model
        return agent(name, model=model, reworded_share=share)

    rows = []
    for weights, share in product(("pretrained", "random"), (0.0, settings.reworded_share)):
        wordings = "many" if share else "plain"
        name, row = f"{weights}-{wordings}", {"weights": weights, "training wordings": wordings}
        policy = partial(train, name, weights, share)
        report = space.report(name, policy, envs[0], layouts="test", goals=list(CELLS.values()))
        for wording, cell in CELLS.items():
            columns = report.score(goals=cell).columns()
            row |= {f"{measure}, {wording}": columns[measure] for measure in MEASURES}
        rows.append(row)
    return {"On GoToLocal, in plain words and in the paper's rewordings": rows}
