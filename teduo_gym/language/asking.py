"""Reading a goal as the paper does (section 3.1.1): a large model writes out the goal's features.

The paper's model feeds Python functions. Ours writes JSON, which is checked field by field and never run.
It is shown no state, so that one answer serves every episode.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import check_goal
from teduo_gym.language import actions, grammar
from teduo_gym.language.clauses import fitting
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.things import PLACES, Thing
from teduo_gym.models.answers import Answers
from teduo_gym.world.events import Event

COMMANDS = {**actions.COMMANDS, "put": Event.MOVED_BESIDE}

PROMPT = """\
An agent in a grid world is given goals in free words. Each goal is turned into its features, on one line of JSON.
The features are a list of stages, in the order in which they are to be done.
A stage is a list of tasks that can be done in any order. Means, such as fetching a key, are left out.
A task has "do", which is one of {commands}, and a "target". A "put" also has "beside".
A thing is either a "tile", or a "kind" with a "color" and a "place" if the goal gives them.
The kinds are {kinds}.
The colors are {colors}.
The places, as seen by the agent, are {places}.
Another word for one of these stands for it. If a goal needs anything else, the words at fault are refused.

Goal: "pick up the yellow key on your left"
Features: [[{{"do": "pick up", "target": {{"kind": "key", "color": "yellow", "place": "left"}}}}]]

Goal: "open a door after you go to the tile (2,5)"
Features: [[{{"do": "go to", "target": {{"tile": [2, 5]}}}}], [{{"do": "open", "target": {{"kind": "door"}}}}]]

Goal: "go to the red teapot"
Features: {{"refused": "teapot"}}

Goal: "put a box next to the grey door and go to a ball"
Features: [[{{"do": "put", "target": {{"kind": "box"}}, "beside": {{"kind": "door", "color": "grey"}}}}, \
{{"do": "go to", "target": {{"kind": "ball"}}}}]]

Goal: "use the key to open the purple door"
Features: [[{{"do": "open", "target": {{"kind": "door", "color": "purple"}}}}]]

Goal: {goal}
Features:"""


def ask_features(answers: Answers, texts: Sequence[str]) -> list[str]:
    """The model's line for each goal. A goal is quoted, so it cannot pass for a part of the prompt."""
    names = {"commands": COMMANDS, "kinds": grammar.kinds(), "colors": grammar.colors(), "places": PLACES}
    lists = {name: ", ".join(map(json.dumps, values)) for name, values in names.items()}
    goals = [" ".join(text.lower().split()) for text in texts]
    prompts = [PROMPT.format(goal=json.dumps(goal, ensure_ascii=False), **lists) for goal in goals]
    room = 48 + 8 * max((len(goal.split()) for goal in goals), default=0)
    return answers.write(prompts, room, whole=_json)


def read_features(answers: Answers, text: str) -> tuple[Goal, list[str]]:
    """The goal that `text` states, and notes for a person."""
    (line,) = ask_features(answers, [check_goal(text)])
    try:
        return parse_features(line), [f"{answers.name} selects {line}"]
    except GoalError as error:
        raise GoalError(f"Cannot read {text.strip()!r}: {error} {grammar.EXAMPLE}") from None


def parse_features(line: str) -> Goal:
    """
    >>> print(parse_features('[[{"do": "open", "target": {"kind": "door", "color": "red"}}]]'))
    the agent has just made a red door open
    """
    match features := _json(line):
        case None:
            raise _malformed("the reply is empty, cut off or not JSON", line)
        case {"refused": str(words)}:
            raise GoalError(f"the model finds nothing in this world for {words!r}.")
        case [_, *_] if all(isinstance(stage, list) and stage for stage in features):
            return Goal(tuple(tuple(map(_clause, stage)) for stage in features))
    raise _malformed("this is no list of stages", features)


def _json(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _clause(task: Any) -> Clause:
    match task:
        case {"do": "put", "target": target, "beside": anchor, **rest} if not rest:
            carried = fitting(Event.PICKED_UP, _thing(target))
            clause = carried and replace(carried, event=Event.MOVED_BESIDE, anchor=_thing(anchor))
        case {"do": str(verb), "target": target, **rest} if verb in actions.COMMANDS and not rest:
            clause = fitting(COMMANDS[verb], _thing(target))
        case _:
            raise _malformed("this is no task", task)
    if not clause:
        raise GoalError(f"the agent cannot {task['do']} {_thing(target)}.")
    return clause


def _thing(fields: Any) -> Thing:
    known: dict[str, Sequence[str | None]]
    known = {"kind": grammar.kinds(), "color": [None, *grammar.colors()], "place": [None, *PLACES]}
    match fields:
        case {"tile": [x, y], **rest} if not rest and all(type(n) is int and n >= 0 for n in (x, y)):
            return Thing(tile=(x, y))
        case {"kind": kind} if all(value in known.get(name, ()) for name, value in fields.items()):
            return Thing(**{**fields, "kind": None if kind == grammar.OBJECT else kind})
    raise _malformed("this is no thing of this world", fields)


def _malformed(fault: str, part: Any) -> GoalError:
    return GoalError(
        f"{fault} ({part!r:.200}). Reword the goal. If most fail, choose a larger model or leave --ask out."
    )
