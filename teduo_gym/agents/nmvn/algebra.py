"""The Boolean algebra of world value functions (section 2.1), exact and softened.

Values may have any shape, such as [states, goals, actions], as long as they share it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from teduo_gym.core.errors import GoalError

MINIMUM, MAXIMUM = "nothing", "object"  # the tasks that want no goal, and every goal
AND, OR, NOT = "and", "or", "not"


def conjunction(left: Tensor, right: Tensor) -> Tensor:
    return torch.minimum(left, right)


def disjunction(left: Tensor, right: Tensor) -> Tensor:
    return torch.maximum(left, right)


def negation(values: Tensor, minimum: Tensor, maximum: Tensor) -> Tensor:
    return maximum + minimum - values


def soft_disjunction(left: Tensor, right: Tensor, temperature: float) -> Tensor:
    """The softmax-weighted mean of the two (section 4.2), so that the smaller gets a gradient too."""
    return torch.lerp(right, left, torch.sigmoid((left - right) / temperature))


def soft_conjunction(left: Tensor, right: Tensor, temperature: float) -> Tensor:
    return soft_disjunction(left, right, -temperature)


def action_values(values: Tensor) -> Tensor:
    """A task's ordinary Q-values, from pursuing its best goal: [..., goals, actions] → [..., actions]."""
    return values.amax(-2)


@dataclass(frozen=True)
class Expression:
    """A Boolean combination of tasks. Start from `task` and combine with `&`, `|` and `~`.

    >>> print((task("key") | task("ball")) & ~task("red"))
    (key or ball) and not red
    """

    postfix: tuple[str, ...]  # flat, so that no depth of nesting can exhaust Python's stack

    def __and__(self, other: Expression) -> Expression:
        return self._join(other, AND)

    def __or__(self, other: Expression) -> Expression:
        return self._join(other, OR)

    def __invert__(self) -> Expression:
        return Expression((*self.postfix, NOT))

    def __bool__(self) -> bool:
        raise TypeError("Combine tasks with &, | and ~. Python's and, or and not cannot be overloaded.")

    def __str__(self) -> str:
        stack: list[tuple[str, str | None]] = []  # a text, and the operator that it needs brackets for
        for token in self.postfix:
            if token in (AND, OR, NOT):
                operands = [stack.pop() for _ in range(1 if token == NOT else 2)][::-1]
                texts = [text if outer in (None, token) else f"({text})" for text, outer in operands]
                stack.append((f"not {texts[0]}", None) if token == NOT else (f" {token} ".join(texts), token))
            else:
                stack.append((token, None))
        return stack[0][0]

    def compose(self, values: Mapping[str, Tensor]) -> Tensor:
        """This expression's world value function, from those of the tasks. Nothing is learned."""
        stack: list[Tensor] = []
        for token in self.postfix:
            if token == AND:
                stack.append(conjunction(stack.pop(), stack.pop()))
            elif token == OR:
                stack.append(disjunction(stack.pop(), stack.pop()))
            elif token == NOT:
                stack.append(negation(stack.pop(), values[MINIMUM], values[MAXIMUM]))
            elif token in values:
                stack.append(values[token])
            else:
                raise GoalError(f"There is no value function for {token!r}. Use {', '.join(values)}.")
        return stack[0]

    def _join(self, other: Expression, operator: str) -> Expression:
        if not isinstance(other, Expression):
            raise TypeError(f"Cannot combine an expression with {other!r}. Write task({other!r}).")
        return Expression((*self.postfix, *other.postfix, operator))


def task(name: str) -> Expression:
    """The pretrained task called `name`: a colour, a type, "object" or "nothing"."""
    if name in (AND, OR, NOT):
        raise GoalError(f"{name!r} is an operator, not a task. Combine tasks with &, | and ~.")
    return Expression((name,))
