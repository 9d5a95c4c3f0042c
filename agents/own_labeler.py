"""A labeler of your own, for which one has gone to a thing only once it is in hand.

python agents/own_labeler.py, or from this folder: teduo run --labeler own_labeler:label --env BabyAI-GoToLocal-v0
"""

from pathlib import Path

from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.world.events import Event


def label(clause, descriptions):
    wanted = Event.PICKED_UP if clause.event == Event.FACING else clause.event
    return [wanted in description for description in descriptions]


def main(out=Path("runs/own-labeler"), **settings):
    done = run(RunOptions(out, quick=True, env=("BabyAI-GoToLocal-v0",), labeler=label, **settings))
    print(done.table.read_text("utf-8"))  # BabyAI disagrees, as the labels' precision and recall show


if __name__ == "__main__":
    main()
