"""Recording, collecting, importing and exporting. Recording includes resets, and writing to disk."""

import os
import shutil
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

from teduo_gym import datasets
from teduo_gym.core.cells import DONE
from teduo_gym.wrappers import FullObservation, RecordTransitions
from timed.bench import LEVELS, Race, dataset, folder, prepare, seconds, stock  # noqa: F401

STEPS = 5000


def fresh(name, level):
    shutil.rmtree(path := place(name, level), ignore_errors=True)
    return path


def place(name, level):
    return folder() / "data" / name / level


def wander(env):
    env.reset(seed=0)
    for step, action in enumerate(np.random.default_rng(0).integers(DONE, size=STEPS).tolist()):
        if any(env.step(action)[2:4]):
            env.reset(seed=step)


def record(level):
    env = RecordTransitions(FullObservation(stock(level)))
    wander(env)
    env.transitions.save(fresh("ours", level) / "data.safetensors")


def record_with_minari(level):
    """Minari cannot store MiniGrid's missions, so it is spared them."""
    import minari

    os.environ["MINARI_DATASETS_PATH"] = str(fresh("minari", level))
    warnings.simplefilter("ignore")  # about the metadata that is left out
    env = minari.DataCollector(ImgObsWrapper(FullyObsWrapper(stock(level))), jpeg_encoding=False)
    wander(env)
    env.create_dataset("random-v0", eval_env=LEVELS["room"])
    env.close()


def collect(level):
    datasets.collect(LEVELS[level], STEPS)


def open_ours(level):
    datasets.open_dataset(place("ours", level) / "data.safetensors")


def open_minari(level):
    datasets.open_dataset(place("minari", level) / "random-v0")


def open_arrays(level):
    import minari

    episodes = list(minari.MinariDataset(place("minari", level) / "random-v0/data").iterate_episodes())
    columns = zip(*((e.observations[:-1], e.actions, e.observations[1:]) for e in episodes), strict=True)
    return 1e6 * seconds(partial(datasets.from_arrays, *map(np.concatenate, columns))) / STEPS


def export(library, level):
    episodes = [datasets.LabelledEpisode("go to a ball", part, False) for part in dataset(level).head(STEPS)]
    if library == "d3rlpy":
        return 1e6 * seconds(lambda: datasets.to_d3rlpy(episodes)) / STEPS
    return 1e6 * seconds(lambda: datasets.to_minari(episodes, fresh("exported", level)), 2) / STEPS


def timed(work, level):
    return 1e6 * seconds(partial(work, level), 2) / STEPS


def size(name, level):
    return sum(path.stat().st_size for path in Path(place(name, level)).rglob("*") if path.is_file()) / STEPS


EACH, MINARI = "µs a transition", "Minari's DataCollector"
RACES = [
    Race("RecordTransitions", EACH, partial(timed, record), MINARI, partial(timed, record_with_minari)),
    Race("its file", "bytes a transition", partial(size, "ours"), MINARI, partial(size, "minari")),
    Race("collect, with the bot", EACH, partial(timed, collect)),
    Race("open our file", EACH, partial(timed, open_ours)),
    Race("import from Minari", EACH, partial(timed, open_minari)),
    Race("import from arrays", EACH, open_arrays),
    Race("export to Minari", EACH, partial(export, "minari")),
    Race("export to d3rlpy", EACH, partial(export, "d3rlpy")),
]
