"""Goal-conditioned behavioural cloning of step 1's labelled data (the paper's Table 2), on d3rlpy."""

from teduo_gym.baselines.lessons import Material
from teduo_gym.baselines.offline import OfflineLearner, d3rlpy


class GCBC(OfflineLearner):
    """d3rlpy's `DiscreteBC` on the last `horizon` logged steps before each labelled success.

    The paper's GCBC cannot take new goals. This one is a single network for all goals, so it can try.
    """

    def __init__(
        self,
        material: Material,
        *,
        abstracted: bool = False,
        horizon: int = 16,
        learning_rate: float = 2e-3,
        batch_size: int = 64,
        seed: int = 0,
    ) -> None:
        config = d3rlpy.algos.DiscreteBCConfig(
            batch_size=batch_size,
            learning_rate=learning_rate,
            optim_factory=d3rlpy.optimizers.AdamFactory(clip_grad_norm=1.0),
            beta=0.0,  # the default, 0.5, is a penalty that keeps the policy close to uniform
        )
        super().__init__(config, material, abstracted, horizon, seed)
        self._adopt(self.algorithm.impl.modules.imitator)
