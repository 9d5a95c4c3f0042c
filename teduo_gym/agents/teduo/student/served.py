"""The fine-tuned model behind a server or vLLM, which holds the checkpoint that `teduo export` wrote."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from teduo_gym.agents.teduo.prompting import END, PLAN_WORDS, longest_plan
from teduo_gym.agents.teduo.student.settings import stored_settings
from teduo_gym.core import files
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ConfigError, ModelError
from teduo_gym.models.addresses import FORM
from teduo_gym.models.engine import Sampling
from teduo_gym.models.model import open_engine

_WORDS = {word[:length]: word for word in PLAN_WORDS if word != END for length in range(3, len(word) + 1)}
"""A word that the tokenizer splits is written by its first token alone."""


class ServedStudent:
    """Takes the place of a `Student` in a policy. It loads no model, and does not import torch."""

    def __init__(self, path: Path, served_by: str) -> None:
        if not (engine := open_engine(served_by)):
            raise ConfigError(f"served_by takes a URL such as {FORM}, or vllm:FOLDER for an exported agent.")
        self._engine = engine
        self._stored = files.read_arrays(path, "student")
        self.settings = stored_settings(self._stored[1])

    def answer(
        self, prompts: Sequence[str], temperatures: Sequence[float], rngs: Sequence[np.random.Generator]
    ) -> list[str]:
        """A plan for each prompt. A sampled one takes its seed from its own generator."""
        limit = longest_plan(self.settings.prompt)
        samplings = [
            Sampling(limit, temperature, int(rng.integers(2**31)) if temperature else None)
            for temperature, rng in zip(temperatures, rngs, strict=True)
        ]
        replies = self._engine.sample(prompts, samplings)
        if lost := [row for row, reply in enumerate(replies) if not plan_in(reply)]:
            again = self._engine.generate([prompts[row] for row in lost], limit)
            for row, reply in zip(lost, again, strict=True):
                if not plan_in(reply):
                    raise ModelError(
                        f"{self._engine.name} answers {reply!r:.100}, which is no plan. "
                        "Serve the folder that `teduo export` writes for this agent."
                    )
                replies[row] = reply
        return [plan_in(reply) for reply in replies]

    def save(self, path: Path) -> None:
        """The agent's own weights: where it was served is not kept."""
        files.write_arrays(path, "student", *self._stored)


def plan_in(reply: str) -> str:
    """The plan that opens a reply. Any start of a plan is a plan, so a cut-off reply does no harm.

    >>> plan_in(" right forward three pick. Then"), plan_in("three left")
    ('right forward three pickup', '')
    """
    words = [_WORDS[word] for word in takewhile(_WORDS.get, reply.partition(END)[0].split())]
    return " ".join(words) if words and words[0] in PLAN_WORDS[:DONE] else ""
