"""The pretrained world value functions: one network, and which goals each task wants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from teduo_gym.agents.nmvn.algebra import Expression, action_values
from teduo_gym.agents.nmvn.network import GoalNetwork, view
from teduo_gym.agents.nmvn.rooms import Integers
from teduo_gym.core import cells, files
from teduo_gym.core.pixels import Pixels, Scenes, tile

CHUNK = 32  # rooms per pass, so that the activations stay in the CPU's cache


def pictures(goals: cells.Cells) -> Pixels:
    return np.stack([tile(goal) for goal in goals.tolist()])


@dataclass(frozen=True)
class WorldValues:
    """Q̄(s, g, a) for each named task (section 2.1).

    Under equation 1, a task's values for one goal depend only on what reaching that goal pays. So
    they equal the maximum task's or the minimum task's, and `wanted` records which.
    """

    network: GoalNetwork
    goals: cells.Cells  # [goals]: the goal buffer, every object that was ever picked up
    names: Sequence[str]  # [tasks]
    wanted: Tensor  # [tasks, goals], Boolean

    @torch.no_grad()
    def bounds(self, scenes: Scenes) -> Tensor:
        """The minimum and the maximum task's values: [n, goals, 2, actions]."""
        goals, every = pictures(self.goals), torch.arange(len(self.goals))
        chunks = (scenes[start : start + CHUNK] for start in range(0, len(scenes), CHUNK))
        values = torch.cat([self.network(view(part), goals, every.expand(len(part), -1)) for part in chunks])
        # The algebra's laws need minimum ≤ maximum, which approximation can miss where the two are equal.
        return values.sort(dim=2).values

    def tasks(self, bounds: Tensor) -> dict[str, Tensor]:
        """Each task's world value function, [..., goals, actions], from `bounds`."""
        minimum, maximum = bounds.unsqueeze(-4).unbind(-2)
        values = torch.where(self.wanted[..., None], maximum, minimum)
        return dict(zip(self.names, values.unbind(-3), strict=True))

    def best_actions(self, bounds: Tensor, expressions: Sequence[Expression]) -> Integers:
        """The greedy action in each room, for that room's expression."""
        tasks, actions = self.tasks(bounds), np.zeros(len(bounds), np.int64)
        for expression in set(expressions):
            rows = [row for row, other in enumerate(expressions) if other == expression]
            actions[rows] = action_values(expression.compose(tasks)[rows]).argmax(-1).numpy()
        return actions

    def objects(self, expression: Expression) -> cells.Cells:
        """The goals that `expression` wants."""
        truths = dict(zip(self.names, self.wanted.float(), strict=True))
        return self.goals[expression.compose(truths).bool().numpy()]

    def save(self, path: Path) -> None:
        arrays = {name: value.numpy() for name, value in self.network.state_dict().items()}
        arrays |= {"goals": self.goals, "wanted": self.wanted.numpy()}
        files.write_arrays(path, "world values", arrays, {"names": list(self.names), **self.network.shape})

    @classmethod
    def load(cls, path: Path) -> WorldValues:
        arrays, notes = files.read_arrays(path, "world values")
        goals, wanted = arrays.pop("goals"), torch.tensor(arrays.pop("wanted"))
        network = GoalNetwork(notes["channels"], notes["blocks"])
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return cls(network, goals, tuple(notes["names"]), wanted)
