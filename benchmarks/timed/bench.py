"""What the groups share: the levels, their datasets, and the clock."""

import gc
import os
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

from teduo_gym.agents.teduo.labels import label
from teduo_gym.core.parallel import cores
from teduo_gym.datasets import Transitions, collect
from teduo_gym.envs.synth import synth_goals
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.steps import Steps

sys.path.append(str(Path(__file__).parents[2] / "tests"))  # for a world with mechanics of its own
gym.register("Maze-v0", "minigrid.envs.babyai:Synth", kwargs={"num_rows": 7, "num_cols": 7})

LEVELS = {"room": "BabyAI-GoToLocal-v0", "Synth": "BabyAI-Synth-v0", "maze": "timed.bench:Maze-v0"}
OTHERS = {"world": "mechanics:Forest-v0", "Boss": "BabyAI-BossLevel-v0"}
"""For the rows that name them. In the world, an axe fells the trees that bar the way."""
ENVS = LEVELS | OTHERS
SOURCES = {
    "room": (LEVELS["room"], 20_000),
    "Synth": ("Teduo/Synth-v0", 800_000),
    "maze": (LEVELS["maze"], 20_000),
}
"""Synth's dataset has the paper's size and its 40 layouts."""

Timer = Callable[[str], float]  # a level's name -> a cost


class Race(NamedTuple):
    path: str
    unit: str
    ours: Timer
    peer: str = ""
    theirs: Timer | None = None
    levels: tuple[str, ...] = tuple(LEVELS)
    small_head: Timer | None = None  # the peer again, computing only the logits that we do


def clock():
    return time.process_time() if os.environ.get("TEDUO_BENCHMARK_CPU_TIME") else time.perf_counter()


def seconds(work, repeats=3):
    """The quickest of several calls, so that neither compiling nor a busy moment counts."""
    return min(timeit.repeat(work, gc.enable, clock, number=1, repeat=repeats))


def folder():
    return Path(os.environ["TEDUO_BENCHMARKS"])


def stock(level):
    return gym.make(ENVS[level], max_steps=500, disable_env_checker=True)


def prepare():
    most = int(os.environ.get("TEDUO_BENCHMARK_TRANSITIONS") or 10**9)
    for level, (env, size) in SOURCES.items():
        if not (path := folder() / f"{level}.safetensors").exists():
            collect(env, min(size, most), mix={"bot": 0.9, "explore": 0.1}, workers=cores()).save(path)


def dataset(level):
    return Transitions.load(folder() / f"{level}.safetensors")


def stock_model(settings, narrowing, **options):
    """The student's layers, narrowed as ours are, in an ordinary causal model with its whole head."""
    import torch

    from teduo_gym.agents.teduo.student.narrowing import narrow
    from teduo_gym.models.loading import load_causal

    tokenizer, model = load_causal(settings.model, **settings.depth, **options)
    if narrowing:
        head = model.get_output_embeddings()
        head.weight = torch.nn.Parameter(narrow(model.base_model, head.weight.detach(), narrowing))
    model.config.tie_word_embeddings = False
    return tokenizer, model


def labels(data):
    """For Synth's 500 training goals."""
    reader = GoalReader.shipped()
    return label(Steps.of(data), [(task.text, reader.read(task.text)) for task in synth_goals()["train"]])
