"""An abstraction of your own, in a run and in the wrappers: only the walls and the goal's things are kept.

python agents/own_abstraction.py, or from this folder: teduo run --abstraction own_abstraction:TargetsOnly
"""

from pathlib import Path

import gymnasium as gym
import numpy as np

import teduo_gym
from teduo_gym.core import cells
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.wrappers import AbstractObservation, FullObservation, TextObservation

ENV = "BabyAI-GoToLocal-v0"


class TargetsOnly:
    def select(self, marked, clause, traits):
        kept = (marked.grid & cells.MARKS != 0) | (cells.kind(marked.grid) == cells.WALL)
        return marked.holding(np.where(kept, marked.grid, cells.EMPTY), marked.hand)

    def describe(self, selected, clause, traits):
        offsets = sorted(selected.offset(*tile) for tile in np.argwhere(selected.grid & cells.TARGET))
        return "; ".join([str(clause), *(f"ahead {ahead} right {right}" for ahead, right in offsets)])


def main(out=Path("runs/own-abstraction"), **settings):
    env = FullObservation(gym.make(ENV))
    print(TextObservation(env, abstraction=TargetsOnly()).reset(seed=0)[0])
    print(AbstractObservation(env, abstraction=TargetsOnly()).reset(seed=0)[0]["grid"][..., 0])

    done = run(RunOptions(out, quick=True, env=(ENV,), abstraction=TargetsOnly, **settings))
    print(done.table.read_text("utf-8"))
    print("First action:", teduo_gym.load(out, abstraction=TargetsOnly).predict(env.reset(seed=0)[0]))


if __name__ == "__main__":
    main()
