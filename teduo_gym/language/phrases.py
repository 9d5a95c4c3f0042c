"""Finding the noun phrases of a sentence, and what each may refer to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from teduo_gym.core.errors import GoalError
from teduo_gym.core.goals import Thing
from teduo_gym.language import grammar
from teduo_gym.language.nouns import Nouns, Reading
from teduo_gym.language.words import Words

LINKERS = grammar.RELATIVES | {",", "is", "has", "in", "of", "with", "like"} | grammar.ARTICLES
"""What may stand between a noun and a colour that follows it."""
CLEAR = 5.0
"""Below this strength, the noun in "with a red finish" is no second thing. See `Words.kinds`."""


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


class PhraseFinder:
    """One pass over a sentence's tokens, which puts a `Phrase` in place of each mention of a thing.

    Words that name nothing in the world, as in "on your way" or "in the room", are left as they are.
    """

    def __init__(self, words: Words, tokens: list[str]) -> None:
        self._words, self._nouns = words, Nouns(words)
        self._rest = list(tokens)
        self._items: list[Item] = []

    def items(self) -> list[Item]:
        while self._rest:
            token = self._rest[0]
            if tile := grammar.tile_of(token):
                self._take_tile(tile)
            elif token in grammar.PLACE_MARKS:
                self._take_place(grammar.PLACE_MARKS[token])
            elif grammar.is_open_class(token):
                self._take_run()
            else:
                self._items.append(self._rest.pop(0))
        return self._items

    def _take_run(self) -> None:
        """Read the words up to the next grammar word. They hold at most one noun phrase, and then more."""
        run = list(takewhile(grammar.is_open_class, self._rest))
        determiners = self._determiners()
        if self._leads_to_tile():
            return self._skip(len(run))
        if determiners and self._names_source(run, determiners):
            del self._rest[: len(run)], self._items[-len(determiners) - 1 :]
            return None
        if not determiners and not self._verb_is_behind() and self._nouns.may_be_verb(run[0]):
            return self._skip(1)
        head = self._nouns.head(run, named=bool(determiners))
        if head is not None and not determiners and (verbs := self._nouns.verbs_before(run[:head])):
            return self._skip(verbs)

        phrase = None if head is None else self._phrase(determiners, run[: head + 1])
        vague = not phrase or not phrase.kind or phrase.kind.strength < CLEAR or phrase.kind.words == "one"
        if vague and self._take_late_color(run):
            return None
        if phrase is None or head is None:
            self._check_stray(run, determiners)
            return self._skip(len(run) if head is None else head + 1)
        del self._rest[: head + 1], self._items[len(self._items) - len(determiners) :]
        self._check_single(phrase, determiners)
        return self._items.append(phrase)

    def _phrase(self, determiners: list[str], words: list[str]) -> Phrase | None:
        kind, color, passed_over = self._nouns.read(words)
        following = self._rest[len(words) :]
        suspect = self._nouns.is_doubtful(kind) or self._is_figure_of_speech(kind, determiners, following)
        if suspect and not color and not (determiners and self._color_in(following)):
            return None
        return Phrase(" ".join(determiners + words), kind, color, passed_over=passed_over)

    def _color_in(self, following: list[str]) -> bool:
        """Whether a colour comes next, which would show that a doubtful noun names a thing."""
        gap = list(takewhile(_is_linker, following))
        run = list(takewhile(grammar.is_open_class, following[len(gap) :]))
        another_thing = gap[:1] == ["of"] and grammar.ARTICLES.intersection(gap)  # "the side of the red box"
        return not another_thing and bool(self._late_color(gap, run))

    def _late_color(self, gap: Sequence[Item], run: list[str]) -> Reading | None:
        expected = "is" in gap or bool(grammar.COLOR_MARKS.intersection([*gap, *run])) or (not gap and len(run) > 1)
        return self._nouns.color(run, expected)

    def _names_source(self, run: list[str], determiners: list[str]) -> bool:
        """Whether these words only say where to look, as in "from the blue room"."""
        if self._items[-len(determiners) - 1 :][0] not in ("from", "off"):
            return False
        return run[-1] == "floor" or self._words.role(run[-1]) in ("area", "direction")

    def _is_figure_of_speech(self, kind: Reading, determiners: list[str], following: list[str]) -> bool:
        """Whether a noun that could name a kind does not, as in "your goal is to" or "on the floor"."""
        if following[:2] == ["is", "to"] or kind.meaning == "floor":
            return True
        if grammar.POSSESSIVES.intersection(determiners):
            return kind.asked or kind.meaning == "goal"
        if not determiners and following[:1] and following[0] in grammar.DETERMINERS - {"that"}:
            return True  # a verb: "pocket the key"
        if not kind.asked:
            return (kind.words == "one" and following[:1] == ["of"]) or (kind.meaning == "opening" and not determiners)
        # An abstract noun is a thing only where nothing hangs on it: not "the side of", nor "end up".
        ends = not following or following[0] in (*grammar.LINKS, *grammar.PLACE_MARKS)
        leans = following[:1] in (["of"], ["to"], ["for"]) or not determiners
        return leans and not ends and not self._nouns.is_concrete(kind.words.split()[-1])

    def _take_late_color(self, run: list[str]) -> bool:
        """Give a colour that follows its noun to that noun: "the ball that is red"."""
        gap = list(takewhile(_is_linker, reversed(self._items)))
        owner = self._items[-len(gap) - 1] if len(gap) < len(self._items) else None
        if not isinstance(owner, Phrase) or owner.tile:
            return False
        if owner.color and set(run) <= grammar.COLOR_MARKS:  # the tail of "that is red in colour"
            color, used = owner.color, len(run)
        elif (owner.color and not owner.color.asked) or not (found := self._late_color(gap, run)):
            return False
        elif owner.color and owner.color.strength > found.strength:
            return False
        else:
            color, used = found, run.index(found.words) + 1
            # One more noun may belong to it, as in "with a red finish" or ", the red one".
            noun_due = grammar.ARTICLES.intersection(gap) or "of" in gap
            used += any(word in grammar.COLOR_MARKS or (noun_due and word not in grammar.VERBS) for word in run[used : used + 1])
        owner.color = color
        owner.text = " ".join([owner.text, *map(str, gap[::-1]), *run[:used]])
        del self._rest[:used], self._items[len(self._items) - len(gap) :]
        if "," in gap and self._rest[:1] == [","]:
            del self._rest[0]
        return True

    def _check_stray(self, run: list[str], determiners: list[str]) -> None:
        """Words that name no thing may stay in the sentence, unless leaving them out would mislead."""
        before = self._items[: len(self._items) - len(determiners)]
        text = " ".join(determiners + run)
        if grammar.POSSESSIVES.intersection(determiners) or before[-1:] == ["as"]:
            return
        if run[-1] in grammar.COLOR_MARKS or run[-1] in grammar.kinds():
            return
        colored = any(word in grammar.colors() for word in run)
        if colored or (determiners and self._nouns.is_concrete(run[-1])):
            raise self._nouns.unknown(text)
        qualifies = len(before) > 1 and isinstance(before[-2], Phrase) and before[-1] in ("in", "at", "on")
        relates = self._rest[len(run) :][:1] == ["of"]
        if qualifies and not relates and self._nouns.selects(run[0]):
            raise self._nouns.unrepresentable(text)

    def _check_single(self, phrase: Phrase, determiners: list[str]) -> None:
        assert phrase.kind
        among = self._items[-1:] == ["of"] and self._items[-2:-1] in (["one"], ["any"])
        if among:
            del self._items[-2:]
        counted = grammar.QUANTIFIERS.intersection(determiners) or (self._items[-1:] == ["of"] and phrase.kind.plural)
        if counted or (phrase.kind.plural and not among):
            raise self._nouns.unrepresentable(phrase.text)

    def _take_place(self, place: str) -> None:
        gap = list(takewhile(self._leads_to_place, reversed(self._items)))
        owner = self._items[-len(gap) - 1] if len(gap) < len(self._items) else None
        if place == "front" and not isinstance(owner, Phrase):  # "walk straight ahead to"
            del self._rest[0]
            return
        if not isinstance(owner, Phrase) or owner.tile or owner.place:
            raise GoalError(
                f"Cannot tell which object {place!r} is about. Give an object one place, "
                "straight after its name, as in 'the ball on your left'."
            )
        owner.place = place
        del self._rest[0], self._items[len(self._items) - len(gap) :]

    def _leads_to_place(self, item: Item) -> bool:
        """As in "the ball that is lying just on your left"."""
        return item in (*grammar.RELATIVES, "is", ",", "just", "over", "off") or grammar.is_open_class(item)

    def _leads_to_tile(self) -> bool:
        """Whether these words only introduce coordinates, as in "the cell at (3,4)"."""
        for token in self._rest:
            if grammar.tile_of(token):
                return True
            if token in ("and", "then", "after", "before", ".") or token in grammar.kinds() and token != "floor":
                return False
            if token in grammar.BESIDE | {"to"} and self._determiners():
                return False
        return False

    def _take_tile(self, tile: tuple[int, int]) -> None:
        # Drop the words that introduce it, back to the first of their determiners.
        start = len(self._items)
        for i in reversed(range(len(self._items))):
            item = self._items[i]
            if item in ("the", "a", "tile"):
                start = i
            elif not (grammar.is_open_class(item) or item in ("at", "of", "with", "is", *grammar.RELATIVES)):
                break
        self._items[start:] = [Phrase(f"the tile {self._rest.pop(0)}", tile=tile)]

    def _verb_is_behind(self) -> bool:
        """Whether this clause has had a word or a thing already, so that a noun may come next."""
        clause = takewhile(lambda item: item not in grammar.LINKS, reversed(self._items))
        return any(isinstance(item, Phrase) or grammar.is_open_class(item) for item in clause)

    def _determiners(self) -> list[str]:
        found = [str(item) for item in takewhile(grammar.DETERMINERS.__contains__, reversed(self._items))][::-1]
        # Straight after a thing or after "so", "that" begins a clause.
        before = self._items[-len(found) - 1 :][:1]
        if found[:1] == ["that"] and (isinstance(before[0], Phrase) or before[0] in grammar.SUBORDINATORS):
            return found[1:]
        return found

    def _skip(self, count: int) -> None:
        self._items += self._rest[:count]
        del self._rest[:count]


def _is_linker(item: Item) -> bool:
    return item in LINKERS or item in grammar.COLOR_MARKS
