"""A solver of your own: step 2 by d3rlpy's conservative Q-learning. It needs the baselines extra.

python agents/own_solver.py, or from this folder: teduo run --solver own_solver:CQL --env BabyAI-GoToLocal-v0
"""

from dataclasses import dataclass
from pathlib import Path

import d3rlpy

from teduo_gym.baselines.adapters import D3RLPyPolicy
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run


@dataclass
class CQL:
    episodes: int = 6000
    updates: int = 2500

    def solve(self, problem):
        d3rlpy.seed(problem.seed)
        decay = d3rlpy.optimizers.CosineAnnealingLRFactory(T_max=self.updates)
        algorithm = d3rlpy.algos.DiscreteCQLConfig(
            batch_size=64,
            learning_rate=2e-3,
            gamma=0.8,
            alpha=0.1,
            target_update_interval=50,
            optim_factory=d3rlpy.optimizers.AdamFactory(lr_scheduler_factory=decay),
            encoder_factory=d3rlpy.models.VectorEncoderFactory([128, 128]),
        ).create()
        dataset, no_logs = problem.dataset(self.episodes), d3rlpy.logging.NoopAdapterFactory()
        algorithm.fit(dataset, self.updates, self.updates, logger_adapter=no_logs, show_progress=False)
        return D3RLPyPolicy(algorithm, problem.wrap)


def main(out=Path("runs/own-solver"), solver=CQL, **settings):
    done = run(RunOptions(out, quick=True, env=("BabyAI-GoToLocal-v0",), solver=solver, **settings))
    print(done.table.read_text("utf-8"))


if __name__ == "__main__":
    main()
