"""Cutting a sentence into parts, each with at most one thing to do, at "and", "then", "after" and commas."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import dropwhile, groupby, takewhile

from teduo_gym.core.errors import GoalError
from teduo_gym.language import grammar
from teduo_gym.language.mentions import Item, Phrase

STRENGTH = (",", "but", "and", ".", "then", "before", "after")
"""Where links come together, as in ", and then", the last of these counts."""
OPENERS = grammar.PERSONS | grammar.AUXILIARIES | {"first", "next", "now", "just", "also", "so", "if"}


@dataclass
class Part:
    link: str  # what joins it to the part before; empty for the first
    items: list[Item]
    typed: str  # its words before any were dropped or filled in
    referred: list[Phrase] = field(default_factory=list)  # things that it names by a pronoun

    @property
    def phrases(self) -> list[Phrase]:
        return [item for item in self.items if isinstance(item, Phrase)]

    @property
    def has_verb(self) -> bool:
        return any(grammar.is_open_class(item) for item in self.items)

    @property
    def text(self) -> str:
        return _text(self.items)

    @property
    def joined(self) -> bool:
        """Whether its two things come as "X and Y"."""
        return "and" in self.items and len(self.phrases) == 2 and self._between() == ["and"]

    def frame(self, *masks: str) -> str:
        """Its words, with a mask in place of each thing."""
        masked = dict(zip(self.phrases, masks, strict=True))
        return " ".join(masked[item] if isinstance(item, Phrase) else item for item in self.items)

    def about(self, phrase: Phrase, link: str) -> Part:
        """This part with one thing in place of "X and Y"."""
        first, second = map(self.items.index, self.phrases)
        return Part(link, [*self.items[:first], phrase, *self.items[second + 1 :]], self.typed)

    def mover_and_anchor(self) -> tuple[Phrase, Phrase]:
        """The first-named thing moves, unless grammar makes it the destination."""
        first, second = self.phrases
        between, after = self._between(), self.items[self.items.index(second) + 1 :]
        pointed_back = (  # "the box needs a ball next to it"
            after[-1:] == ["it"]
            and grammar.PREPOSITIONS.intersection(after[-2:])
            and not (grammar.SUBORDINATORS | grammar.PREPOSITIONS - {"with"}).intersection(between)
            and not grammar.SUBORDINATORS.intersection(after)
        )
        indirect = not between and "as" in after  # "give the box a ball as a neighbour"
        return (second, first) if pointed_back or indirect else (first, second)

    def other_relation(self, anchor: Phrase) -> str | None:
        """The words before `anchor`, if they are a relation such as "into" or "on top of"."""
        before = [str(item) for item in self.items[: self.items.index(anchor)][-2:]]
        if before[-1:] == ["of"] and before[0] in grammar.SIDES:
            return " ".join(before)
        return before[-1] if before and before[-1] in grammar.NOT_BESIDE else None

    def _between(self) -> list[Item]:
        first, second = map(self.items.index, self.phrases)
        return self.items[first + 1 : second]


def split(items: list[Item]) -> list[Part]:
    """The parts in the order written, with pronouns resolved and left-out verbs filled in."""
    parts: list[Part] = []
    for part in _cut(items):
        earlier = next((each for each in reversed(parts) if each.phrases), None)
        if earlier and earlier is parts[-1] and _continues(earlier, part):
            earlier.items += ["and", *part.items] if part.link == "and" else part.items
            continue
        if earlier:
            _resolve_pronoun(part, earlier)
            if earlier is parts[-1] and earlier.items == part.referred:  # "the red ball: pick it up"
                part.link = parts.pop().link
            elif (
                part.phrases
                and not part.has_verb
                and not part.referred
                and part.items[0] not in grammar.BESIDE
            ):  # "open a door, then the red door"
                verb = earlier.items[: earlier.items.index(earlier.phrases[0])]
                part.items[: part.items.index(part.phrases[0])] = verb
        parts.append(part)
    for part in parts:
        if len(part.phrases) == 2 and (cut := _fronted(part)):
            part.items = part.items[cut:] + part.items[:cut]
    return parts


def stages(links: list[str]) -> list[list[int]]:
    """Which clauses happen when, from the link that comes before each.

    >>> stages(["", "and", "after", "then"])
    [[2], [3], [0, 1]]
    >>> stages(["before", ","])
    [[1], [0]]
    """
    if links[0] in ("after", "before"):  # fronted, so the main clause begins at a comma
        main = next((i for i in range(1, len(links)) if links[i] in (",", "then")), len(links) - 1)
        if main == 0:
            raise GoalError(f"Nothing follows the {links[0]!r} clause. Say what else the agent should do.")
        links = ["", *links[1:main], "then" if links[0] == "after" else "after", *links[main + 1 :]]
    blocks: list[list[list[int]]] = []
    for i, link in enumerate(links):
        if i == 0 or link == "after":
            blocks.insert(0, [[i]])
        elif link in ("then", ".", "before"):
            blocks[0].append([i])
        else:
            blocks[0][-1].append(i)
    return [stage for block in blocks for stage in block]


def _cut(items: list[Item]) -> list[Part]:
    parts, link = [], ""
    for is_link, group in groupby(items, lambda item: item in grammar.LINKS):
        run = list(group)
        if is_link:
            link = max([*map(str, run), link or ","], key=STRENGTH.index)
        elif words := _without_courtesy(run):
            parts.append(Part(link, words, _text(run)))
            link = ""
    return parts


def _without_courtesy(items: list[Item]) -> list[Item]:
    """Drop "could you", "I want you to" and "for me", which say nothing of the goal."""
    lead = list(takewhile(lambda item: not isinstance(item, Phrase), items))
    for i in range(len(lead) - 2):
        if lead[i : i + 2] in (["you", "to"], ["is", "to"]) and grammar.is_open_class(lead[i + 2]):
            items = items[i + 2 :]
            break
    if items[:2] != ["next", "to"]:
        rest = list(dropwhile(OPENERS.__contains__, items))
        # In "have the ball next to the box" the auxiliary is the verb.
        items = items if rest and isinstance(rest[0], Phrase) and items[0] != "first" else rest
    if len(items) > 2 and items[0] == "go" and _is_verb(items[1]) and isinstance(items[2], Phrase):
        items = items[1:]  # "go fetch a ball"
    while items[-2:] in (["for", "me"], ["for", "us"], ["right", "now"]) or items[-1:] in (
        ["now"],
        ["first"],
    ):
        items = items[: -1 if items[-2:] != ["right", "now"] and items[-1] in ("now", "first") else -2]
    return items


def _continues(earlier: Part, part: Part) -> bool:
    """Whether `part` is the rest of `earlier`'s clause, which a comma or an "and" interrupted."""
    if len(earlier.phrases) + len(part.phrases) > 2:
        return False
    first = part.items[0]
    if part.link == "and":  # "put a ball and a key together"
        return isinstance(first, Phrase) and isinstance(earlier.items[-1], Phrase)
    if part.link != ",":
        return False
    leans_back = first in grammar.PREPOSITIONS | grammar.SUBORDINATORS  # "put a ball down, next to the box"
    return bool(part.phrases) and (
        leans_back or _fronted(Part("", earlier.items + part.items, "")) == len(earlier.items)
    )


