"""A goal once it has been read: the things it is about, and the facts that fulfil it, in order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.facts import SENTENCES, Fact
from teduo_gym.core.rooms import find_rooms
from teduo_gym.core.state import State

PLACES = {
    "left": "on your left",
    "right": "on your right",
    "front": "in front of you",
    "behind": "behind you",
}
OPENING = "opening"
"""A kind of our own: a gap in a wall or in a river of lava."""


@dataclass(frozen=True)
class Thing:
    """What a noun phrase refers to. A field left at None matches anything."""

    kind: str | None = None  # one of the env's kinds, or OPENING; None is BabyAI's "object"
    color: str | None = None
    place: str | None = None  # a key of PLACES, judged from where the agent starts, in its first room
    tile: tuple[int, int] | None = None

    def __str__(self) -> str:
        if self.tile:
            return "the tile ({},{})".format(*self.tile)
        noun = f"{self.color or ''} {self.kind or 'object'} {PLACES.get(self.place or '', '')}".strip()
        return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"

    def matches(self, contents: Any) -> Any:
        """Whether each cell has this kind and colour. Tiles and openings match no content."""
        if self.tile or self.kind == OPENING:
            return np.zeros(np.shape(contents), bool)
        found = cells.kind(contents) == OBJECT_TO_IDX[self.kind] if self.kind else cells.is_object(contents)
        return found & (cells.color(contents) == COLOR_TO_IDX[self.color]) if self.color else found

    def locate(self, state: State) -> NDArray[np.bool_]:
        """The tiles where this thing is, with places judged from the agent's pose in `state`."""
        found = self.matches(state.grid)
        if self.tile and self.tile[0] < found.shape[0] and self.tile[1] < found.shape[1]:
            found[self.tile] = True
        if self.kind == OPENING:
            found = find_rooms(state.grid).doorways & (cells.kind(state.grid) != cells.DOOR)
        if self.place:
            ahead, right = state.offset(*np.indices(found.shape))
            side = {"left": -right, "right": right, "front": ahead, "behind": -ahead}[self.place]
            rooms = find_rooms(state.grid)
            found &= (side > 0) & rooms.tiles_of(rooms.room_of(state))
        return found

    def is_in(self, state: State) -> bool:
        return bool(self.locate(state).any() or self.matches(state.hand))


@dataclass(frozen=True)
class Clause:
    """One thing to do: make `fact` true of `target`."""

    fact: Fact
    target: Thing
    anchor: Thing | None = None  # what the target is to be dropped beside

    def __str__(self) -> str:
        return "the agent " + SENTENCES[self.fact].format(target=self.target, anchor=self.anchor)

    @property
    def things(self) -> tuple[Thing, ...]:
        return (self.target, self.anchor) if self.anchor else (self.target,)


@dataclass(frozen=True)
class Goal:
    """Stages come one after another ("then"); the clauses of a stage come in any order ("and")."""

    stages: tuple[tuple[Clause, ...], ...]

    def __str__(self) -> str:
        return ", then ".join(" and ".join(map(str, stage)) for stage in self.stages)

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return tuple(clause for stage in self.stages for clause in stage)
