"""Training a d3rlpy algorithm on step 1's labelled data, with our goal-aware encoder."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from teduo_gym.baselines.input_rows import ROW_SIZE
from teduo_gym.baselines.lessons import Material
from teduo_gym.baselines.network import GoalEncoder, Sizes
from teduo_gym.baselines.neural import Learner
from teduo_gym.baselines.replay import Replay
from teduo_gym.core.cells import ACTIONS
from teduo_gym.core.extras import require

d3rlpy = require("d3rlpy", "baselines")
SIZES = Sizes()


@dataclass
class GoalEncoderFactory(d3rlpy.models.EncoderFactory):  # type: ignore[name-defined]
    sizes: Sizes = SIZES

    def create(self, observation_shape: Any) -> GoalEncoder:
        return GoalEncoder(self.sizes)

    @staticmethod
    def get_type() -> str:
        return "teduo_goal"


class OfflineLearner(Learner):
    """Calls d3rlpy's `update` rather than its `fit`.

    `fit` would need every goal's relabelled copy of the data in memory at once, and it writes logs.
    """

    success_reward = 1.0

    def __init__(self, config: Any, material: Material, abstracted: bool, horizon: int, seed: int) -> None:
        reader = material.reader if abstracted else None
        super().__init__(SIZES, reader, material.rules, config.learning_rate, seed)
        self.algorithm = replace(config, encoder_factory=GoalEncoderFactory(self.policy.actor.sizes)).create()
        self.algorithm.create_impl((ROW_SIZE,), len(ACTIONS))
        self.optimizer = self.algorithm.impl.modules.optim.optim
        self._replay = Replay(material.hindsight(horizon), self.policy.row_format, self.rng)

    def _adopt(self, network: Any) -> None:
        """Make the policy act with the weights that d3rlpy trains: an encoder and a linear layer."""
        self.policy.actor.encoder, self.policy.actor.head = network.children()

    def _update(self) -> float:
        rows, actions, next_rows, succeeded = self._replay.transitions(self.algorithm.batch_size)
        chosen, ended = (column[:, None].astype(np.float32) for column in (actions, succeeded))
        batch = d3rlpy.dataset.TransitionMiniBatch(
            observations=rows,
            actions=chosen,
            rewards=ended * self.success_reward,
            next_observations=next_rows,
            next_actions=np.zeros_like(chosen),  # only SARSA-like algorithms read them
            terminals=ended,
            intervals=np.ones_like(ended),
            transitions=[],
        )
        return float(self.algorithm.update(batch)["loss"])
