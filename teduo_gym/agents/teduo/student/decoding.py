"""How the student writes its plans, word by word, for many prompts at once."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from teduo_gym.agents.teduo.prompting import END, PLAN_WORDS
from teduo_gym.core.cells import DONE

GROUP = 32  # prompts of like length are answered this many at once
LEAST_ODDS = 0.002  # against the likeliest word. Sampling draws nothing rarer, such as a step into lava


class Draft(Protocol):
    """A model that has read some prompts, and their plans so far."""

    logits: NDArray[np.float32]  # (plans, PLAN_WORDS) for the next word

    def extend(self, kept: list[int], words: list[int]) -> None:
        """Go on with these rows of `logits` alone, each by one word."""


def write_plans(
    begin: Callable[[list[list[int]]], Draft],
    prompts: Sequence[list[int]],
    temperatures: Sequence[float],
    rngs: Sequence[np.random.Generator],
    longest: int,
    group: int = GROUP,
) -> list[str]:
    """A plan for each prompt's tokens. Each is sampled with its own generator, so batching changes no draw."""
    plans: list[list[int]] = [[] for _ in prompts]
    order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
    for first in range(0, len(order), group):
        going = order[first : first + group]
        draft = begin([prompts[row] for row in going])
        while True:
            for row, logits in zip(going, draft.logits, strict=True):
                plans[row].append(_choose(logits, plans[row], temperatures[row], rngs[row]))
            kept = [at for at, row in enumerate(going) if PLAN_WORDS[plans[row][-1]] != END]
            going = [going[at] for at in kept]
            if not going or len(plans[going[0]]) == longest:
                break
            draft.extend(kept, [plans[row][-1] for row in going])
    return [" ".join(PLAN_WORDS[word] for word in plan).removesuffix(f" {END}") for plan in plans]


def _choose(
    logits: NDArray[np.float32], plan: list[int], temperature: float, rng: np.random.Generator
) -> int:
    """The next word. A plan starts with an action, and a count can only follow one."""
    scores = logits.copy()
    if not plan:
        scores[DONE:] = -np.inf
    elif plan[-1] >= DONE:
        scores[DONE:-1] = -np.inf
    if temperature:
        scores[scores < scores.max() + np.log(LEAST_ODDS)] = -np.inf
        scores += temperature * rng.gumbel(size=len(scores))
    return int(scores.argmax())
