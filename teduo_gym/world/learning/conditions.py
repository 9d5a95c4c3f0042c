"""Find when each outcome comes, with a decision tree over conditions.

A condition must pay for itself, and one about something further off costs more. That keeps coincidences out,
which a stock tree would take up whenever they happen to split a small group.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core.cells import COLOR, EMPTY, KIND, SORT, STATUS, UNSEEN, Cells, color
from teduo_gym.world.effects import (
    ANYWHERE,
    BEYOND,
    FRONT,
    HAND,
    HEADING,
    OFFSETS,
    UNDER,
    UNPAIRED,
    Condition,
    Pattern,
)
from teduo_gym.world.engine import Agent, compile_conditions, holds
from teduo_gym.world.learning.outcomes import Case, pairing_of

_AROUND = [OFFSETS.index(at) for at in ((0, -1), (0, 1), (-1, 0), (1, -1), (1, 1), (3, 0), (4, 0), (5, 0))]
PRICES = {HAND: 2.0, FRONT: 3.0, BEYOND: 3.0, UNDER: 3.0, HEADING: 5.0, ANYWHERE: 6.0}
"""In nats. Any other place costs FAR_PRICE, and naming a colour or a state costs more again."""
FAR_PRICE = 7.0
SETTLED = 0.2  # the share of the uncertainty that may be left, if conditions on far things are to be believed
MAX_DEPTH = 12


class Leaf(NamedTuple):
    conditions: tuple[Condition, ...]
    rows: NDArray[np.int64]


def split_by_outcome(cases: Sequence[Case], labels: NDArray[np.int64]) -> list[Leaf]:
    if len(set(labels.tolist())) == 1:
        return [Leaf((), np.arange(len(cases)))]
    prices = dict(_candidates(cases, labels))
    tree = _Tree(cases, labels, prices)
    if tree.is_settled_by(leaves := tree.grow()):
        return leaves
    # Much is left to chance, so far things that seem to matter only tell one layout from another.
    near = {c: price for c, price in prices.items() if c.place in (HAND, FRONT, BEYOND, UNDER)}
    return _Tree(cases, labels, {c: price + FAR_PRICE for c, price in near.items()}).grow()


def split_by_ending(cases: Sequence[Case], restless: frozenset[int]) -> list[Leaf]:
    """Where a step ends the episode: on some colours or with some hands, or near things that move by themselves.

    Other endings may just be the collector's goals.
    """
    endings = np.array([case.ended for case in cases], np.int64)
    if endings.all() or not endings.any():
        return [Leaf((), np.arange(len(cases)))]
    tree = _Tree(
        cases, endings, {c: price for c, price in _candidates(cases, endings) if c.place in (HAND, FRONT)}
    )
    if cases[0].at(FRONT) != EMPTY and tree.is_settled_by(leaves := tree.grow()):
        return leaves
    places = (BEYOND, *_AROUND[:5])
    prices = {Condition(place, Pattern.of(sort, SORT)): FAR_PRICE for place in places for sort in restless}
    return _Tree(cases, endings, prices).grow() if prices else [Leaf((), np.arange(len(cases)))]


def _candidates(cases: Sequence[Case], labels: NDArray[np.int64]) -> Iterator[tuple[Condition, float]]:
    for place in (HAND, FRONT, BEYOND, UNDER, *_AROUND):
        price = PRICES.get(place, FAR_PRICE)
        for cell in sorted({case.at(place) for case in cases} - {UNSEEN}):
            yield Condition(place, Pattern.of(cell, KIND)), price + 0.1 * (cell != EMPTY)
            yield Condition(place, Pattern.of(cell, SORT)), price + 0.5
            if place in PRICES and cell != EMPTY:
                yield Condition(place, Pattern.of(cell, SORT | COLOR)), price + 3
                yield Condition(place, Pattern.of(cell, SORT, HAND if place == FRONT else FRONT)), price + 1
    for label in np.unique(labels):
        alike = [case for case, own in zip(cases, labels, strict=True) if own == label]
        pairing = pairing_of((case.at(FRONT), case.at(HAND)) for case in alike)
        pairs = len(pairing) - pairing.count(UNPAIRED)
        for sort in sorted({case.at(HAND) & SORT for case in alike} - {EMPTY}):
            yield Condition(HAND, Pattern.of(sort, SORT, FRONT, pairing)), PRICES[HAND] + 1 + pairs
    for heading in range(4):
        yield Condition(HEADING, Pattern.of(heading, STATUS)), PRICES[HEADING]
    present = np.unique(
        np.concatenate([case.before.grid.ravel() for case in cases[:: len(cases) // 200 + 1]])
    )
    for cell in sorted(set(present.tolist()) - {EMPTY, UNSEEN}):
        yield Condition(ANYWHERE, Pattern.of(cell, SORT)), PRICES[ANYWHERE]
        yield Condition(ANYWHERE, Pattern.of(cell, SORT, FRONT)), PRICES[ANYWHERE] + 1
        yield Condition(ANYWHERE, Pattern.of(cell, SORT | COLOR)), PRICES[ANYWHERE] + 3


def with_hand(conditions: Sequence[Condition], cases: Sequence[Case]) -> tuple[Condition, ...]:
    """A leaf's conditions, held to the hands with which its edits were seen.

    If no key of another colour was ever tried, the tree settles for any key, though every one that worked matched.
    """
    told, seen = [c for c in conditions if c.place == HAND and c.holds], _as_seen(cases)
    is_matched = any(c.pattern.paired_with == FRONT for c in seen)
    is_varied = len({color(case.before.hand) for case in cases}) > 1
    if told and not (is_matched and is_varied):
        return tuple(conditions)
    return joined([c for c in conditions if c not in told], *seen)


def _as_seen(cases: Sequence[Case]) -> tuple[Condition, ...]:
    """What was always true of the hand. An edit is not carried over to hands with which it was never tried."""
    hands = {case.before.hand for case in cases}
    sorts = {hand & SORT for hand in hands}
    if EMPTY in sorts:
        return () if len(sorts) > 1 else (Condition(HAND, Pattern.of(EMPTY, KIND)),)
    if len(sorts) > 1 or cases[0].at(FRONT) == EMPTY:
        return (Condition(HAND, Pattern.of(EMPTY, KIND), False),)
    if all(color(case.before.hand) == color(case.at(FRONT)) for case in cases):
        return (Condition(HAND, Pattern.of(sorts.pop(), SORT, FRONT)),)
    return (Condition(HAND, Pattern.of(sorts.pop(), SORT)),)


class _Tree:
    def __init__(
        self, cases: Sequence[Case], labels: NDArray[np.int64], prices: dict[Condition, float]
    ) -> None:
        self._conditions, self._prices = list(prices), np.array(list(prices.values()))
        table = compile_conditions(self._conditions)
        self._truths = np.array([_truths(table, case.before.grid, case.agent) for case in cases], np.float32)
        self._classes = (labels[:, None] == np.unique(labels)).astype(np.float32)

    def grow(self, leaf: Leaf | None = None) -> list[Leaf]:
        conditions, rows = leaf = leaf or Leaf((), np.arange(len(self._classes)))
        classes = self._classes[rows]
        true = self._truths[rows].T @ classes
        gains = self.entropy(rows) - _entropy(true) - _entropy(classes.sum(0) - true)
        # Each further outcome is one more way for a condition to look good by chance.
        worth = gains - self._prices - max(np.count_nonzero(classes.any(0)) - 2, 0)
        if len(conditions) == MAX_DEPTH or not (worth > 0).any():
            return [leaf]
        condition, truths = self._conditions[worth.argmax()], self._truths[rows, worth.argmax()] > 0
        return [
            *self.grow(Leaf(joined(conditions, condition), rows[truths])),
            *self.grow(Leaf((*conditions, condition._replace(holds=False)), rows[~truths])),
        ]

    def is_settled_by(self, leaves: Sequence[Leaf]) -> bool:
        left = sum(self.entropy(leaf.rows) for leaf in leaves)
        return left <= SETTLED * self.entropy(np.arange(len(self._classes)))

    def entropy(self, rows: NDArray[np.int64]) -> float:
        return float(_entropy(self._classes[rows].sum(0)))


def joined(conditions: Sequence[Condition], *more: Condition) -> tuple[Condition, ...]:
    """All of them, less those that the new ones make needless."""
    kept = [old for old in conditions if not any(new.holds and _rules_out(new, old) for new in more)]
    return tuple(dict.fromkeys([*kept, *more]))


def _rules_out(found: Condition, other: Condition) -> bool:
    """Whether finding one kind at a place makes it needless to say that another is not there."""
    kinds = found.pattern.kind_bits, other.pattern.kind_bits
    return (
        found.place == other.place != ANYWHERE
        and not other.holds
        and None not in kinds
        and kinds[0] != kinds[1]
    )


def _entropy(counts: np.ndarray) -> np.ndarray:
    """In all, over the cases counted along the last axis."""
    counts = counts.astype(np.float64)
    shares = counts / counts.sum(-1, keepdims=True).clip(1)
    return -(counts * np.log(shares.clip(1e-12))).sum(-1)


@njit(cache=True)
def _truths(conditions: np.ndarray, grid: Cells, agent: Agent) -> NDArray[np.bool_]:
    return np.array([holds(conditions, row, grid, agent) for row in range(len(conditions))], np.bool_)
