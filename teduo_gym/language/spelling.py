"""Mending small typos in the env's own words."""

from teduo_gym.language import grammar
from teduo_gym.models.answers import Answers

BABYAI_WORDS = ("the", "to", "up", "next", "then", "and", "after", "you", "your", "behind", "front", "tile")
SIDES = ("left", "right")
PROMPT = "Some words: garden, think,"
TYPO_ODDS = 5.6
"""A word is mended if it is this many nats rarer than its neighbour. 'bell' is not a misspelt 'ball'."""


def respell(word: str, answers: Answers) -> str:
    """The word as it was meant: itself, one of the env's words, or two of them that were run together."""
    known = [*grammar.colors(), *grammar.kinds(), *sorted(grammar.VERBS), *BABYAI_WORDS, *SIDES]
    if (
        word in known
        or word in grammar.GRAMMAR
        or word in grammar.NEGATIONS
        or word.removesuffix("s") in known
    ):
        return word
    for cut in range(2, len(word) - 1):
        if word[:cut] in known and word[cut:] in known:
            return f"{word[:cut]} {word[cut:]}"
    near = [other for other in known if len(other) > 2 < len(word) and one_slip_apart(word, other)]
    if not near:
        return word
    typed, *meant = answers.next_word(PROMPT, [f"{each}," for each in [word, *near]])
    return near[meant.index(max(meant))] if max(meant) - typed > TYPO_ODDS else word


def one_slip_apart(a: str, b: str) -> bool:
    """Whether one letter was added, lost or changed, or two neighbours were swapped.

    >>> [one_slip_apart(typed, "green") for typed in ("gren", "grene", "greem", "grey")]
    [True, True, True, False]
    """
    i = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[i:], b[i:]
    return a != b and (a[1:] == b[1:] or a[1:] == b or a == b[1:] or a[1::-1] + a[2:] == b)
