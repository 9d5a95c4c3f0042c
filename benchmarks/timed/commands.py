"""The command line, from a cold start: each stage on 10,000 transitions, 22 goals and 500 examples."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from teduo_gym.envs.synth import synth_goals
from timed.bench import ENVS, Race, folder, seconds


def python(*arguments, **variables):
    paths = [Path(__file__).parents[1], Path(__file__).parents[2] / "tests"]
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder(), env=variables, capture_output=True, check=True).stdout


def starting(arguments, level):
    return seconds(lambda: python(*arguments))


def teduo(line, level, **variables):
    arguments = line.format(env=ENVS[level], run=f"commands/{level}").split()
    return seconds(lambda: python("-m", "teduo_gym.cli", *arguments, **variables), 1)


def prepare():
    shutil.rmtree(folder() / "commands", ignore_errors=True)
    goals = [task.text for task in synth_goals()["train"] if task.kind == "go"]
    (folder() / "goals.txt").write_text("\n".join(goals))


LINES = {
    "collect": "collect --out {run} --env {env} --transitions 10000",
    "label": "label --out {run} --env {env} --goals goals.txt",
    "solve": "solve --out {run} --env {env}",
    "finetune": "finetune --out {run} --env {env} --quick --examples 500",
    "evaluate, 20 episodes": "evaluate --env {env} --episodes 20",
    "export --to minari, 100 episodes": "export --run {run} --out {run}-minari --to minari --episodes 100",
}
RACES = [
    Race("import teduo_gym", "s", partial(starting, ["-c", "import teduo_gym"]), levels=("",)),
    Race("teduo --help", "s", partial(starting, ["-m", "teduo_gym.cli", "--help"]), levels=("",)),
    *(Race(f"teduo {name}", "s", partial(teduo, line)) for name, line in LINES.items()),
    Race("teduo run --quick", "s", partial(teduo, "run --quick --env {env} --out {run}"), levels=("world",)),
    Race("teduo export", "s", partial(teduo, "export --out {run}-checkpoint"), levels=("Synth",)),
]
