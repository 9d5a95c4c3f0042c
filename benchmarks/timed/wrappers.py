"""Random actions through each wrapper. Episodes run on, so that generating levels is not timed."""

from functools import partial

import numpy as np
from minigrid.wrappers import FullyObsWrapper, RGBImgObsWrapper

from teduo_gym import wrappers
from teduo_gym.core.cells import DONE
from timed.bench import Race, seconds, stock

SEEDS = range(4)


def stepping(wrap, steps, level):
    env, total = wrap(stock(level)), 0.0
    for seed in SEEDS:
        actions = np.random.default_rng(seed).integers(DONE, size=steps).tolist()
        env.reset(seed=seed)
        total += seconds(lambda actions=actions: [env.step(action) and None for action in actions])
    return 1e6 * total / (steps * len(SEEDS))


def over_full(wrapper, arguments, env):
    return wrapper(wrappers.FullObservation(env), **arguments)


def ours(wrapper, **arguments):
    return partial(stepping, partial(over_full, wrapper, arguments), 500)


STEP = "µs a step"
RACES = [
    Race(
        "FullObservation",
        STEP,
        partial(stepping, wrappers.FullObservation, 500),
        "FullyObsWrapper",
        partial(stepping, FullyObsWrapper, 500),
    ),
    Race(
        "PixelObservation",
        STEP,
        ours(wrappers.PixelObservation),
        "RGBImgObsWrapper",
        partial(stepping, RGBImgObsWrapper, 100),
    ),
    Race("TextObservation, listing", STEP, ours(wrappers.TextObservation)),
    Race("TextObservation, compact", STEP, ours(wrappers.TextObservation, style="compact")),
    Race("AbstractObservation", STEP, ours(wrappers.AbstractObservation)),
    Race("HindsightReward", STEP, ours(wrappers.HindsightReward)),
]
