"""The language that rules are written in: places, patterns, conditions, edits and outcomes."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from teduo_gym.core.cells import EMPTY, KIND, LARGEST

HAND, ANYWHERE, AGENT, HEADING, NOWHERE = range(-5, 0)
"""Places that are no offset. An edit of the AGENT moves it onto a thing, and HEADING reads as a cell's state."""
OFFSETS = [*product(range(-2, 3), repeat=2), *((ahead, 0) for ahead in range(3, 13))]
"""Every other place is a position in this list of (ahead, right)."""
UNDER, FRONT, BEYOND = (OFFSETS.index((ahead, 0)) for ahead in range(3))

SAME = tuple(range(LARGEST[1] + 1))
"""The pairing of each colour with itself."""
UNPAIRED = -1


class Pattern(NamedTuple):
    """Some fields of a cell. If `paired_with` is a place, the colour is `pairing[the colour there]`."""

    mask: int = 0
    value: int = 0
    paired_with: int = NOWHERE
    pairing: tuple[int, ...] = SAME

    @classmethod
    def of(cls, cell: int, mask: int, paired_with: int = NOWHERE, pairing: tuple[int, ...] = SAME) -> Pattern:
        return cls(mask, cell & mask, paired_with, pairing)

    @property
    def kind_bits(self) -> int | None:
        return self.value & KIND if self.mask & KIND else None

    def flat(self) -> tuple[int, ...]:
        return self.mask, self.value, self.paired_with, *self.pairing


class Condition(NamedTuple):
    place: int
    pattern: Pattern
    holds: bool = True


class Edit(NamedTuple):
    """A place gets the cell that was at `source` (NOWHERE: its own), with the fields of `change` overwritten.

    At ANYWHERE, that happens to every cell which matches `where` and has no edit of its own.
    """

    place: int
    source: int = NOWHERE
    change: Pattern = Pattern()
    where: Pattern = Pattern()


class Outcome(NamedTuple):
    """The edits come first. Then the agent moves, if it could stand there."""

    ahead: int = 0
    right: int = 0
    turn: int = 0  # quarter turns clockwise
    edits: tuple[Edit, ...] = ()

    @property
    def makes(self) -> bool:
        """Whether it brings a new thing about."""
        return any(edit.change.mask & KIND and edit.change.value != EMPTY for edit in self.edits)


NOTHING = Outcome()


class Chance(NamedTuple):
    outcome: Outcome
    times: int  # how often it was seen
    ended: int  # and how often the episode terminated with it


class Score(NamedTuple):
    """Counts of held-out transitions."""

    tested: int = 0
    right: int = 0  # they went as the likeliest outcome says
    allowed: int = 0  # they went as some outcome says

    @classmethod
    def total(cls, scores: Iterable[Score]) -> Score:
        return cls(*map(sum, zip(*scores, strict=True)))

    @property
    def accuracy(self) -> float:
        return self.right / max(self.tested, 1)

    @property
    def coverage(self) -> float:
        return self.allowed / max(self.tested, 1)


class Rule(NamedTuple):
    """What an action does in front of a sort of thing. No two rules apply at once."""

    action: int
    front: int | None  # a kind and a state; None stands for every sort that has no rule of its own
    conditions: tuple[Condition, ...]
    chances: tuple[Chance, ...]  # the likeliest first
    score: Score = Score()

    @property
    def times(self) -> int:
        return sum(chance.times for chance in self.chances)
