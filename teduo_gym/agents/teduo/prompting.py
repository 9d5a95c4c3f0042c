"""One episode as the fine-tuned model lives it: when it is asked, what it is told, and how plans are written.

The policy and both teachers go through this, so training and acting cannot drift apart.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from teduo_gym.abstraction.listing import list_state
from teduo_gym.abstraction.scene import NUMBERS, Visits, describe_scene
from teduo_gym.core.cells import ACTIONS, ANCHOR, DONE, DOOR, EMPTY, OPEN, TARGET, kind, status
from teduo_gym.core.state import State
from teduo_gym.language.goals import Goal
from teduo_gym.language.progress import Progress
from teduo_gym.world.rooms import find_rooms

PromptStyle = Literal["compact", "listing"]
Answer = Callable[[Sequence[str], Sequence[float], Sequence[np.random.Generator]], list[str]]
"""The student: plans for prompts, at the given temperatures."""

END = "."
PLAN_WORDS = (*ACTIONS[:DONE], *list(NUMBERS.values())[1:], END)
MAX_RUNS = 7
_COUNTS = {word: count for count, word in NUMBERS.items()}
_LISTING = (
    "You control an agent in a grid world. Give the actions that lead to the goal, "
    f"from: {', '.join(ACTIONS[:DONE])}.\nSTATE: {{state}}\nGOAL: {{goal}}\nACTIONS"
)


class Example(NamedTuple):
    prompt: str
    plan: str


class Prompter:
    def __init__(self, goal: Goal, start: State, style: PromptStyle) -> None:
        self.progress, self.style = Progress(goal, start), style
        self.queue: list[int] = []  # what is left of the last plan; empty when the model must be asked
        self._visits = Visits()
        self._asked: Counter[tuple] = Counter()
        self._context = self._look()

    @property
    def marked(self) -> State:
        return self.progress.marked(self.progress.clause)

    def advance(self, state: State, as_planned: bool = True) -> bool:
        """Take in the next state, and say whether it completed the goal.

        The plan is dropped when the room, the hand or the clause changes, or something is in the way.
        """
        completed = self.progress.advance(state)
        context, self._context = self._context, self._look()
        front = state.front
        clear = front == EMPTY or (kind(front) == DOOR and status(front) == OPEN)
        if context != self._context or not (clear and as_planned):
            self.queue = []
        return completed

    def prompt(self) -> str:
        if self.style == "listing":
            return (
                _LISTING.format(state=list_state(self.marked, abstracted=True), goal=self.progress.clause)
                + ":"
            )
        return describe_scene(self.marked, self.progress.clause.event, self._visits) + ":"

    def sees_its_things(self) -> bool:
        present = np.bitwise_or.reduce(self.marked.grid, axis=None) | self.marked.hand
        return bool(present & TARGET and (present & ANCHOR or not self.progress.clause.anchor))

    def temperature(self) -> float:
        """Count a question. The first in each situation is answered greedily; repeats are sampled, to break loops."""
        state = self.progress.state
        situation = self._context, state.x, state.y, state.heading, state.front
        self._asked[situation] += 1
        return min(0.4 * (self._asked[situation] - 1), 1.5)

    def _look(self) -> tuple:
        clause, marked = self.progress.clause, self.marked
        return clause, self._visits.note(marked, clause), marked.hand


def first_leg(start: State, path: Iterable[tuple[int, State]]) -> list[int]:
    """The actions of a path up to the next room or change of hand: as far as the model plans at once."""
    rooms, actions = find_rooms(start.grid), []
    room = rooms.room_of(start)
    for action, state in path:
        actions.append(action)
        if state.hand != start.hand or rooms.room_of(state) != room:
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
