"""How well goals are read and refused, on the wordings in validation_wordings.json.

python benchmarks/reading.py --part held_out
"""

import json
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import State
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.reader import DEFAULT_READER, GoalReader
from teduo_gym.language.things import Thing
from teduo_gym.world.events import Event

Case = tuple[str, Goal]

COLORS = ("red", "green", "blue", "purple", "yellow", "grey")
LOOSE = ("ball", "box", "key")
PLACES = {"left": "on your left", "right": "to your right", "front": "ahead of you", "behind": "behind you"}
LINKS = ("{0} and {1}", "{0}, then {1}", "first {0} and then {1}", "{1} after you {0}", "after you {0}, {1}")


@dataclass
class Options:
    part: Literal["tuning", "held_out"] = "tuning"
    """Thresholds and prompts were chosen on the first part alone."""
    model: str = DEFAULT_READER
    """A Hugging Face name or folder."""
    mixed: int = 200
    """How many goals mix a random frame, phrase, colour word and noun."""
    answers: Path | None = None
    """A file that keeps the model's answers between runs."""
    mistakes: bool = False
    """List every mistake."""
    seed: int = 0


class Writer:
    """Makes goals whose meaning is known."""

    def __init__(self, wordings: dict[str, Any], seed: int) -> None:
        self.wordings, self.random = wordings, random.Random(seed)

    def colors(self) -> Iterator[Case]:
        for color, words in self.wordings["colors"].items():
            for word in words:
                kind = self.random.choice((*LOOSE, "door"))
                yield f"go to the {word} {kind}", _single(Clause(Event.FACING, Thing(kind, color)))

    def kinds(self) -> Iterator[Case]:
        for kind, words in self.wordings["kinds"].items():
            for word in words:
                color = self.random.choice(COLORS)
                thing = Thing(None if kind == "object" else kind, color)
                yield f"go to the {color} {word}", _single(Clause(Event.FACING, thing))

    def frames(self) -> Iterator[Case]:
        for name, frames in self.wordings["frames"].items():
            for frame in frames:
                text, clause = self._clause(Event[name], frame, reworded=False)
                yield text, _single(clause)

    def mixed(self, count: int) -> Iterator[Case]:
        for _ in range(count):
            text, clause = self._any_clause()
            yield text, _single(clause)

    def compound(self, count: int) -> Iterator[Case]:
        for _ in range(count):
            (one, first), (two, second) = self._any_clause(), self._any_clause()
            link = self.random.choice(LINKS)
            yield (
                link.format(one, two),
                Goal(((first, second),) if link == LINKS[0] else ((first,), (second,))),
            )

    def _any_clause(self) -> tuple[str, Clause]:
        name = self.random.choice(list(self.wordings["frames"])[:4])
        return self._clause(Event[name], self.random.choice(self.wordings["frames"][name]), reworded=True)

    def _clause(self, fact: Event, frame: str, reworded: bool) -> tuple[str, Clause]:
        if fact == Event.STANDING_ON:
            x, y = self.random.randrange(1, 20), self.random.randrange(1, 20)
            return frame.format(t=f"({x}, {y})"), Clause(fact, Thing(tile=(x, y)))
        kinds = {Event.BECAME: ("door",), Event.FACING: (*LOOSE, "door")}.get(fact, LOOSE)
        (a, target), (b, anchor) = self._thing(kinds, reworded), self._thing((*LOOSE, "door"), reworded)
        return frame.format(a=a, b=b), Clause(fact, target, anchor if fact == Event.MOVED_BESIDE else None)

    def _thing(self, kinds: tuple[str, ...], reworded: bool) -> tuple[str, Thing]:
        pick = self.random.choice
        kind, color = pick(kinds), pick(COLORS)
        if not reworded:
            return f"the {color} {kind}", Thing(kind, color)
        words = {"color": pick(self.wordings["colors"][color]), "kind": pick(self.wordings["kinds"][kind])}
        text = pick(self.wordings["phrases"]).format(**words)
        place = pick([*PLACES, *[None] * 16])
        return f"{text} {PLACES[place]}" if place else text, Thing(kind, color, place)


def scene_for(goal: Goal, rng: random.Random) -> State:
    """A room that holds the goal's things among 18 random objects and 8 doors, like BabyAI-Synth."""
    grid = np.full((9, 9), cells.EMPTY, np.uint16)
    clutter = [cells.cell_of(kind, rng.choice(COLORS)) for kind in [*rng.choices(LOOSE, k=18), *["door"] * 8]]
    spots = [(x, y) for x in range(9) for y in range(9) if x != 4 and y != 4]
    rng.shuffle(spots)
    for spot, cell in zip(spots, clutter, strict=False):
        grid[spot] = cell
    things = [thing for clause in goal.clauses for thing in clause.things if thing.color]
    for i, thing in enumerate(things):  # the agent is in the middle, heading east
        sides = {"left": (4, i), "right": (4, 5 + i), "behind": (i, 4)}
        grid[sides.get(thing.place or "", (5 + i, 4))] = cells.cell_of(thing.kind or "key", thing.color or "")
    return State(grid, 4, 4, 0)


def attempt(reader: GoalReader, text: str, state: State | None = None) -> Goal | GoalError:
    try:
        return reader.read(text, state)
    except GoalError as error:
        return error


def main(options: Options) -> None:
    wordings = json.loads(Path(__file__).with_name("validation_wordings.json").read_text())[options.part]
    saved = options.answers and options.answers.exists()
    reader = GoalReader.load(options.answers) if options.answers and saved else GoalReader(options.model)
    if reader.name != options.model:
        raise SystemExit(f"{options.answers} holds the answers of {reader.name}. Choose another file.")
    writer, rng, start = Writer(wordings, options.seed), random.Random(options.seed), time.process_time()
    groups = {
        "colour words": list(writer.colors()),
        "nouns": list(writer.kinds()),
        "sentence frames": list(writer.frames()),
        "typos": [(typed, reader.read(meant)) for typed, meant in wordings["typos"]],
        "all mixed": list(writer.mixed(options.mixed)),
        "two mixed clauses": list(writer.compound(options.mixed // 4)),
    }
    print(f"{'To read':20}{'goals':>6}{'right':>8}{'refused':>9}{'right, given the grid':>23}")
    for name, cases in groups.items():
        alone = [attempt(reader, text) for text, _ in cases]
        seen = [attempt(reader, text, scene_for(goal, rng)) for text, goal in cases]
        right, helped = (
            np.mean([a == b for a, (_, b) in zip(got, cases, strict=True)]) for got in (alone, seen)
        )
        refused = np.mean([isinstance(got, GoalError) for got in alone])
        print(f"{name:20}{len(cases):6}{right:8.1%}{refused:9.1%}{helped:23.1%}", flush=True)
        for (text, goal), got in zip(cases, alone, strict=True):
            if options.mistakes and got != goal:
                print(f"    {text} -> {str(got).split('. ')[0]}")
        if options.answers:
            reader.save(options.answers)

    print(f"\n{'To refuse':20}{'goals':>6}{'refused':>9}")
    for name, texts in wordings["refused"].items():
        read = {text: got for text in texts if isinstance(got := attempt(reader, text), Goal)}
        print(f"{name:20}{len(texts):6}{1 - len(read) / len(texts):9.1%}", flush=True)
        for text in read if options.mistakes else ():
            print(f"    {text} -> {read[text]}")
    if options.answers:
        reader.save(options.answers)
    print(f"\n{time.process_time() - start:.0f} s of CPU time")


def _single(clause: Clause) -> Goal:
    return Goal(((clause,),))


if __name__ == "__main__":
    main(tyro.cli(Options))
