"""Table 4: success on test goals in test layouts, against the number of training goals.

The paper's examples grow with its goals. Ours are held fixed, so that only the goals differ.
"""

from functools import partial

import numpy as np

from teduo_gym.envs.synth import synth_goals
from teduo_gym.experiments.lab import Lab, Tables

COUNTS = (10, 266, 500)  # the paper has 266, 372 and 534


def measure(lab: Lab) -> Tables:
    data = lab.data()
    goals = np.random.default_rng(lab.options.seed).permutation(
        [task.text for task in synth_goals()["train"]]
    )
    rows = []
    for count in COUNTS:
        agent = partial(lab.agent, f"goals-{count}", data, lab.labels(data, goals[:count].tolist()))
        score = lab.score(f"goals-{count}", agent, layouts="test", goals="test")
        rows.append({"training goals": count, **score.columns()})
    return {"Test layouts, test goals": rows}
