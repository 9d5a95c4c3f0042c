"""The goal-conditioned Q-network behind every world value function."""

import numpy as np
import torch
from torch import Tensor, nn

from teduo_gym.agents.nmvn.rooms import ACTIONS
from teduo_gym.core.pixels import TILE_SIZE, Mosaic, Pixels, Scenes, mosaic
from teduo_gym.models.devices import best_dtype

FEATURES = 8  # per tile; the last says how much the tile looks like the goal


def view(scenes: Scenes) -> Mosaic:
    """What the networks see: the whole room in RGB, 56×56.

    Departure: the room is turned so that the agent faces east, as MiniGrid turns its own partial
    view. What is learned for one heading then serves all four.
    """
    return mosaic(scenes.facing_east())


def fast_math() -> torch.autocast:
    """bfloat16 on CPUs that have instructions for it. On others it is emulated, and slower."""
    return torch.autocast("cpu", torch.bfloat16, enabled=best_dtype("cpu") == torch.bfloat16)


class GoalNetwork(nn.Module):
    """Q(s, g, a) of the minimum and the maximum task, from pictures of the room and of the goal.

    Departure: the paper trains a DQN for each goal of each task (section 4.1). One serves here.
    """

    def __init__(self, channels: int = 48, blocks: int = 4) -> None:
        super().__init__()
        self.shape = {"channels": channels, "blocks": blocks}
        self.encoder = nn.Sequential(nn.Linear(TILE_SIZE * TILE_SIZE * 3, 64), nn.ReLU())
        self.features = nn.Linear(64, FEATURES - 1)
        self.identity = nn.Linear(64, 32)
        self.stem = nn.Conv2d(FEATURES, channels, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(channels, channels, 3, padding=1),
                nn.ReLU(inplace=True),
                nn.Conv2d(channels, channels, 3, padding=1),
            )
            for _ in range(blocks)
        )
        self.head = nn.Sequential(nn.Linear(channels, 128), nn.ReLU(), nn.Linear(128, 2 * ACTIONS))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, rooms: Mosaic, goals: Pixels, pursued: Tensor) -> Tensor:
        """[n, k, 2, actions], for k goals in each of n rooms. `pursued` [n, k] indexes `goals`."""
        # Encoding each distinct tile once equals a convolution whose stride is the tile size.
        tiles, targets = self._encode(rooms.tiles), self._encode(goals)
        distance = (self.identity(targets)[:, None] - self.identity(tiles)).square().sum(-1, keepdim=True)
        table = torch.cat([self.features(tiles).expand(len(goals), -1, -1), 3 * torch.exp(-distance)], -1)
        index = pursued[:, :, None, None] * len(tiles) + torch.from_numpy(rooms.layout)[:, None]
        planes = table.flatten(0, 1).index_select(0, index.flatten()).view(-1, *index.shape[2:], FEATURES)
        with fast_math():
            hidden = self.stem(planes.permute(0, 3, 1, 2))
            for block in self.blocks:
                hidden = hidden + block(hidden)
        pooled = nn.functional.max_pool2d(hidden, hidden.shape[2:]).flatten(1)
        return self.head(pooled.float()).view(*pursued.shape, 2, ACTIONS)

    def _encode(self, tiles: Pixels) -> Tensor:
        return self.encoder(torch.from_numpy(tiles.reshape(len(tiles), -1) / np.float32(32)))
