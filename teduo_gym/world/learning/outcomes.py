"""Find the few outcomes that explain a group of transitions.

One transition can be put in many ways: "the red door opens", "the door of the switch's colour opens",
"the cell four ahead opens". Each way is tried on the whole group, and those that explain most are kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core.cells import COLOR, CONTENT, EMPTY, KIND, SORT, STATUS, Cells, alike, color
from teduo_gym.core.state import State
from teduo_gym.world.effects import (
    AGENT,
    ANYWHERE,
    BEYOND,
    FRONT,
    HAND,
    NOWHERE,
    OFFSETS,
    SAME,
    UNDER,
    UNPAIRED,
    Edit,
    Outcome,
    Pattern,
)
from teduo_gym.world.engine import MAX_EDITS, Agent, apply, compile_outcomes, read

PROPOSERS, PROPOSALS = 12, 48  # at a time: the cases that are put into words, and the ways tried for each
ROUNDS = 4
PER_EDIT = 0.95  # an outcome's worth falls by this for each edit, so that none is added for the sake of a coincidence


class Case(NamedTuple):
    """One transition, with only the edits that the agent caused."""

    before: State
    after: Agent
    edits: NDArray[np.int64]  # (edits, 4): x, y, the new cell and its place
    weight: float  # how many transitions it stands for
    ended: float  # the share of those that terminated the episode

    @property
    def agent(self) -> Agent:
        return *self.before.pose, self.before.hand

    def at(self, place: int) -> int:
        return read(self.before.grid, self.agent, place)


def explain(cases: Sequence[Case], standable: np.ndarray) -> tuple[list[Outcome], NDArray[np.int64]]:
    """The outcomes, and which of them each case had, or -1."""
    weights, rng = np.array([case.weight for case in cases]), np.random.default_rng(0)
    pairing = pairing_of(
        (case.at(FRONT), case.before.at(x, y))
        for case in cases
        for x, y, _, place in case.edits.tolist()
        if place != FRONT
    )
    outcomes: list[Outcome] = []
    labels = np.full(len(cases), -1)
    for _ in range(ROUNDS):
        if not len(left := np.flatnonzero(labels < 0)):
            break
        # A case with many edits goes first, as its outcome may explain those where some edit found no object.
        drawn = sorted(rng.permutation(left).tolist(), key=lambda row: -len(cases[row].edits))
        proposers = [*drawn[: PROPOSERS // 2], *rng.choice(left, PROPOSERS // 2).tolist()]
        proposals = list(dict.fromkeys(way for row in proposers for way in _ways(cases[row], pairing)))
        thrift = np.array([PER_EDIT ** len(outcome.edits) for outcome in proposals])
        tables = compile_outcomes(proposals)
        fits = np.array([_fits(*tables, standable, *_raw(cases[row])) for row in left.tolist()])
        while fits.any():
            best = int((weights[left] @ fits * thrift).round(6).argmax())
            labels[left[fits[:, best]]] = len(outcomes)
            outcomes.append(proposals[best])
            fits[fits[:, best].copy()] = False
    return outcomes, labels


def pairing_of(pairs: Iterable[tuple[int, int]]) -> tuple[int, ...]:
    """For each colour of the first cells, the commonest colour of the second."""
    counts: dict[int, Counter[int]] = defaultdict(Counter)
    for first, second in pairs:
        if EMPTY not in (first, second):
            counts[color(first)][color(second)] += 1
    return tuple(counts[shade].most_common(1)[0][0] if shade in counts else UNPAIRED for shade in SAME)


def _raw(case: Case) -> tuple[Cells, Agent, Agent, np.ndarray]:
    return case.before.grid, case.agent, case.after, case.edits


def _ways(case: Case, pairing: tuple[int, ...]) -> Iterator[Outcome]:
    """Ways to put what happened, the most general first."""
    before, (x, y, heading, held) = case.before, case.after
    changes = [(place, before.at(u, v), new) for u, v, new, place in case.edits.tolist()]
    changes += [(HAND, before.hand, held)] * (held != before.hand)
    sources = [(place, old) for place, old, _ in changes if place != ANYWHERE and old != EMPTY]
    choices = [
        [
            Edit(at, source, change, where)
            for at, where in _places(case, place, old, pairing)
            for source, change in _contents(case, old, new, sources)
        ]
        for place, old, new in changes
    ]
    ahead, right = before.offset(x, y)
    turn = (heading - before.heading) % 4
    moves: list[tuple[int, int, tuple[Edit, ...]]] = [(ahead, right, ())]
    if abs(ahead) + abs(right) > 1 and (landing := before.at(x, y)) != EMPTY:
        moves += [(0, 0, (Edit(AGENT, where=where),)) for where in _selectors(case, landing, pairing)]
    for ahead, right, jump in moves:
        # The same choice for every edit comes first, since many edits have too many combinations to try.
        in_step = (tuple(ways[min(n, len(ways) - 1)] for ways in choices) for n in range(PROPOSALS // 4))
        for edits in (*in_step, *islice(product(*choices), PROPOSALS)):
            ordered = sorted(set(edits), key=lambda edit: (edit.place == ANYWHERE, edit))
            yield Outcome(ahead, right, turn, (*ordered, *jump))


def _places(case: Case, place: int, old: int, pairing: tuple[int, ...]) -> list[tuple[int, Pattern]]:
    here = [(place, Pattern())] * (place != ANYWHERE)
    if place in (HAND, FRONT) or old == EMPTY:
        return here
    anywhere = [(ANYWHERE, where) for where in _selectors(case, old, pairing)]
    return here + anywhere if place >= 0 and sum(map(abs, OFFSETS[place])) <= 2 else anywhere + here


def _selectors(case: Case, cell: int, pairing: tuple[int, ...]) -> list[Pattern]:
    """Ways to pick out a far cell."""
    paired = [Pattern.of(cell, SORT, place) for place in _same_color(case, cell)]
    if case.at(FRONT) != EMPTY and not paired:
        paired.append(Pattern.of(cell, SORT, FRONT, pairing))
    return [Pattern.of(cell, SORT), *paired, Pattern.of(cell, CONTENT)]


def _contents(case: Case, old: int, new: int, sources: list[tuple[int, int]]) -> list[tuple[int, Pattern]]:
    """Ways to say where a new cell came from."""
    if alike(old, new):
        return [(NOWHERE, Pattern.of(new, STATUS))]
    moved = [
        (place, Pattern() if cell == new else Pattern.of(new, STATUS))
        for place, cell in sources
        if alike(cell, new)
    ]
    if moved or new == EMPTY:
        return moved or [(NOWHERE, Pattern.of(new, CONTENT))]
    mask = 0 if old & SORT == new & SORT else SORT if old & KIND != new & KIND else STATUS
    patterns = [Pattern.of(new, mask | COLOR), *(Pattern.of(new, mask, p) for p in _same_color(case, new))]
    if old != EMPTY and color(old) == color(new):
        patterns.insert(1, Pattern.of(new, mask))
    return [(NOWHERE, pattern) for pattern in patterns]


def _same_color(case: Case, cell: int) -> list[int]:
    near = ((place, case.at(place)) for place in (FRONT, HAND, UNDER, BEYOND))
    return [place for place, other in near if other != EMPTY and color(other) == color(cell)]


@njit(cache=True)
def _fits(
    outcomes: np.ndarray,
    edits: np.ndarray,
    standable: np.ndarray,
    grid: Cells,
    agent: Agent,
    after: Agent,
    seen: np.ndarray,
) -> NDArray[np.bool_]:
    """Whether each outcome gives what was seen."""
    fits, changes = np.zeros(len(outcomes), np.bool_), np.empty((MAX_EDITS, 3), np.int64)
    for outcome in range(len(outcomes)):
        moved, count = apply(outcomes, edits, outcome, standable, grid, agent, changes)
        if moved == after and count == len(seen):
            matches = 0
            for row in range(count):
                for x, y, cell, _ in seen:
                    matches += changes[row, 0] == x and changes[row, 1] == y and changes[row, 2] == cell
            fits[outcome] = matches == count
    return fits
