"""Cut a goal into words, and find the env's own names among them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from teduo_gym.core.vocabulary import Vocabulary

_WORD = re.compile(r"(?<![\w)])-\d+|\d+|[^\W\d_]+|[^\w\s]")
_JOINT = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])|_")
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|(?<!s)s)\b")
_DOUBLED = re.compile(r"(?<=\w\w([bgmnpt]))\1\b")
_LINE_BREAK = re.compile(r"(?<=\w)\s*\n\s*")
_PLAIN = str.maketrans("[]{}\u2018\u2019`\u201c\u201d\u2013\u2014\u2212", "()()'''\"\"---")


def split(text: str) -> list[str]:
    """Lower-case words, numbers and punctuation marks, without accents or invisible characters.

    >>> split("Don't touch the Sky-Blue fire_hose at [3,-4]")
    ['don', "'", 't', 'touch', 'the', 'sky', 'blue', 'fire', 'hose', 'at', '(', '3', ',', '-4', ')']
    """
    letters = unicodedata.normalize("NFKD", text.strip()).lower().translate(_PLAIN)
    visible = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return _WORD.findall(_JOINT.sub(" ", _LINE_BREAK.sub(". ", visible)))


@lru_cache(maxsize=4096)
def spoken(name: str) -> str:
    """An env's name as it would stand in a goal.

    >>> spoken("PressurePlate"), spoken("fire_hose")
    ('pressure plate', 'fire hose')
    """
    return " ".join(split(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


@lru_cache(maxsize=1 << 16)
def stem(phrase: str) -> str:
    """Without the endings of plurals and participles, so that a word's forms compare equal.

    >>> {stem(word) for word in ("close", "closes", "closed", "closing")}, stem("boxes"), stem("red")
    ({'clos'}, 'box', 'red')
    """
    return _DOUBLED.sub("", _ENDING.sub("", phrase))


def quoted(words: Iterable[str]) -> str:
    return repr(re.sub(r" (?=[,.;:!?')])|(?<=['(]) ", "", " ".join(words)))


def kinds_of_things(vocabulary: Vocabulary) -> list[str]:
    """Without the entries of MiniGrid's table that no goal is about."""
    return [kind for kind in vocabulary.kinds if kind not in ("unseen", "empty", "agent")]


class Names(NamedTuple):
    """An env's names, as spoken."""

    kinds: frozenset[str]
    colors: frozenset[str]
    states: frozenset[str]

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Names:
        kinds = kinds_of_things(vocabulary)
        states = [name for names in vocabulary.states.values() for name in names]
        return cls(*(frozenset(map(spoken, names)) for names in (kinds, vocabulary.colors, states)))

    def marks(self, words: Sequence[str]) -> list[int]:
        """For each word, three bits: whether it is part of the name of a kind, a colour and a state."""
        marks = [0] * len(words)
        for start in range(len(words)):
            for end in range(start + 1, min(start + LONGEST_NAME, len(words)) + 1):
                phrase = " ".join(words[start:end])
                if found := sum(1 << bit for bit, names in enumerate(self) if phrase in names):
                    marks[start:end] = [mark | found for mark in marks[start:end]]
        return marks

    def frame(self, words: Sequence[str]) -> tuple[str, ...]:
        """With one colour for all of the env's, since the structure of a goal does not hang on which it is.

        >>> Names.of(Vocabulary()).frame(["the", "blue", "or", "azure", "key"])
        ('the', 'red', 'or', 'azure', 'key')
        """
        return tuple(
            "red" if mark == COLOR else word for word, mark in zip(words, self.marks(words), strict=True)
        )


COLOR = 1 << Names._fields.index("colors")
LONGEST_NAME = 4  # words
MARKS = 1 << len(Names._fields)
