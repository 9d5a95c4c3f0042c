"""Tables 1, 2 and D.6: a run of the main job, compared with the baselines that the paper uses."""

from teduo_gym.comparison.compare import score_all
from teduo_gym.comparison.options import CompareOptions
from teduo_gym.comparison.settings import Comparison
from teduo_gym.experiments.options import GeneralisationOptions
from teduo_gym.experiments.workspace import Tables, Workspace
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run

TABLE_1, TABLE_2 = ("lm", "lm-cot", "il-bot", "teduo"), ("gcbc", "gcrl", "teduo")


def measure(space: Workspace) -> Tables:
    assert isinstance(space.options, GeneralisationOptions)
    sizes = {name: getattr(space.options, name) for name in ("transitions", "examples", "episodes", "seed")}
    root = space.options.source or run(RunOptions(space.root / "run", **sizes), until="finetune").root
    options = CompareOptions(root, policies=(*TABLE_1, *TABLE_2), view="full", env=space.options.env)
    entries = score_all(Comparison.of(options))
    reports = {entry.name: entry.outcomes[0].report for entry in entries}
    cells = [
        (name, reports[name], layouts, goals) for name in TABLE_1 for layouts, goals in reports[name].cells
    ]
    return {
        "Table 1": [
            {"policy": name, "layouts": cell[0], "goals": cell[1], **report.score(*cell).columns()}
            for name, report, *cell in cells
        ],
        "Table 2": [{"policy": name, **reports[name].score("train", "train").columns()} for name in TABLE_2],
        "Table D.6": [
            {"policy": name, "layouts": cell[0], "goals": cell[1], **report.success_by_kind(*cell)}
            for name, report, *cell in cells
        ],
    }
