"""The Neural Module Value Network: from a mission to a composition of value functions (section 4.2)."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from teduo_gym.agents.nmvn import algebra
from teduo_gym.agents.nmvn.algebra import MAXIMUM, MINIMUM, Expression
from teduo_gym.agents.nmvn.missions import T5, encode, words
from teduo_gym.core import files

TEMPERATURE = 0.5  # of softmin and softmax
ALIKE = 0.5  # the cosine with a task's name at which a token is as likely an argument as not
PLAIN = 1.0  # a word starts out likelier plain than negated; at even odds it would tell the loss nothing
SHARPNESS = 10.0  # lets one number keep pace with the vectors, whose every entry Adam moves at once


def straight_through(logits: Tensor) -> Tensor:
    """A one-hot sample over the last axis, with the gradient of its softmax (Jang et al., 2016)."""
    return nn.functional.gumbel_softmax(logits, hard=True)


def soft_compose(arguments: Tensor, operators: Tensor) -> Tensor:
    """Fold from left to right, mixing both operators at each step.

    arguments [n, slots, goals, actions]; operators [n, slots − 1, 2], the weights of (and, or).
    """
    composed, *rest = arguments.unbind(1)
    for argument, weights in zip(rest, operators[..., None, None].unbind(1), strict=True):
        both = algebra.soft_conjunction(composed, argument, TEMPERATURE)
        either = algebra.soft_disjunction(composed, argument, TEMPERATURE)
        composed = weights[:, 0] * both + weights[:, 1] * either
    return composed


def turns(chosen: Tensor, slots: int) -> Tensor:
    """The chance that it is each slot's turn at each token: [n, tokens] → [n, slots, tokens].

    Each token is an argument with chance `chosen`, and the arguments fill the slots in order.
    Slots that attend freely crowd on to one word, or settle on an order, such as type first, in
    which no left-to-right fold says "a red or blue ball".

    >>> turns(torch.tensor([[0.0, 1.0, 0.5, 0.0]]), slots=2)
    tensor([[[1.0000, 1.0000, 0.0000, 0.0000],
             [0.0000, 0.0000, 1.0000, 0.5000]]])
    """
    history = [torch.eye(1, slots).expand(len(chosen), -1)]
    for chance in chosen[:, :-1, None].unbind(1):
        history.append(torch.lerp(history[-1], nn.functional.pad(history[-1], (1, -1)), chance))
    return torch.stack(history, -1)


class Composer(nn.Module):
    """Attention over the value functions for each of `slots` arguments, and over the operators between.

    Departure: the paper reads these off T5's decoder, as the logits of the tasks' names. Here a task
    scores by how like its name a token is in T5's embedding. That likeness starts with next to no
    weight: reward has to give it one. Negations and operators are read off the encoder's states.
    """

    def __init__(self, names: Sequence[str], slots: int = 2, negation: bool = False, model: str = T5) -> None:
        super().__init__()
        self.names = [name for name in names if name != MINIMUM]
        self.slots, self.negation, self.model = slots, negation, model
        self._names = torch.stack([encode((name,), model)[:-1, 0].mean(0) for name in self.names])
        width = self._names.shape[1]
        self.likeness = nn.Parameter(torch.tensor(1e-3))
        self.negated, self.disjoined = nn.Linear(width, 1, bias=False), nn.Linear(width, 1, bias=False)

    def forward(self, missions: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Logits of the arguments [n, slots, tasks] and of the operators [n, slots − 1, 2].

        With `negation`, the tasks are followed by their negations.
        """
        distinct = {mission: row for row, mission in enumerate(dict.fromkeys(missions))}
        encoded = [encode(words(mission), self.model) for mission in distinct]
        embeddings, states = nn.utils.rnn.pad_sequence(encoded, batch_first=True).unbind(2)
        is_word = torch.arange(states.shape[1]) < torch.tensor([[len(row) - 1] for row in encoded])

        likeness = SHARPNESS * self.likeness.abs() * (embeddings @ self._names.T - ALIKE)
        named = likeness.softmax(-1)  # [n, tokens, tasks]
        if self.negation:
            plain_or_negated = _two_way(self.negated(states) - PLAIN).softmax(-1)
            named = (plain_or_negated[..., None] * named[:, :, None]).flatten(2)
        chosen = torch.sigmoid(likeness.amax(-1)) * is_word
        turn = turns(chosen, self.slots)
        attention = (turn * chosen[:, None]) @ named
        # A slot with no word left takes the maximum task, which a conjunction ignores.
        idle = torch.eye(named.shape[-1])[self.names.index(MAXIMUM)] * (1 - attention.sum(-1, keepdim=True))
        arguments = (attention + idle).clamp(min=1e-6).log()
        operators = _two_way(turn[:, 1:] @ self.disjoined(states))  # padding's states are zero
        rows = [distinct[mission] for mission in missions]
        return arguments[rows], operators[rows]

    @torch.no_grad()
    def read(self, missions: Sequence[str]) -> list[Expression]:
        """The likeliest expression for each mission, less the arguments that plainly change nothing."""
        tasks = [algebra.task(name) for name in self.names]
        tasks += [~task for task in tasks]
        anything, expressions = algebra.task(MAXIMUM), []
        for arguments, operators in zip(*(part.argmax(-1).tolist() for part in self(missions)), strict=True):
            expression, *rest = (tasks[argument] for argument in arguments)
            for argument, disjoin in zip(rest, operators, strict=True):
                if argument == expression or (argument == anything and not disjoin):
                    continue
                if disjoin:
                    expression |= argument
                else:
                    expression = argument if expression == anything else expression & argument
            expressions.append(expression)
        return expressions

    def save(self, path: Path) -> None:
        notes = {"names": self.names, "slots": self.slots, "negation": self.negation, "model": self.model}
        files.write_arrays(path, "composer", {k: v.numpy() for k, v in self.state_dict().items()}, notes)

    @classmethod
    def load(cls, path: Path) -> Composer:
        arrays, notes = files.read_arrays(path, "composer")
        composer = cls(**notes)
        composer.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return composer


def _two_way(score: Tensor) -> Tensor:
    """Logits for (no, yes) from one score, on the last axis."""
    return torch.cat([-score, score], -1)
