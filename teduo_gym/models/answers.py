"""A model's answers, remembered, so that no question is asked twice."""

import hashlib
import json
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core.errors import ModelError
from teduo_gym.models.model import LanguageModel, open_engine, open_model

Scores = NDArray[np.float64]

BATCH = 256


class Answers:
    """Asks a model for log-likelihoods or text. A remembered answer does not load it, or even import torch.

    Each answer is filed under a digest of the question's whole text, so a reworded prompt is asked afresh.
    """

    def __init__(self, model: str | LanguageModel, known: dict[str, list[float]] | None = None) -> None:
        self.name = model if isinstance(model, str) else model.name
        self.known = known if known is not None else {}
        self.written: dict[str, str] = {}
        self.after_batch: Callable[[], None] | None = None
        self._model = (open_engine(model) or model) if isinstance(model, str) else model  # refuses a bad URL

    def ask(self, prompts: Sequence[str], continuations: Sequence[str]) -> Scores:
        """log P(continuation | prompt), with shape [prompts, continuations]."""
        key = _digest([prompts, continuations])
        if len(self.known.get(key, ())) != len(prompts) * len(continuations):
            self._model = open_model(self._model)
            scores = np.asarray(self._model.log_likelihoods(prompts, continuations), float)
            if np.isnan(scores).any():
                raise ModelError(f"The language model {self.name!r} answers NaN. Choose another model.")
            self.known[key] = scores.clip(min=-1000).round(2).ravel().tolist()
        return np.reshape(self.known[key], (len(prompts), len(continuations)))

    def write(self, prompts: Sequence[str], max_tokens: int, whole: Callable[[str], object]) -> list[str]:
        """The first line that the model writes after each prompt.

        Only `whole` lines are remembered, so an empty or cut-off reply is asked for again the next time.
        """
        lines = {prompt: self.written.get(_digest(prompt), "") for prompt in prompts}
        missing = [prompt for prompt, line in lines.items() if not line]
        for start in range(0, len(missing), BATCH):
            batch, self._model = missing[start : start + BATCH], open_model(self._model)
            for prompt, reply in zip(batch, self._model.generate(batch, max_tokens), strict=True):
                lines[prompt] = reply.strip().partition("\n")[0].rstrip()
                if whole(lines[prompt]):
                    self.written[_digest(prompt)] = lines[prompt]
            if self.after_batch:
                self.after_batch()
        return [lines[prompt] for prompt in prompts]

    def next_word(self, prompt: str, words: Sequence[str]) -> Scores:
        """How likely each word is to come next."""
        return self.ask([prompt], [f" {word}" for word in words])[0]


def normalized(scores: Scores) -> Scores:
    """Log-probabilities among these options alone."""
    return scores - np.logaddexp.reduce(scores)


def _digest(question: object) -> str:
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:20]
