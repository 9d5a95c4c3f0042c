"""The language model that step 3 fine-tunes: a prompt in, a short plan out."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.nn import functional

from teduo_gym.agents.teduo import shortcuts
from teduo_gym.agents.teduo.pilot import END, MAX_RUNS, PLAN_WORDS, Example
from teduo_gym.agents.teduo.settings import Finetuning
from teduo_gym.core import files, scene
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ModelError
from teduo_gym.language.devices import best_device, load_causal

GROUP, PIECE = 96, 24  # prompts that are answered at once, and that are read at once
HEAD_SCALE = 0.3  # the pretrained output rows start far too sure of themselves on this task


class Row(NamedTuple):
    """An example as the model takes it."""

    tokens: list[int]  # the prompt, and the plan but for its end
    words: list[int]  # what to predict after each of the last tokens, as places in PLAN_WORDS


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
        if settings.prompt == "compact":
            shortcuts.slim_llama(model)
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
        lora._register_custom_module({nn.Linear: shortcuts.FusedLora})
        self.backbone = get_peft_model(model.base_model, lora, autocast_adapter_dtype=False)
        self._reads_in_pieces = shortcuts.can_join(model.config)
        self.to(best_device())

    def forward(self, tokens: Tensor, **inputs: Any) -> tuple[Tensor, Any]:
        """Logits over `PLAN_WORDS` at every position, and the attention cache."""
        output = self.backbone(inputs_embeds=self.embed(tokens), **inputs)
        return (output.last_hidden_state @ self.head.T).float(), output.cache

    def embed(self, tokens: Tensor) -> Tensor:
        return self.backbone.get_input_embeddings()(tokens) + self.corrections(self.slots[tokens])

    def tokenize(self, examples: Sequence[Example]) -> list[Row]:
        rows = []
        for prompt, example in zip(self._encode([e.prompt for e in examples]), examples, strict=True):
            words = [PLAN_WORDS.index(word) for word in (*example.plan.split(), END)]
            rows.append(Row(prompt + [self.plan_ids[word] for word in words[:-1]], words))
        return rows

    def loss(self, rows: Sequence[Row]) -> Tensor:
        """The mean negative log-likelihood of a plan. Padding is on the right, so it needs no mask."""
        width = max(len(row.tokens) for row in rows)
        padded = [[*row.tokens, *[None] * (width - len(row.tokens))] for row in rows]
        read = [
            (number, column)
            for number, (tokens, words) in enumerate(rows)
            for column in range(len(tokens) - len(words), len(tokens))
        ]
        with shortcuts.sparing_mlps(self.backbone, padded, read):
            logits, _ = self(self._tokens(padded), use_cache=False)
        wanted = self._tensor([word for row in rows for word in row.words])
        return functional.cross_entropy(logits[*self._tensor(read).T], wanted, reduction="sum") / len(rows)

    def answer(
        self, prompts: Sequence[str], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        """A plan for each prompt. Each is sampled with its own generator, so batching changes no draw."""
        encoded, plans = self._encode(prompts), dict[int, str]()
        order = np.argsort(list(map(len, encoded)), kind="stable")  # like lengths need little padding
        for group in np.array_split(order, math.ceil(len(order) / GROUP)):
            rows = [(encoded[row], temperatures[row], rngs[row]) for row in group]
            plans.update(zip(group.tolist(), self._decode(*zip(*rows, strict=True)), strict=True))
        return [plans[row] for row in range(len(prompts))]

    @torch.inference_mode()
    def _decode(
        self, encoded: Sequence[list[int]], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        size = PIECE if self._reads_in_pieces else GROUP
        firsts, caches = zip(
            *(self._read(encoded[at : at + size]) for at in range(0, len(encoded), size)), strict=True
        )
        logits, cache, (_, mask) = torch.cat(firsts), shortcuts.joined(caches), self._padded_left(encoded)
        plans: list[list[int]] = [[] for _ in encoded]
        going = list(range(len(encoded)))
        while True:
            for row, scores in zip(going, logits[:, -1].cpu().numpy(), strict=True):
                plans[row].append(_choose(scores, plans[row], temperatures[row], rngs[row]))
            kept = [at for at, row in enumerate(going) if PLAN_WORDS[plans[row][-1]] != END]
            if not kept or len(plans[going[0]]) == 2 * MAX_RUNS:
                break
            if len(kept) < len(going):
                cache.batch_select_indices(self._tensor(kept))
            going, mask = [going[at] for at in kept], functional.pad(mask[kept], (0, 1), value=True)
            logits, cache = self(
                self._tensor([[self.plan_ids[plans[row][-1]]] for row in going]),
                attention_mask=mask,
                position_ids=mask.sum(1, keepdim=True) - 1,
                cache=cache,
                use_cache=True,
            )
        return [" ".join(PLAN_WORDS[word] for word in plan).removesuffix(f" {END}") for plan in plans]

    def _read(self, encoded: Sequence[list[int]]) -> tuple[Tensor, Any]:
        """The logits of each prompt's first plan word, and the attention cache."""
        padded, mask = self._padded_left(encoded)
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        with shortcuts.sparing_mlps(
            self.backbone, padded, [(row, mask.shape[1] - 1) for row in range(len(padded))]
        ):
            logits, cache = self(
                self._tokens(padded), attention_mask=mask, position_ids=positions, use_cache=True
            )
        return logits[:, -1:], cache

    def _padded_left(self, encoded: Sequence[list[int]]) -> tuple[list[list[int | None]], Tensor]:
        width = max(map(len, encoded))
        padded = [[*[None] * (width - len(row)), *row] for row in encoded]
        return padded, self._tensor([[token is not None for token in row] for row in padded])

    def merged(self) -> Student:
        """A copy for answering only, with the adapters folded into the weights."""
        shared = (self.tokenizer, self.backbone.get_input_embeddings())
        twin = copy.deepcopy(self, {id(part): part for part in shared})
        twin.backbone = twin.backbone.merge_and_unload()
        shortcuts.pack_weights(twin.backbone)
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

    def _tokens(self, padded: Sequence[Sequence[int | None]]) -> Tensor:
        return self._tensor([[token or 0 for token in row] for row in padded])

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
