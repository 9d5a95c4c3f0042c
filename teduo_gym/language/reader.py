"""Reading a goal: from text to the things it is about and the facts that fulfil it."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from teduo_gym.core import files
from teduo_gym.core.errors import GoalError, StorageError
from teduo_gym.core.state import MAX_GOAL_BYTES, State, check_goal
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language import asking, grammar, sentences
from teduo_gym.language.actions import Actions
from teduo_gym.language.clauses import ClauseReader
from teduo_gym.language.goals import Goal
from teduo_gym.language.nouns import Nouns
from teduo_gym.language.phrases import PhraseFinder
from teduo_gym.language.spelling import respell
from teduo_gym.language.words import Words
from teduo_gym.models.answers import Answers
from teduo_gym.models.model import LanguageModel, saved_model
from teduo_gym.world.abilities import STOCK, Abilities

DEFAULT_READER = "HuggingFaceTB/SmolLM2-360M"
FORMAT = "goal reader"
SAVE_SECONDS = 5

ENV_MISSIONS = (
    "go to a ball and pick up a key, then open a door and put a ball next to a box",
    "go to the tile (1,1)",
    "reach the goal",
    "avoid the lava and get to the green goal square",
    "find the opening and get to the green goal square",
    "use the key to open the door and then get to the goal",
    "traverse the rooms to get to the goal",
    "traverse the maze to get to the goal",
    "put the ball near the box",
    "get a ball and go get a ball and fetch a ball and go fetch a ball",
    "get the red key from the blue room, unlock the red door and go to the goal",
)
"""One of each sentence that BabyAI and MiniGrid make. `warm` reads them; they teach the model nothing."""


class GoalReader:
    """Reads goals with a language model, one word and one sentence frame at a time.

    The model is loaded only for a word or a frame that the reader has not met before.
    With `ask`, which needs a large model, it writes out each whole goal's features, as in the paper.
    """

    def __init__(self, model: str | LanguageModel = DEFAULT_READER, ask: bool = False) -> None:
        self.asks = ask
        self._answers = Answers(model)
        self._nouns = Nouns(Words(self._answers))
        self._actions = Actions(self._answers)
        self._vocabulary: Vocabulary | None = None
        self._abilities = STOCK

    def for_world(self, vocabulary: Vocabulary, abilities: Abilities) -> GoalReader:
        """A reader of goals in that world, which shares this one's model."""
        view = copy.copy(self)
        view._vocabulary, view._abilities = vocabulary, abilities
        return view

    @property
    def name(self) -> str:
        return self._answers.name

    @property
    def answers(self) -> Answers:
        return self._answers

    def read(self, text: str, state: State | None = None) -> Goal:
        """The goal that `text` states, or a `GoalError` that names the words at fault.

        What is present in `state` settles readings that the model finds close, and no others.
        """
        stages, vocabulary = self._read(text, state)[0].stages, self._vocabulary or Vocabulary()
        return Goal(tuple(tuple(replace(c, vocabulary=vocabulary) for c in stage) for stage in stages))

    def explain(self, text: str, state: State | None = None) -> str:
        """For a person: which words were read as what, which were passed over, and the resulting goal."""
        goal, notes = self._read(text, state)
        return "\n".join([*dict.fromkeys(notes), f"The goal is met when {goal}."])

    def warm(self, goals: Iterable[str] = ()) -> None:
        """Ask all that BabyAI's and MiniGrid's own missions need, so that reading them needs no model.

        With `ask`, no answer serves a second goal, so it is `goals` that are asked, in batches.
        """
        if self.asks:
            asking.ask_features(self._answers, [goal for goal in goals if len(goal) <= MAX_GOAL_BYTES])
        else:
            for mission in ENV_MISSIONS:
                self.read(mission)

    def save(self, path: str | Path) -> None:
        """Write the model's name and every answer so far."""
        asked = {"ask": True, "written": self._answers.written} if self.asks else {}
        files.write_json(Path(path), FORMAT, {"model": self.name, "answers": self._answers.known, **asked})

    @contextmanager
    def saving(self, path: str | Path) -> Iterator[None]:
        """Save at the end, and every few seconds while a model writes, so that even a kill loses little."""
        last = time.monotonic()

        def save_if_due() -> None:
            nonlocal last
            if time.monotonic() - last >= SAVE_SECONDS:
                self.save(path)
                last = time.monotonic()

        self._answers.after_batch = save_if_due
        try:
            yield
        finally:
            self._answers.after_batch = None
            self.save(path)

    @classmethod
    def load(cls, path: str | Path) -> GoalReader:
        content = files.read_json(Path(path), FORMAT)
        try:
            name = content["model"]
            known = {key: [float(score) for score in scores] for key, scores in content["answers"].items()}
            reader = cls(saved_model(name), ask=bool(content.get("ask")))
            reader._answers.written = {key: line.strip() for key, line in content.get("written", {}).items()}
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise StorageError(f"{path} is damaged. Restore it from a copy, or make it again.") from error
        reader._answers.known.update(known)
        return reader

    @classmethod
    def shipped(cls) -> GoalReader:
        """The default model, with the answers that plain missions need already known."""
        return cls.load(files.PRETRAINED / "planner" / "reader.json")

    def _read(self, text: str, state: State | None) -> tuple[Goal, list[str]]:
        if self.asks:
            return asking.read_features(self._answers, text)
        typed = grammar.tokenize(check_goal(text))
        mended = {word: meant for word in typed if (meant := respell(word, self._answers)) != word}
        tokens = grammar.tokenize(" ".join(mended.get(word, word) for word in typed)) if mended else typed
        parts = sentences.split(PhraseFinder(self._nouns, tokens).items())

        reader = ClauseReader(self._actions, state)
        for part in parts:
            reader.add(part)
        if not reader.steps:
            raise GoalError(
                f"{text.strip()!r} names nothing to do with a thing in this world. {grammar.EXAMPLE}"
            )
        order = sentences.stages([step.link for step in reader.steps])
        goal = Goal(tuple(tuple(reader.steps[i].clause for i in stage) for stage in order))
        return goal, [*(f"{word!r} is read as {meant!r}." for word, meant in mended.items()), *reader.notes]
