"""Reading one noun phrase: which word is the noun, which is the colour, and what each stands for."""

from itertools import pairwise

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.language import grammar
from teduo_gym.language.mentions import Reading
from teduo_gym.language.things import OPENING
from teduo_gym.language.words import Words, best

# Against Words.colorfulness.
COLOR_BEFORE_NOUN = -15.0  # in this slot a word is more often a colour than not
COLOR_ELSEWHERE = -11.0
COMPOUND = -4.5  # against Words.collocation
# Against Words.kinds. A colour in front of a noun is evidence that it names one of the env's things.
KIND_WITH_COLOR, KIND_ALONE, CLEAR_KIND = 3.0, 4.1, 5.0
SCENERY_COST, OBJECT_COST = 3.0, 1.4  # these attract any noun that is large or vague
DOOR_REBATE = 0.55  # among accepted nouns: it centres the cut between the validation set's doors and the rest
CLOSE = 1.5  # readings this near the best are kept, for the verb or the state to settle
RIVAL_COLOR_LEAD = 2.0  # a shade on the border, such as a greyish white, goes to the env's side
SELECTIVE = -0.8  # log-probability of being a direction or a superlative

INDEFINITES = ("one", "something", "anything")
ANY_WILL_DO = ("nearest", "closest")  # the agent makes for a near one anyway


