"""What a noun phrase refers to, and where that is in a grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.state import State
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language import picks as picking
from teduo_gym.world.rooms import find_rooms

PLACES = {
    "left": "on your left",
    "right": "on your right",
    "front": "in front of you",
    "behind": "behind you",
}
OPENING = "opening"
"""A kind of our own: a gap in a wall or in a river of lava."""
FREE = "empty"
"""The kind of a tile that a thing is to be put on, as in "to the left of the box"."""


@dataclass(frozen=True)
class Pick:
    """What singles a thing out by where it is: "closest to the box", "in the bottom room"."""

    how: str  # a key of `picks.WORDS`
    of: Thing | None = None  # the thing that it goes by, if that is not the agent

    def __str__(self) -> str:
        return picking.WORDS[self.how].format(self.of or "you")


@dataclass(frozen=True)
class Thing:
    """A field left at None matches anything."""

    kind: str | None = None  # one of the env's kinds, or OPENING; None is BabyAI's "object"
    color: str | None = None
    place: str | None = None  # a key of PLACES, judged from where the agent starts, in its first room
    tile: tuple[int, int] | None = None
    state: str | None = None  # one of the kind's state names
    or_else: tuple[Thing, ...] = ()  # "the key or the ball"
    but_not: tuple[Thing, ...] = ()  # "not a key"; one without a kind, as in "not the red one", has this kind
    picks: tuple[Pick, ...] = ()

    def __str__(self) -> str:
        if self.tile:
            text = "the tile ({},{})".format(*self.tile)
        else:
            kind = "free tile" if self.kind == FREE else self.kind or "object"
            where = " and ".join(filter(None, (PLACES.get(self.place or ""), *map(str, self.picks))))
            noun = " ".join(filter(None, (self.state, self.color, kind, where)))
            text = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
        text = " or ".join([text, *map(str, self.or_else)])
        return f"{text} that is not {' or '.join(map(str, self.but_not))}" if self.but_not else text

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Thing:
        """The inverse of `dataclasses.asdict`."""
        others = {name: tuple(map(cls.from_json, stored.get(name, ()))) for name in ("or_else", "but_not")}
        picks = tuple(Pick(p["how"], p["of"] and cls.from_json(p["of"])) for p in stored.get("picks", ()))
        return cls(**{**stored, **others, "picks": picks, "tile": stored["tile"] and tuple(stored["tile"])})

    @property
    def is_placed(self) -> bool:
        """Whether it is picked out by where it is when the goal is given, and must be followed from there."""
        others = (*self.or_else, *self.but_not)
        own = self.place or self.picks or self.tile or self.kind == OPENING
        return bool(own or any(thing.is_placed for thing in others))

    def anywhere(self) -> Thing:
        """Without what only says which one is meant, such as "on your left". Nothing is learned from that."""
        but_not = tuple(thing for thing in self.but_not if not thing.is_placed)
        or_else = tuple(thing.anywhere() for thing in self.or_else)
        return replace(self, place=None, picks=(), or_else=or_else, but_not=but_not)

    def matches(self, contents: Any, vocabulary: Vocabulary) -> Any:
        """Whether each cell could be this thing, wherever it lies. Tiles and openings match no content."""
        found = self._fits(contents, vocabulary)
        for thing in self.or_else:
            found = found | thing.matches(contents, vocabulary)
        for thing in self.but_not:
            if not thing.is_placed:
                found = found & ~replace(thing, kind=thing.kind or self.kind).matches(contents, vocabulary)
        return found

    def locate(self, state: State, vocabulary: Vocabulary) -> NDArray[np.bool_]:
        """The tiles where this thing is, with places judged from the agent's pose in `state`."""
        found = self._fits(state.grid, vocabulary)
        if self.tile and self.tile[0] < found.shape[0] and self.tile[1] < found.shape[1]:
            found[self.tile] = True
        if self.kind == OPENING:
            found = find_rooms(state.grid).doorways & (cells.kind(state.grid) != cells.DOOR)
        if self.place:
            rooms = find_rooms(state.grid)
            found &= picking.on_side(self.place, state) & rooms.tiles_of(rooms.room_of(state))
        allowed = np.ones_like(found)
        for thing in self.but_not:
            allowed &= ~replace(thing, kind=thing.kind or self.kind).locate(state, vocabulary)
        picks = [(pick.how, pick.of.locate(state, vocabulary) if pick.of else None) for pick in self.picks]
        found = picking.narrow(found & allowed, picks, state)
        for thing in self.or_else:
            found |= thing.locate(state, vocabulary) & allowed
        return found

    def is_in(self, state: State, vocabulary: Vocabulary) -> bool:
        return bool(self.locate(state, vocabulary).any() or self.matches(state.hand, vocabulary))

    def _fits(self, contents: Any, vocabulary: Vocabulary) -> Any:
        contents = np.asarray(contents)
        if self.tile or self.kind == OPENING:
            return np.zeros(contents.shape, bool)
        found = (
            cells.kind(contents) == vocabulary.kinds[self.kind] if self.kind else cells.is_object(contents)
        )
        if self.color:
            found = found & (cells.color(contents) == vocabulary.colors[self.color])
        if self.state:
            found = found & vocabulary.in_state(self.state)[contents & cells.CONTENT]
        return found
