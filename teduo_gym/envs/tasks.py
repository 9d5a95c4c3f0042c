"""Ground truth: goals in BabyAI's own words, turned into its verifier."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from minigrid.core.constants import COLOR_NAMES
from minigrid.envs.babyai.core import verifier

from teduo_gym.core.errors import GoalError
from teduo_gym.language.things import PLACES


class GoToTileInstr(verifier.ActionInstr):
    """The paper's addition to BabyAI: stand on a tile."""

    def __init__(self, x: int, y: int) -> None:
        super().__init__()
        self.tile = (x, y)

    def surface(self, env: Any) -> str:
        return "go to the tile ({},{})".format(*self.tile)

    def verify_action(self, action: int | None) -> str:
        return "success" if tuple(self.env.agent_pos) == self.tile else "continue"


TILE = "tile"
KINDS = {
    verifier.GoToInstr: "go",
    verifier.PickupInstr: "pick",
    verifier.OpenInstr: "open",
    verifier.PutNextInstr: "put",
    GoToTileInstr: TILE,
}
_JOINS = {", then ": verifier.BeforeInstr, " after you ": verifier.AfterInstr, " and ": verifier.AndInstr}
_VERBS = {
    "put (.+) next to (.+)": verifier.PutNextInstr,
    "go to (.+)": verifier.GoToInstr,
    "pick up (.+)": verifier.PickupInstr,
    "open (.+)": verifier.OpenInstr,
}
_OBJECT = re.compile(
    rf"(?:an?|the) (?:({'|'.join(COLOR_NAMES)}) )?({'|'.join(verifier.OBJ_TYPES)}|object)"
    rf"(?: ({'|'.join(PLACES.values())}))?"
)


@dataclass(frozen=True)
class Task:
    """A goal as the agent is told it, and as it is checked."""

    text: str
    meaning: str
    kind: str

    @classmethod
    def of(cls, meaning: str) -> Task:
        """A goal that is told as it is checked. Its kind is "other" unless it is in BabyAI's words."""
        try:
            return cls(meaning, meaning, kind_of(parse(meaning)))
        except GoalError:
            return cls(meaning, meaning, "other")


def parse(meaning: str) -> Any:
    """BabyAI's verifier for a goal in BabyAI's words."""
    try:
        return _parse(" ".join(meaning.lower().split()).rstrip(".!"))
    except (AssertionError, ValueError) as error:  # BabyAI refuses "open the ball" by an assertion
        raise GoalError(
            f"The env cannot check {meaning!r}. Use BabyAI's own words, as in 'put the red ball next to a box', "
            "or pass Task(text, meaning, kind) to tell the goal in one way and check it in another."
        ) from error


def _parse(text: str) -> Any:
    for word, join in _JOINS.items():
        if word in text:
            return join(*map(_parse, text.split(word, 1)))
    if match := re.fullmatch(r"go to the tile \((\d+), ?(\d+)\)", text):
        return GoToTileInstr(*map(int, match.groups()))
    for pattern, instr in _VERBS.items():
        if match := re.fullmatch(pattern, text):
            return instr(*map(_parse_object, match.groups()))
    raise ValueError(text)


def _parse_object(text: str) -> Any:
    if not (match := _OBJECT.fullmatch(text)):
        raise ValueError(text)
    color, kind, words = match.groups()
    place = next((place for place in PLACES if PLACES[place] == words), None)
    return verifier.ObjDesc(None if kind == "object" else kind, color, place)


def kind_of(instr: Any) -> str:
    return "compound" if isinstance(instr, verifier.SeqInstr) else KINDS.get(type(instr), "other")


def objects_of(instr: Any) -> list[Any]:
    """The object descriptions in a single clause."""
    return [getattr(instr, name) for name in ("desc", "desc_move", "desc_fixed") if hasattr(instr, name)]


def is_possible(instr: Any, level: Any) -> bool:
    """Whether the level holds all that a freshly reset verifier names. Refuses what no layout can hold."""
    if isinstance(instr, verifier.SeqInstr):
        return is_possible(instr.instr_a, level) & is_possible(instr.instr_b, level)
    if isinstance(instr, GoToTileInstr):
        x, y = instr.tile
        if x >= level.width or y >= level.height:
            raise GoalError(
                f"The tile ({x}, {y}) is outside the {level.width}×{level.height} grid. "
                f"Give one up to ({level.width - 1}, {level.height - 1})."
            )
        return level.grid.get(x, y) is None
    sets = [description.obj_set for description in objects_of(instr)]
    return all(sets) and len({id(thing) for things in sets for thing in things}) >= len(sets)


def awaits_done(instr: Any) -> bool:
    """Whether the last step fulfilled a clause that is due, which under BABYAI_DONE_ACTIONS wants `done` next."""
    if not isinstance(instr, verifier.SeqInstr):
        return bool(instr.lastStepMatch)
    parts = ((instr.instr_a, instr.a_done), (instr.instr_b, instr.b_done))
    due = [part for part, verdict in parts if verdict != "success"]
    if not isinstance(instr, verifier.AndInstr):
        due = due[-1:] if isinstance(instr, verifier.AfterInstr) else due[:1]
    return any(map(awaits_done, due))


def starts_solved(instr: Any, level: Any) -> bool:
    if isinstance(instr, verifier.PutNextInstr):
        return bool(instr.objs_next())
    return isinstance(instr, verifier.GoToInstr | GoToTileInstr) and instr.verify_action(None) == "success"
