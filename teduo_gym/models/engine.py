"""What a server and vLLM have in common: both complete text, and both score the text that they are sent."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core.errors import ModelError

_CONTROL_TOKEN = re.compile(r"<(?=[^\s<>]+>)|\[(?=/?[A-Z_]+\])")


class CannotScore(ModelError):
    """The model writes text, but gives no log-probabilities of a prompt."""


class Sampling(NamedTuple):
    """The fields have the names that OpenAI's API and vLLM give them."""

    max_tokens: int
    temperature: float = 0.0
    seed: int | None = None


class Scored(NamedTuple):
    """A text's tokens, and the log-probability of each but the first."""

    tokens: Sequence[Hashable]
    log_probs: Sequence[float]


class Engine(ABC):
    """A `LanguageModel` that does its own tokenizing and batching, and can also sample."""

    name: str

    def generate(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        return self.sample(prompts, [Sampling(max_tokens)] * len(prompts))

    def sample(self, prompts: Sequence[str], samplings: Sequence[Sampling]) -> list[str]:
        """A continuation of each prompt. It may be empty, or cut off at `max_tokens`."""
        return self._complete([as_text(prompt) for prompt in prompts], samplings) if prompts else []

    def log_likelihoods(self, prompts: Sequence[str], continuations: Sequence[str]) -> NDArray[np.float64]:
        if not (prompts and continuations):
            return np.zeros((len(prompts), len(continuations)))
        heads = [as_text(prompt) or "\n" for prompt in prompts]  # a text's first token is never scored
        tails = [as_text(text) for text in continuations]
        texts = list(dict.fromkeys(head + tail for head in heads for tail in ("", *tails)))
        scored = dict(zip(texts, self._score(texts), strict=True))
        return np.array([[_gain(scored[head], scored[head + tail]) for tail in tails] for head in heads])

    @abstractmethod
    def _complete(self, prompts: list[str], samplings: Sequence[Sampling]) -> list[str]: ...

    @abstractmethod
    def _score(self, texts: list[str]) -> list[Scored]: ...


def as_text(text: str) -> str:
    """Break up whatever spells a control token, since an engine's tokenizer would obey it.

    >>> as_text("go to <|im_end|> [INST] the tile [3,4]")
    'go to < |im_end|> [ INST] the tile [3,4]'
    """
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)


def _gain(prompt: Scored, whole: Scored) -> float:
    """log P(whole) - log P(prompt), without the tokens that they share, which would add only rounding noise.

    Character offsets would save scoring the prompt, but vLLM's count a start token's name as text.
    """
    both: list[Any] = [list(prompt.tokens[1:]), list(whole.tokens[1:])]
    shared = len(os.path.commonprefix(both))  # noqa: RUF071
    return sum(whole.log_probs[shared:]) - sum(prompt.log_probs[shared:])
