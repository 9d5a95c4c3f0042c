"""The paper's proxy reward model (appendix B.3), which labels what the judge's budget does not cover."""

from collections.abc import Mapping

import torch
from torch import nn

from teduo_gym.world.events import DESCRIPTIONS, Event

HIDDEN, EPOCHS = 32, 150


def diverse(descriptions: list[int], count: int) -> list[int]:
    """Descriptions that differ from each other in as many facts as possible."""
    chosen = [min(descriptions)]
    while len(chosen) < count:
        chosen.append(max(descriptions, key=lambda new: min((new ^ old).bit_count() for old in chosen)))
    return chosen


def fit_proxy(answers: Mapping[int, bool]) -> list[bool]:
    """A verdict on every description, from a small network fitted to the judge's answers.

    A description is a few flags, so the paper's convolution is not needed.
    """
    flags = (torch.arange(DESCRIPTIONS)[:, None] >> torch.arange(len(Event)) & 1).float()
    inputs, wanted = flags[list(answers)], torch.tensor(list(answers.values()), dtype=torch.float32)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = nn.Sequential(
            nn.Linear(len(Event), HIDDEN), nn.ReLU(), nn.Dropout(0.1), nn.Linear(HIDDEN, 1)
        )
        optimizer = torch.optim.Adam(network.parameters(), lr=0.02, weight_decay=1e-3)
        for _ in range(EPOCHS):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(network(inputs)[:, 0], wanted).backward()
            optimizer.step()
    return (network.eval()(flags)[:, 0] > 0).tolist()
