"""From transitions to rules, one action and one sort of thing in front at a time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.cells import EMPTY, SORT, UNSEEN
from teduo_gym.world.effects import ANYWHERE, FRONT, NOTHING, Chance, Condition, Outcome, Rule
from teduo_gym.world.learning.causes import Causes, find_causes, relative
from teduo_gym.world.learning.conditions import Leaf, joined, split_by_ending, split_by_outcome, with_hand
from teduo_gym.world.learning.outcomes import Case, explain
from teduo_gym.world.rules import FATAL, Rules
from teduo_gym.world.steps import Steps, mixed

PER_RESULT = 600  # the transitions looked at closely, for each distinct result that a group has
PER_GROUP = 4000
RARE = 0.01  # a rule's outcomes that are rarer are taken for noise


def learn_rules(steps: Steps) -> Rules:
    causes = find_causes(steps)
    return rules_from(steps, causes, np.flatnonzero(is_witnessed(steps, causes)))


def rules_from(steps: Steps, causes: Causes, rows: NDArray[np.int64]) -> Rules:
    """From these transitions only, which must be witnessed."""
    standable = frozenset(np.unique(steps.under[rows] & SORT).tolist()) - {UNSEEN} | {EMPTY}
    table = np.isin(cells.ALL & SORT, list(standable))
    results, carries = _results(steps, causes), bool((steps.hand != EMPTY).any())
    rules: list[Rule] = []
    for group in _grouped(rows, steps.action[rows].astype(np.int64) << 12 | steps.front[rows] & SORT):
        action, front = int(steps.action[group[0]]), int(steps.front[group[0]] & SORT)
        cases = _sample(steps, causes, group, results[group])
        rules += [Rule(action, front, *rule) for rule in _rules(cases, table, causes.restless, carries)]
    return Rules(
        [*rules, *_for_any_front(rules)],
        standable,
        _deadly(steps.only(rows)) - _survived(rules),
        causes.restless,
        steps.data.vocabulary,
    )


def is_witnessed(steps: Steps, causes: Causes) -> NDArray[np.bool_]:
    """False where partial views leave open what a step did: its front is unseen, or a thing becomes unknown."""
    old, new = steps.edits[:, 2], steps.edits[:, 3]
    lost = (new == UNSEEN) & ~np.isin(old & SORT, [EMPTY, *causes.restless])
    return (steps.front != UNSEEN) & (steps.summed(lost.astype(np.uint64)) == 0)


def _grouped(rows: NDArray[np.int64], keys: np.ndarray) -> list[NDArray[np.int64]]:
    order = keys.argsort(kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(rows) else []


def _results(steps: Steps, causes: Causes) -> NDArray[np.uint64]:
    """A rough key to what each step did, so that rare results are sure to be looked at."""
    old, new = steps.edits[:, 2], steps.edits[:, 3]
    step = steps.data.edits[:, 0]
    came_as = np.where(new == steps.hand[step], -1, new & SORT)
    places = np.where(causes.places == FRONT, FRONT, ANYWHERE)
    edits = steps.summed(mixed(places, old & SORT, came_as) * causes.caused)
    ahead, right = (n.clip(-3, 3) for n in relative(steps.pose, *steps.next_pose.T[:2]))
    turn = (steps.next_pose[:, 2] - steps.pose[:, 2]) & 3
    may_be_fatal = bool(causes.restless) | (ahead > 0) & (steps.front != EMPTY)
    return mixed(ahead, right, turn, steps.hand != steps.held, edits, steps.ended & may_be_fatal)


def _sample(steps: Steps, causes: Causes, rows: NDArray[np.int64], results: np.ndarray) -> list[Case]:
    """As many cases of each result, and every hand that each came with. A lone result needs few."""
    rng, strata, cases = np.random.default_rng(0), _grouped(rows, results), []
    size = min(PER_RESULT, PER_GROUP // len(strata) + 1) if len(strata) > 1 else PER_RESULT // 30
    for stratum in map(rng.permutation, strata):
        hands = np.unique(steps.hand[stratum] & SORT, return_index=True)[1]
        chosen = np.union1d(stratum[:size], stratum[hands])
        # A few cases would say little about how often it ends the episode, so each carries the share.
        weight, ending = len(stratum) / len(chosen), float(steps.ended[stratum].mean())
        for row in chosen.tolist():
            span = slice(*steps.spans[row])
            edits = np.column_stack([steps.edits[span][:, [0, 1, 3]], causes.places[span]])
            x, y, heading = steps.next_pose[row].tolist()
            before = steps.data.state(*steps.data.locate(row))
            after = x, y, heading, steps.held.item(row)
            cases.append(Case(before, after, edits[causes.caused[span]], weight, ending))
    return cases


def _rules(
    cases: list[Case], standable: np.ndarray, restless: frozenset[int], carries: bool
) -> Iterator[tuple[tuple[Condition, ...], tuple[Chance, ...]]]:
    """The conditions and the chances of each of a group's rules."""
    outcomes, labels = explain(cases, standable)
    leaves = [
        Leaf(joined(conditions, *more), rows[part])
        for conditions, rows in split_by_outcome(cases, labels)
        for more, part in split_by_ending([cases[row] for row in rows], restless)
    ]
    for conditions, rows in leaves:
        own = [cases[row] for row in rows]
        if chances := _chances(own, [outcomes[n] if n >= 0 else None for n in labels[rows]]):
            if carries and all(chance.outcome.edits for chance in chances):
                conditions = with_hand(conditions, own)
            yield conditions, chances


def _chances(cases: list[Case], outcomes: list[Outcome | None]) -> tuple[Chance, ...]:
    times: Counter[Outcome] = Counter()
    ended: Counter[Outcome] = Counter()
    for case, outcome in zip(cases, outcomes, strict=True):
        if outcome is not None:
            times[outcome] += case.weight  # type: ignore[assignment]
            ended[outcome] += case.weight * case.ended  # type: ignore[assignment]
    least = RARE * sum(case.weight for case in cases)
    return tuple(Chance(o, round(n), round(ended[o])) for o, n in times.most_common() if n >= least)


def _for_any_front(rules: list[Rule]) -> Iterator[Rule]:
    """An action that only ever turned the agent, whatever was in front, does so before new things too."""
    for action in range(len(cells.ACTIONS)):
        own = [rule for rule in rules if rule.action == action]
        likeliest = {rule.chances[0].outcome for rule in own}
        outcome = likeliest.pop() if len(likeliest) == 1 else NOTHING
        if outcome.turn and outcome == Outcome(turn=outcome.turn):
            yield Rule(action, None, (), (Chance(outcome, sum(rule.times for rule in own), 0),))


def _deadly(steps: Steps) -> frozenset[int]:
    """The sorts on which stepping ends the episode, whether that is a death or a success."""
    moved = (steps.pose[:, :2] != steps.next_pose[:, :2]).any(axis=1)
    sorts = steps.under[moved] & SORT
    landings = np.bincount(sorts, minlength=cells.CODES)
    endings = np.bincount(sorts, steps.ended[moved], cells.CODES)
    return frozenset(np.flatnonzero(endings > FATAL * landings).tolist()) - {EMPTY, UNSEEN}


def _survived(rules: list[Rule]) -> set[int | None]:
    """The sorts that some condition makes it safe to step on."""
    return {
        rule.front
        for rule in rules
        if rule.conditions and rule.chances[0].outcome.ahead > 0 and not rule.chances[0].ended
    }
