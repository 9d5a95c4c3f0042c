"""The model that links words to an env's names: "crimson" to red, "extinguish" to unlit.

A classifier guesses the senses of a phrase, and those of a name. A second network weighs their overlap against
the pretrained encoder's likeness and the spelling, which are all there is to go by for words outside the corpus.
"""

from __future__ import annotations

import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.language import weights
from teduo_gym.language.encoder import Encoder, Weights, softmax
from teduo_gym.language.words import stem

OBJECT, ORDINARY, GONE, CHANGED, HELD = "object", "ordinary", "gone", "changed", "held"
"""Names of our own: any object; an adjective that picks nothing out; three ends of a verb that are no state."""

BUCKETS = 1024  # for hashed runs of three letters
AKIN = 0.5  # the cosine from which two words are of one subject, as "feed" and "hungry" are
REMEMBERED = 4096  # phrases


class Use(Enum):
    """How a phrase is used. The value is the classifier's head for the names that it may stand for."""

    NOUN = "kinds"
    ADJECTIVE = "traits"
    VERB = "results"


class Guess(NamedTuple):
    """What the models make of one phrase. The last sense of each head is "none of these"."""

    text: str
    vector: NDArray[np.float32]
    senses: dict[str, NDArray[np.float32]]  # by `Use.name` as a phrase, and by `Use.value` as a name
    is_word: bool  # whether the encoder has each of its words whole
    taught: frozenset[str]  # the heads that were trained on this very phrase


def _trigrams(phrase: str) -> set[str]:
    return {f" {phrase} "[i : i + 3] for i in range(len(phrase))}


def describe(encoder: Encoder, phrases: Sequence[str]) -> NDArray[np.float32]:
    """The classifier's input: the encoder's vector, and then the spelling."""
    spelling = np.zeros((len(phrases), BUCKETS), np.float32)
    for row, phrase in zip(spelling, phrases, strict=True):
        runs = _trigrams(phrase)
        row[[zlib.crc32(run.encode()) % BUCKETS for run in runs]] = max(len(runs), 1) ** -0.5
    return np.hstack([encoder.embed(phrases), spelling])


def forward(w: Weights, name: str, inputs: Any, heads: Iterable[str]) -> dict[str, Any]:
    """One hidden layer, on NumPy or PyTorch."""
    hidden = (inputs @ w[name] + w[f"{name}.bias"]).clip(min=0)
    return {head: hidden @ w[head].T + w[f"{head}.bias"] for head in heads}


HEADS = [head for use in Use for head in (use.name, use.value)]


def guess(
    w: Weights,
    taught: Mapping[str, Container[str]],
    encoder: Encoder,
    phrases: Sequence[str],
    inputs: NDArray[np.float32],
) -> list[Guess]:
    """`taught` holds the phrases that each head was trained on."""
    odds = {head: softmax(logits) for head, logits in forward(w, "classifier", inputs, HEADS).items()}
    return [
        Guess(
            phrase,
            inputs[i, :-BUCKETS],
            {head: odds[head][i] for head in HEADS},
            all(word in encoder.known for word in phrase.split()),
            frozenset(head for head in HEADS if phrase in taught[head]),
        )
        for i, phrase in enumerate(phrases)
    ]


def evidence(phrase: Guess, name: Guess, use: Use) -> list[float]:
    """What the second network sees of a pair."""
    said, named = phrase.senses[use.name], name.senses[use.value]
    overlap = float(said[:-1] @ named[:-1])
    ours, theirs = _trigrams(phrase.text), _trigrams(name.text)
    pairs = [(stem(a), stem(b)) for a in phrase.text.split() for b in name.text.split()]
    return [
        np.log(overlap + 1e-4) / 4,
        overlap,
        overlap / said.max(),
        said.max(),
        np.sort(said)[-4:].sum(),
        named.max(),
        said[-1],
        named[-1],
        2 * float(phrase.vector @ name.vector),
        len(ours & theirs) / len(ours | theirs),
        max(len(commonprefix(pair)) / max(map(len, pair)) for pair in pairs),  # noqa: RUF071
        any(a != b and (a.endswith(b) or b.endswith(a)) for a, b in pairs),  # "unlit", "deactivate"
        phrase.is_word,
        use.name in phrase.taught,
        use.value in name.taught,
        (use.name in phrase.taught and use.value in name.taught) * np.cbrt(overlap / said.max()),
        " " in phrase.text,
        name.text in (OBJECT, ORDINARY, GONE, CHANGED, HELD),
        *(use is each for each in Use),
    ]


class Linker:
    def __init__(self, encoder: Encoder, path: Path) -> None:
        self._weights, notes = weights.load(path)
        self._encoder, self._taught = encoder, {head: set(notes["taught"][head]) for head in HEADS}
        self._guesses: dict[str, Guess] = {}
        self.chances = lru_cache(1 << 14)(self._chances)

    def may_bring(self, verb: str, result: str, context: tuple[str, ...]) -> bool:
        """Whether a verb that is not linked to a result may mean it all the same, for a thing with these names.

        It may if it is akin to one of them, or if too little is known of the verb or the result to set them apart.
        """
        said, *named = self._guess(verb, result, *context)
        if Use.VERB.name not in said.taught or any(said.vector @ name.vector >= AKIN for name in named):
            return True
        senses = said.senses[Use.VERB.name]
        return Use.VERB.value not in named[0].taught and senses[-1] < senses.max()

    def _chances(self, phrase: str, names: tuple[str, ...], use: Use) -> list[float]:
        """That the phrase stands for each name. It is lower for a loose word than for a close one."""
        if not names:
            return []
        said, *named = self._guess(phrase, *names)
        facts = np.array([evidence(said, name, use) for name in named], np.float32)
        return softmax(forward(self._weights, "judge", facts, ["link"])["link"])[:, 1].tolist()

    def _guess(self, *phrases: str) -> list[Guess]:
        known = self._guesses = self._guesses if len(self._guesses) < REMEMBERED else {}
        if new := [phrase for phrase in phrases if phrase not in known]:
            guesses = guess(self._weights, self._taught, self._encoder, new, describe(self._encoder, new))
            known.update(zip(new, guesses, strict=True))
        return [known[phrase] for phrase in phrases]
