"""How well goals are read and refused, on the validation goals in reading_goals.toml.

python benchmarks/reading.py --part held_out
"""

import re
import time
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from teduo_gym.core.errors import GoalError
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.reader import DEFAULT_READER, GoalReader
from teduo_gym.world.abilities import CARRIED, PUSHED, SEEN, STOCK, Ability
from teduo_gym.world.events import Event

VERBS = {
    Event.FACING: "face",
    Event.STANDING_ON: "stand",
    Event.IN_ROOM_OF: "room",
    Event.PICKED_UP: "take",
    Event.DROPPED: "drop",
    Event.BECAME: "make",
    Event.GONE: "gone",
    Event.MOVED_BESIDE: "beside",
    Event.MOVED_ONTO: "onto",
    Event.CARRIED_ONTO: "carry",
}
EVENTS = {"carried": CARRIED, "pushed": PUSHED, "walked_on": Event.STANDING_ON, "vanishing": Event.GONE}
REACHABLE = {"one_way": frozenset({1}), "two_way": frozenset({0, 1})}
VERDICTS = ("right", "refused", "misread")


@dataclass
class Options:
    part: Literal["tuning", "held_out"] = "tuning"
    """The corpus and the thresholds were tuned on the first part alone."""
    model: str = DEFAULT_READER
    """As for GoalReader."""
    mistakes: bool = False
    """List every mistake."""


def world_of(table):
    """The vocabulary and abilities of a made-up world. It also has MiniGrid's own kinds."""
    abilities = {
        kind: Ability(SEEN | events) for key, events in EVENTS.items() for kind in table.get(key, ())
    }
    states = {}
    for key, reachable in REACHABLE.items():
        abilities |= dict.fromkeys(table.get(key, ()), Ability(SEEN | Event.BECAME, reachable))
        states |= {kind: names for kind, names in table.get(key, {}).items() if all(names)}
    kinds = {kind: number for number, kind in enumerate(dict.fromkeys([*Vocabulary().kinds, *abilities]))}
    return Vocabulary(kinds).naming(states), STOCK | abilities


def notation(goal):
    def brief(clause):
        things = re.sub(r"\b(an?|the) ", "", " > ".join(map(str, clause.things)))
        return f"{VERBS[clause.event]} {things}" + (f" = {clause.state}" if clause.state else "")

    return " ; ".join(" & ".join(map(brief, stage)) for stage in goal.stages)


def judge(reader, text, meanings):
    """The verdict, and what the reader said."""
    try:
        read = notation(reader.read(text))
    except GoalError as error:
        return "right" if "-" in meanings else "refused", str(error).partition(f"{text!r}: ")[2]
    return "right" if read in meanings else "misread", read


def row(name, counts):
    shares = " | ".join(f"{counts[verdict] / counts.total():.1%}" for verdict in VERDICTS)
    return f"| {name} | {counts.total()} | {shares} |"


def main(options):
    sets = tomllib.loads(Path(__file__).with_name("reading_goals.toml").read_text(encoding="utf-8"))
    base, rows, total, seconds = GoalReader(options.model), [], Counter(), []
    base.read("go to a wall")  # loads the model
    for name, table in sets.items():
        reader, counts = base.for_world(*world_of(table)), Counter()
        for number, line in enumerate(table["goals"].splitlines()):
            if (number % 3 == 2) != (options.part == "held_out"):
                continue
            text, meanings = line.split(" -> ")
            start = time.process_time()
            verdict, said = judge(reader, text, meanings.split(" | "))
            seconds.append(time.process_time() - start)
            counts[verdict] += 1
            if options.mistakes and verdict != "right":
                print(f"{verdict}: {text} -> {said[:110]}")
        rows.append(row(name, counts))
        total += counts
    print(
        "| Set | Goals | Right | Refused | Misread |",
        "|---|--:|--:|--:|--:|",
        *rows,
        row("all", total),
        sep="\n",
    )
    print(
        "CPU time for a goal: median {:.0f} ms, 95% within {:.0f} ms".format(
            *np.percentile(seconds, [50, 95]) * 1e3
        )
    )


if __name__ == "__main__":
    main(tyro.cli(Options))
