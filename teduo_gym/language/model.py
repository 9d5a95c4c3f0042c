"""What we ask of a language model: text in, numbers or text out."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray


@runtime_checkable
class LanguageModel(Protocol):
    @property
    def name(self) -> str:
        """Names the model, so that its saved answers are never taken for another's."""

    def log_likelihoods(self, prompts: Sequence[str], continuations: Sequence[str]) -> NDArray[np.float64]:
        """log P(continuation | prompt) in nats, with shape [prompts, continuations].

        A continuation brings its own leading space: the prompt "The sky is" goes with " blue".
        """

    def generate(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        """The greedy continuation of each prompt, without the prompt."""


def open_model(model: str | LanguageModel) -> LanguageModel:
    """The back end for a Hugging Face name or folder. Nothing is loaded until the first question."""
    if not isinstance(model, str):
        return model
    from teduo_gym.language.local import LocalModel

    return LocalModel(model)