class Nouns:
    """Turns the scores of `Words` into decisions, by where each word stands."""

    def __init__(self, words: Words) -> None:
        self._words = words

    def head(self, run: list[str], named: bool) -> int | None:
        """Where the noun phrase in `run` ends, if there is one. `named` says that a determiner came first."""
        for i, word in enumerate(run):
            if _own_kind(word) and (word not in (OPENING, *INDEFINITES) or self._may_end(run, i, named)):
                while run[i + 1 :] and self._extends_compound(*run[i : i + 2]):
                    i += 1
                return i
        # "A marble painted plum", but "a plum painted marble": the less colourful side has the noun.
        for i in range(1, len(run) - 1):
            if grammar.is_color_mark(run[i]) and (head := self.head(run[:i], named)) is not None:
                colorful = [self._words.colorfulness(word) for word in run[i - 1 :]]
                if max(colorful[2:]) > colorful[0]:
                    return head
        # Last word first. One that ends in "s" is tried last, as it is often the verb: "the marble needs".
        order = sorted(range(len(run)), key=lambda i: (_looks_plural(run[i]), -i))
        return next((i for i in order if self._may_end(run, i, named) and self._kind(run[: i + 1])), None)

    def read(self, words: list[str]) -> tuple[Reading, Reading | None, list[str]]:
        """The kind and the colour of a phrase that ends in its noun, and the words that were passed over."""
        kind = self._kind(words)
        if kind is None:
            raise unknown(" ".join(words))
        modifiers = words[: -len(kind.words.split())]
        for word, following in pairwise(words[: len(modifiers) + 1]):
            if self.selects(word) and not self._is_shade(word, following):
                raise unrepresentable(" ".join(words))
        color = self.color(modifiers)
        if color and color.words == words[-2] and self._is_half_of_noun(color, words[-1]):
            color = self.color(modifiers[:-1])
        used = {color.words if color else "", *grammar.COLOR_MARKS}
        return kind, color, [word for word in modifiers if word not in used]

    def color(self, words: list[str], expected: bool = True) -> Reading | None:
        """The colour that these words name, if any. Less evidence is needed where one is `expected`."""
        basic = {part for word in words for part in word.split("-") if part in grammar.colors()}
        if len(basic) > 1:
            raise GoalError(f"{' '.join(words)!r} names more than one colour. A thing has only one.")
        if not (found := self._color_word(words, COLOR_BEFORE_NOUN if expected else COLOR_ELSEWHERE)):
            return None
        word, shade = found
        if self._words.foreignness(shade) > RIVAL_COLOR_LEAD:
            raise GoalError(
                f"This world has no colour like {word!r}. Use one of: {', '.join(grammar.colors())}."
            )
        return Reading(word, _close(self._words.colors(shade)), self._words.colorfulness(shade))

    def verbs_before(self, words: list[str]) -> int:
        """How many of the words before a noun with no determiner are not its own: "go fetch red ball"."""
        verbs = [i for i, word in enumerate(words) if self._words.role(word) in ("verb", "adverb")]
        return verbs[-1] + 1 if verbs else 0

    def may_be_verb(self, run: list[str]) -> bool:
        """Whether the words that open a clause begin with its verb, and not with a thing."""
        return not (_own_kind(run[0]) or (len(run) > 1 and self._words.role(run[0]) == "color"))

    def selects(self, word: str) -> bool:
        """Whether the word picks one thing out of several, like "farthest" or "north"."""
        if word in ANY_WILL_DO or word in INDEFINITES or word in grammar.COLOR_MARKS or "-" in word:
            return False
        if word in grammar.ORDINALS:
            return True
        if word in grammar.colors() or word in grammar.kinds() or word in grammar.VERBS:
            return False
        roles = self._words.roles(word)
        selective = np.logaddexp(roles["direction"], roles["superlative"]) > SELECTIVE
        return selective and self._words.colorfulness(word) < COLOR_BEFORE_NOUN

    def is_location(self, word: str) -> bool:
        return word == "floor" or self._words.role(word) in ("area", "direction")

    def is_clear_color(self, word: str) -> bool:
        return self._words.colorfulness(word) > COLOR_ELSEWHERE

    def is_concrete(self, word: str) -> bool:
        return self._words.role(word) in ("object", "color")

    def _is_shade(self, word: str, color: str) -> bool:
        """As in "midnight blue", but not "farthest red"."""
        if (
            color not in grammar.colors()
            or self._words.role(word) == "superlative"
            or word in grammar.ORDINALS
        ):
            return False
        return self._words.collocation(f"shade of {word}", color) > COMPOUND

    def _is_half_of_noun(self, color: Reading, noun: str) -> bool:
        """As in "cardboard box": the word is a weak colour, and the noun often follows it."""
        return color.strength < -4 and color.strength - 3 * self._words.collocation(color.words, noun) < -4

    def _kind(self, words: list[str]) -> Reading | None:
        """The kind that the last word names, with the one before it where the two make a compound."""
        *modifiers, noun = words
        last = noun.rsplit("-")[-1]
        own = _own_kind(last) if last != OPENING or not modifiers else None  # "a red opening" is a door
        plain = Reading(noun, {own: 0.0}, plural=last in (f"{own}s", f"{own}es")) if own else None
        if plain and own != grammar.OBJECT:
            return plain
        color = self._color_word(modifiers, COLOR_ELSEWHERE if own else COLOR_BEFORE_NOUN)
        first = modifiers[-1] if modifiers and not (color and color[0] == modifiers[-1]) else None
        if first in grammar.FLOORS:  # "the goal square"
            return Reading(f"{first} {noun}", {first: 0.0})
        if first and first not in grammar.COLOR_MARKS and not self.selects(first):
            compound = self._ask_kind(f"{first} {noun}")
            if compound and compound.strength > KIND_ALONE and compound.meaning != own:
                return compound
        return plain or self._ask_kind(noun)

    def _ask_kind(self, noun: str) -> Reading | None:
        costs = {grammar.OBJECT: OBJECT_COST, **dict.fromkeys(cells.SCENERY, SCENERY_COST)}
        costs["wall"] += SCENERY_COST  # hardly any goal is about one
        *firsts, _ = parts = noun.replace("-", " ").split()
        for first in firsts:  # prompts echo a compound's first half, but a ticket machine is no ticket
            costs[first] = costs.get(first, 0) + CLOSE
        scores = {
            kind: score - costs.get(kind, 0) for kind, score in self._words.kinds(" ".join(parts)).items()
        }
        if max(scores.values()) < KIND_WITH_COLOR:
            return None
        ranked = scores | {"door": scores["door"] + DOOR_REBATE}
        return Reading(noun, _close(ranked), max(scores.values()), _looks_plural(noun))

    def _color_word(self, words: list[str], threshold: float) -> tuple[str, str] | None:
        """The word that is most clearly a colour, and the part of it that says which: "sky" in "sky-hued"."""
        parts = {(word, part) for word in words for part in word.split("-")}
        if plain := [pair for pair in sorted(parts) if pair[1] in grammar.colors()]:
            return plain[0]
        # In "ruby-hued" and "painted plum" the participle only says that a colour is meant.
        shades = [pair for pair in sorted(parts) if not grammar.is_color_mark(pair[1])]
        if any(part in grammar.COLOR_MARKS for _, part in parts):
            threshold = -np.inf
        scores = {pair: score for pair in shades if (score := self._words.colorfulness(pair[1])) > threshold}
        return max(scores, key=scores.__getitem__, default=None)

    def _may_end(self, run: list[str], i: int, named: bool) -> bool:
        """Whether `run[i]` could be the noun: by its usual role, or because only a noun can stand there."""
        word = run[i]
        if word in grammar.colors() or word in grammar.COLOR_MARKS or word in grammar.VERBS:
            return False
        if word in (OPENING, *INDEFINITES):
            named = named and (i == 0 or word != OPENING)  # "the door needs opening"
            return named or word in INDEFINITES[1:] or (i > 0 and self._words.role(run[i - 1]) == "color")
        if (i == 0 and named) or (i > 0 and self._color_word(run[i - 1 : i], COLOR_BEFORE_NOUN)):
            return True
        role = self._words.role(word)
        return role in ("object", "direction", "area", "idea") or (role == "color" and i > 0)

    def _extends_compound(self, noun: str, word: str) -> bool:
        if word.endswith("s") or word in grammar.colors() or word in grammar.COLOR_MARKS:
            return False
        return self._words.role(word) in (
            ("object", "area", "direction") if noun in grammar.FLOORS else ("object",)
        )


def unknown(text: str) -> GoalError:
    kinds = [kind for kind in grammar.kinds() if kind not in (OPENING, grammar.OBJECT)]
    return GoalError(f"This world has nothing like {text!r}. Name one of: {', '.join(kinds)}.")


def unrepresentable(text: str) -> GoalError:
    return GoalError(
        f"Cannot tell which one thing is meant by {text!r}. "
        "Name a single thing by its colour, its kind and a place such as 'on your left'."
    )


def _own_kind(word: str) -> str | None:
    if word in INDEFINITES:
        return grammar.OBJECT
    return next((kind for kind in grammar.kinds() if word in (kind, f"{kind}s", f"{kind}es")), None)


def _looks_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


def _close(scores: dict[str, float]) -> dict[str | None, float]:
    top = scores[best(scores)]
    return {name: score - top for name, score in scores.items() if top - score <= CLOSE}
