"""The teacher for `--solver model`: episodes imagined in the learned dynamics, corrected by search."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from teduo_gym.abstraction.scene import narrow_marks
from teduo_gym.agents.teduo.dynamics import Dynamics
from teduo_gym.agents.teduo.prompting import (
    Answer,
    Example,
    Prompter,
    PromptStyle,
    first_leg,
    read_plan,
    write_plan,
)
from teduo_gym.agents.teduo.search import Search
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, Starts
from teduo_gym.core.cells import MARKS
from teduo_gym.core.state import State
from teduo_gym.language.goals import Goal
from teduo_gym.world.events import Event

SEARCH_STATES = 30_000
MAX_QUESTIONS = 40  # in one imagined episode
AT_ONCE = 96
EASY_ONES_KEPT = 0.4  # of episodes with nothing in the way, and of examples that the student gets right
SHORT_PLAN_SHARE = 0.015


@dataclass
class _Rollout:
    prompter: Prompter
    best: list[int] | None = None  # the teacher's plan from here, while the agent keeps to it
    aim: list[int] = field(default_factory=list)  # the marked tiles that it was made for
    prompts: set[str] = field(default_factory=set)
    questions: int = 0


class ModelTeacher:
    def __init__(self, dynamics: Dynamics, starts: Starts, style: PromptStyle) -> None:
        self._dynamics, self._starts, self._style = dynamics, starts, style
        self._search = Search(dynamics, SEARCH_STATES)

    def examples(self, count: int, rng: np.random.Generator, student: Answer | None = None) -> list[Example]:
        """Examples along the teacher's own paths or, given a student, wherever that one goes (DAgger)."""
        examples: list[Example] = []
        kept: Counter[str] = Counter()
        rollouts: list[_Rollout] = []
        while len(examples) < count:
            rollouts += [self._begin(rng) for _ in range((AT_ONCE if student else 1) - len(rollouts))]
            lessons = [
                Example(rollout.prompter.prompt(), self._correct_plan(rollout)) for rollout in rollouts
            ]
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
            rollouts = [r for r, plan in zip(rollouts, plans, strict=True) if self._play(r, read_plan(plan))]
        return examples[:count]

    def _begin(self, rng: np.random.Generator) -> _Rollout:
        for clause, state in self._starts.draw(rng):
            rollout = _Rollout(Prompter(Goal(((clause,),)), state, self._style))
            if self._can_solve(rollout) and (self._is_hard(rollout) or rng.random() < EASY_ONES_KEPT):
                return rollout
        raise NothingToLearn

    def _can_solve(self, rollout: _Rollout) -> bool:
        """Plan for the things that the prompt describes, so that the student can see why."""
        marked = narrow_marks(rollout.prompter.marked)
        aim = np.flatnonzero(marked.grid & MARKS).tolist()
        if not rollout.best or aim != rollout.aim:
            rollout.best, rollout.aim = self._search.plan(marked, rollout.prompter.progress.clause.event), aim
        return rollout.best is not None

    def _is_hard(self, rollout: _Rollout) -> bool:
        """Whether the best plan has to take up something that the goal does not name, or to free the hands."""
        start, fact = rollout.prompter.progress.state, rollout.prompter.progress.clause.event
        hands = [start.hand, *(state.hand for _, state in self._imagine(start, rollout.best or []))]
        return len(list(groupby(hands))) - 1 > {Event.PICKED_UP: 1, Event.MOVED_BESIDE: 2}.get(fact, 0)

    def _correct_plan(self, rollout: _Rollout) -> str:
        state = rollout.prompter.progress.state
        return write_plan(first_leg(state, self._imagine(state, rollout.best or [])))

    def _play(self, rollout: _Rollout, actions: list[int]) -> bool:
        """Follow a plan until the next question. False if the episode is over, or leaves what we know."""
        prompter = rollout.prompter
        prompter.queue = actions
        rollout.questions += 1
        while prompter.queue:
            action = prompter.queue.pop(0)
            state, ended = self._dynamics.step(prompter.progress.state, action)
            if state is None or prompter.advance(state) or ended:
                return False
            rollout.best = rollout.best[1:] if rollout.best and rollout.best[0] == action else None
        return rollout.questions < MAX_QUESTIONS and self._can_solve(rollout)

    def _imagine(self, state: State, actions: list[int]) -> Iterator[tuple[int, State]]:
        for action in actions:
            following, _ = self._dynamics.step(state, action)
            assert following, "the search uses known effects only"
            state = following
            yield action, state


def _worth(lesson: Example, share: float, students_plan: str | None) -> float:
    """The chance to keep an example, given the share of examples that its plan already has."""
    if students_plan not in (None, lesson.plan):
        return 1.0
    if len(lesson.plan.split()) < 3 and share > SHORT_PLAN_SHARE:
        return EASY_ONES_KEPT / 5  # "toggle forward" comes up at every door, and would crowd out the rest
    return EASY_ONES_KEPT if students_plan else 1.0
