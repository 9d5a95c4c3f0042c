import os

import pytest
from hypothesis import settings

import teduo_gym
from teduo_gym.datasets import collect
from teduo_gym.language.reader import GoalReader
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.world.steps import Steps

TINY = {"transitions": 4000, "examples": 400, "layers": 1, "episodes": 1, "workers": 1}

collect_ignore = ["mechanics.py"]  # a search for doctests would import it again, and register its envs twice

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if config.getoption("numprocesses", None):  # the workers share the cores, and inherit this
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def synth_data():
    return collect(transitions=8000, mix={"bot": 0.6, "explore": 0.4})


@pytest.fixture(scope="session")
def synth_steps(synth_data):
    return Steps.of(synth_data)


@pytest.fixture(scope="session")
def reader():
    return GoalReader.shipped()


@pytest.fixture(scope="session")
def shipped():
    return teduo_gym.load()


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """The folder of a finished run on Teduo/Synth-v0, far too small to be any good. Copy it before writing."""
    root = tmp_path_factory.mktemp("tiny") / "run"
    run(RunOptions(root, quick=True, **TINY), progress=False)
    return root
