import json
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from conftest import TINY
from PIL import Image

import teduo_gym
from teduo_gym import cli
from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, ModelError, StorageError
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run

TINY_ARGUMENTS = ["--quick", *(f"--{name}={value}" for name, value in TINY.items())]


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def tiny(root, **changes):
    return replace(RunOptions(root, quick=True, **TINY), **changes)


@pytest.fixture
def moved(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "moved")


def test_a_run_leaves_an_agent_results_a_table_and_a_gif(moved):
    results = json.loads((moved / "results.json").read_text())
    cells = {(row["policy"], row["layouts"], row["goals"]) for row in results["scores"]}
    assert len(cells) == 4 * 4
    assert len(results["labels"]) == 5
    assert results["unreached_goals"]
    assert "| planner | full | test " in (moved / "results.md").read_text()
    with Image.open(moved / "demo.gif") as gif:
        assert gif.n_frames > 2
    assert teduo_gym.evaluate(moved, episodes=1, max_steps=3).score().episodes == 4


def test_running_again_changes_nothing_and_another_run_is_refused(moved):
    before = contents(moved)
    run(tiny(moved, workers=2))
    with pytest.raises(ConfigError, match="seed: 0 there, 1 now"):
        run(tiny(moved, seed=1))
    with pytest.raises(ConfigError, match="quick: True there"):
        run(RunOptions(moved, quick=False))
    run(RunOptions(moved))
    with RunFolder(moved).claimed(), pytest.raises(ConfigError, match="Another run"):
        run(tiny(moved))
    assert contents(moved) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "results.md").write_text("mine")
    with pytest.raises(ConfigError, match="new or empty"):
        run(tiny(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["results.md"]


def test_a_run_killed_in_every_stage_ends_as_an_uninterrupted_one(tmp_path):
    # Both run in fresh processes, as a run stores MiniGrid's table of kinds, to which other tests add.
    start = [sys.executable, "-m", "teduo_gym.cli", "run", *TINY_ARGUMENTS]
    subprocess.run([*start, f"--out={tmp_path / 'straight'}"], check=True, capture_output=True)
    command = [*start, f"--out={tmp_path / 'killed'}"]
    for sign in ("collect:", "label:", "label: done", "validation_loss", "evaluate planner"):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert any(sign in line for line in process.stderr)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    subprocess.run(command, check=True, capture_output=True)
    ended, straight = contents(tmp_path / "killed"), contents(tmp_path / "straight")
    assert ended.keys() == straight.keys()
    timed = {"training.json", "finetune.json"}  # a time, and its checksum
    assert {path.name for path in ended if ended[path] != straight[path]} <= timed


def test_each_step_runs_alone_and_keeps_the_earlier_options(tmp_path, capsys):
    goals, out = tmp_path / "goals.txt", f"--out={tmp_path / 'run'}"
    goals.write_text("go to a ball\npick up a key\ngo to the tile (30,30)\n")
    cli.main(["collect", out, "--env=BabyAI-PickupLoc-v0", "--transitions=1000", "--workers=1"])
    cli.main(["label", out, f"--goals={goals}"])
    cli.main(["solve", out, "--solver=tabular", "--workers=1"])
    cli.main(["finetune", out, "--quick", "--examples=64", "--layers=1"])
    cli.main(
        [
            "evaluate",
            f"--policy={tmp_path / 'run'}",
            "--env=BabyAI-GoToObj-v0",
            "--episodes=2",
            "--max-steps=5",
        ]
    )
    assert "| test " in capsys.readouterr().out
    with pytest.raises(SystemExit, match="solver: tabular there"):
        cli.main(["run", out, "--solver=model"])


def test_the_papers_preset_trains_and_acts(tmp_path):
    changes = {"env": ("MiniGrid-Empty-5x5-v0",), "transitions": 500, "examples": 16, "preset": "paper"}
    policy = teduo_gym.load(run(tiny(tmp_path, **changes), until="finetune", progress=False).root)
    assert (policy.student.settings.lora_rank, policy.student.settings.prompt) == (512, "paper")
    assert teduo_gym.evaluate(policy, "MiniGrid-Empty-5x5-v0", episodes=1, max_steps=3).records[0].actions


def test_unreadable_goals_are_listed_by_line_before_any_long_work(tmp_path):
    goals = tmp_path / "goals.txt"
    goals.write_text("go to a ball\n\nsing a song\nopen a door\npick up the banana\n")
    with pytest.raises(teduo_gym.GoalError, match=r"(?s)line 3: .*song.*line 5: .*banana"):
        run(RunOptions(tmp_path / "run", goals=goals))
    assert not (tmp_path / "run" / "data.safetensors").exists()


def test_a_model_that_cannot_be_loaded_can_be_replaced(tmp_path):
    (tmp_path / "empty").mkdir()
    options = RunOptions(tmp_path / "run", env=("MiniGrid-Empty-5x5-v0",), transitions=500, workers=1)
    with pytest.raises(ModelError, match="empty"):
        run(replace(options, model=str(tmp_path / "empty")))
    assert run(options, until="label").labels.exists()


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "results.json"
    files.write_json(path, "results", {"old": 1})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (1000, limits[1])
    )  # the write fails part-way, as on a full disk
    try:
        with pytest.raises(StorageError, match="Free some space"):
            files.write_json(path, "results", {"new": "x" * 5000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files.read_json(path, "results") == {"old": 1}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["student.safetensors", "reader.json", "agent.json"])
def test_a_truncated_file_is_named(moved, name):
    path = moved / "agent" / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(StorageError, match=f"{name} is cut short"):
        teduo_gym.load(moved)


def test_play_takes_typed_goals(monkeypatch, capsys):
    typed = iter(["open a door", "sing a song", "", "new", "quit"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    cli.main(["play", "--policy=planner"])
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("a door open", "Done in", "song", "A new layout"))
