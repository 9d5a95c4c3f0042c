"""Conservative Q-learning (Kumar et al., 2020) on step 1's labelled data, on d3rlpy. The paper lacks it."""

from teduo_gym.baselines.lessons import Material
from teduo_gym.baselines.offline import OfflineLearner, d3rlpy


class CQL(OfflineLearner):
    """d3rlpy's `DiscreteCQL`, on the same paths as `GCBC`, with the labels as rewards.

    A high `conservatism` makes it clone the data; a low one lets it prefer the quicker actions.
    """

    # The policy samples from Q-values as from logits, so one step's delay must be worth about a nat.
    success_reward = 10.0

    def __init__(
        self,
        material: Material,
        *,
        abstracted: bool = True,
        horizon: int = 32,
        conservatism: float = 1.0,
        discount: float = 0.9,
        learning_rate: float = 1e-3,
        batch_size: int = 64,
        seed: int = 0,
    ) -> None:
        config = d3rlpy.algos.DiscreteCQLConfig(
            batch_size=batch_size,
            learning_rate=learning_rate,
            optim_factory=d3rlpy.optimizers.AdamFactory(clip_grad_norm=1.0),
            gamma=discount,
            alpha=conservatism,
            target_update_interval=50,  # the default, 8,000, is about a whole CPU run
        )
        super().__init__(config, material, abstracted, horizon, seed)
        self._adopt(self.algorithm.impl.modules.q_funcs[0])
