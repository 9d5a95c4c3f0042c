"""Figure C.7: from how many abstract states step 2 can reach a goal, as the bot's share of the data grows."""

import numpy as np

from teduo_gym.agents.teduo.solvers.mdp import MDPs
from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.synth import synth_goals
from teduo_gym.experiments.workspace import Tables, Workspace

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
GOALS_OF_EACH_KIND = 50


def measure(space: Workspace) -> Tables:
    sources = space.data(mix={"bot": 1}, name="bot"), space.data(mix={"random": 1}, name="random")
    kinds: dict[str, list[str]] = {}
    for task in synth_goals()["train"]:
        kinds.setdefault(task.kind, []).append(task.text)
    counts: dict[str, list[int]] = {kind: [] for kind in kinds}
    for share in SHARES:
        sizes = round(share * space.options.transitions), round((1 - share) * space.options.transitions)
        data = Transitions.join(
            source.head(size) for source, size in zip(sources, sizes, strict=True) if size
        )
        for kind, goals in kinds.items():
            labels = space.labels(data, goals[:GOALS_OF_EACH_KIND])
            mdps = MDPs(data, labels)
            counts[kind].append(
                round(np.mean([mdps[n].q.any(axis=1).sum() for n in range(len(labels.clauses))]))
            )
    space.plot(
        {"states that reach the goal": {kind: (SHARES, row) for kind, row in counts.items()}},
        "the bot's share",
    )
    rows = [
        {"bot's share": f"{share:.0%}", **{kind: counts[kind][n] for kind in kinds}}
        for n, share in enumerate(SHARES)
    ]
    return {"Abstract states from which a goal is reached, as a mean over goals": rows}
