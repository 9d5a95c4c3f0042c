"""Reading a goal as the paper does (section 3.1.1): a large model writes out the goal's features.

The paper's model feeds Python functions. Ours writes JSON, which is checked field by field and never run.
It is shown no state, so that one answer serves every episode.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from teduo_gym.core.errors import GoalError
from teduo_gym.language import picks
from teduo_gym.language.deeds import checked, clause_for, is_walked_on
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.linker import OBJECT
from teduo_gym.language.meanings import Meanings
from teduo_gym.language.tags import Act
from teduo_gym.language.things import PLACES, Pick, Thing
from teduo_gym.language.words import kinds_of_things
from teduo_gym.models.answers import Answers
from teduo_gym.world.events import ANCHORED, Event

COMMANDS = {
    ("go to",): Event.FACING,
    ("stand on",): Event.STANDING_ON,
    ("enter the room of",): Event.IN_ROOM_OF,
    ("pick up",): Event.PICKED_UP,
    ("drop",): Event.DROPPED,
    ("open",): Event.BECAME,
    ("change", "state"): Event.BECAME,
    ("do away with",): Event.GONE,
    ("put", "beside"): Event.MOVED_BESIDE,
    ("put", "onto"): Event.MOVED_ONTO,
    ("carry", "onto"): Event.CARRIED_ONTO,
}
"""By a task's "do", and the field that it has besides its target."""
PICKS = [how for how in picks.WORDS if not how.endswith("side") and how not in picks.SIDES]
DEEPEST = 3  # things inside things

PROMPT = """\
An agent in a grid world is given goals in free words. Each goal is turned into its features, on one line of JSON.
The features are a list of stages, in the order in which they are to be done.
A stage is a list of tasks that can be done in any order. Means and routes, such as fetching a key, are left out.
A task has "do", which is one of {commands}, and a "target".
To put also takes a thing under "beside" or "onto", and to carry one under "onto".
To change takes the "state" that is to be reached, or null for any.
To do away with a thing is to make it vanish, as by eating it or breaking it.
A thing is either a "tile", or a "kind" with a "color", a "state" and a "place" if the goal gives them.
It may have a list of other things under "or" and under "not".
It may have a "pick", which is one of {picks}, and goes by the agent unless "of" gives a thing.
The kinds are {kinds}.
The colors are {colors}.
The states of each kind are {states}.
The places, as seen by the agent, are {places}.
Another word for one of these stands for it. If a goal needs anything else, the words at fault are refused.

Goal: "pick up the yellow key on your left"
Features: [[{{"do": "pick up", "target": {{"kind": "key", "color": "yellow", "place": "left"}}}}]]

Goal: "close a door after you go to the tile (2,5)"
Features: [[{{"do": "go to", "target": {{"tile": [2, 5]}}}}], \
[{{"do": "change", "target": {{"kind": "door"}}, "state": "closed"}}]]

Goal: "go to the red teapot"
Features: {{"refused": "teapot"}}

Goal: "put a box next to the grey door and go to the ball that is closest to a key"
Features: [[{{"do": "put", "target": {{"kind": "box"}}, "beside": {{"kind": "door", "color": "grey"}}}}, \
{{"do": "go to", "target": {{"kind": "ball", "pick": "nearest", "of": {{"kind": "key"}}}}}}]]

Goal: "use the key to open the locked door"
Features: [[{{"do": "open", "target": {{"kind": "door", "state": "locked"}}}}]]

Goal: "drop something that is not a key"
Features: [[{{"do": "drop", "target": {{"kind": "object", "not": [{{"kind": "key"}}]}}}}]]

Goal: {goal}
Features:"""


def ask_features(answers: Answers, texts: Sequence[str], meanings: Meanings) -> list[str]:
    """The model's line for each goal. A goal is quoted, so it cannot pass for a part of the prompt."""
    vocabulary = meanings.vocabulary
    commands = dict.fromkeys(command[0] for command in COMMANDS)
    names = {"commands": commands, "picks": PICKS, "kinds": _kinds(meanings), "colors": vocabulary.colors}
    names["places"] = PLACES
    lists = {name: ", ".join(map(json.dumps, values)) for name, values in names.items()}
    goals = [json.dumps(" ".join(text.lower().split()), ensure_ascii=False) for text in texts]
    prompts = [PROMPT.format(goal=goal, states=json.dumps(vocabulary.states), **lists) for goal in goals]
    room = 48 + 10 * max((len(goal.split()) for goal in goals), default=0)
    return answers.write(prompts, room, whole=_json)


