"""A user's own reader, abstraction, labeler and solver, through the guide's scripts."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import teduo_gym
from teduo_gym import cli
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.comparison.options import CompareOptions
from teduo_gym.comparison.settings import Comparison
from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.files import read_arrays
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions
from teduo_gym.runs.config import flat
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.wrappers import AbstractObservation, FullObservation, TextObservation

ENV, GUIDE = "BabyAI-GoToLocal-v0", Path(__file__).parents[1] / "agents"
SIZES = {"transitions": 1500, "explore": 0.5, "examples": 8, "rounds": 1, "layers": 1, "lora_rank": 2}
SMALL = {**SIZES, "episodes": 1, "max_steps": 3, "workers": 1}


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    options = RunOptions(tmp_path_factory.mktemp("parts") / "run", quick=True, env=(ENV,), **SMALL)
    return run(options, until="collect", progress=False).root


@pytest.fixture(scope="module")
def ours(collected):
    out = shutil.copytree(collected, collected.parent / "ours")
    return run(RunOptions(out), until="finetune", progress=False)


@pytest.fixture
def own(collected, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(GUIDE)
    return RunFolder(shutil.copytree(collected, tmp_path / "run"))


def learned_otherwise(one, other):
    weights, others = (read_arrays(folder.student, "student")[0] for folder in (one, other))
    return any((weights[name] != others[name]).any() for name in weights)


def test_a_reader_changes_the_goals_and_must_be_named_again(own, ours, capsys):
    importlib.import_module("own_reader").main(own.root, **SMALL)
    assert "the agent is facing a ball." in capsys.readouterr().out
    assert (len(Labels.load(own.labels).clauses), len(Labels.load(ours.labels).clauses)) == (3, 18)
    assert learned_otherwise(own, ours)
    assert flat(own.stored_config())["reader"] == "own_reader:read"
    with pytest.raises(ConfigError, match='pass reader="own_reader:read"'):
        teduo_gym.load(own.planner)
    scoring = ["evaluate", f"--policy={own.planner}", f"--env={ENV}", "--episodes=1"]
    with pytest.raises(SystemExit, match="add --reader own_reader:read"):
        cli.main(scoring)
    cli.main([*scoring, "--reader=own_reader:read"])
    assert "| test " in capsys.readouterr().out
    comparing = ["compare", f"--run={own.root}", "--policies", "planner", "gcrl", "--seeds=2", "--workers=1"]
    with pytest.raises(SystemExit, match="add --reader own_reader:read"):
        cli.main(comparing)
    cli.main([*comparing, "--reader=own_reader:read", "--max-steps=3"])
    assert "Each seed draws its own data" in capsys.readouterr().out


def test_an_abstraction_changes_the_prompt(own, ours):
    script = importlib.import_module("own_abstraction")
    script.main(own.root, **SMALL)
    assert learned_otherwise(own, ours)
    env = FullObservation(gym.make(ENV))
    obs, info = env.reset(seed=0)
    policy = teduo_gym.load(own.root, abstraction="own_abstraction:TargetsOnly")
    prompt = policy.begin(info["goal"], State.from_observation(obs)).prompter.prompt()
    assert prompt == TextObservation(env, abstraction=script.TargetsOnly).reset(seed=0)[0] + ":"
    kept = AbstractObservation(env, abstraction=script.TargetsOnly).reset(seed=0)[0]
    objects = cells.is_object(cells.pack(kept["grid"]))
    assert (objects == kept["roles"]).all()
    assert objects.sum() == prompt.count("ahead") > 0
    with pytest.raises(ConfigError, match='pass abstraction="own_abstraction:TargetsOnly"'):
        teduo_gym.load(own.root)
    with pytest.raises(ConfigError, match="learned to read own_abstraction:TargetsOnly"):
        teduo_gym.load(own.root, abstraction=script.TargetsOnly().select)


def test_a_labeler_changes_what_the_agents_do(own, ours):
    importlib.import_module("own_labeler").main(own.root, **SMALL)
    assert learned_otherwise(own, ours)

    def ends_holding(folder):
        planner, env = teduo_gym.load(folder.planner), FullObservation(gym.make(ENV))
        obs, _ = env.reset(seed=0)
        for _ in range(30):
            if (action := planner.predict(obs)) == cells.DONE:
                return env.unwrapped.carrying is not None
            obs = env.step(action)[0]

    assert (ends_holding(own), ends_holding(ours)) == (True, False)


def test_d3rlpy_solves_step_2(own, ours):
    script = importlib.import_module("own_solver")
    script.main(own.root, script.CQL(episodes=300, updates=100), solver_episodes=30, **SMALL)
    assert flat(own.stored_config())["solver"] == "own_solver:CQL"
    assert all(cells.is_object(episode.states[-1].front) for episode in Transitions.load(own.solved))
    assert learned_otherwise(own, ours)
    lesson = Comparison.of(CompareOptions(own.root)).material().demonstrations()(np.random.default_rng(0))
    assert lesson.actions in [episode.actions for episode in Transitions.load(own.solved)]


def test_no_file_gets_a_module_imported(own, tmp_path, monkeypatch):
    source = tmp_path / "a_labeler.py"
    source.write_text("def label(clause, steps):\n    return [clause.event in step for step in steps]\n")
    (tmp_path / "short.json").write_text(json.dumps({"labeler": "a_labeler:label"}))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="add --labeler a_labeler:label"):
        cli.main(["label", f"--out={own.root}", "--config=short.json"])
    assert "a_labeler" not in sys.modules
    cli.main(["label", f"--out={own.root}", "--labeler=a_labeler:label"])
    del sys.modules["a_labeler"]
    own.labels.rename(tmp_path / "labels")
    with pytest.raises(SystemExit, match="add --labeler a_labeler:label"):
        cli.main(["label", f"--out={own.root}"])
    assert "a_labeler" not in sys.modules
    (tmp_path / "labels").rename(own.labels)
    source.write_text("def label(clause, steps):\n    return [False for _ in steps]\n")
    with pytest.raises(SystemExit, match="the labeler's code"):
        cli.main(["label", f"--out={own.root}", "--labeler=a_labeler:label"])


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"labeler": "strict"}, "Give module:object"),
        ({"solver": "own_solver:Absent"}, "no attribute 'Absent'"),
        ({"abstraction": "own_abstraction:ENV"}, "is a string"),
        ({"abstraction": "own_reader:EVENTS"}, "is no abstraction"),
        ({"reader": lambda text, state: text}, "Return a Goal"),
        ({"labeler": lambda clause, descriptions: True}, "True or False for each"),
        ({"solver": lambda problem: lambda obs, goal: cells.DONE}, "none of 5 imagined episodes"),
    ],
)
def test_a_bad_part_is_refused(own, part, message):
    with pytest.raises(ConfigError, match=message):
        run(RunOptions(own.root, solver_episodes=5, **part), progress=False)
