"""From the parts of a sentence to clauses: the likeliest meaning of each that fits its things."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import State
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language import actions, grammar
from teduo_gym.language.actions import Actions
from teduo_gym.language.goals import Clause
from teduo_gym.language.mentions import Phrase
from teduo_gym.language.sentences import Part
from teduo_gym.language.things import OPENING, Thing
from teduo_gym.language.words import best
from teduo_gym.world.events import Event

# All in nats.
RIVAL_LEAD = 0.5  # by which another action must beat ours for the clause to be refused
MISFIT_LEAD = 1.5  # by which a verb that cannot apply must beat one that can, as in "open the ball"
PUT_BONUS = 2.5  # two things in one clause nearly always mean "put next to"
PRESENCE_BONUS = 1.2  # for a thing that is there. A reading that leads by more is never overturned
CHORE_ODDS = 0.0  # above which a remark is a request of its own

ABILITIES = "The agent can go to a thing, pick it up, open a door, or put one thing next to another."


@dataclass
class Step:
    link: str
    clause: Clause
    subject: Phrase


class ClauseReader:
    """Takes a sentence's parts in order, and gathers its steps and some notes for a person."""

    def __init__(self, actions: Actions, state: State | None) -> None:
        self._actions, self._state = actions, state
        self._link: str | None = None  # handed on by a part that made no step
        self.steps: list[Step] = []
        self.notes: list[str] = []

    def add(self, part: Part) -> None:
        if self._link is None or (
            self._link in (",", "and", ".") and part.link in ("then", "after", "before")
        ):
            self._link = part.link
        match part.phrases:
            case []:
                self._add_remark(part)
            case [phrase]:
                self._add_one(part, phrase)
            case [_, _]:
                self._add_two(part)
            case _:
                raise GoalError(
                    f"{part.text!r} names more than two things. Join shorter clauses by 'and' or 'then'."
                )

    def _add_remark(self, part: Part) -> None:
        commands = (grammar.VERBS - {"go"}).intersection(part.items)
        if commands or (part.has_verb and self._actions.chore_odds(part.typed) > CHORE_ODDS):
            raise GoalError(f"Cannot do {part.typed!r}: it names no thing of this world. {ABILITIES}")
        self.notes.append(f"{part.typed!r} is passed over.")

    def _add_one(self, part: Part, phrase: Phrase) -> None:
        if part.items == [phrase]:
            raise GoalError(f"{phrase.text!r} does not say what to do. {grammar.EXAMPLE}")
        scores = self._actions.of_one(part.frame(actions.THING))
        meaning = best(scores)
        if meaning == "avoid" and phrase.kind and phrase.kind.meaning == "lava":
            return self.notes.append(f"{part.text!r} goes without saying.")
        if part.referred and (meaning == "drop" or "put" in part.items) and self._end_with_drop():
            return None
        if "put" in part.items:
            raise GoalError(f"{part.text!r} does not say what to put it next to. {ABILITIES}")
        ours = max(scores[verb] for verb in actions.COMMANDS)
        if scores[meaning] - ours > RIVAL_LEAD:
            raise GoalError(f"Cannot do {part.text!r}, which seems to mean {meaning!r}. {ABILITIES}")

        # A verb that cannot apply gives way to a close second, unless it is BabyAI's own word for the deed.
        verb = max(actions.COMMANDS, key=scores.__getitem__)
        slack = 0 if verb.split()[0] in part.items else MISFIT_LEAD
        options = {
            clause: scores[verb] + score
            for verb, fact in actions.COMMANDS.items()
            for thing, score in self._things(phrase).items()
            if scores[verb] >= ours - slack and (clause := fitting(fact, thing))
        }
        if not options:
            raise _misfit(verb, phrase)
        return self._append(part, max(options, key=options.__getitem__), phrase)

    def _end_with_drop(self) -> bool:
        """Read "and drop it", if the steps so far have carried something to a place."""
        facts = [step.clause.event for step in self.steps[-2:]]
        if facts == [Event.PICKED_UP, Event.FACING]:
            anchor, step = self.steps.pop().clause.target, self.steps[-1]
            step.clause = Clause(Event.MOVED_BESIDE, step.clause.target, anchor)
        elif facts[-1:] != [Event.MOVED_BESIDE]:
            return False
        self._link = None
        return True

    def _add_two(self, part: Part) -> None:
        first, second = part.phrases
        scores = dict(self._actions.of_two(part.frame(actions.FIRST, actions.SECOND), part.joined))
        scores[actions.PUT] += PUT_BONUS
        if not any(map(_is_door, part.phrases)):
            scores |= dict.fromkeys(actions.OPEN_WITH, -inf)
        meaning = best(scores)
        if meaning == actions.PUT:
            mover, anchor = part.mover_and_anchor()
            if relation := part.other_relation(anchor):
                raise GoalError(
                    f"A thing can be put next to another, but not {relation!r} it. Say 'next to'."
                )
            target = self._likeliest(Event.PICKED_UP, mover).target
            anchors = self._things(anchor)
            clause = Clause(Event.MOVED_BESIDE, target, max(anchors, key=anchors.__getitem__))
            self._append(part, clause, mover, anchor)
        elif meaning in actions.BOTH:
            self.add(part.about(first, part.link))
            self.add(part.about(second, "and"))
        elif meaning in actions.OPEN_WITH:
            tool, door = sorted(part.phrases, key=_is_door)
            if not any(thing.kind == "key" for thing in tool.things()):
                raise GoalError(f"{tool.text!r} opens nothing. Name a key, or the door alone.")
            self.notes.append(f"{tool.text!r} is passed over: the agent fetches a key when it needs one.")
            self._append(part, self._likeliest(Event.BECAME, door), door)
        else:
            raise GoalError(
                f"Cannot do {part.text!r}, which seems to mean {meaning.format(first.text, second.text)!r}. "
                f"{ABILITIES} A thing is known by its colour, its kind and a place such as 'on your left'."
            )

    def _append(self, part: Part, clause: Clause, *phrases: Phrase) -> None:
        link, self._link = self._link or "", None
        for phrase, thing in zip(phrases, clause.things, strict=True):
            for reading, meaning in (
                (phrase.color, thing.color),
                (phrase.kind, thing.kind or grammar.OBJECT),
            ):
                if reading and reading.words != meaning:
                    self.notes.append(f"{reading.words!r} is read as {meaning!r}.")
            self.notes += [f"{word!r} is passed over." for word in phrase.passed_over]

        # "Find the ball and pick it up" is one step: a pronoun ties the means to its end.
        if self.steps and self.steps[-1].subject in part.referred and link not in ("after", "before"):
            earlier = self.steps[-1].clause
            if clause.event in (Event.FACING, earlier.event) and len(phrases) == 1:
                return self.notes.append(f"{part.text!r} adds nothing.")
            carried = (earlier.event, clause.event) == (Event.PICKED_UP, Event.MOVED_BESIDE)
            if earlier.event == Event.FACING or (carried and self.steps[-1].subject is phrases[0]):
                link = self.steps.pop().link
        self.notes.append(f"{part.text!r} is done when {clause}.")
        return self.steps.append(Step(link, clause, phrases[0]))

    def _likeliest(self, fact: Event, phrase: Phrase) -> Clause:
        options = {
            clause: score for thing, score in self._things(phrase).items() if (clause := fitting(fact, thing))
        }
        if not options:
            raise _misfit("open" if fact == Event.BECAME else "pick up", phrase)
        return max(options, key=options.__getitem__)

    def _things(self, phrase: Phrase) -> dict[Thing, float]:
        things = phrase.things()
        if self._state is None or len(things) == 1:
            return things
        return {
            thing: score + PRESENCE_BONUS * thing.is_in(self._state, Vocabulary())
            for thing, score in things.items()
        }


def _is_door(phrase: Phrase) -> bool:
    return bool(phrase.kind and phrase.kind.meaning == "door")


def fitting(fact: Event, thing: Thing) -> Clause | None:
    """The clause, if the fact can be true of the thing."""
    if fact == Event.FACING:  # one goes to a patch of floor by standing on it
        return Clause(Event.STANDING_ON if thing.tile or thing.kind in grammar.FLOORS else fact, thing)
    if thing.tile:
        return None
    if fact == Event.BECAME:
        return (
            Clause(fact, Thing("door", thing.color, thing.place), state="open")
            if thing.kind in ("door", None)
            else None
        )
    return None if thing.kind in (*cells.SCENERY, OPENING) else Clause(fact, thing)


def _misfit(verb: str, phrase: Phrase) -> GoalError:
    rule = "Only doors open" if verb == "open" else "Only loose objects, such as keys, can be carried"
    return GoalError(
        f"The agent cannot {verb} {phrase.text!r}. {rule}; name another thing or another action."
    )
