"""The NMVN paper's baseline (section 5): one DQN for all missions, from a CNN, a GRU and FiLM.

It learns from scratch and composes nothing. It sees the same pictures as NMVN, and has the same actions.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from teduo_gym.agents.nmvn.missions import words
from teduo_gym.agents.nmvn.network import view
from teduo_gym.agents.nmvn.practice import Batch
from teduo_gym.agents.nmvn.rooms import ACTIONS, Integers
from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.pixels import TILE_SIZE, Scenes

CHANNELS, VOCABULARY = 32, 64
DISCOUNT, LEARNING_RATE, TARGET_EVERY = 0.95, 5e-4, 100


class FiLMNetwork(nn.Module):
    """Q-values [n, actions] from pictures [n, 56, 56, 3] and missions."""

    def __init__(self) -> None:
        super().__init__()
        self.vocabulary: dict[str, int] = {}
        self.embedding = nn.Embedding(VOCABULARY, CHANNELS)
        self.gru = nn.GRU(CHANNELS, CHANNELS, batch_first=True)
        self.film = nn.Linear(CHANNELS, 2 * CHANNELS)
        self.tiles = nn.Linear(TILE_SIZE * TILE_SIZE * 3, CHANNELS)  # a convolution with a tile's stride
        self.trunk = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(CHANNELS * 3 * 3, 128),
            nn.ReLU(),
            nn.Linear(128, ACTIONS),
        )

    def forward(self, pictures: Tensor, missions: Sequence[str]) -> Tensor:
        rows = {sentence: row for row, sentence in enumerate(dict.fromkeys(map(words, missions)))}
        read = torch.stack([self._read(sentence) for sentence in rows])
        scale, shift = self.film(read)[[rows[words(text)] for text in missions], None, None].chunk(2, -1)
        patches = pictures.unflatten(1, (-1, TILE_SIZE)).unflatten(3, (-1, TILE_SIZE)).transpose(2, 3)
        features = self.tiles(patches.flatten(3) / 64)
        return self.trunk((features * (1 + scale) + shift).permute(0, 3, 1, 2))

    def _read(self, sentence: Sequence[str]) -> Tensor:
        """The GRU's last hidden state. A word gets its embedding when it is first met."""
        if not sentence or len({*self.vocabulary, *sentence}) > VOCABULARY:
            raise GoalError(
                f"Cannot read {' '.join(sentence)!r}. Use 1 to {VOCABULARY} distinct words in all."
            )
        tokens = [self.vocabulary.setdefault(word, len(self.vocabulary)) for word in sentence]
        return self.gru(self.embedding(torch.tensor(tokens)))[1][0]


class FiLMDQN:
    """A `Learner` for `teduo_gym.agents.nmvn.practice`.

    The paper gives no settings for it. The batch size and update rate are those of Mnih et al. (2015).
    """

    replay_size, batch_size, update_every = 15_000, 32, 4

    def __init__(self) -> None:
        self.network = FiLMNetwork()
        self.target = copy.deepcopy(self.network).requires_grad_(False)
        self.target.vocabulary = self.network.vocabulary
        self.optimizer = torch.optim.AdamW(self.network.parameters(), LEARNING_RATE, fused=True)
        self.updates = 0

    def perceive(self, scenes: Scenes) -> Tensor:
        return torch.from_numpy(view(scenes).pixels())

    @torch.no_grad()
    def act(self, percepts: Tensor, missions: Sequence[str]) -> Integers:
        return self.network(percepts, missions).argmax(-1).numpy()

    def update(self, batch: Batch) -> float:
        future = self.target(batch.after, batch.missions).amax(-1)
        target = batch.rewards + DISCOUNT * future * (batch.picked == cells.EMPTY)
        taken = self.network(batch.before, batch.missions).gather(1, batch.actions[:, None])[:, 0]
        self.optimizer.zero_grad()
        loss = nn.functional.smooth_l1_loss(taken, target)
        loss.backward()
        self.optimizer.step()
        self.updates += 1
        if self.updates % TARGET_EVERY == 0:
            self.target.load_state_dict(self.network.state_dict())
        return loss.item()
