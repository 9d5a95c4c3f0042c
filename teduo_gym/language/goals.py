"""A goal once it has been read: the things it is about, and the events that fulfil it, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.things import Thing
from teduo_gym.world.events import SENTENCES, Event


@dataclass(frozen=True)
class Clause:
    """One thing to do: make `event` happen to `target`."""

    event: Event
    target: Thing
    anchor: Thing | None = None  # what the target is to be put beside or onto
    state: str | None = None  # the name of the state that `Event.BECAME` asks for; None is any change
    vocabulary: Vocabulary = field(default_factory=Vocabulary, compare=False, repr=False)

    def __str__(self) -> str:
        return self.sentence(self.event)

    def sentence(self, event: Event) -> str:
        return "the agent " + self.worded(SENTENCES[event])

    def worded(self, template: str) -> str:
        return template.format(target=self.target, anchor=self.anchor, state=self.state or "change")

    @property
    def things(self) -> tuple[Thing, ...]:
        return (self.target, self.anchor) if self.anchor else (self.target,)

    def to_json(self) -> dict[str, Any]:
        anchor = self.anchor and asdict(self.anchor)
        return {
            "event": self.event.name,
            "target": asdict(self.target),
            "anchor": anchor,
            "state": self.state,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], vocabulary: Vocabulary) -> Clause:
        if "fact" in stored:  # format 1, where the only state that could be asked for was "open"
            event = Event(stored["fact"])
            stored = {**stored, "event": event.name, "state": "open" if event == Event.BECAME else None}
        anchor = stored["anchor"] and Thing.from_json(stored["anchor"])
        target = Thing.from_json(stored["target"])
        return cls(Event[stored["event"]], target, anchor, stored["state"], vocabulary)


@dataclass(frozen=True)
class Goal:
    """Stages come one after another ("then"); the clauses of a stage come in any order ("and")."""

    stages: tuple[tuple[Clause, ...], ...]

    def __str__(self) -> str:
        return ", then ".join(" and ".join(map(str, stage)) for stage in self.stages)

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return tuple(clause for stage in self.stages for clause in stage)


UNREAD = Goal(((Clause(Event(0), Thing("empty")),),))
"""Stands in for a goal that no reader has seen. It marks nothing, and is never met."""
