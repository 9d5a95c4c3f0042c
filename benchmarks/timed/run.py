"""The main job, with the models already downloaded, and the paths that are timed beside an earlier release."""

import os
import shutil
from functools import partial
from pathlib import Path

from timed.bench import Race, folder
from timed.commands import python, teduo

AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
"""What most laptops have. There is no bfloat16 in it."""
RELEASE = os.environ.get("TEDUO_BENCHMARK_RELEASE")


def prepare():
    shutil.rmtree(folder() / "runs", ignore_errors=True)


def public(path, level, **variables):
    return float(
        python(Path(__file__).with_name("public.py"), path, OMP_NUM_THREADS="1", **variables).split()[-1]
    )


def race(path, unit, ours, earlier=None):
    peer = ("an earlier release", partial(earlier, PYTHONPATH=RELEASE)) if RELEASE and earlier else ()
    return Race(path, unit, ours, *peer, levels=("Synth",))


RACES = [
    race("predict", "µs an action", *[partial(public, "predict")] * 2),
    race("collect", "µs a transition", *[partial(public, "collect")] * 2),
    race("teduo run --quick", "s", partial(teduo, "run --quick")),
    race("teduo run", "s", partial(teduo, "run"), partial(teduo, "run --out runs/earlier")),
    race("teduo run, with AVX2", "s", partial(teduo, "run --seed 1 --out runs/avx2", **AVX2)),
]
