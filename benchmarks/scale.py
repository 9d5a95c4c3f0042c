"""Time and memory of steps 1 and 2 as the data and the goal list grow.

python benchmarks/scale.py DATASET

DATASET is repeated up to each size, every copy with its floor plan marked differently, so that copies share
no state and the tables grow with the data. The tabular solver is timed on a sample of the goals.
"""

import resource
import sys
import time
from dataclasses import replace
from itertools import islice, product

import numpy as np
from minigrid.core.constants import COLOR_NAMES

from teduo_gym.agents.teduo.labels import label
from teduo_gym.agents.teduo.solvers.mdp import MDPs
from teduo_gym.core import cells
from teduo_gym.datasets import Transitions, open_dataset
from teduo_gym.evaluation.report import markdown
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.steps import Steps

SIZES = ((800_000, 500), (8_000_000, 500), (8_000_000, 5000))
TABULAR_GOALS = 8


def copy(data, number):
    """The same episodes, with the number written in the colours of three corners that no agent can face."""
    grids = [grid.copy() for grid in data.grids]
    for grid, (corner, digit) in product(
        grids, zip(((0, 0), (0, -1), (-1, 0)), np.unravel_index(number, (6, 6, 6)), strict=True)
    ):
        grid[corner] = cells.cell_of("wall") + (digit << 3)
    return replace(data, tiles=np.concatenate([grid.ravel() for grid in grids]))


def goals(count):
    things = [f"a {color} {kind}" for color, kind in product(COLOR_NAMES, ("ball", "box", "key"))]
    tiles = [f"the tile ({x},{y})" for x, y in product(range(1, 21), repeat=2)]
    puts = (f"put {thing} next to {place}" for place, thing in product(things + tiles, things))
    return list(islice((*(f"pick up {thing}" for thing in things), *puts), count))


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def measure(source, size, count, reader):
    data = Transitions.join(copy(source, number) for number in range(size // len(source)))
    read, reading = timed(lambda: [(text, reader.read(text)) for text in goals(count)])
    steps, replaying = timed(lambda: Steps.of(data))
    labels, labelling = timed(lambda: label(steps, read))
    _, learning = timed(lambda: learn_rules(steps))

    mdps, counting = timed(lambda: MDPs(data, labels))
    _, solving = timed(lambda: [mdps[number].q.max() for number in range(TABULAR_GOALS)])
    solving += counting * TABULAR_GOALS / count
    return {
        "transitions": f"{len(data):,}",
        "goals": f"{len(labels.clauses):,}",
        "step 1 (s)": f"{reading + replaying + labelling:.1f}",
        "step 2, model (s)": f"{learning:.1f}",
        "step 2, tabular (s a goal)": f"{solving / TABULAR_GOALS:.3f}",
        "peak memory (GB)": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f}",
    }


source, reader = open_dataset(sys.argv[1]), GoalReader.shipped()
measure(source, len(source), 400, reader)  # compiles, and asks the reader what it must
print(markdown([measure(source, size, count, reader) for size, count in SIZES]))
