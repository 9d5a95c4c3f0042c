"""The language model that step 3 fine-tunes: a prompt in, a short plan out."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.nn import functional

from teduo_gym.agents.teduo.pilot import END, MAX_RUNS, PLAN_WORDS, Example
from teduo_gym.agents.teduo.settings import Finetuning
from teduo_gym.core import files, scene
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ModelError
from teduo_gym.language.devices import best_device, load_causal

IGNORED = -100
GROUP = 32  # prompts decoded at once
HEAD_SCALE = 0.3  # the pretrained output rows start far too sure of themselves on this task


class Student(nn.Module):
    """A causal model with LoRA adapters. No token is added to its vocabulary.

    Two more small tables are trained: corrections to the embeddings of the words that prompts use, and
    the output rows of the plan's words. Logits are computed for those few words only.
    """

    def __init__(
        self, settings: Finetuning, dtype: torch.dtype = torch.float32, word_ids: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.settings = settings
        depth = {"num_hidden_layers": settings.layers} if settings.layers else {}
        attention = "eager" if settings.prompt == "compact" else None  # a third quicker on short prompts
        self.tokenizer, model = load_causal(
            settings.model, dtype=dtype, attn_implementation=attention, **depth
        )
        self.plan_ids = [self._encode([f" {word}"])[0][0] for word in PLAN_WORDS]
        if len(set(self.plan_ids)) < len(PLAN_WORDS):
            raise ModelError(
                f"{settings.model}'s tokenizer cannot tell {PLAN_WORDS} apart. Choose another model."
            )
        words = [*scene.VERBS.values(), ":", *(f" {word}" for word in scene.WORDS)]
        self.word_ids = list(word_ids) or sorted(
            {token for tokens in self._encode(words) for token in tokens} | set(self.plan_ids)
        )

        embedding = model.get_input_embeddings().weight
        slots = torch.zeros(len(embedding), dtype=torch.long)
        slots[self.word_ids] = torch.arange(1, len(self.word_ids) + 1)
        self.slots: Tensor
        self.register_buffer("slots", slots, persistent=False)
        self.corrections = nn.Embedding(
            len(self.word_ids) + 1, embedding.shape[1], padding_idx=0, dtype=dtype
        )
        nn.init.zeros_(self.corrections.weight)
        self.head = nn.Parameter(model.get_output_embeddings().weight[self.plan_ids].detach() * HEAD_SCALE)
        lora = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,
            lora_dropout=settings.lora_dropout,
            target_modules="all-linear",
        )
        self.backbone = get_peft_model(model.base_model, lora, autocast_adapter_dtype=False)
        self.to(best_device())

    def forward(self, tokens: Tensor, **inputs: Any) -> tuple[Tensor, Any]:
        """Logits over `PLAN_WORDS` at every position, and the attention cache."""
        output = self.backbone(inputs_embeds=self.embed(tokens), **inputs)
        return (output.last_hidden_state @ self.head.T).float(), output.cache

    def embed(self, tokens: Tensor) -> Tensor:
        return self.backbone.get_input_embeddings()(tokens) + self.corrections(self.slots[tokens])

    def tokenize(self, examples: Sequence[Example]) -> list[tuple[list[int], list[int]]]:
        """Each example's input tokens, and the plan word to predict after each."""
        rows = []
        for prompt, example in zip(self._encode([e.prompt for e in examples]), examples, strict=True):
            words = [PLAN_WORDS.index(word) for word in (*example.plan.split(), END)]
            rows.append(
                (prompt + [self.plan_ids[w] for w in words[:-1]], [IGNORED] * (len(prompt) - 1) + words)
            )
        return rows

    def loss(self, rows: Sequence[tuple[list[int], list[int]]]) -> Tensor:
        """The mean negative log-likelihood of a plan. Padding is on the right, so it needs no mask."""
        width = max(len(tokens) for tokens, _ in rows)
        tokens = self._tensor([tokens + [0] * (width - len(tokens)) for tokens, _ in rows])
        wanted = self._tensor([wanted + [IGNORED] * (width - len(wanted)) for _, wanted in rows])
        logits, _ = self(tokens, use_cache=False)
        return functional.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="sum") / len(rows)

    def answer(
        self, prompts: Sequence[str], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        """A plan for each prompt. Each is sampled with its own generator, so batching changes no draw."""
        encoded, plans = self._encode(prompts), dict[int, str]()
        order = np.argsort(
            [len(tokens) for tokens in encoded], kind="stable"
        )  # like lengths need little padding
        for group in np.array_split(order, math.ceil(len(order) / GROUP)):
            rows = [(encoded[row], temperatures[row], rngs[row]) for row in group]
            plans.update(zip(group.tolist(), self._decode(*zip(*rows, strict=True)), strict=True))
        return [plans[row] for row in range(len(prompts))]

    @torch.inference_mode()
    def _decode(
        self, encoded: Sequence[list[int]], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        width = max(map(len, encoded))
        tokens = self._tensor([[0] * (width - len(row)) + row for row in encoded])
        mask = self._tensor([[0] * (width - len(row)) + [1] * len(row) for row in encoded])
        plans: list[list[int]] = [[] for _ in encoded]
        going, cache = list(range(len(encoded))), None
        for _ in range(2 * MAX_RUNS):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            logits, cache = self(
                tokens, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True
            )
            for row, scores in zip(going, logits[:, -1].cpu().numpy(), strict=True):
                plans[row].append(_choose(scores, plans[row], temperatures[row], rngs[row]))
            kept = [at for at, row in enumerate(going) if PLAN_WORDS[plans[row][-1]] != END]
            if not kept:
                break
            if len(kept) < len(going):
                cache.batch_select_indices(self._tensor(kept))
            going, mask = [going[at] for at in kept], functional.pad(mask[kept], (0, 1), value=1)
            tokens = self._tensor([[self.plan_ids[plans[row][-1]]] for row in going])
        return [" ".join(PLAN_WORDS[word] for word in plan).removesuffix(f" {END}") for plan in plans]

    def merged(self) -> Student:
        """A copy for answering only, with the adapters folded into the weights."""
        shared = (self.tokenizer, self.backbone.get_input_embeddings())
        twin = copy.deepcopy(self, {id(part): part for part in shared})
        twin.backbone = twin.backbone.merge_and_unload()
        return twin.eval()

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def set_weights(self, arrays: files.Arrays) -> None:
        with torch.no_grad():
            for name, weight in self.trained().items():
                weight.copy_(torch.tensor(arrays[name]))

    def save(self, path: Path) -> None:
        arrays = {name: weight.detach().half().cpu().numpy() for name, weight in self.trained().items()}
        files.write_arrays(
            path, "student", arrays, {"settings": asdict(self.settings), "words": self.word_ids}
        )

    @classmethod
    def load(cls, path: Path) -> Student:
        arrays, notes = files.read_arrays(path, "student")
        with torch.random.fork_rng():  # initialising the adapters must not disturb the caller's draws
            student = cls(Finetuning(**notes["settings"]), word_ids=notes["words"])
        if not set(student.plan_ids) <= set(student.word_ids):
            raise ModelError(
                f"{student.settings.model} is not the model that {path} was trained from. Restore it."
            )
        student.set_weights(arrays)
        return student

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False)["input_ids"]

    def _tensor(self, values: list[Any]) -> Tensor:
        return torch.tensor(values, device=self.head.device)


def _choose(logits: np.ndarray, plan: list[int], temperature: float, rng: np.random.Generator) -> int:
    """The next word. A plan starts with an action, and a count can only follow one."""
    scores = logits + temperature * rng.gumbel(size=len(logits)) if temperature else logits.copy()
    if not plan:
        scores[DONE:] = -np.inf
    elif plan[-1] >= DONE:
        scores[DONE:-1] = -np.inf
    return int(scores.argmax())
