"""A model's answers, remembered, so that no question is asked twice."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from teduo_gym.language.model import LanguageModel, open_model


class Answers:
    """Asks a model for log-likelihoods. A remembered answer does not load it, or even import torch.

    Each answer is filed under a digest of the question's whole text, so a reworded prompt is asked afresh.
    """

    def __init__(self, model: str | LanguageModel, known: dict[str, list[float]] | None = None) -> None:
        self.name = model if isinstance(model, str) else model.name
        self.known = known if known is not None else {}
        self._model = model

    def ask(self, prompts: Sequence[str], continuations: Sequence[str]) -> NDArray[np.float64]:
        """log P(continuation | prompt), with shape [prompts, continuations]."""
        key = hashlib.sha256(json.dumps([prompts, continuations]).encode()).hexdigest()[:20]
        if len(self.known.get(key, ())) != len(prompts) * len(continuations):
            self._model = open_model(self._model)
            self.known[key] = self._model.log_likelihoods(prompts, continuations).round(2).ravel().tolist()
        return np.reshape(self.known[key], (len(prompts), len(continuations)))
