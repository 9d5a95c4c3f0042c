"""Table 4: success on test goals in test layouts, against the number of training goals.

The paper's examples grow with its goals. Ours are held fixed, so that only the goals differ.
"""

from functools import partial

import numpy as np

from teduo_gym.envs.synth import synth_goals
from teduo_gym.experiments.workspace import Tables, Workspace

COUNTS = (10, 266, 500)  # the paper has 266, 372 and 534


def measure(space: Workspace) -> Tables:
    data = space.data()
    goals = np.random.default_rng(space.options.seed).permutation(
        [task.text for task in synth_goals()["train"]]
    )
    rows = []
    for count in COUNTS:
        agent = partial(space.agent, f"goals-{count}", data, goals[:count].tolist())
        score = space.score(f"goals-{count}", agent, layouts="test", goals="test")
        rows.append({"training goals": count, **score.columns()})
    return {"Test layouts, test goals": rows}
