"""The main job, with the models already downloaded."""

import shutil
from functools import partial

from timed.bench import Race, folder
from timed.commands import teduo


def prepare():
    shutil.rmtree(folder() / "runs", ignore_errors=True)


RACES = [
    Race(f"teduo {line}", "s", partial(teduo, line), levels=("Synth",)) for line in ("run --quick", "run")
]
