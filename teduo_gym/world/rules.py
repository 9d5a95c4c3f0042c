"""A world's learned rules: what each action does in each situation, and with what odds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.state import State
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.world.effects import NOTHING, Chance, Rule, Score
from teduo_gym.world.engine import MAX_EDITS, Agent, Program, apply, compile_rules, find_rule

FATAL = 0.9
"""What ends the episode more often than this is taken to do so always. Less may be the collector's goals."""


class Result(NamedTuple):
    state: State
    odds: float
    ends: bool


@dataclass(frozen=True, eq=False)
class Rules:
    """The sets hold sorts: cells without their colour."""

    rules: Sequence[Rule]
    standable: frozenset[int]
    deadly: frozenset[int]  # stepping on these ends the episode, be it lava or a goal square
    restless: frozenset[int]  # these move or change by themselves
    vocabulary: Vocabulary
    uncovered: int = 0  # held-out transitions to which no rule applied

    @property
    def score(self) -> Score:
        return Score.total([Score(self.uncovered), *(rule.score for rule in self.rules)])

    @cached_property
    def sorts(self) -> frozenset[int]:
        """All that the data say anything about."""
        return self.standable | {rule.front for rule in self.rules if rule.front is not None}

    @cached_property
    def program(self) -> Program:
        return compile_rules(self.rules, table_of(self.standable))

    @cached_property
    def chances(self) -> list[tuple[Rule, Chance]]:
        """Every outcome, numbered as in `program` and the arrays below."""
        return [(rule, chance) for rule in self.rules for chance in rule.chances]

    @cached_property
    def odds(self) -> NDArray[np.float64]:
        return np.array([chance.times / rule.times for rule, chance in self.chances], float)

    @cached_property
    def sure(self) -> NDArray[np.bool_]:
        """Whether a plan may count on an outcome."""
        return np.array([_is_sure(rule, chance) for rule, chance in self.chances], bool)

    @cached_property
    def risks(self) -> NDArray[np.float64]:
        """How likely an outcome is to end the episode, wherever it leaves the agent."""
        risks = []
        for rule, chance in self.chances:
            is_chased = any(c.holds and c.pattern.value in self.restless for c in rule.conditions)
            share = chance.ended / chance.times
            risks.append(1.0 if share > FATAL else share * is_chased)
        return np.array(risks, float)

    @cached_property
    def is_certain(self) -> bool:
        """Whether the agent's moves always go the same way, and nothing moves by itself."""
        moves = ({chance.outcome[:3] for chance in rule.chances} for rule in self.rules)
        return not self.restless and all(len(own) == 1 for own in moves)

    def rule_for(self, state: State, action: int) -> int:
        """Its position in `rules`, or -1 if the data do not say."""
        return _predict(*self.program, state.grid, (*state.pose, state.hand), action)[0]

    def results(self, state: State, action: int) -> list[Result]:
        """Where an action may lead, the likeliest first. None, if the data do not say."""
        _, results = _predict(*self.program, state.grid, (*state.pose, state.hand), action)
        found = []
        for outcome, (x, y, heading, hand), grid in results:
            lands_badly = (x, y) != (state.x, state.y) and grid.item(x, y) & cells.SORT in self.deadly
            ends = lands_badly or self.risks.item(outcome) == 1
            found.append(Result(State(grid, x, y, heading, hand, state.frame), self.odds.item(outcome), ends))
        return found

    def step(
        self, state: State, action: int, rng: np.random.Generator | None = None
    ) -> tuple[State | None, bool]:
        """The likeliest next state, or one drawn by `rng`, and whether the episode ends there."""
        if not (results := self.results(state, action)):
            return None, False
        drawn = rng.choice(len(results), p=[result.odds for result in results]) if rng and results[1:] else 0
        return results[drawn].state, results[drawn].ends

    def course(self, state: State, actions: Iterable[int]) -> Iterator[tuple[int, State]]:
        """Each action with the state that it most likely leads to, as far as the rules can say."""
        for action in actions:
            if not (results := self.results(state, action)):
                return
            yield action, (state := results[0].state)


def _is_sure(rule: Rule, chance: Chance) -> bool:
    """It is the likeliest, or the action can be tried until it comes. A lucky find is not counted on."""
    plain = [c for c in rule.chances if not c.outcome.makes or 2 * c.times > rule.times] or rule.chances
    return chance is plain[0] or [c.outcome for c in rule.chances] == [NOTHING, chance.outcome]


def table_of(sorts: Iterable[int]) -> NDArray[np.bool_]:
    """For every cell, whether it is of one of these sorts."""
    return np.isin(cells.ALL & cells.SORT, list(sorts))


@njit(cache=True)
def _predict(
    groups: np.ndarray,
    rules: np.ndarray,
    conditions: np.ndarray,
    outcomes: np.ndarray,
    edits: np.ndarray,
    standable: np.ndarray,
    grid: cells.Cells,
    agent: Agent,
    action: int,
) -> tuple[int, list[tuple[int, Agent, cells.Cells]]]:
    """Takes a `Program` field by field, which Numba unpacks several times as quickly."""
    rule = find_rule(Program(groups, rules, conditions, outcomes, edits, standable), grid, agent, action)
    results, changes = [], np.empty((MAX_EDITS, 3), np.int64)
    for outcome in range(rules[rule, 2], rules[rule, 3]) if rule >= 0 else range(0):
        moved, count = apply(outcomes, edits, outcome, standable, grid, agent, changes)
        edited = grid.copy() if count else grid
        for x, y, cell in changes[:count]:
            edited[x, y] = cell
        results.append((outcome, moved, edited))
    return rule, results
