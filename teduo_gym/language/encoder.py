"""MiniLM, a small BERT. The same lines run on NumPy to read and on PyTorch to train."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers.models import WordPiece

from teduo_gym.language import weights

LAYERS, HEADS = 12, 12
TAGGER_LAYERS = 8  # the first ones; with fewer, a training of the same length sees more goals
MATRICES = ("attend", "mix", "widen", "narrow")
ADAPTED = [f"{layer}.{matrix}" for layer in range(TAGGER_LAYERS) for matrix in MATRICES]
BATCH_PIECES = 1024
UNKNOWN = "[UNK]"

Weights = Mapping[str, Any]


class Backend(NamedTuple):
    """The operations that NumPy and PyTorch spell differently."""

    affine: Callable[[Any, Any, Any], Any]  # bias + inputs @ matrix
    normalize: Callable[[Any, Any, Any], Any]
    gelu: Callable[[Any], Any]
    softmax: Callable[[Any], Any]


def softmax(logits: NDArray[Any]) -> NDArray[Any]:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


NUMPY = Backend(
    affine=lambda bias, x, matrix: x @ matrix + bias,
    normalize=lambda x, gain, bias: (x - x.mean(-1)[:, None]) / (x.std(-1)[:, None] + 1e-6) * gain + bias,
    gelu=lambda x: 0.5 * x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x))),
    softmax=softmax,
)


def encode(w: Weights, pieces: Any, marks: Any = None, backend: Backend = NUMPY) -> Any:
    """A vector for each word piece: [texts, length] → [texts, length, width].

    The tagger adds `marks` to the input, and while it trains, `w` holds its LoRA adapters apart.
    """

    def linear(x: Any, name: str) -> Any:
        y = backend.affine(w[f"{name}.bias"], x, w[name])
        return backend.affine(y, x @ w[f"{name}.down"], w[f"{name}.up"]) if f"{name}.up" in w else y

    def normalize(x: Any, name: str) -> Any:
        return backend.normalize(x, w[f"{name}.gain"], w[f"{name}.shift"])

    texts, length = pieces.shape
    x = w["pieces"][pieces] + w["positions"][:length]
    x = normalize(x.reshape(texts * length, -1), "pieces")
    if marks is not None:
        x = x + w["marks"][marks.reshape(-1)]
    for layer in range(LAYERS if marks is None else TAGGER_LAYERS):
        attend, mix, widen, narrow = (f"{layer}.{name}" for name in MATRICES)
        heads = linear(x, attend).reshape(texts, length, 3, HEADS, -1).swapaxes(1, 3)
        query, key, value = heads.swapaxes(0, 2).swapaxes(1, 2)  # each [texts, heads, length, width]
        attention = backend.softmax(query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5)
        seen = (attention @ value).swapaxes(1, 2).reshape(x.shape)
        x = normalize(x + linear(seen, mix), mix)
        x = normalize(x + linear(backend.gelu(linear(x, widen)), narrow), narrow)
    return x.reshape(texts, length, -1)


def batches(lengths: Sequence[int], pieces: int = BATCH_PIECES) -> Iterator[list[int]]:
    """Indices of texts of equal length, so that no batch needs padding."""
    by_length = defaultdict(list)
    for index, length in enumerate(lengths):
        by_length[length].append(index)
    for length, indices in by_length.items():
        size = max(1, pieces // length)
        yield from (indices[start : start + size] for start in range(0, len(indices), size))


class Encoder:
    """The pretrained model and its word pieces."""

    def __init__(self, path: Path) -> None:
        self.weights, notes = weights.load(path)
        self.known = {piece: number for number, piece in enumerate(notes["pieces"])}
        cutter = WordPiece(self.known, unk_token=UNKNOWN)
        self.cut = lru_cache(1 << 16)(lambda word: [piece.id for piece in cutter.tokenize(word)])

    @property
    def longest(self) -> int:
        return len(self.weights["positions"])

    def pieces(self, words: Sequence[str]) -> tuple[list[int], list[int]]:
        """The text's pieces, and where each word starts among them."""
        pieces, starts = [self.known["[CLS]"]], []
        for word in words:
            starts.append(len(pieces))
            pieces += self.cut(word)
        return [*pieces, self.known["[SEP]"]], starts

    def embed(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each phrase, as the model was pretrained to give."""
        pieces = [self.pieces(phrase.split())[0] for phrase in phrases]
        vectors = np.empty((len(phrases), self.weights["pieces"].shape[1]), np.float32)
        for rows in batches([len(each) for each in pieces]):
            vectors[rows] = encode(self.weights, np.array([pieces[row] for row in rows])).mean(1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
