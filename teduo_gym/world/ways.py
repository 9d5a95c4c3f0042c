"""The ways in which each thing can be entered, moved or changed, found by trying every rule on it.

Conditions on places other than the hand and the cell in front are taken to be met: the agent may see to that.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from teduo_gym.core.cells import ANCHOR, COLOR, CONTENT, EMPTY, KIND, MARKS, SORT, STATUS, TARGET, color, kind
from teduo_gym.core.state import State
from teduo_gym.world.effects import ANYWHERE, FRONT, HAND, OFFSETS, Condition, Pattern, Rule
from teduo_gym.world.engine import MAX_EDITS, apply
from teduo_gym.world.rules import Rules

_BENCH = State(np.full((16, 7), EMPTY, np.uint16), 2, 3, 0)
_AFAR = 15, 6  # a tile of it that no offset reaches


class How(IntEnum):
    ENTERED, TAKEN, PUSHED, CHANGED, MADE = range(5)


class Way(NamedTuple):
    """With `lever` in front and `hand` in hand, something is done to `cell` that leaves `result`."""

    cell: int
    result: int
    how: How
    lever: int
    hand: int  # EMPTY if nothing is needed
    is_sure: bool  # as in `Rules.sure`
    awaits: tuple[tuple[int, int, bool], ...]  # (mask, value, whether some cell anywhere must match)


def find_ways(rules: Rules) -> list[Way]:
    hands, ways = _in_all_colors(_holdable(rules), rules), set[Way]()
    for number, (rule, chance) in enumerate(rules.chances):
        edits = chance.outcome.edits
        if rule.front is None or not (edits or chance.outcome.ahead > 0):
            continue
        uses_hand = any(HAND in (e.place, e.source, e.change.paired_with, e.where.paired_with) for e in edits)
        far = _in_all_colors((e.where.value & SORT for e in edits if e.place == ANYWHERE), rules)
        for front in _in_all_colors([rule.front], rules):
            fitting = [hand for hand in hands if all(_allows(c, front, hand) for c in rule.conditions)]
            for hand in [EMPTY] if EMPTY in fitting and not uses_hand else fitting:
                awaits = tuple(
                    (*_resolved(c.pattern, front, hand), c.holds)
                    for c in rule.conditions
                    if c.place == ANYWHERE
                )
                for cell in far or [EMPTY]:
                    done = _tried(rules, number, _staged(rule, front, hand, cell))
                    ways.update(Way(*what, front, hand, rules.sure.item(number), awaits) for what in done)
    return sorted(ways)


def _holdable(rules: Rules) -> set[int]:
    sorts, states = {EMPTY}, {0}
    for rule, chance in rules.chances:
        sorts.update(c.pattern.value & SORT for c in rule.conditions if c.place == HAND)
        for edit in (edit for edit in chance.outcome.edits if edit.place == HAND):
            states.add(edit.change.value & STATUS)
            if edit.change.mask & KIND:
                sorts.add(edit.change.value & SORT)
            elif edit.source == FRONT and rule.front:
                sorts.add(rule.front)
    return sorts | {sort & KIND | state for sort in sorts - {EMPTY} for state in states}


def _in_all_colors(sorts: Iterable[int], rules: Rules) -> list[int]:
    shades = rules.vocabulary.colors.values()
    return sorted({sort if sort == EMPTY else sort | shade << 3 for sort in sorts for shade in shades})


def _resolved(pattern: Pattern, front: int, hand: int) -> tuple[int, int]:
    if pattern.paired_with not in (FRONT, HAND):
        return pattern.mask, pattern.value
    other = front if pattern.paired_with == FRONT else hand
    return pattern.mask | COLOR, -1 if other == EMPTY else pattern.value | pattern.pairing[color(other)] << 3


def _allows(condition: Condition, front: int, hand: int) -> bool:
    if condition.place not in (FRONT, HAND):
        return True
    mask, value = _resolved(condition.pattern, front, hand)
    return ((front if condition.place == FRONT else hand) & mask == value) == condition.holds


def _staged(rule: Rule, front: int, hand: int, afar: int) -> State:
    """A bare grid with all that the rule asks for. The things in front and in hand are marked, to follow them."""
    grid = _BENCH.grid.copy()
    for place, pattern, holds in rule.conditions:
        if holds and place >= 0 and pattern.mask & KIND:
            grid[_BENCH.tile(*OFFSETS[place])] = _resolved(pattern, front, hand)[1] & CONTENT
    grid[_BENCH.tile(1)], grid[_AFAR] = front | TARGET * (front != EMPTY), afar
    return _BENCH.holding(grid, hand | ANCHOR * (hand != EMPTY))


def _tried(rules: Rules, outcome: int, staged: State) -> Iterator[tuple[int, int, How]]:
    """What an outcome does to each thing there."""
    program, changes = rules.program, np.empty((MAX_EDITS, 3), np.int64)
    (x, _, _, held), count = apply(
        program.outcomes,
        program.edits,
        outcome,
        program.standable,
        staged.grid,
        (*staged.pose, staged.hand),
        changes,
    )
    front = staged.front & CONTENT
    if x > staged.x and not (rules.risks[outcome] == 1 or front & SORT in rules.deadly):
        yield front, front, How.ENTERED
    pairs = [(staged.at(u, v), new) for u, v, new in changes[:count].tolist()] + [(staged.hand, held)]
    moved = 0
    for number, (old, new) in enumerate(pairs):
        if arrived := new & ~old & MARKS:
            moved |= arrived
            if arrived == TARGET:
                yield front, new & CONTENT, How.TAKEN if number == count else How.PUSHED
    for old, new in pairs:
        is_real = kind(new) != kind(EMPTY) or new == EMPTY  # not an edit that found nothing to work on
        if (old ^ new) & CONTENT and is_real and not (old | new) & moved:
            yield old & CONTENT, new & CONTENT, How.MADE if old == EMPTY else How.CHANGED
