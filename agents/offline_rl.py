"""Train one of d3rlpy's algorithms on recorded transitions and a list of goals, with no run folder.

python agents/offline_rl.py     (needs the baselines extra)
"""

from dataclasses import dataclass
from itertools import product

import d3rlpy
import tyro

import teduo_gym
from teduo_gym.baselines.adapters import D3RLPyPolicy
from teduo_gym.datasets import collect
from teduo_gym.wrappers import EgocentricObservation

ENV = "BabyAI-GoToLocal-v0"
COLORS, KINDS = ("red", "green", "blue", "purple", "yellow", "grey"), ("key", "ball", "box")


@dataclass
class Options:
    transitions: int = 15_000
    episodes: int = 6000
    """Goal-conditioned episodes that are cut from them."""
    updates: int = 2500
    tests: int = 300
    seed: int = 0


def main(options: Options):
    # A stand-in for your data, such as a RecordTransitions wrapper's.
    transitions = collect(ENV, options.transitions, seed=options.seed)
    goals = [f"go to a {color} {kind}" for color, kind in product(COLORS, KINDS)]
    dataset = teduo_gym.hindsight_dataset(transitions, goals, episodes=options.episodes, seed=options.seed)

    d3rlpy.seed(options.seed)
    decay = d3rlpy.optimizers.CosineAnnealingLRFactory(T_max=options.updates)
    algorithm = d3rlpy.algos.DiscreteCQLConfig(
        batch_size=64,
        learning_rate=2e-3,
        gamma=0.8,
        alpha=0.1,
        target_update_interval=50,
        optim_factory=d3rlpy.optimizers.AdamFactory(lr_scheduler_factory=decay),
        encoder_factory=d3rlpy.models.VectorEncoderFactory([128, 128]),
    ).create()
    no_logs = d3rlpy.logging.NoopAdapterFactory()
    algorithm.fit(dataset, options.updates, options.updates, logger_adapter=no_logs, show_progress=False)

    return teduo_gym.evaluate(D3RLPyPolicy(algorithm, EgocentricObservation), ENV, episodes=options.tests)


if __name__ == "__main__":
    print(main(tyro.cli(Options)))
