"""The transformers back end: any Hugging Face causal model, run in this process."""

import copy
import inspect
import os
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Cache

from teduo_gym.core.errors import ModelError
from teduo_gym.models.devices import best_device, best_dtype
from teduo_gym.models.loading import load_causal

Tokens = tuple[int, ...]

BATCH = 32
PREAMBLES_KEPT = 16


class LocalModel:
    """A `LanguageModel` by Hugging Face name or folder, loaded at the first question.

    The lines that open all the prompts of a call, which are usually few-shot examples, go through
    the model once. Their keys and values are kept for later calls.
    """

    def __init__(self, name: str, dtype: torch.dtype | None = None) -> None:
        self.name = name
        self.device = best_device()
        self.dtype = dtype or best_dtype(self.device)
        self._preambles: OrderedDict[Tokens, Any] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalModel, (self.name, self.dtype)  # a worker process loads its own weights

    @torch.inference_mode()
    def log_likelihoods(self, prompts: Sequence[str], continuations: Sequence[str]) -> NDArray[np.float64]:
        scores = np.zeros((len(prompts), len(continuations)))
        if not scores.size:
            return scores
        heads = [self._encode(prompt) for prompt in prompts]
        tails = [tuple(self._tokenizer.encode(text, add_special_tokens=False)) for text in continuations]
        self._check_length(max(map(len, heads)) + max(map(len, tails)))
        shared = os.path.commonprefix(list(prompts))  # noqa: RUF071
        preamble = _common_start([self._encode(shared[: shared.rfind("\n") + 1]), *(h[:-1] for h in heads)])

        # A continuation's last token is only looked up, so all one-token answers share a row.
        wanted = {
            (i, j): head[len(preamble) :] + tail[:-1]
            for i, head in enumerate(heads)
            for j, tail in enumerate(tails)
            if tail
        }
        rows: list[Tokens] = []
        readers: list[list[tuple[int, int]]] = []
        for pair, tokens in sorted(wanted.items(), key=lambda item: item[1], reverse=True):
            if not rows or rows[-1][: len(tokens)] != tokens:
                rows.append(tokens)
                readers.append([])
            readers[-1].append(pair)

        skipped = min(map(len, heads)) - 1 - len(preamble)
        for start in range(0, len(rows), BATCH):
            batch = slice(start, start + BATCH)
            log_probs = self._forward(preamble, rows[batch], skipped)
            for row, pairs in zip(log_probs, readers[batch], strict=True):
                for i, j in pairs:
                    first = len(heads[i]) - 1 - len(preamble) - skipped
                    scores[i, j] = row[range(first, first + len(tails[j])), tails[j]].sum().item()
        return scores

    @torch.inference_mode()
    def generate(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        answers = []
        for prompt in prompts:
            tokens = torch.tensor([self._encode(prompt)], device=self.device)
            self._check_length(tokens.shape[1] + max_tokens)
            output = self._model.generate(
                tokens,
                attention_mask=torch.ones_like(tokens),
                max_new_tokens=max_tokens,
                do_sample=False,
                pad_token_id=self._tokenizer.eos_token_id,
            )
            answers.append(self._tokenizer.decode(output[0, tokens.shape[1] :], skip_special_tokens=True))
        return answers

    def _forward(self, preamble: Tokens, rows: list[Tokens], skipped: int) -> torch.Tensor:
        """Next-token log-probabilities, [rows, positions after the first `skipped`, vocabulary]."""
        past = self._past(preamble)
        if past is None:
            rows, skipped = [preamble + row for row in rows], skipped + len(preamble)
        else:
            past = copy.deepcopy(past)  # the model appends to it
            past.batch_repeat_interleave(len(rows))
        width = max(map(len, rows))
        # Padding on the right needs no mask: no real token can attend to it.
        tokens = torch.tensor([row + (0,) * (width - len(row)) for row in rows], device=self.device)
        kept = width - skipped
        cached = {self._cache_name: past, "use_cache": past is not None}
        logits = self._model(tokens, **cached, logits_to_keep=kept).logits
        return logits[:, -kept:].float().log_softmax(-1)

    def _past(self, preamble: Tokens) -> Any:
        """The preamble's keys and values, or None where there are none to reuse."""
        if len(preamble) < 2:
            return None
        if preamble not in self._preambles:
            tokens = torch.tensor([preamble], device=self.device)
            parts = self._model(tokens, use_cache=True, logits_to_keep=1).values()
            self._preambles[preamble] = next((part for part in parts if isinstance(part, Cache)), None)
            if len(self._preambles) > PREAMBLES_KEPT:
                self._preambles.popitem(last=False)
        self._preambles.move_to_end(preamble)
        return self._preambles[preamble]

    def _encode(self, text: str) -> Tokens:
        # Text that spells a control token, such as "<|im_end|>", stays text.
        tokens = self._tokenizer.encode(text, split_special_tokens=True)
        start = self._tokenizer.bos_token_id
        return tuple(tokens or [self._tokenizer.eos_token_id if start is None else start])

    def _check_length(self, tokens: int) -> None:
        if tokens > (limit := getattr(self._model.config, "max_position_embeddings", tokens)):
            raise ModelError(
                f"A prompt and its answer take {tokens} tokens, and {self.name!r} holds {limit}. "
                "Shorten the prompt, or choose a model with a longer context."
            )

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        tokenizer, model = load_causal(self.name, dtype=self.dtype)
        return tokenizer, model.to(self.device)

    @cached_property
    def _cache_name(self) -> str:
        # transformers renamed this argument during version 5.
        return "cache" if "cache" in inspect.signature(self._model.forward).parameters else "past_key_values"

    @property
    def _tokenizer(self) -> Any:
        return self._loaded[0]

    @property
    def _model(self) -> Any:
        return self._loaded[1]


def _common_start(sequences: list[Tokens]) -> Tokens:
    first, last = min(sequences), max(sequences)
    return first[: next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))]
