"""Generic facts about one transition: the paper's goal-identifying features (section 3.1.1).

BabyAI rewards events such as a drop, so we describe transitions where the paper describes states.
Which fact fulfils a goal is for the language model to say.
"""

from enum import IntFlag
from typing import Any

from numba.extending import register_jitable

from teduo_gym.core.cells import ANCHOR, CONTENT, DOOR, EMPTY, OPEN, TARGET, kind, status
from teduo_gym.core.state import HEADINGS, State


class Fact(IntFlag):
    """What is true of the goal's target after a step. A description is a union of facts."""

    FACING = 1
    STANDING_ON = 2
    HOLDING = 4
    PICKED_UP = 8
    OPENED = 16
    CLOSED = 32
    DROPPED = 64
    DROPPED_BESIDE = 128


DESCRIPTIONS = 1 << len(Fact)

SENTENCES = {
    Fact.FACING: "is facing {target}",
    Fact.STANDING_ON: "is standing on {target}",
    Fact.HOLDING: "is holding {target}",
    Fact.PICKED_UP: "has just picked up {target}",
    Fact.OPENED: "has just opened {target}",
    Fact.CLOSED: "has just closed {target}",
    Fact.DROPPED: "has just dropped {target}",
    Fact.DROPPED_BESIDE: "has just dropped {target} beside {anchor}",
}


@register_jitable
def describe(front: Any, touched: Any, hand: Any, held: Any, ahead: Any, under: Any, around: Any) -> Any:
    """The facts of a step, from marked cells. Works on integers, on arrays and inside Numba.

    `front` and `hand` are from before the step, and `touched` and `held` are the same two after it.
    `ahead` and `under` go by the agent's new pose. `around` is the union of `touched`'s four neighbours.
    """
    holding = held & TARGET != 0
    dropped = (hand & TARGET != 0) & (held & CONTENT == EMPTY) & (touched & CONTENT == hand & CONTENT)
    door = (touched & TARGET != 0) & (kind(touched) == DOOR) & (kind(front) == DOOR)
    return (
        (ahead & TARGET != 0) * 1
        + (under & TARGET != 0) * 2
        + holding * 4
        + (holding & (hand & CONTENT == EMPTY)) * 8
        + (door & (status(touched) == OPEN) & (status(front) != OPEN)) * 16
        + (door & (status(touched) != OPEN) & (status(front) == OPEN)) * 32
        + dropped * 64
        + (dropped & (around & ANCHOR != 0)) * 128
    )


def describe_step(before: State, after: State) -> Fact:
    """The facts of the step between two marked states."""
    x, y = before.tile(1)
    around = 0
    for dx, dy in HEADINGS:
        around |= after.at(x + dx, y + dy)
    under = after.at(after.x, after.y)
    return Fact(describe(before.front, after.at(x, y), before.hand, after.hand, after.front, under, around))
