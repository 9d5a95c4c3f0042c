"""Files written by each released format version. They must open, whole, in every later release."""

import shutil
from pathlib import Path

import pytest

import teduo_gym
from teduo_gym import cli
from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.datasets import open_dataset
from teduo_gym.evaluation.report import Report
from teduo_gym.runs.folder import RunFolder

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=[1, 2])
def folder(request, tmp_path):
    return RunFolder(shutil.copytree(STORED / f"v{request.param}", tmp_path / "run"))


def test_the_dataset_and_labels_open_whole(folder):
    data, labels = open_dataset(folder.data), Labels.load(folder.labels)
    assert sum(len(episode.actions) for episode in data) == 2000
    assert len(labels.goals) == 129
    assert labels.successes.any()


@pytest.mark.parametrize("name", ["teduo", "planner"])
def test_the_agents_play_the_episodes_that_they_played_then(folder, name):
    then = Report.load(folder.episodes / f"{name}.json").records
    source = folder.root if name == "teduo" else folder.planner
    now = teduo_gym.evaluate(
        source, "BabyAI-PickupLoc-v0", episodes=3, layouts=["train", "test"], max_steps=1
    ).records
    assert [(record.goal, record.actions[:1]) for record in now] == [(r.goal, r.actions[:1]) for r in then]


def test_the_run_resumes(folder):
    folder.results.unlink()
    cli.main(["evaluate", f"--out={folder.root}"])
    assert folder.results.exists()


@pytest.mark.parametrize("folder", [1], indirect=True)
def test_the_command_that_made_the_run_still_accepts_it(folder):
    sizes = ["--transitions=2000", "--examples=400", "--layers=1", "--episodes=3"]
    before = folder.stored_config()
    cli.main(["run", f"--out={folder.root}", "--env=BabyAI-PickupLoc-v0", "--quick", *sizes])
    assert folder.stored_config() == before
    assert (before["finetune"]["most_examples"], before["evaluate"]["max_steps"]) == (None, 500)
    for path in (STORED / "v1").rglob("*.*"):
        if path.stem != "results":
            assert (folder.root / path.relative_to(STORED / "v1")).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("folder", [1], indirect=True)
def test_a_stored_run_keeps_its_settings_and_names_its_damage(folder):
    with pytest.raises(SystemExit, match="seed: 0 there, 1 now"):
        cli.main(["run", f"--out={folder.root}", "--seed=1"])
    shutil.rmtree(folder.steps)
    folder.student.write_bytes(folder.student.read_bytes()[:-9])
    with pytest.raises(SystemExit, match=r"student\.safetensors is cut short"):
        cli.main(["run", f"--out={folder.root}"])
