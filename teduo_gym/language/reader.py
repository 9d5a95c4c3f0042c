"""Reading a goal: from text to the things it is about and the facts that fulfil it."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from teduo_gym.core import files
from teduo_gym.core.errors import GoalError
from teduo_gym.core.facts import Fact
from teduo_gym.core.goals import PLACES, Clause, Goal, Thing
from teduo_gym.core.state import State, check_goal
from teduo_gym.language.answers import Answers
from teduo_gym.language.model import LanguageModel

DEFAULT_READER = "HuggingFaceTB/SmolLM2-360M"
COMMANDS = {"go to": Fact.FACING, "pick up": Fact.PICKED_UP, "open": Fact.OPENED, "put": Fact.DROPPED_BESIDE}


class GoalReader:
    def __init__(self, model: str | LanguageModel = DEFAULT_READER) -> None:
        self._answers = Answers(model)
        self.name = self._answers.name
        self._fact = cache(self._ask_fact)

    def read(self, text: str, state: State | None = None) -> Goal:
        text = " ".join(check_goal(text).lower().strip(" .!").split())
        stages = text.split(" after you ")[::-1] if " after you " in text else re.split(",? then ", text)
        return Goal(tuple(tuple(map(self._clause, stage.split(" and "))) for stage in stages))

    def explain(self, text: str) -> str:
        return str(self.read(text))

    def warm(self) -> None:
        for verb in ("go to a ball", "pick up a ball", "open a door", "put a ball next to a box"):
            self.read(verb)

    def save(self, path: str | Path) -> None:
        files.write_json(Path(path), "goal reader", {"model": self.name, "answers": self._answers.known})

    @classmethod
    def load(cls, path: str | Path) -> GoalReader:
        content = files.read_json(Path(path), "goal reader")
        reader = cls(content["model"])
        reader._answers.known.update(content["answers"])
        return reader

    def _clause(self, text: str) -> Clause:
        colors, kinds, places = "|".join(COLOR_TO_IDX), "|".join(OBJECT_TO_IDX), "|".join(PLACES.values())
        phrase = rf"\b(?:a|the) (?:tile \((\d+), ?(\d+)\)|(?:({colors}) )?({kinds}|object)(?: ({places}))?)"
        named = {words: place for place, words in PLACES.items()}
        things = [
            Thing(
                None if kind == "object" else kind or None,
                color or None,
                named.get(place),
                (int(x), int(y)) if x else None,
            )
            for x, y, color, kind, place in re.findall(phrase, text)
        ]
        if not 1 <= len(things) <= 2 or " not " in text:
            raise GoalError(f"Cannot read {text!r}. Try a goal such as 'pick up the red ball'.")
        fact = self._fact(re.sub(phrase, "the thing", text))
        if fact == Fact.FACING and (things[0].tile or things[0].kind == "goal"):
            fact = Fact.STANDING_ON
        return Clause(fact, *things)

    def _ask_fact(self, frame: str) -> Fact:
        prompt = f"Request: wash the cup\nCommand: wash the cup\nRequest: {frame}\nCommand:"
        return list(COMMANDS.values())[
            self._answers.ask([prompt], [f" {verb}" for verb in COMMANDS]).argmax()
        ]
