"""Rules as arrays, and the compiled code that applies them. Learning, stepping and search all go through it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.cells import COLOR, CONTENT, EMPTY, KIND, ROOM, SORT, Cells, color
from teduo_gym.core.geometry import cell_at, inner, tile_at
from teduo_gym.world.effects import (
    AGENT,
    ANYWHERE,
    FRONT,
    HAND,
    HEADING,
    NOWHERE,
    OFFSETS,
    UNPAIRED,
    Condition,
    Outcome,
    Pattern,
    Rule,
)

Agent = tuple[int, int, int, int]  # x, y, heading, hand
MAX_EDITS = 256  # in one step

_OFFSETS = np.array(OFFSETS)
_PATTERN = len(Pattern().flat())
_CHANGE, _WHERE = 2, 2 + _PATTERN  # where the patterns lie in an edit's row; a condition's is at _CHANGE


class Program(NamedTuple):
    groups: np.ndarray  # (actions, sorts, 2): the range of the rules for an action and what is in front
    rules: np.ndarray  # (rules, 4): the range of its conditions, and that of its outcomes
    conditions: np.ndarray
    outcomes: np.ndarray  # (outcomes, 5): ahead, right, turn, and the range of its edits
    edits: np.ndarray
    standable: np.ndarray  # (CODES,)


def compile_rules(rules: Sequence[Rule], standable: np.ndarray) -> Program:
    """The rules of one action and sort must be next to each other."""
    groups = np.zeros((len(cells.ACTIONS), cells.CODES, 2), np.int32)
    for number, rule in sorted(enumerate(rules), key=lambda pair: pair[1].front is not None):
        fronts = slice(None) if rule.front is None else rule.front
        is_first = number == 0 or rules[number - 1][:2] != rule[:2]
        groups[rule.action, fronts] = number if is_first else groups[rule.action, fronts][0], number + 1
    ranges = np.hstack([_ranges([r.conditions for r in rules]), _ranges([r.chances for r in rules])])
    return Program(
        groups,
        ranges,
        compile_conditions([condition for rule in rules for condition in rule.conditions]),
        *compile_outcomes([chance.outcome for rule in rules for chance in rule.chances]),
        standable,
    )


def compile_conditions(conditions: Sequence[Condition]) -> np.ndarray:
    return _table([(c.place, c.holds, *c.pattern.flat()) for c in conditions], _WHERE)


def compile_outcomes(outcomes: Sequence[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    moves = np.hstack([_table([o[:3] for o in outcomes], 3), _ranges([o.edits for o in outcomes])])
    edits = [(e.place, e.source, *e.change.flat(), *e.where.flat()) for o in outcomes for e in o.edits]
    return moves, _table(edits, _WHERE + _PATTERN)


def _ranges(groups: Sequence[Sequence[object]]) -> np.ndarray:
    return _table(list(pairwise(accumulate(map(len, groups), initial=0))), 2)


def _table(rows: Sequence[Sequence[int]], width: int) -> np.ndarray:
    return np.array(rows, np.int64).reshape(-1, width)


@inner
def find_rule(program: Program, grid: Cells, agent: Agent, action: int) -> int:
    """The rule that applies, or -1 if the data do not say."""
    sort = read(grid, agent, FRONT) & SORT
    for rule in range(program.groups[action, sort, 0], program.groups[action, sort, 1]):
        for condition in range(program.rules[rule, 0], program.rules[rule, 1]):
            if not holds(program.conditions, condition, grid, agent):
                break
        else:
            return rule
    return -1


@inner
def holds(conditions: np.ndarray, row: int, grid: Cells, agent: Agent) -> bool:
    mask, value = _resolve(conditions, row, _CHANGE, grid, agent)
    if conditions[row, 0] == ANYWHERE:
        found = _find(grid, mask, value, 0) < grid.size
    else:
        found = read(grid, agent, conditions[row, 0]) & mask == value
    return found == (conditions[row, 1] != 0)


@inner
def apply(
    outcomes: np.ndarray,
    edits: np.ndarray,
    outcome: int,
    standable: np.ndarray,
    grid: Cells,
    agent: Agent,
    changes: np.ndarray,
) -> tuple[Agent, int]:
    """The agent afterwards, and how many rows of (x, y, new cell) were written to `changes`.

    The grid is left as it is. Marks travel with the things that they are on.
    """
    x, y, heading, hand = agent
    u, v = tile_at(x, y, heading, outcomes[outcome, 0], outcomes[outcome, 1])
    count, height = 0, grid.shape[1]
    for edit in range(outcomes[outcome, 3], outcomes[outcome, 4]):
        place = edits[edit, 0]
        if place == HAND:
            hand = _edited(edits, edit, agent[3], grid, agent)
        elif place >= 0:
            ex, ey = tile_at(x, y, heading, _OFFSETS[place, 0], _OFFSETS[place, 1])
            if 0 <= ex < grid.shape[0] and 0 <= ey < height:
                count = _change(changes, count, ex, ey, _edited(edits, edit, grid[ex, ey], grid, agent), grid)
        else:
            mask, value = _resolve(edits, edit, _WHERE, grid, agent)
            at = _find(grid, mask, value, 0)
            while at < grid.size:
                ex, ey = divmod(at, height)
                if place == AGENT and abs(ex - x) + abs(ey - y) > 1:
                    u, v = ex, ey
                elif place == ANYWHERE and _changed_to(changes, count, ex, ey) < 0:
                    new = _edited(edits, edit, grid[ex, ey], grid, agent)
                    count = _change(changes, count, ex, ey, new, grid)
                at = _find(grid, mask, value, at + 1)
    landing = _changed_to(changes, count, u, v)
    if not standable[(cell_at(grid, u, v) if landing < 0 else landing) & CONTENT]:
        u, v = x, y
    return (u, v, (heading + outcomes[outcome, 2]) & 3, hand), count


@inner
def read(grid: Cells, agent: Agent, place: int) -> int:
    x, y, heading, hand = agent
    if place < 0:
        return heading if place == HEADING else hand
    return cell_at(grid, *tile_at(x, y, heading, _OFFSETS[place, 0], _OFFSETS[place, 1]))


@inner
def _resolve(table: np.ndarray, row: int, column: int, grid: Cells, agent: Agent) -> tuple[int, int]:
    """A pattern's mask and value, here. The value is negative if its colour is paired with nothing."""
    mask, value, place = table[row, column], table[row, column + 1], table[row, column + 2]
    if place == NOWHERE:
        return mask, value
    other = read(grid, agent, place)
    paired = UNPAIRED if other & CONTENT == EMPTY else table[row, column + 3 + color(other)]
    return mask | COLOR, value | paired << 3


@inner
def _edited(edits: np.ndarray, edit: int, own: int, grid: Cells, agent: Agent) -> int:
    cell = int(own) if edits[edit, 1] == NOWHERE else read(grid, agent, edits[edit, 1])
    mask, value = _resolve(edits, edit, _CHANGE, grid, agent)
    if value < 0:
        return int(own)
    return (cell & CONTENT if mask & KIND else cell & ~ROOM) & ~mask | value


@inner
def _find(grid: Cells, mask: int, value: int, start: int) -> int:
    """The first tile from `start` on that matches, or the grid's size."""
    at, height = start, grid.shape[1]
    while at < grid.size and grid[at // height, at % height] & mask != value:
        at += 1
    return at


@inner
def _change(changes: np.ndarray, count: int, x: int, y: int, cell: int, grid: Cells) -> int:
    if count == len(changes) or (cell ^ grid[x, y]) & CONTENT == 0:
        return count
    changes[count, 0], changes[count, 1], changes[count, 2] = x, y, cell
    return count + 1


@inner
def _changed_to(changes: np.ndarray, count: int, x: int, y: int) -> int:
    for row in range(count):
        if changes[row, 0] == x and changes[row, 1] == y:
            return changes[row, 2]
    return -1
