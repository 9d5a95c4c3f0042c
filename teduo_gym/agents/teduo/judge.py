"""The paper's judge (section 3.1.2): a large model says yes or no to each description of a transition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from teduo_gym.core.errors import ModelError
from teduo_gym.language.goals import Clause
from teduo_gym.models.answers import Answers
from teduo_gym.world.events import Event

PROMPT = """\
An agent in a grid world has a goal. After each step, a judge is told all that is true of the goal's things,
and answers yes if this very step has achieved the goal, and no otherwise.
One goes to an object or a door by facing it, and to a tile or a patch of floor by standing on it.

Goal: ring a bell
After the step: The agent is facing a bell.
Achieved: no

Goal: wash a cup
After the step: The agent is holding a cup. The agent has just washed a cup.
Achieved: yes

Goal: {goal}
After the step: {facts}
Achieved:"""
NOTHING = "Nothing has happened to the goal's things, and the agent is not at them."
TOKENS = 4
GOALS = {
    Event.FACING: "go to {target}",
    Event.STANDING_ON: "stand on {target}",
    Event.IN_ROOM_OF: "enter the room of {target}",
    Event.HOLDING: "hold {target}",
    Event.PICKED_UP: "pick up {target}",
    Event.DROPPED: "drop {target}",
    Event.BECAME: "make {target} {state}",
    Event.GONE: "make {target} vanish",
    Event.MOVED_BESIDE: "put {target} next to {anchor}",
    Event.MOVED_ONTO: "put {target} onto {anchor}",
    Event.CARRIED_ONTO: "carry {target} onto {anchor}",
}
_VERDICT = re.compile(r"\W*(yes|no)\b(?!\s*(/|or\b))", re.IGNORECASE)


@dataclass(frozen=True)
class AskingJudge:
    """A `labels.Judge`. Its verdicts are remembered in `answers`, and saved with the reader that owns them."""

    answers: Answers

    def __call__(self, clause: Clause, descriptions: Sequence[Event]) -> list[bool]:
        goal = clause.worded(GOALS[clause.event])
        prompts = [PROMPT.format(goal=goal, facts=_in_words(clause, facts)) for facts in descriptions]
        verdicts = [self._verdict(goal, line) for line in self.answers.write(prompts, TOKENS, _VERDICT.match)]
        if any(verdict and not facts for facts, verdict in zip(descriptions, verdicts, strict=True)):
            raise ModelError(  # small models do, and nearly every transition would be labelled a success
                f"{self.answers.name} says that {goal!r} is achieved when nothing has happened. "
                "Choose a larger model, or leave --ask out."
            )
        return verdicts

    def _verdict(self, goal: str, line: str) -> bool:
        if not (verdict := _VERDICT.match(line)):
            raise ModelError(
                f"Asked whether {goal!r} is achieved, {self.answers.name} says {line!r} and not yes or no. "
                "Try again, choose a larger model, or leave --ask out."
            )
        return verdict[1].lower() == "yes"


def _in_words(clause: Clause, description: Event) -> str:
    return " ".join(f"{clause.sentence(event).capitalize()}." for event in description) or NOTHING
