"""A sentence on its way from tokens to things: what words may stand for, and how far reading has got."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from math import inf

from teduo_gym.language import grammar
from teduo_gym.language.things import Thing


@dataclass(frozen=True)
class Reading:
    """What some words may stand for. The likeliest option scores 0, and the others below it."""

    words: str
    options: dict[str | None, float]
    strength: float = inf  # how sure the model is that they stand for any; infinite for the env's own words
    plural: bool = False

    @property
    def meaning(self) -> str | None:
        return max(self.options, key=self.options.__getitem__)

    @property
    def asked(self) -> bool:
        return self.strength < inf


@dataclass(eq=False)
class Phrase:
    """A mention of something in the world."""

    text: str
    kind: Reading | None = None
    color: Reading | None = None
    place: str | None = None
    tile: tuple[int, int] | None = None
    passed_over: list[str] = field(default_factory=list)

    def things(self) -> dict[Thing, float]:
        """Each thing that the phrase may mean, with its score: 0 for the likeliest."""
        anything: dict[str | None, float] = {None: 0.0}
        return {
            Thing(None if kind == grammar.OBJECT else kind, color, self.place, self.tile): a + b
            for kind, a in (self.kind.options if self.kind else anything).items()
            for color, b in (self.color.options if self.color else anything).items()
        }


Item = str | Phrase


@dataclass
class Cursor:
    """The tokens still `ahead`, and the items `behind`, in which phrases have replaced their words."""

    ahead: list[str]
    behind: list[Item] = field(default_factory=list)

    def skip(self, count: int) -> None:
        self.behind += self.ahead[:count]
        del self.ahead[:count]

    def drop(self, behind: int, ahead: int) -> None:
        """Remove so many items on each side."""
        del self.behind[len(self.behind) - behind :], self.ahead[:ahead]

    def look_back(self, passing: Callable[[Item], bool]) -> tuple[Item | None, list[str]]:
        """The nearest item behind that is not `passing`, and the words between it and here."""
        gap = [str(item) for item in takewhile(passing, reversed(self.behind))][::-1]
        return (self.behind[-len(gap) - 1] if len(gap) < len(self.behind) else None), gap

    def determiners(self) -> tuple[Item | None, list[str]]:
        """The determiners just behind, and what comes before them."""
        before, found = self.look_back(grammar.DETERMINERS.__contains__)
        # Straight after a thing or after "so", "that" begins a clause.
        if found[:1] == ["that"] and (isinstance(before, Phrase) or before in grammar.SUBORDINATORS):
            return "that", found[1:]
        return before, found


def open_run(tokens: Iterable[str]) -> list[str]:
    """The words up to the first grammar word."""
    return list(takewhile(grammar.is_open_class, tokens))
