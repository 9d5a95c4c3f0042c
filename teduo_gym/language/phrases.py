"""Finding the noun phrases of a sentence that name things in the world."""

from itertools import takewhile

from teduo_gym.language import grammar, qualifiers
from teduo_gym.language.mentions import Cursor, Item, Phrase, Reading, open_run
from teduo_gym.language.nouns import CLEAR_KIND, KIND_ALONE, Nouns, unknown, unrepresentable


class PhraseFinder:
    """One pass over a sentence's tokens, which puts a `Phrase` in place of each mention of a thing.

    Words that name nothing in the world, as in "on your way" or "in the room", are left as they are.
    """

    def __init__(self, nouns: Nouns, tokens: list[str]) -> None:
        self._nouns, self._cursor = nouns, Cursor(list(tokens))

    def items(self) -> list[Item]:
        cursor = self._cursor
        while cursor.ahead:
            token = cursor.ahead[0]
            if grammar.tile_of(token):
                qualifiers.take_tile(cursor)
            elif token in grammar.PLACE_MARKS:
                qualifiers.take_place(cursor)
            elif grammar.is_open_class(token) and not qualifiers.leads_to_tile(cursor):
                self._take_run(open_run(cursor.ahead))
            else:
                cursor.skip(1)
        return cursor.behind

    def _take_run(self, run: list[str]) -> None:
        """Read from the start of some words that no grammar word divides."""
        cursor, nouns = self._cursor, self._nouns
        before, determiners = cursor.determiners()
        if determiners and before in ("from", "off") and nouns.is_location(run[-1]):
            return cursor.drop(len(determiners) + 1, len(run))  # "from the blue room" only says where to look
        if not determiners and not self._verb_is_behind() and nouns.may_be_verb(run):
            return cursor.skip(1)
        head = nouns.head(run, named=bool(determiners))
        if head is not None and not determiners and (verbs := nouns.verbs_before(run[:head])):
            return cursor.skip(verbs)

        words = run if head is None else run[: head + 1]
        phrase = None if head is None else self._phrase(determiners, words)
        if not (phrase and _is_clear(phrase)) and qualifiers.take_color(cursor, nouns):
            return None
        if phrase is None:
            self._check_stray(before, determiners, run)
            return cursor.skip(len(words))
        cursor.drop(len(determiners), len(words))
        self._check_single(phrase, determiners)
        return cursor.behind.append(phrase)

    def _phrase(self, determiners: list[str], words: list[str]) -> Phrase | None:
        kind, color, passed_over = self._nouns.read(words)
        following = self._cursor.ahead[len(words) :]
        # A colour, before the noun or after it, shows that a doubtful noun does name a thing.
        doubtful = not color and (kind.strength < KIND_ALONE or self._is_figure(kind, determiners, following))
        if doubtful and not (determiners and qualifiers.color_follows(following, self._nouns)):
            return None
        return Phrase(" ".join(determiners + words), kind, color, passed_over=passed_over)

    def _is_figure(self, kind: Reading, determiners: list[str], following: list[str]) -> bool:
        """Whether a noun that could name a kind is a figure of speech, as in "your goal is to"."""
        after = following[0] if following else "."
        if following[:2] == ["is", "to"] or kind.meaning == "floor":
            return True
        if grammar.POSSESSIVES.intersection(determiners):
            return kind.asked or kind.meaning == "goal"
        if not determiners and (after in grammar.DETERMINERS - {"that"} or kind.meaning == "opening"):
            return True  # a verb: "pocket the key", "try opening it"
        if after == "of" and (kind.asked or kind.words == "one"):
            return True  # "the side of", "one of"
        # An abstract noun is a thing only where little hangs on it: not "a path to", nor "end up".
        leans = after in ("to", "for") or not determiners or kind.strength < CLEAR_KIND
        ends = after in grammar.LINKS or after in grammar.PLACE_MARKS
        return kind.asked and leans and not ends and not self._nouns.is_concrete(kind.words.split()[-1])

    def _check_stray(self, before: Item | None, determiners: list[str], run: list[str]) -> None:
        """Words that name no thing may stay in the sentence, unless passing over them would mislead."""
        if grammar.POSSESSIVES.intersection(determiners) or before == "as":
            return
        if run[-1] in grammar.COLOR_MARKS or run[-1] in grammar.kinds():
            return
        text = " ".join(determiners + run)
        if set(run).intersection(grammar.colors()) or (determiners and self._nouns.is_concrete(run[-1])):
            raise unknown(text)
        owner = self._cursor.behind[-len(determiners) - 2 :][:1]
        locates = before in ("in", "at", "on") and isinstance(owner[0], Phrase)  # "the key in the corner"
        if locates and self._cursor.ahead[len(run) :][:1] != ["of"] and self._nouns.selects(run[0]):
            raise unrepresentable(text)

    def _check_single(self, phrase: Phrase, determiners: list[str]) -> None:
        behind = self._cursor.behind
        if behind[-2:] in (["one", "of"], ["any", "of"]):
            self._cursor.drop(2, 0)
        elif determiners == ["another"] and any(isinstance(item, Phrase) for item in behind[-3:]):
            pass  # "a ball next to another ball"
        elif grammar.QUANTIFIERS.intersection(determiners) or (phrase.kind and phrase.kind.plural):
            raise unrepresentable(phrase.text)

    def _verb_is_behind(self) -> bool:
        """Whether this clause has had a word or a thing already, so that a noun may come next."""
        clause = takewhile(lambda item: item not in grammar.LINKS, reversed(self._cursor.behind))
        return any(isinstance(item, Phrase) or grammar.is_open_class(item) for item in clause)


def _is_clear(phrase: Phrase) -> bool:
    """Whether it is surely a thing of its own, unlike those in "with a red finish" and ", the red one"."""
    kind = phrase.kind
    vague = kind and (kind.words == "one" or (kind.asked and kind.meaning in grammar.FLOORS))
    return bool(kind and kind.strength >= CLEAR_KIND and not vague)
