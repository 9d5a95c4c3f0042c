"""A small student's weights at one moment, in NumPy. On a few dozen tokens, PyTorch is mostly overhead."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.agents.teduo.student.decoding import write_plans
from teduo_gym.agents.teduo.student.llama import Llama

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Floats = NDArray[np.float32]
BLOCK = 64  # columns. BLAS multiplies by so narrow a matrix without repacking it first


@dataclass(frozen=True, eq=False)
class Snapshot:
    tokenizer: Tokenizer
    embeddings: Floats
    llama: Llama  # with its matrices `in_blocks`
    head: Floats
    plan_ids: list[int]
    longest: int  # plan, in words

    def answer(
        self, prompts: Sequence[str], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        tokens = [self.tokenizer.encode(prompt, add_special_tokens=False).ids for prompt in prompts]
        return write_plans(lambda group: _Draft(self, group), tokens, temperatures, rngs, self.longest)


def in_blocks(matrix: Floats) -> Floats:
    """A linear layer's (outputs, inputs) as (blocks, inputs, outputs of a block)."""
    blocks = matrix.reshape(-1, math.gcd(len(matrix), BLOCK), matrix.shape[1])
    return np.ascontiguousarray(blocks.transpose(0, 2, 1))


class _Draft:
    """Some prompts and their plans so far, end to end with no padding. It is its own passes' `Kernels`."""

    def __init__(self, model: Snapshot, prompts: Sequence[list[int]]) -> None:
        self._model, self._llama = model, model.llama
        lengths = np.array([len(prompt) for prompt in prompts])
        layers, _, _, (_, shared), rates = model.llama
        places = lengths.max() + model.longest
        self._memory = np.empty((len(layers), len(prompts), 2 * shared, places, 2 * len(rates)), np.float32)
        self._owners = np.repeat(np.arange(len(prompts)), lengths)
        self._places = np.concatenate([np.arange(length) for length in lengths])
        self._read(list(chain(*prompts)), ends=lengths.cumsum() - 1)

    def extend(self, kept: list[int], words: list[int]) -> None:
        ends = self._ends[kept]
        self._owners, self._places = self._owners[ends], self._places[ends] + 1
        self._read([self._model.plan_ids[word] for word in words], ends=np.arange(len(kept)))

    def _read(self, tokens: list[int], ends: NDArray[np.intp]) -> None:
        angles = self._places.astype(np.float32)[:, None, None] * self._llama.rates
        self._turns, self._ends = np.cos(angles) + 1j * np.sin(angles), ends
        self.logits = self._llama.run(self._model.embeddings[tokens], ends, self) @ self._model.head.T

    def times(self, x: Floats, matrix: Floats) -> Floats:
        return (x @ matrix).transpose(1, 0, 2).reshape(len(x), -1)

    def unit(self, x: Floats) -> Floats:
        return x / np.sqrt(np.vecdot(x, x)[:, None] + self._llama.least**2)

    def attend(self, heads: Floats, depth: int) -> Floats:
        heads = heads.reshape(len(heads), -1, self._memory.shape[-1])
        heads.view(np.complex64)[:, : sum(self._llama.heads)] *= self._turns
        return _attend(heads, self._owners, self._places, self._memory[depth])

    def gated(self, neurons: Floats) -> Floats:
        width = neurons.shape[1] // 2
        halves = neurons[:, :width] / 2
        return halves * (1 + np.tanh(halves)) * neurons[:, width:]  # SiLU, in a form that cannot overflow


@njit(cache=True, fastmath=True)
def _attend(heads: Floats, owners: NDArray[np.intp], places: NDArray[np.intp], memory: Floats) -> Floats:
    """`heads` is (tokens, heads, size). Keys and values go to `memory`: (owners, their heads, places, size)."""
    shared, size = memory.shape[1] // 2, memory.shape[3]
    asking, scale = heads.shape[1] - 2 * shared, np.float32(size**-0.5)
    attended = np.zeros((len(heads), asking, size), np.float32)
    weights = np.empty(memory.shape[2], np.float32)
    for token in range(len(heads)):
        own, seen = memory[owners[token]], places[token] + 1
        for head in range(2 * shared):
            for unit in range(size):
                own[head, seen - 1, unit] = heads[token, asking + head, unit]
        for head in range(asking):
            key, top, total = head * shared // asking, np.float32(-1e30), np.float32(0)
            for place in range(seen):
                score = np.float32(0)
                for unit in range(size):
                    score += heads[token, head, unit] * own[key, place, unit]
                weights[place], top = score, max(top, score)
            for place in range(seen):
                weights[place] = np.exp((weights[place] - top) * scale)
                total += weights[place]
            for place in range(seen):
                share = weights[place] / total
                for unit in range(size):
                    attended[token, head, unit] += share * own[shared + key, place, unit]
    return attended.reshape(len(heads), -1)
