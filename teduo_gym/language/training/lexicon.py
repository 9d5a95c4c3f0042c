"""The corpus's words, grouped by sense, and their inflections."""

from __future__ import annotations

import random
import re
import string
from functools import cache
from pathlib import Path
from typing import NamedTuple

CORPUS = Path(__file__).with_name("corpus")
OTHER = "other"
SHADINGS = re.findall(
    r"\w[\w ]*",
    "light, dark, pale, deep, bright, dull, vivid, rich, soft, neon, pastel, dusty, electric, hot, cool, warm, "
    "pure, faded, muted, intense, medium, very dark, very light, darkish",
)


class Sense(NamedTuple):
    names: list[str]  # what an env may call it
    words: list[str]  # what people say for it
    verbs: list[str]  # what brings it about
    loose: list[str]  # what may stand for it, unless the world has something closer


def lines(name: str) -> list[str]:
    text = (CORPUS / f"{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line.strip() and not line.startswith("#")]


@cache
def senses(name: str) -> dict[str, Sense]:
    """The senses in things.txt, colors.txt or states.txt, each under its first name."""
    found = {}
    for line in lines(name):
        parts = re.fullmatch(r"([^=>;]+)=?([^>;]*)>?([^;]*);?(.*)", line)
        assert parts, line
        sense = Sense(*(re.findall(r"\w[\w ]*\w", part) for part in parts.groups()))
        found[sense.names[0]] = sense
    return found


@cache
def _irregular() -> dict[str, dict[str, str]]:
    return {verb: {"ing": ing, "done": done} for verb, ing, done in map(str.split, lines("irregular"))}


def inflected(verb: str, form: str) -> str:
    """
    >>> inflected("put down", "ing"), inflected("dry", "done"), inflected("close", "ing")
    ('putting down', 'dried', 'closing')
    """
    first, *rest = verb.split()
    if first in _irregular():
        first = _irregular()[first][form]
    elif form == "ing":
        first = re.sub("(?<!e)e$", "", first) + "ing"
    else:
        first = re.sub("(?<![aeou])y$", "i", first).removesuffix("e") + "ed"
    return " ".join([first, *rest])


def plural(noun: str) -> str:
    return re.sub("(?<![aeou])y$", "ie", noun) + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def made_up(rng: random.Random) -> str:
    """A word that means nothing, such as an env's author might coin."""
    syllables = [rng.choice("bdfgklmnprstvwz") + rng.choice("aeiou") for _ in range(rng.randint(1, 3))]
    return "".join(syllables) + rng.choice(["", "n", "x", "p", "rk", "sh", "m", "ll", "t"])


def mistyped(word: str, rng: random.Random) -> str:
    """With a letter left out, doubled, swapped with the next, or replaced."""
    i = rng.randrange(1, len(word))
    head, letter, tail = word[:i], word[i], word[i + 1 :]
    other = rng.choice(string.ascii_lowercase)
    return rng.choice(
        [head + tail, head + 2 * letter + tail, head[:-1] + letter + head[-1] + tail, head + other + tail]
    )
