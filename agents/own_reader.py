"""A reader of your own: a pattern that keeps the verb and the kind, and so ablates colour.

python agents/own_reader.py, or from this folder: teduo run --reader own_reader:read --env BabyAI-GoToLocal-v0
"""

import re
from pathlib import Path

import teduo_gym
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.things import Thing
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.world.events import Event

EVENTS = {"go to": Event.FACING, "pick up": Event.PICKED_UP}


def read(text, state):
    if not (match := re.fullmatch(r"(go to|pick up) .*(key|ball|box)", text)):
        raise teduo_gym.GoalError(f"Cannot read {text!r}. Say 'go to' or 'pick up', and a key, ball or box.")
    clause = Clause(EVENTS[match[1]], Thing(kind=match[2]))
    return Goal(stages=((clause,),))


def main(out=Path("runs/own-reader"), **settings):
    done = run(RunOptions(out, quick=True, env=("BabyAI-GoToLocal-v0",), reader=read, **settings))
    print(done.table.read_text("utf-8"))
    print(teduo_gym.load(out, reader=read).explain("go to the red ball"))


if __name__ == "__main__":
    main()
