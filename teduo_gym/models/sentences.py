"""A frozen, pretrained sentence encoder, for networks that read a goal's own words."""

from functools import cache, lru_cache
from typing import Any

import torch
from torch.nn.functional import layer_norm

from teduo_gym.models.loading import load_pretrained

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def tokenize(name: str, text: str, most: int) -> list[int]:
    return _load(name)[0].encode(text, truncation=True, max_length=most, split_special_tokens=True)


def width(name: str) -> int:
    return 2 * _load(name)[1].config.hidden_size


@lru_cache(maxsize=8192)
@torch.no_grad()
def token_states(name: str, tokens: tuple[int, ...]) -> torch.Tensor:
    """[tokens, width]: each token's own embedding, and its state in the sentence."""
    first, *_, last = _load(name)[1](torch.tensor([tokens]), output_hidden_states=True).hidden_states
    return torch.cat([layer_norm(states[0], states.shape[2:]) for states in (first, last)], 1)


@cache
def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoModel

    with torch.random.fork_rng(devices=[]):  # the first use must not disturb a seeded caller's draws
        return load_pretrained(AutoModel, name)
