"""TensorBoard's files, read by TensorBoard itself."""

import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from teduo_gym.core import files
from teduo_gym.core.curves import Curves, read_curves
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run


def scalars(folder, tag):
    return [(event.step, event.value) for event in EventAccumulator(str(folder)).Reload().Scalars(tag)]


def test_a_resumed_job_leaves_each_point_once(tmp_path):
    def train(rounds):
        curves = Curves(tmp_path, piece=rounds[0])
        for number in rounds:
            for step in range(3 * number + 1, 3 * number + 4):
                curves.add_loss(step, float(step), every=2)
            curves.write()

    train([0, 1, 2])
    train([1])
    assert scalars(tmp_path, "train/loss") == [(2, 1.5), (3, 3), (5, 4.5), (6, 6)]
    assert read_curves(tmp_path) == {"train/loss": scalars(tmp_path, "train/loss")}


def test_a_run_has_curves_and_goes_on_without_them(tiny_run, tmp_path):
    training = files.read_json(tiny_run / "training.json", "training")
    steps, losses = zip(*scalars(tiny_run / "curves/teduo", "validation/loss"), strict=True)
    assert losses == pytest.approx(training["validation_losses"])
    assert steps[-1] == scalars(tiny_run / "curves/teduo", "train/loss")[-1][0] == training["updates"]
    moved = shutil.copytree(tiny_run, tmp_path / "run")
    for path in moved.glob("curves/teduo/*"):
        path.write_bytes(path.read_bytes()[:30])
    assert run(RunOptions(moved), progress=False).results.exists()
    assert not read_curves(moved / "curves/teduo")
