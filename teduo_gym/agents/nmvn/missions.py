"""Missions as words: T5's reading of them, and whether one lies within what an agent has practised."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import Any

import torch
from minigrid.core.constants import COLOR_TO_IDX
from torch import Tensor

from teduo_gym.agents.nmvn.algebra import MAXIMUM, MINIMUM
from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import check_goal
from teduo_gym.models.loading import load_pretrained

T5 = "google-t5/t5-small"
ARTICLES = ("a", "an", "the")


@lru_cache(maxsize=4096)
def words(mission: str) -> tuple[str, ...]:
    """The mission without case, punctuation or articles. Symbols and digits stay: they may mean something.

    Departure: the paper's T5 also reads "the" or "a", which only says how many objects fit.

    >>> words("  Pick-up the RED ball!")
    ('pick', 'up', 'red', 'ball')
    """
    text = unicodedata.normalize("NFKC", mission).casefold()
    text = re.sub(r"(?<=\w)['\u2019](?=\w)", "", text)  # "don't" is one word
    spaced = "".join(" " if unicodedata.category(letter)[0] == "P" else letter for letter in text)
    return tuple(word for word in spaced.split() if word not in ARTICLES)


def form(mission: str, names: Collection[str]) -> tuple[str, ...]:
    """The mission's words with the attributes among `names` blanked out.

    >>> form("pick up a box that is not red", ["red", "box"])
    ('pick', 'up', 'TYPE', 'that', 'is', 'not', 'COLOUR')
    """
    blanks = {name: "COLOUR" if name in COLOR_TO_IDX else "TYPE" for name in {*names} - {MINIMUM, MAXIMUM}}
    return tuple(blanks.get(word, word) for word in words(mission))


def check_scope(goal: str, names: Collection[str], practised: Collection[tuple[str, ...]]) -> None:
    """Refuse a goal unless training held a mission of its form.

    The network gives some expression for any text at all, so it cannot be left to refuse. Forms only
    guard the door: they are recorded in training and say nothing of what a mission means.
    """
    blanked = form(check_goal(goal), names)
    if blanked in practised:
        return
    if not blanked or not practised:
        raise GoalError(f"NMVN has practised no mission like {goal!r}. Try 'pick up the red ball'.")
    matchers = {known: difflib.SequenceMatcher(None, blanked, known) for known in sorted(practised)}
    nearest = max(matchers, key=lambda known: matchers[known].ratio())
    vocabulary = {word for known in practised for word in known}
    unknown = [word for word, blank in zip(words(goal), blanked, strict=True) if blank not in vocabulary]
    misplaced = [
        word
        for change, start, stop, _, _ in matchers[nearest].get_opcodes()
        if change != "equal"
        for word in words(goal)[start:stop]
    ]
    if unknown or misplaced:
        listed = ", ".join(map(repr, dict.fromkeys(unknown or misplaced)))
        fault = f"it does not know {listed}" if unknown else f"it cannot place {listed}"
    else:
        fault = f"{' '.join(words(goal))!r} is incomplete"
    attributes = ", ".join(name for name in names if name not in (MINIMUM, MAXIMUM))
    raise GoalError(
        f"NMVN cannot follow {goal!r}: {fault}. The nearest kind of mission that it has practised is "
        f"{' '.join(nearest)!r}, with {attributes}."
    )


@lru_cache(maxsize=4096)
@torch.no_grad()
def encode(sentence: Sequence[str], model: str = T5) -> Tensor:
    """T5's embedding and final encoder state of each token, then of the end: [tokens, 2, width], unit length.

    Departure: the paper fine-tunes all of T5. Frozen, it runs once for each mission.
    """
    tokenizer, encoder = _load(model)
    tokens = tokenizer(" ".join(sentence), return_tensors="pt").input_ids
    layers = encoder.get_input_embeddings()(tokens), encoder(tokens).last_hidden_state
    return torch.nn.functional.normalize(torch.stack(layers, 2)[0], dim=-1)


@cache
def _load(name: str) -> tuple[Any, Any]:
    from transformers import T5EncoderModel

    return load_pretrained(T5EncoderModel, name)
