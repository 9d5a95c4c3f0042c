"""Table D.5: precision and recall of step 1's labels."""

from teduo_gym.envs.registry import find_spec
from teduo_gym.evaluation.label_quality import as_percentages, label_quality
from teduo_gym.experiments.workspace import SYNTH, Tables, Workspace

PAPERS_GOALS = (
    "go to a box",
    "pick up a ball",
    "open a door",
    "go to the red door",
    "go to the tile (5,6)",
    "put a box next to a blue ball",
)


def measure(space: Workspace) -> Tables:
    spec, data = find_spec(SYNTH), space.data()
    each = [
        {"goal": goal, **row}
        for goal in PAPERS_GOALS
        for row in label_quality(spec, data, space.labels(data, [goal]), len(data))
    ]
    return {
        "The paper's six goals": as_percentages(each),
        "All training goals": as_percentages(label_quality(spec, data, space.labels(data), len(data))),
    }
