"""The language model that step 3 fine-tunes: a prompt in, a short plan out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.nn import functional

from teduo_gym.abstraction import describers
from teduo_gym.agents.teduo.prompting import END, PLAN_WORDS, Answer, Example, longest_plan
from teduo_gym.agents.teduo.student.decoding import GROUP, write_plans
from teduo_gym.agents.teduo.student.folding import Padded, fold
from teduo_gym.agents.teduo.student.llama import Layer, is_plain_llama
from teduo_gym.agents.teduo.student.narrowing import Narrowing, narrow
from teduo_gym.agents.teduo.student.settings import Finetuning, stored_settings
from teduo_gym.agents.teduo.student.snapshot import Snapshot, in_blocks
from teduo_gym.core import files
from teduo_gym.core.errors import ModelError
from teduo_gym.models.devices import best_device, best_dtype
from teduo_gym.models.loading import load_causal

HEAD_SCALE = 0.3  # the pretrained output rows start far too sure of themselves on this task
ROWS = 32  # oneDNN compiles a kernel for each shape of matrix, so the places read are rounded up to this
SMALL = 20_000_000  # weights in the layers. Up to here a CPU answers quickly, and a copy costs little


class Row(NamedTuple):
    """An example as the model takes it."""

    tokens: list[int]  # the prompt, and the plan but for its end
    words: dict[int, int]  # for some tokens' positions, what to predict there, as its place in PLAN_WORDS


class Student(nn.Module):
    """A causal model with LoRA adapters. No token is added to its vocabulary.

    Two more small tables are trained: corrections to the embeddings of the words that prompts use, and
    the output rows of the plan's words. Logits are computed for those few words only.
    """

    def __init__(
        self,
        settings: Finetuning,
        dtype: torch.dtype = torch.float32,
        word_ids: Sequence[int] = (),
        narrowing: Narrowing | None = None,
        texts: Sequence[str] = (),
    ) -> None:
        """Without `word_ids`, the trained embeddings are those of the compact description's words and of `texts`."""
        super().__init__()
        self.settings, self.narrowing = settings, narrowing
        self.tokenizer, model = load_causal(settings.model, dtype=dtype, **settings.depth)
        needs_stock = settings.low_memory or settings.lora_dropout or settings.prompt in ("listing", "paper")
        self._is_lean = is_plain_llama(model.config) and not needs_stock
        if settings.low_memory:
            if not model.supports_gradient_checkpointing:
                raise ModelError(f"{settings.model} cannot checkpoint its gradients. Give --no-low-memory.")
            model.activation_checkpointing_enable({"use_reentrant": False})
            model.disable_input_require_grads()  # the corrections to the embeddings see to that
        self.plan_ids = [self._encode([f" {word}"])[0][0] for word in PLAN_WORDS]
        if len(set(self.plan_ids)) < len(PLAN_WORDS):
            raise ModelError(
                f"{settings.model}'s tokenizer cannot tell {PLAN_WORDS} apart. Choose another model."
            )
        words = [*describers.FIRST_WORDS, ":", *(f" {word}" for word in describers.WORDS), *texts]
        self.word_ids = list(word_ids) or sorted(
            {token for tokens in self._encode(words) for token in tokens} | set(self.plan_ids)
        )

        head = model.get_output_embeddings().weight[self.plan_ids].detach()
        head = narrow(model.base_model, head, narrowing) if narrowing else head
        self.is_small = self._is_lean and model.base_model.num_parameters(exclude_embeddings=True) <= SMALL
        embedding = model.get_input_embeddings().weight
        slots = torch.zeros(len(embedding), dtype=torch.long)
        slots[self.word_ids] = torch.arange(1, len(self.word_ids) + 1)
        self.slots: Tensor
        self.register_buffer("slots", slots, persistent=False)
        self.corrections = nn.Embedding(
            len(self.word_ids) + 1, embedding.shape[1], padding_idx=0, dtype=dtype
        )
        nn.init.zeros_(self.corrections.weight)
        self.head = nn.Parameter(head * HEAD_SCALE)
        lora = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,
            lora_dropout=settings.lora_dropout,
            target_modules="all-linear",
        )
        self.backbone = get_peft_model(model.base_model, lora, autocast_adapter_dtype=False)
        self._embedding = self.backbone.get_input_embeddings()
        self.to(best_device())

    def forward(self, tokens: Tensor, read: Tensor) -> Tensor:
        """Logits over `PLAN_WORDS` at the flat places `read`. Padding is on the right, so it needs no mask."""
        inputs = self.embed(tokens)
        if self._is_lean:
            llama = fold(self.backbone)
            states = llama.run(inputs.flatten(0, 1), read, Padded(llama, tokens.shape[1]))
        else:
            output = self.backbone(inputs_embeds=inputs, use_cache=False)
            states = output.last_hidden_state.flatten(0, 1)[read]
        return functional.linear(states, self.head).float()

    def embed(self, tokens: Tensor) -> Tensor:
        return self._embedding(tokens) + self.corrections(self.slots[tokens])

    def tokenize(self, examples: Sequence[Example]) -> list[Row]:
        rows, prompts = [], self.tokenizer([example.prompt for example in examples], add_special_tokens=False)
        for number, (prompt, example) in enumerate(zip(prompts["input_ids"], examples, strict=True)):
            plan = [PLAN_WORDS.index(word) for word in (*example.plan.split(), END)]
            words = {prompts.char_to_token(number, at): PLAN_WORDS.index(word) for at, word in example.asides}
            tokens = prompt + [self.plan_ids[word] for word in plan[:-1]]
            rows.append(Row(tokens, words | dict(enumerate(plan, len(prompt) - 1))))
        return rows

    def loss(self, rows: Sequence[Row]) -> Tensor:
        """The mean negative log-likelihood of a row's words."""
        width = max(len(row.tokens) for row in rows)
        tokens = self.tensor([row.tokens + [0] * (width - len(row.tokens)) for row in rows])
        read = [number * width + column for number, row in enumerate(rows) for column in row.words]
        logits = self(tokens, self.tensor(read + [0] * (-len(read) % ROWS)))
        wanted = self.tensor([word for row in rows for word in row.words.values()])
        return functional.cross_entropy(logits[: len(read)], wanted, reduction="sum") / len(rows)

    def answer(
        self, prompts: Sequence[str], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        """Through transformers, on the model's device."""
        group = GROUP // 2 if self.settings.low_memory else GROUP  # a large model's attention cache is large
        longest = longest_plan(self.settings.prompt)
        return write_plans(partial(_Draft, self), self._encode(prompts), temperatures, rngs, longest, group)

    @torch.no_grad()
    def answerer(self) -> Answer:
        """The quickest way to answer. A small student's keeps the weights of this moment."""
        if not self.is_small:
            return self.eval().answer
        llama = fold(self.backbone)
        layers = [Layer(*(in_blocks(_array(matrix)) for matrix in layer)) for layer in llama.layers]
        embeddings = _array(self._embedding.weight)
        embeddings[self.word_ids] += _array(self.corrections.weight[1:])
        return Snapshot(
            self.tokenizer.backend_tokenizer,
            embeddings,
            llama._replace(layers=layers, norm=_array(llama.norm), rates=_array(llama.rates)),
            _array(self.head),
            self.plan_ids,
            longest_plan(self.settings.prompt),
        ).answer

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def weights(self, prefix: str = "", dtype: torch.dtype = torch.float32) -> files.Arrays:
        return {prefix + name: _array(weight, dtype) for name, weight in self.trained().items()}

    @torch.no_grad()
    def set_weights(self, arrays: files.Arrays, prefix: str = "") -> None:
        for name, weight in self.trained().items():
            weight.copy_(torch.tensor(arrays[prefix + name]))

    def save(self, path: Path) -> None:
        arrays = self.weights(dtype=torch.float16)
        arrays |= self.narrowing.arrays() if self.narrowing else {}
        notes = {"settings": asdict(self.settings), "words": self.word_ids}
        files.write_arrays(path, "student", arrays, notes)

    @classmethod
    def load(cls, path: Path, dtype: torch.dtype | None = None) -> Student:
        arrays, notes = files.read_arrays(path, "student")
        settings = stored_settings(notes)
        dtype = dtype or (best_dtype(best_device()) if settings.low_memory else torch.float32)
        with torch.random.fork_rng():  # initialising the adapters must not disturb the caller's draws
            student = cls(settings, dtype, notes["words"], Narrowing.among(arrays))
        if not set(student.plan_ids) <= set(student.word_ids):
            raise ModelError(
                f"{student.settings.model} is not the model that {path} was trained from. Restore it."
            )
        student.set_weights(arrays)
        return student

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False)["input_ids"]

    def tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self.head.device)


