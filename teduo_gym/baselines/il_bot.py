"""BabyAI-IL-bot (appendix B.6): an attention GRU, a CNN with FiLM and an LSTM that imitate step 2."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from teduo_gym.baselines.lessons import Material
from teduo_gym.baselines.network import Sizes
from teduo_gym.baselines.neural import Learner
from teduo_gym.baselines.replay import Encoded, Replay

AT_ONCE = 16  # demonstrations in one pass; a larger batch adds up the gradients of several
PADDING = -100  # the target that `cross_entropy` skips


@dataclass(frozen=True)
class Preset:
    sizes: Sizes
    batch_size: int  # demonstrations
    recurrence: int  # steps that gradients flow back through
    learning_rate: float


CPU = Preset(Sizes(memory=64), batch_size=6, recurrence=80, learning_rate=2e-3)
PAPER = Preset(
    Sizes(channels=128, instruction=256, features=256, memory=2028),  # sic; BabyAI's largest has 2048
    batch_size=768,
    recurrence=80,
    learning_rate=5e-5,
)


class ILBot(Learner):
    """Given whole grids, it also sees every far door and object. Given partial views, it has only its LSTM."""

    def __init__(
        self,
        material: Material,
        *,
        abstracted: bool = False,
        preset: Preset = CPU,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        reader = material.reader if abstracted else None
        super().__init__(preset.sizes, reader, material.rules, learning_rate or preset.learning_rate, seed)
        self.optimizer = torch.optim.Adam(self.policy.actor.parameters(), fused=True)
        self._replay = Replay(material.demonstrations(), self.policy.row_format, self.rng, reuse=2)
        self._batch_size, self._recurrence = batch_size or preset.batch_size, preset.recurrence

    def _update(self) -> float:
        batch = self._replay.lessons(self._batch_size)
        steps, total = sum(len(lesson.actions) for lesson in batch), 0.0
        self.optimizer.zero_grad()
        for first in range(0, len(batch), AT_ONCE):
            loss = self._loss(batch[first : first + AT_ONCE]) / steps
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(self.policy.actor.parameters(), 1.0)
        self.optimizer.step()
        return total

    def _loss(self, batch: list[Encoded]) -> torch.Tensor:
        actor = self.policy.actor
        encoded = actor.encoder(torch.from_numpy(np.concatenate([lesson.rows for lesson in batch])))
        features = pad_sequence(encoded.split([len(lesson.rows) for lesson in batch]), batch_first=True)
        actions = pad_sequence([torch.tensor(lesson.actions) for lesson in batch], True, PADDING)
        scores, memory = [], actor.blank_memory(len(batch))
        for stretch in features.split(self._recurrence, dim=1):
            scored, memory = actor(stretch, (memory[0].detach(), memory[1].detach()))
            scores.append(scored)
        return cross_entropy(torch.cat(scores, 1).flatten(0, 1), actions.flatten(), reduction="sum")
