"""Generic facts about one transition: the paper's goal-identifying features (section 3.1.1).

BabyAI rewards events such as a drop, so we describe transitions where the paper describes states.
Which fact fulfils a goal is for the language model to say.
"""

from enum import IntFlag
from typing import Any

from numba.extending import register_jitable

from teduo_gym.core.cells import ANCHOR, CONTENT, DOOR, EMPTY, OPEN, TARGET, kind, status
from teduo_gym.core.state import HEADINGS, State


class Event(IntFlag):
    """What a step does with a clause's target. A description of a step is a union of events."""

    FACING = 1
    STANDING_ON = 2
    HOLDING = 4
    PICKED_UP = 8
    BECAME = 16  # it reached the clause's state: opened, closed, lit, watered
    GONE = 32  # it vanished, or something else took its place: eaten, broken, a box opened
    DROPPED = 64
    MOVED_BESIDE = 128  # dropped or pushed beside the anchor
    MOVED_ONTO = 256  # dropped or pushed onto the anchor, or into it
    CARRIED_ONTO = 512  # in hand, while the agent stands on the anchor
    IN_ROOM_OF = 1024  # the agent is in its room


DESCRIPTIONS = 1 << len(Event)
ANCHORED = Event.MOVED_BESIDE | Event.MOVED_ONTO | Event.CARRIED_ONTO

SENTENCES = {
    Event.FACING: "is facing {target}",
    Event.STANDING_ON: "is standing on {target}",
    Event.HOLDING: "is holding {target}",
    Event.PICKED_UP: "has just picked up {target}",
    Event.BECAME: "has just made {target} {state}",
    Event.GONE: "has just made {target} vanish",
    Event.DROPPED: "has just dropped {target}",
    Event.MOVED_BESIDE: "has just put {target} beside {anchor}",
    Event.MOVED_ONTO: "has just put {target} onto {anchor}",
    Event.CARRIED_ONTO: "has carried {target} onto {anchor}",
    Event.IN_ROOM_OF: "is in the room of {target}",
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
        + dropped * 64
        + (dropped & (around & ANCHOR != 0)) * 128
    )


def describe_step(before: State, after: State) -> Event:
    """The facts of the step between two marked states."""
    x, y = before.tile(1)
    around = 0
    for dx, dy in HEADINGS:
        around |= after.at(x + dx, y + dy)
    under = after.at(after.x, after.y)
    return Event(describe(before.front, after.at(x, y), before.hand, after.hand, after.front, under, around))
