"""Where our gain over the paper comes from: one thing changed at a time, each with the same budget."""

import math
from collections.abc import Callable
from functools import partial

import torch

from teduo_gym.agents.teduo.labels import label
from teduo_gym.agents.teduo.policy import TeduoPolicy
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files
from teduo_gym.envs import tasks
from teduo_gym.envs.synth import synth_goals
from teduo_gym.experiments.lab import Lab, Tables
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.things import Thing
from teduo_gym.models.devices import load_causal
from teduo_gym.world.events import Event

LISTING_COST = 50  # a listing has about this many times the tokens, so equal compute buys fewer examples
LISTING_SLOWNESS = 20  # and it plays fewer episodes, since a failed one takes half a minute
FACTS = {
    "go": Event.FACING,
    "pick": Event.PICKED_UP,
    "open": Event.BECAME,
    "put": Event.MOVED_BESIDE,
    "tile": Event.STANDING_ON,
}


def measure(lab: Lab) -> Tables:
    data = lab.data()
    labels = lab.labels(data)
    truth = label(Steps.of(data), [(task.text, _true_goal(task)) for task in synth_goals()["train"]])
    train = partial(lab.agent, data=data, labels=labels)
    variants: dict[str, Callable[[str], TeduoPolicy]] = {
        "default": train,
        "listing-prompt": partial(
            train, prompt="listing", examples=lab.options.examples // LISTING_COST, batch_size=2
        ),
        "tabular-solver": partial(train, tabular=True),
        "random-weights": lambda name: train(name, model=_untrained(lab)),
        "true-labels": partial(train, labels=truth),
    }
    rows = []
    for name, variant in variants.items():
        # Training is seeded, so where the model reads every goal rightly, true labels give the same agent.
        source = "default" if name == "true-labels" and truth.clauses == labels.clauses else name
        episodes = math.ceil(lab.options.episodes / (LISTING_SLOWNESS if name == "listing-prompt" else 1))
        score = lab.score(source, partial(variant, name), episodes=episodes, layouts="test", goals="test")
        rows.append({"variant": name, **score.columns()})
    return {"Test layouts, test goals": rows}


def _true_goal(task: tasks.Task) -> Goal:
    instr = tasks.parse(task.meaning)
    things = [Thing(named.type, named.color) for named in tasks.objects_of(instr)] or [Thing(tile=instr.tile)]
    anchor, state = things[1] if things[1:] else None, "open" if task.kind == "open" else None
    return Goal(((Clause(FACTS[task.kind], things[0], anchor, state),),))


def _untrained(lab: Lab) -> str:
    """A folder with the default model's architecture and tokenizer, and freshly drawn weights."""
    folder = lab.root / "untrained-model"
    if not folder.exists():
        tokenizer, model = load_causal(Finetuning.model, num_hidden_layers=Finetuning.layers)
        torch.manual_seed(lab.options.seed)
        with files.new_folder(folder) as draft:
            type(model)(model.config).save_pretrained(draft)
            tokenizer.save_pretrained(draft)
    return str(folder.resolve())