def _fronted(part: Part) -> int:
    """The length of the phrase that opens "next to the box, put a ball", or 0 if there is none."""
    lead = part.items[: part.items.index(part.phrases[0])]
    if not lead or lead[-1] not in grammar.PREPOSITIONS - {"like"}:
        return 0
    # In "close to the box" the first word could be a verb. What follows shows whether it is.
    short = len(lead) == 2 and lead[0] != "go" and "put" in part.items[2:]
    return len(lead) + 1 if short or not any(map(_is_verb, lead)) else 0


def _resolve_pronoun(part: Part, earlier: Part) -> None:
    """Put the last thing mentioned in place of "it" or "there", where that leaves at most two things."""
    if len(part.phrases) > 1:
        return
    antecedent = earlier.phrases[0] if len(earlier.phrases) == 1 else earlier.mover_and_anchor()[0]
    main = list(takewhile(lambda item: item not in grammar.SUBORDINATORS, part.items))
    if "it" in main and (main[0] != "it" or not part.phrases):
        i = main.index("it")
        part.items[i] = antecedent
    elif part.phrases and main[-1:] == ["there"] and main[-2:-1] != ["over"] and len(earlier.phrases) == 1:
        part.items[len(main) - 1 : len(main)] = ["next", "to", antecedent]
    elif part.phrases and main[-1:] and main[-1] in grammar.BESIDE:  # "find the box and put a ball nearby"
        part.items.insert(len(main), antecedent)
    else:
        return
    part.referred.append(antecedent)


def _text(items: list[Item]) -> str:
    return " ".join(item.text if isinstance(item, Phrase) else item for item in items)


def _is_verb(item: Item) -> bool:
    return grammar.is_open_class(item)
