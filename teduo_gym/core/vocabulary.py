"""An env's names for kinds, colours, states and actions. It is stored with data and agents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError

StateNames = Mapping[str, Sequence[str]]
"""What a kind's numbered states are called, such as `{"lamp": ("off", "on")}`."""


@dataclass(frozen=True)
class Vocabulary:
    """`Vocabulary()` is what MiniGrid's tables hold now, with whatever custom envs have added to them."""

    kinds: dict[str, int] = field(default_factory=lambda: dict(OBJECT_TO_IDX))
    colors: dict[str, int] = field(default_factory=lambda: dict(COLOR_TO_IDX))
    states: dict[str, tuple[str, ...]] = field(default_factory=lambda: {"door": tuple(STATE_TO_IDX)})
    actions: tuple[str, ...] = cells.ACTIONS

    def __hash__(self) -> int:
        return hash((*self.kinds.items(), *self.colors.items(), *self.states.items()))

    @classmethod
    def of(cls, env: Any) -> Vocabulary:
        return cls().naming(getattr(env.unwrapped, "state_names", None) or {})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Vocabulary:
        return cls(dict(stored["kinds"]), dict(stored["colors"])).naming(stored.get("states", {}))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def naming(self, state_names: StateNames) -> Vocabulary:
        """This vocabulary, with names for some kinds' states."""
        for kind, names in state_names.items():
            if kind not in self.kinds:
                raise ConfigError(
                    f"state_names names {kind!r}, which is no kind of object. Add it to minigrid's OBJECT_TO_IDX."
                )
            if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
                raise ConfigError(
                    f"state_names gives {names!r} for {kind!r}. "
                    "Give a name for each state from 0 up, such as ('off', 'on')."
                )
        return replace(self, states=self.states | {kind: tuple(names) for kind, names in state_names.items()})

    def joined(self, other: Vocabulary) -> Vocabulary:
        """The names of both, which must number things alike."""
        for table, ours, theirs in (
            ("OBJECT_TO_IDX", self.kinds, other.kinds),
            ("COLOR_TO_IDX", self.colors, other.colors),
        ):
            named = {number: name for name, number in theirs.items()}
            for name, number in ours.items():
                if name in theirs and theirs[name] != number:
                    clash = f"is {theirs[name]}"
                elif name not in theirs and number in named and named[number] not in ours:
                    clash = f"{number} is {named[number]!r}"
                else:
                    continue
                raise ConfigError(
                    f"{name!r} was number {number} in minigrid's {table} when the data were recorded, but now "
                    f"{clash}. Import the same envs in the same order as then, or record and train again."
                )
        return Vocabulary(self.kinds | other.kinds, self.colors | other.colors, other.states | self.states)

    def in_state(self, name: str | None) -> NDArray[np.bool_]:
        """For every cell, whether its state has this name."""
        table = np.zeros([largest + 1 for largest in cells.LARGEST], bool)
        for kind, names in self.states.items():
            table[self.kinds[kind], :, : len(names)] = [known == name for known in names]
        return table.ravel()

    def kind_name(self, cell: int) -> str:
        return _name_in(self.kinds, cells.kind(cell), "kind")

    def color_name(self, number: int) -> str:
        return _name_in(self.colors, number, "colour")

    def state_name(self, cell: int) -> str:
        """Empty for a kind without named states, while it is in state 0."""
        names, number = self.states.get(self.kind_name(cell), ()), cells.status(cell)
        return names[number] if number < len(names) else f"state-{number}" if number else ""

    def name(self, cell: int, colored: bool = True) -> str:
        """
        >>> Vocabulary().name(cells.cell_of("door", "blue", "locked"))
        'locked blue door'
        """
        if cell & cells.CONTENT == cells.EMPTY:
            return "nothing"
        color = self.color_name(cells.color(cell)) if colored else ""
        return " ".join(filter(None, (self.state_name(cell), color, self.kind_name(cell))))


def _name_in(table: Mapping[str, int], number: int, what: str) -> str:
    return next((name for name, value in table.items() if value == number), f"{what}-{number}")
