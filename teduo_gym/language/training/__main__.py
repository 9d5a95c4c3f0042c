"""Train the goal reader on a CPU. `GoalReader(FOLDER)` then reads with it."""

import sys
from dataclasses import dataclass
from pathlib import Path

import tyro

from teduo_gym.core import files
from teduo_gym.core.errors import TeduoError, check_at_least
from teduo_gym.language.encoder import Encoder
from teduo_gym.language.trained import BASE, LINKER, TAGGER
from teduo_gym.language.training.base import store_base
from teduo_gym.language.training.linking import train_linker
from teduo_gym.language.training.tagging import train_tagger


@dataclass
class Options:
    out: Path
    """A new folder for the weights."""
    goals: int = 60_000
    """How many goals are written for the tagger. Each is seen once."""
    epochs: int = 45
    """Passes of the linker over the lexicon."""
    seed: int = 0


def train(options: Options) -> None:
    check_at_least(options, goals=1, epochs=1, seed=0)
    with files.new_folder(options.out) as folder:
        store_base(folder / BASE)
        encoder = Encoder(folder / BASE)
        train_linker(encoder, folder / LINKER, options.epochs, options.seed)
        train_tagger(encoder, folder / TAGGER, options.goals, options.seed)


if __name__ == "__main__":
    try:
        train(tyro.cli(Options, description=__doc__))
    except TeduoError as error:
        sys.exit(str(error))
