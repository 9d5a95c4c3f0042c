"""How the student writes its plans, word by word, for many prompts at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from teduo_gym.agents.teduo.prompting import END, PLAN_WORDS, longest_plan
from teduo_gym.agents.teduo.student import shortcuts
from teduo_gym.core.cells import DONE

if TYPE_CHECKING:
    from teduo_gym.agents.teduo.student.model import Student

GROUP = 96  # prompts that are answered at once
LARGE_MODELS_GROUP = 16  # their attention caches are large too
PIECE = 24  # prompts that are read at once: fewer, so that they are of like length
LEAST_ODDS = 0.002  # against the likeliest word. Sampling draws nothing rarer, such as a step into lava


class Question(NamedTuple):
    tokens: list[int]
    temperature: float
    rng: np.random.Generator


def write_plans(student: Student, questions: Sequence[Question]) -> list[str]:
    order = np.argsort([len(question.tokens) for question in questions], kind="stable")
    plans = {}
    size = LARGE_MODELS_GROUP if student.settings.low_memory else GROUP
    for group in np.array_split(order, math.ceil(len(order) / size)):
        for row, plan in zip(group, _decode(student, [questions[row] for row in group]), strict=True):
            plans[row] = " ".join(PLAN_WORDS[word] for word in plan).removesuffix(f" {END}")
    return [plans[row] for row in range(len(questions))]


@torch.inference_mode()
def _decode(student: Student, questions: Sequence[Question]) -> list[list[int]]:
    size = PIECE if shortcuts.can_join(student.backbone.config) else GROUP
    pieces = [_read(student, questions[at : at + size]) for at in range(0, len(questions), size)]
    logits, cache = torch.cat([first for first, _ in pieces]), shortcuts.joined([own for _, own in pieces])
    _, mask = _padded(student, questions)
    plans: list[list[int]] = [[] for _ in questions]
    going = list(range(len(questions)))
    while True:
        for row, scores in zip(going, logits[:, -1].cpu().numpy(), strict=True):
            plans[row].append(_choose(scores, plans[row], questions[row]))
        kept = [at for at, row in enumerate(going) if PLAN_WORDS[plans[row][-1]] != END]
        if not kept or len(plans[going[0]]) == longest_plan(student.settings.prompt):
            return plans
        if len(kept) < len(going):
            cache.batch_select_indices(student.tensor(kept))
        going, mask = [going[at] for at in kept], functional.pad(mask[kept], (0, 1), value=True)
        tokens = student.tensor([[student.plan_ids[plans[row][-1]]] for row in going])
        positions = mask.sum(1, keepdim=True) - 1
        logits, cache = student(
            tokens, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True
        )


def _read(student: Student, questions: Sequence[Question]) -> tuple[Tensor, Any]:
    """The logits of each plan's first word, and the attention cache."""
    rows, mask = _padded(student, questions)
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    ends = [(row, mask.shape[1] - 1) for row in range(len(rows))]
    with shortcuts.sparing_mlps(student.backbone, rows, ends):
        logits, cache = student(
            student.tokens(rows), attention_mask=mask, position_ids=positions, use_cache=True
        )
    return logits[:, -1:], cache


def _padded(student: Student, questions: Sequence[Question]) -> tuple[list[list[int | None]], Tensor]:
    """The prompts with None on their left, and the attention mask."""
    width = max(len(question.tokens) for question in questions)
    rows = [[*[None] * (width - len(question.tokens)), *question.tokens] for question in questions]
    return rows, student.tensor([[token is not None for token in row] for row in rows])


def _choose(logits: np.ndarray, plan: list[int], question: Question) -> int:
    """The next word. A plan starts with an action, and a count can only follow one."""
    _, temperature, rng = question
    scores = logits.copy()
    if not plan:
        scores[DONE:] = -np.inf
    elif plan[-1] >= DONE:
        scores[DONE:-1] = -np.inf
    if temperature:
        scores[scores < scores.max() + np.log(LEAST_ODDS)] = -np.inf
        scores += temperature * rng.gumbel(size=len(scores))
    return int(scores.argmax())