def read_features(answers: Answers, text: str, meanings: Meanings) -> tuple[Goal, list[str]]:
    """The goal that `text` states, and notes for a person."""
    (line,) = ask_features(answers, [text], meanings)
    match features := _json(line):
        case None:
            raise _malformed("the reply is empty, cut off or not JSON", line)
        case {"refused": str(words)}:
            raise GoalError(
                f"the model finds nothing in this world for {words!r}. Use the world's own names."
            )
        case [_, *_] if all(isinstance(stage, list) and stage for stage in features):
            stages = tuple(tuple(_clause(task, meanings) for task in stage) for stage in features)
            return Goal(stages), [f"{answers.name} selects {line}"]
    raise _malformed("this is no list of stages", features)


def _kinds(meanings: Meanings) -> list[str]:
    return [*kinds_of_things(meanings.vocabulary), OBJECT]


def _json(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _clause(task: Any, meanings: Meanings) -> Clause:
    match task:
        case {"do": str(verb), "target": fields, **others} if (verb, *others) in COMMANDS:
            rest = {name: task[name] for name in others}
            event, target = COMMANDS[verb, *map(str, rest)], _thing(fields, meanings)
        case _:
            raise _malformed("this is no task", task)
    if verb == "open":  # a door changes its state, and a box vanishes
        return clause_for(Act.CHANGE, verb, target, None, meanings)
    if rest.get("state") not in (None, *meanings.states_of(target.kind)):
        raise _malformed("this is no state of its target", task)
    if event == Event.FACING and is_walked_on(target, meanings):
        event = Event.STANDING_ON
    anchor = _thing(rest.get("beside", rest.get("onto")), meanings) if event & ANCHORED else None
    return checked(Clause(event, target, anchor, rest.get("state"), meanings.vocabulary), meanings)


def _thing(fields: Any, meanings: Meanings, depth: int = 0) -> Thing:
    match fields:
        case {"tile": [x, y], **rest} if not rest and all(type(n) is int and n >= 0 for n in (x, y)):
            return Thing(tile=(x, y))
        case {"kind": str(name)} if name in _kinds(meanings) and depth < DEEPEST:
            kind = name if name in meanings.vocabulary.kinds else None
            if _are_known(fields, kind, meanings):
                return _described(kind, fields, partial(_thing, meanings=meanings, depth=depth + 1))
    raise _malformed("this is no thing of this world", fields)


def _described(kind: str | None, fields: Mapping[str, Any], inner: Callable[[Any], Thing]) -> Thing:
    of = inner(fields["of"]) if "of" in fields else None
    return Thing(
        kind,
        **{name: fields.get(name) for name in ("color", "place", "state")},
        or_else=tuple(map(inner, fields.get("or", ()))),
        but_not=tuple(map(inner, fields.get("not", ()))),
        picks=(Pick(fields["pick"], of),) if fields.get("pick") else (),
    )


def _are_known(fields: Mapping[str, Any], kind: str | None, meanings: Meanings) -> bool:
    takes_a_thing = [how for how in PICKS if "{}" in picks.WORDS[how]]
    needs_none = [None, *picks.OF_THE_AGENT, *set(PICKS).difference(takes_a_thing)]
    known = {
        "color": [None, *meanings.vocabulary.colors],
        "state": [None, *meanings.states_of(kind)],
        "place": [None, *PLACES],
        "pick": takes_a_thing if "of" in fields else needs_none,
    }
    return (
        fields.keys() <= {*known, "kind", "of", "or", "not"}
        and all(fields.get(name) in values for name, values in known.items())
        and all(isinstance(fields.get(key, []), list) for key in ("or", "not"))
    )


def _malformed(fault: str, part: Any) -> GoalError:
    return GoalError(
        f"{fault} ({part!r:.200}). Reword the goal. If most fail, choose a larger model or leave --ask out."
    )
