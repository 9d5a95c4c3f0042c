"""The teacher for `--solver model`: episodes imagined in the learned rules, corrected by search.

In an episode with the partial view, the teacher plans on what has been seen, as the student must.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from teduo_gym.abstraction.describers import Wording
from teduo_gym.abstraction.relevance import relevance_of
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.prompting import Answer, Example, Prompter, read_plan
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, Starts
from teduo_gym.agents.teduo.solvers.wordings import Wordings
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import belief
from teduo_gym.core.cells import MARKS, UNSEEN
from teduo_gym.core.sight import View
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Goal
from teduo_gym.language.progress import Progress
from teduo_gym.world.abilities import CARRIED, PUSHED
from teduo_gym.world.rules import Rules
from teduo_gym.world.search import Search

SEARCH_STATES = 30_000
MAX_QUESTIONS = 40  # in one imagined episode
AT_ONCE = 96
EASY_ONES_KEPT = 0.4  # of episodes with nothing in the way, and of examples that the student gets right
SHORT_PLAN_SHARE = 0.015


@dataclass
class _Rollout:
    prompter: Prompter
    world: State  # whole, whatever the agent sees
    best: list[int] | None = None  # the teacher's plan from here, while the agent keeps to it
    grounds: tuple = ()  # what it was made for: the marked tiles, and how much had been seen
    prompts: set[str] = field(default_factory=set)
    questions: int = 0


class ModelTeacher:
    def __init__(
        self,
        rules: Rules,
        data: Transitions,
        labels: Labels,
        settings: Finetuning,
        style: Wording | None = None,
    ) -> None:
        self._style = style or settings.prompt
        self._is_direct = self._style == "direct"
        self._rules, self._labels, self._settings = rules, labels, settings
        self._search = Search(rules, SEARCH_STATES)
        self._traits = self._search.traits
        self._starts = Starts(data, labels.clauses, self._traits, thins=self._is_direct)
        self._wordings = Wordings(labels, self._style, settings.reworded_share)

    def examples(self, count: int, rng: np.random.Generator, student: Answer | None = None) -> list[Example]:
        """Examples along the teacher's own paths or, given a student, wherever that one goes (DAgger)."""
        examples: list[Example] = []
        kept: Counter[str] = Counter()
        rollouts: list[_Rollout] = []
        while len(examples) < count:
            rollouts += [self._begin(rng) for _ in range((AT_ONCE if student else 1) - len(rollouts))]
            lessons = [self._lesson(rollout) for rollout in rollouts]
            plans = [lesson.plan for lesson in lessons]
            if student:
                heat = [rollout.prompter.temperature() for rollout in rollouts]
                plans = student([lesson.prompt for lesson in lessons], heat, [rng] * len(heat))
            for rollout, lesson, plan in zip(rollouts, lessons, plans, strict=True):
                chance = _worth(lesson, kept[lesson.plan] / count, plan if student else None)
                if lesson.prompt not in rollout.prompts and (chance == 1 or rng.random() <= chance):
                    rollout.prompts.add(lesson.prompt)
                    kept[lesson.plan] += 1
                    examples.append(lesson)
            rollouts = [
                r for r, plan in zip(rollouts, plans, strict=True) if self._play(r, read_plan(plan), rng)
            ]
        return examples[:count]

    def _begin(self, rng: np.random.Generator) -> _Rollout:
        is_partial = rng.random() < self._settings.partial_share
        for clause, world in self._starts.draw(rng, tiles=not (is_partial or self._is_direct)):
            seen = belief.begin(View.of(world, self._settings.view_size)) if is_partial else world
            progress = Progress(Goal(((clause,),)), seen, self._labels.by_clause)
            text = self._wordings.draw(clause, rng)
            rollout = _Rollout(Prompter(progress, self._style, self._traits, text), world)
            if not self._can_solve(rollout):
                continue
            # With the direct prompt, it is hard enough to find the goal's things.
            if self._is_direct or self._is_hard(rollout) or rng.random() < EASY_ONES_KEPT:
                return rollout
        raise NothingToLearn

    def _can_solve(self, rollout: _Rollout) -> bool:
        """Plan for the things that the prompt describes, so that the student can see why."""
        progress = rollout.prompter.progress
        aim = progress.aims[progress.clause]
        relevance = relevance_of(rollout.prompter.marked, progress.clause, self._traits)
        marked = relevance.narrowed()
        seen = np.count_nonzero(marked.grid != UNSEEN) if marked.frame else 0
        grounds = np.flatnonzero(marked.grid & MARKS).tolist(), seen
        if not rollout.best or grounds != rollout.grounds:
            rollout.best = self._search.pursue(marked, aim, relevance.unseen_nearby())
            rollout.grounds = grounds
        return rollout.best is not None

    def _is_hard(self, rollout: _Rollout) -> bool:
        """Whether the best plan has to take up something that the goal does not name, or to free the hands."""
        start, event = rollout.prompter.progress.state, rollout.prompter.progress.clause.event
        hands = [start.hand, *(state.hand for _, state in self._rules.course(start, rollout.best or []))]
        return len(list(groupby(hands))) - 1 > bool(event & CARRIED) + bool(event & PUSHED)

    def _lesson(self, rollout: _Rollout) -> Example:
        return rollout.prompter.example(self._rules.course(rollout.prompter.marked, rollout.best or []))

    def _play(self, rollout: _Rollout, actions: list[int], rng: np.random.Generator) -> bool:
        """Follow a plan until the next question. False if the episode is over, or leaves what we know."""
        prompter = rollout.prompter
        prompter.queue = actions
        rollout.questions += 1
        while prompter.queue:
            action, seen = prompter.queue.pop(0), prompter.progress.state
            world, ended = self._rules.step(rollout.world, action, rng)
            expected, _ = self._rules.step(seen, action)
            if world is None or ended:
                return False
            state: State | None = world
            if seen.frame:
                forecast = belief.Forecast([result.state for result in self._rules.results(seen, action)])
                state = belief.advance(seen, seen, forecast, View.of(world, seen.frame.view_size))
            if state is None or prompter.advance(state, as_planned := state.bears_out(expected)):
                return False
            is_on_course = as_planned and rollout.best and rollout.best[0] == action
            rollout.world, rollout.best = world, rollout.best[1:] if rollout.best and is_on_course else None
        return rollout.questions < MAX_QUESTIONS and self._can_solve(rollout)


def _worth(lesson: Example, share: float, students_plan: str | None) -> float:
    """The chance to keep an example, given the share of examples that its plan already has."""
    if students_plan not in (None, lesson.plan):
        return 1.0
    if len(lesson.plan.split()) < 3 and share > SHORT_PLAN_SHARE:
        return EASY_ONES_KEPT / 5  # "toggle" comes up at every door, and would crowd out the rest
    return EASY_ONES_KEPT if students_plan else 1.0
