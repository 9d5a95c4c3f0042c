"""Whether a dataset can make a useful agent: do its rules hold, and do they lead to the training goals?"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.practice import SEARCH_STATES
from teduo_gym.agents.teduo.solvers.starts import contents, fits, starting_state
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.progress import Progress
from teduo_gym.world.rules import Rules
from teduo_gym.world.search import Search

LEAST_ACCURACY, LEAST_COVERAGE, LEAST_TESTED = 0.55, 0.8, 30
LEAST_PLANNED = 0.2  # of the goals whose things the data hold
STARTS, TRIES = 200, 4


def check_rules(rules: Rules) -> None:
    score = rules.score
    if score.tested >= LEAST_TESTED and (score.accuracy < LEAST_ACCURACY or score.coverage < LEAST_COVERAGE):
        raise ConfigError(
            f"The rules learned from these data predict only {score.accuracy:.0%} of {score.tested:,} held-out "
            f"transitions, and allow for {score.coverage:.0%}, so an agent would be useless. Check that each action "
            "is the one that led from its x to its x′, and that the observation shows all that decides the outcome."
        )


def unplanned_goals(rules: Rules, data: Transitions, labels: Labels) -> list[str]:
    """The goals that search solves from none of a few of the data's first states. Too many of them are an error."""
    episodes = np.random.default_rng(0).permutation(len(data.lengths))[:STARTS].tolist()
    search = Search(rules, SEARCH_STATES)
    starts = [
        (state := starting_state(data, episode, 0), contents(state, search.traits)) for episode in episodes
    ]
    tried, planned = np.zeros((2, len(labels.clauses)), bool)
    for number, clause in enumerate(labels.clauses):
        fitting = (state for state, present in starts if fits(clause, state, present))
        for is_solved in _attempts(search, labels, clause, islice(fitting, TRIES)):
            tried[number], planned[number] = True, is_solved
            if is_solved:
                break
    if planned.sum() < max(LEAST_PLANNED * tried.sum(), 1):
        example = labels.clauses[int((tried & ~planned).argmax())]
        if not tried.any():
            raise ConfigError(
                f"An agent would be useless: no layout in the data holds what the goals name, as in: {example}. "
                "Give goals about things that the data hold."
            )
        raise ConfigError(
            f"An agent would be useless: the learned rules hold no way to reach {np.sum(tried & ~planned)} of "
            f"{tried.sum()} goals, such as that {example}. The data never show some step that they need. Collect "
            "more transitions, with a larger --explore share. `teduo rules --run FOLDER` shows what was learned."
        )
    return [text for text, clauses in labels.goals.items() if not planned[clauses].all()]


def _attempts(search: Search, labels: Labels, clause: Clause, states: Iterator[State]) -> Iterator[bool]:
    for state in states:
        progress = Progress(Goal(((clause,),)), state, labels.by_clause)
        yield search.pursue(progress.marked(clause), progress.aims[clause]) is not None
