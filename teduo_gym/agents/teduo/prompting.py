"""One episode as the fine-tuned model lives it: when it is asked, what it is told, and how plans are written.

The policy and both teachers go through this, so training and acting cannot drift apart.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from teduo_gym.abstraction.describers import Wording, describer
from teduo_gym.abstraction.names import Names
from teduo_gym.abstraction.words import NUMBERS
from teduo_gym.core.cells import ACTIONS, ANCHOR, CONTENT, DONE, MARKS, TARGET
from teduo_gym.core.policy import temperature_after
from teduo_gym.core.state import State
from teduo_gym.language.progress import Progress
from teduo_gym.world.areas import find_areas
from teduo_gym.world.traits import Role, Traits

Answer = Callable[[Sequence[str], Sequence[float], Sequence[np.random.Generator]], list[str]]
"""The student: plans for prompts, at the given temperatures."""

END = "."
PLAN_WORDS = (*ACTIONS[:DONE], *list(NUMBERS.values())[1:], END)
MAX_RUNS = 7
MAX_ACTIONS = 256  # in a whole plan
_ASIDES = {TARGET: "pickup", ANCHOR: "drop", MARKS: "toggle"}  # any of the plan's words would do
_COUNTS = {word: count for count, word in NUMBERS.items()}


class Example(NamedTuple):
    prompt: str
    plan: str
    asides: tuple[tuple[int, str], ...] = ()
    """Words that training also asks for, at these letters of the prompt."""

    @property
    def text(self) -> str:
        return f"{self.prompt} {self.plan}"


class Prompter:
    def __init__(self, progress: Progress, style: Wording, traits: Traits, text: str = "") -> None:
        self.progress, self.describer, self._traits = progress, describer(style, traits, text), traits
        self._is_whole = style == "paper"  # a plan then runs to the goal, with one word for each action
        self.queue: list[int] = []  # what is left of the last plan; empty when the model must be asked
        self._asked: Counter[tuple] = Counter()
        self._context = self._look()

    @property
    def marked(self) -> State:
        return self.progress.marked(self.progress.clause)

    def advance(self, state: State, as_planned: bool = True) -> bool:
        """Take in the next state, and say whether it completed the goal.

        The plan is dropped when the area, the hand or the clause changes, or something is in the way. A whole
        plan on the whole grid is dropped only when the clause changes or a step goes astray.
        """
        completed = self.progress.advance(state)
        context, self._context = self._context, self._look()
        is_clear = self._traits.roles(state.hand).item(state.front) == Role.FLOOR
        if self._is_whole and not state.frame:
            holds = context[0] == self._context[0]
        else:
            holds = context == self._context and is_clear
        if completed or not (holds and as_planned):
            self.queue = []
        return completed

    def prompt(self) -> str:
        return self.describer.describe() + ":"

    def example(self, path: Iterable[tuple[int, State]]) -> Example:
        """What the student should answer now, given the actions to the goal and where each leads.

        With the direct prompt, it should also say at each name whether the goal means that thing. From plans alone,
        a small model learns to try one thing after another.
        """
        marks = self.describer.marks() if isinstance(self.describer, Names) else []
        asides = tuple((letter, _ASIDES.get(mark, END)) for letter, mark in marks)
        return Example(self.prompt(), self._plan(path), asides)

    def _plan(self, path: Iterable[tuple[int, State]]) -> str:
        if self._is_whole:
            return " ".join(ACTIONS[action] for action, _ in islice(path, MAX_ACTIONS))
        return write_plan(first_leg(self.marked, path, self._traits))

    def temperature(self) -> float:
        """Count a question, and say how to sample its answer."""
        state = self.progress.state
        left, top = state.frame.origin if state.frame else (0, 0)
        situation = (
            self.progress.clause,
            state.hand,
            state.x - left,
            state.y - top,
            state.heading,
            state.front,
            self._context,
        )
        self._asked[situation] += 1
        return temperature_after(self._asked[situation] - 1)

    def _look(self) -> tuple:
        clause, marked = self.progress.clause, self.marked
        return clause, self.describer.note(marked, clause), marked.hand


def longest_plan(style: Wording) -> int:
    """In words."""
    return MAX_ACTIONS if style == "paper" else 2 * MAX_RUNS


def first_leg(start: State, path: Iterable[tuple[int, State]], traits: Traits) -> list[int]:
    """The actions of a path up to the next area, change of hand or obstacle: as far as the model plans at once."""
    areas, actions = find_areas(start.grid, traits), []
    area = areas.area_of(start)
    for action, state in path:
        actions.append(action)
        is_clear = traits.roles(state.hand & CONTENT).item(state.front & CONTENT) == Role.FLOOR
        if state.hand != start.hand or areas.area_of(state) != area or not is_clear:
            break
    return actions


def write_plan(actions: Sequence[int]) -> str:
    """
    >>> write_plan([1, 2, 2, 2, 5, 2])
    'right forward three toggle forward'
    """
    words = []
    for action, run in [(action, len(list(run))) for action, run in groupby(actions)][:MAX_RUNS]:
        words += [ACTIONS[action], NUMBERS[min(run, len(NUMBERS))]] if run > 1 else [ACTIONS[action]]
        if run > len(NUMBERS):
            break
    return " ".join(words)


def read_plan(plan: str) -> list[int]:
    """
    >>> read_plan("right forward three")
    [1, 2, 2, 2]
    """
    actions: list[int] = []
    for word in plan.split():
        actions += actions[-1:] * (_COUNTS[word] - 1) if word in _COUNTS else [ACTIONS.index(word)]
    return actions
