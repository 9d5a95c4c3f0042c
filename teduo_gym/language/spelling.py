"""Mend slips of the keyboard, by how often the reader's corpus used each word."""

from collections.abc import Container, Iterator, Mapping
from string import ascii_lowercase

from teduo_gym.language.words import Names, stem

COMMON = 20  # uses in the corpus, from which a word may be taken for what was meant
REPLACED = 0.1  # how likely a wrong letter is, against a missing, extra or swapped one
LEAD = 3  # by which the likeliest word must beat the next
LONGEST = 24


def respell(word: str, names: Names, counts: Mapping[str, int], dictionary: Container[str]) -> list[str]:
    """The word or words that were meant. A word that is known, or near to no one word, stays; "goto" is two."""
    if word in dictionary or not (word.isalpha() and 2 < len(word) <= LONGEST):
        return [word]
    own = {part for table in names for name in table for part in name.split()}
    if stem(word) in map(stem, own):
        return [word]
    uses = {**counts, **dict.fromkeys(own, max(counts.values()))}
    odds = {meant: uses[meant] * chance for meant, chance in _slips(word) if uses.get(meant, 0) >= COMMON}
    if odds and word not in counts:
        best, *others = sorted(odds, key=odds.__getitem__, reverse=True)
        return [word] if others and odds[best] < LEAD * odds[others[0]] else [best]
    least = COMMON * (400 if word in counts else 20)  # "keycard" must stay whole
    halves = ([word[:i], word[i:]] for i in range(2, len(word) - 1))
    return next((pair for pair in halves if all(uses.get(half, 0) >= least for half in pair)), [word])


def _slips(word: str) -> Iterator[tuple[str, float]]:
    cuts = [(word[:i], word[i:]) for i in range(len(word) + 1)]
    yield from ((head + letter + tail[1:], REPLACED) for head, tail in cuts for letter in ascii_lowercase)
    yield from ((head + letter + tail, 1) for head, tail in cuts for letter in ascii_lowercase)
    yield from ((head + tail[1:], 1) for head, tail in cuts)
    yield from ((head + tail[1::-1] + tail[2:], 1) for head, tail in cuts)
