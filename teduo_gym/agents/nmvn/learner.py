"""End-to-end training of the composer by TD loss, from reward alone (section 4.3)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from teduo_gym.agents.nmvn import algebra
from teduo_gym.agents.nmvn.algebra import MAXIMUM, MINIMUM
from teduo_gym.agents.nmvn.composer import Composer, soft_compose, straight_through
from teduo_gym.agents.nmvn.missions import form
from teduo_gym.agents.nmvn.practice import Batch
from teduo_gym.agents.nmvn.pretrain import extended_reward, td_target
from teduo_gym.agents.nmvn.rooms import Integers
from teduo_gym.agents.nmvn.values import WorldValues
from teduo_gym.core import cells
from teduo_gym.core.pixels import Scenes


class NMVNLearner:
    """A `Learner` whose value functions are frozen. Only the composer changes."""

    update_every = 1

    def __init__(
        self,
        values: WorldValues,
        composer: Composer,
        replay_size: int = 1_000,
        batch_size: int = 128,
        learning_rate: float = 0.02,
    ) -> None:
        self.values, self.composer = values, composer
        self.replay_size, self.batch_size = replay_size, batch_size
        self.optimizer = torch.optim.AdamW(composer.parameters(), learning_rate)
        self._missions: set[str] = set()

    @property
    def practised(self) -> set[tuple[str, ...]]:
        """The forms of the missions that it has acted on."""
        return {form(mission, self.values.names) for mission in self._missions}

    def perceive(self, scenes: Scenes) -> Tensor:
        return self.values.bounds(scenes)

    def act(self, percepts: Tensor, missions: Sequence[str]) -> Integers:
        self._missions.update(missions)
        return self.values.best_actions(percepts, self.composer.read(missions))

    def update(self, batch: Batch) -> float:
        """One step on the loss that trained the value functions, over every goal at once."""
        argument_logits, operator_logits = self.composer(batch.missions)
        attention, operators = straight_through(argument_logits), operator_logits.softmax(-1)

        def composed(bounds: Tensor) -> Tensor:
            return soft_compose(torch.einsum("nsk,nkga->nsga", attention, self._arguments(bounds)), operators)

        with torch.no_grad():
            # Departure: no target network. Frozen value functions leave nothing to run away.
            ended = (batch.picked != cells.EMPTY)[:, None]
            at_goal = batch.picked[:, None] == torch.from_numpy(self.values.goals.astype(int))
            reward = extended_reward(batch.rewards[:, None], ended, at_goal)
            target = td_target(reward, ended, composed(batch.after))
        taken = composed(batch.before.take_along_dim(batch.actions[:, None, None, None], -1))[..., 0]
        loss = (taken - target).square().sum(-1).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def _arguments(self, bounds: Tensor) -> Tensor:
        """The value functions that the composer attends over, in its order: [n, tasks, goals, actions]."""
        tasks = self.values.tasks(bounds)
        plain = torch.stack([tasks[name] for name in self.composer.names], 1)
        if not self.composer.negation:
            return plain
        negated = algebra.negation(plain, tasks[MINIMUM][:, None], tasks[MAXIMUM][:, None])
        return torch.cat([plain, negated], 1)
