"""How well rules predict transitions that they were not learned from."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core.cells import SORT, UNSEEN
from teduo_gym.core.state import State
from teduo_gym.world.effects import Score
from teduo_gym.world.learning.causes import find_causes
from teduo_gym.world.learning.learner import is_witnessed, rules_from
from teduo_gym.world.rules import Rules, table_of
from teduo_gym.world.steps import Steps

HELD_OUT, MOST_HELD_OUT = 0.05, 4000


def learn_and_check(steps: Steps) -> Rules:
    """Rules from most of the transitions, and their score on the rest."""
    rng, causes = np.random.default_rng(0), find_causes(steps)
    drawn = rng.choice(len(steps), min(int(HELD_OUT * len(steps)), MOST_HELD_OUT), replace=False)
    using = is_witnessed(steps, causes)
    caused, drawn = causes.caused, drawn[using[drawn]]
    using[drawn] = False
    rules = rules_from(steps, causes, np.flatnonzero(using))
    ignored = table_of(rules.restless | {UNSEEN})
    counts = np.zeros((3, len(rules.rules) + 1), np.int64)  # each rule's `Score`, and last that of no rule
    for row in drawn.tolist():
        episode, step = steps.data.locate(row)
        before, after = steps.data.state(episode, step), steps.data.state(episode, step + 1)
        action = steps.action.item(row)
        span = slice(*steps.spans[row])
        for x, y, old, *_ in steps.edits[span][~caused[span]].tolist():
            after.grid[x, y] = old  # no rule is meant to predict it
        hits = [_agree(result.state, after, ignored) for result in rules.results(before, action)]
        counts[:, rules.rule_for(before, action)] += 1, any(hits[:1]), any(hits)
    scored = [
        rule._replace(score=Score(*own)) for rule, own in zip(rules.rules, counts.T.tolist(), strict=False)
    ]
    return replace(rules, rules=scored, uncovered=counts.item(0, -1))


def _agree(predicted: State, seen: State, ignored: NDArray[np.bool_]) -> bool:
    differ = predicted.grid != seen.grid
    excused = ignored[predicted.grid[differ] & SORT] | ignored[seen.grid[differ] & SORT]
    return (predicted.pose, predicted.hand) == (seen.pose, seen.hand) and bool(excused.all())