def _array(tensor: Tensor, dtype: torch.dtype = torch.float32) -> np.ndarray:
    return tensor.detach().to("cpu", dtype, copy=True).numpy()


class _Draft:
    """Some prompts, padded on the left, and their plans so far, in transformers' attention cache."""

    def __init__(self, student: Student, prompts: Sequence[list[int]]) -> None:
        width = max(map(len, prompts))
        padded = student.tensor([[-1] * (width - len(prompt)) + prompt for prompt in prompts])
        self._student, self._mask = student, padded >= 0
        self._read(padded.clamp(min=0), None)

    def extend(self, kept: list[int], words: list[int]) -> None:
        student = self._student
        if len(kept) < len(self._mask):
            self._cache.batch_select_indices(student.tensor(kept))
        self._mask = functional.pad(self._mask[kept], (0, 1), value=True)
        self._read(student.tensor([[student.plan_ids[word]] for word in words]), self._cache)

    @torch.inference_mode()
    def _read(self, tokens: Tensor, cache: Any) -> None:
        output = self._student.backbone(
            inputs_embeds=self._student.embed(tokens),
            attention_mask=self._mask,
            position_ids=(self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
            cache=cache,
            use_cache=True,
        )
        self._cache: Any = output.cache
        self.logits = _array(functional.linear(output.last_hidden_state[:, -1], self._student.head))
