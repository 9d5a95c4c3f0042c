"""What the tagger says of each word of a goal."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum, auto


class Role(IntEnum):
    """A word's job. A phrase's job is on its last word, and its other words are `PART`s of that."""

    NONE = 0
    HINT = auto()  # a route, a means or a warning
    VERB = auto()
    PART = auto()
    Y = auto()  # a tile is named by its x, and this belongs to that

    # Nouns: what a clause is about, and the things by which those are picked out.
    TARGET = auto()
    ANCHOR = auto()
    OR = auto()
    NOT = auto()
    NEAR = auto()
    FAR = auto()
    WITH = auto()
    AT = auto()
    BEYOND = auto()
    NORTH_OF = auto()
    SOUTH_OF = auto()
    EAST_OF = auto()
    WEST_OF = auto()

    # Colours, states and other adjectives.
    TRAIT = auto()
    OR_TRAIT = auto()
    AND_TRAIT = auto()  # "the red and blue doors"
    NOT_TRAIT = auto()

    # Places.
    YOUR_LEFT = auto()
    YOUR_RIGHT = auto()
    FRONT = auto()
    BEHIND = auto()
    LEFT = auto()  # without saying whose
    RIGHT = auto()
    NEAREST = auto()
    FARTHEST = auto()
    NORTH = auto()
    SOUTH = auto()
    EAST = auto()
    WEST = auto()
    MIDDLE = auto()
    CORNER = auto()
    HERE = auto()
    ELSEWHERE = auto()
    ROOM_NORTH = auto()
    ROOM_SOUTH = auto()
    ROOM_EAST = auto()
    ROOM_WEST = auto()
    ROOM_MIDDLE = auto()

    # What no goal can hold.
    NEGATION = auto()
    CONDITION = auto()
    COUNT = auto()
    DEED = auto()
    CHOICE = auto()


def _from(first: Role, last: Role) -> frozenset[Role]:
    return frozenset(map(Role, range(first, last + 1)))


NOUNS = _from(Role.TARGET, Role.WEST_OF)
TRAITS = _from(Role.TRAIT, Role.NOT_TRAIT)
FAULTS = _from(Role.NEGATION, Role.CHOICE)
ATTACHED = _from(Role.VERB, Role.ROOM_MIDDLE) - {Role.TARGET}
"""The roles whose words belong to another word."""


class Act(IntEnum):
    """What is asked for a target. The world's abilities turn that into an event."""

    GO = 0
    STEP = auto()
    ENTER = auto()
    TAKE = auto()
    DROP = auto()
    CHANGE = auto()  # the verb says how
    UNDO = auto()  # "don't leave it closed"
    BESIDE = auto()
    ONTO = auto()
    BRING = auto()
    PUT_NORTH = auto()
    PUT_SOUTH = auto()
    PUT_EAST = auto()
    PUT_WEST = auto()
    PUT_BEYOND = auto()
    FACE = auto()  # go to it, and not onto it


class Order(IntEnum):
    """When a target's clause is due, against the one that the text names before it."""

    AND = 0
    THEN = auto()  # after all that was named so far
    BEFORE = auto()
    FIRST = auto()  # before all that was named so far


@dataclass(eq=False)
class Word:
    text: str
    role: Role = Role.NONE
    parent: Word | None = field(default=None, repr=False)
    act: Act = Act.GO  # of a target
    order: Order = Order.AND  # of a target
    refers: bool = False  # of a noun: it is "it" or "one", and stands for the target before it
    sureness: float = 1.0  # the least probability among these choices
