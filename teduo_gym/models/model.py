"""What we ask of a language model: text in, numbers or text out."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from teduo_gym.models import vllm
from teduo_gym.models.engine import Engine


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
    """The back end for a name: a server's URL, `vllm:NAME`, or a Hugging Face name or folder.

    Nothing is loaded or sent until the first question.
    """
    if not isinstance(model, str):
        return model
    if engine := open_engine(model):
        return engine
    from teduo_gym.models.local import LocalModel

    return LocalModel(model)


def saved_model(name: str) -> str | LanguageModel:
    """For `open_model`, a name that was read from a file. Its server is asked only if the user allows it."""
    return open_engine(name, saved=True) or name


def open_engine(name: str, saved: bool = False) -> Engine | None:
    """The server or the vLLM model that `name` stands for, if it is either."""
    if name.startswith(vllm.PREFIX):
        return vllm.VllmModel(name, saved)
    if "://" in name:
        from teduo_gym.models.server import ServerModel

        return ServerModel(name, saved)
    return None
