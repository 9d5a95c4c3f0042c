"""Each experiment, at a size that only shows that it runs and measures the right things."""

import json

import pytest

from teduo_gym import cli


def conduct(name, folder, transitions=2000, examples=100, episodes=1):
    sizes = [f"--transitions={transitions}", f"--examples={examples}", f"--episodes={episodes}"]
    cli.main(["experiment", name, f"--out={folder}", *sizes])
    return list(json.loads((folder / "results.json").read_text())["tables"].values())


def test_labels_resumes_and_refuses_other_sizes(tmp_path):
    each, _ = conduct("labels", tmp_path)
    assert next(row for row in each if row["goal"] == "open a door")["precision"] == "100.0%"
    assert conduct("labels", tmp_path)[0] == each
    with pytest.raises(SystemExit, match="another experiment"):
        conduct("labels", tmp_path, transitions=3000)


def test_data_size(tmp_path):
    scores, states = conduct("data-size", tmp_path)
    assert len(scores) == 6
    assert all(row["whole"] >= row["abstract"] > row["goal-identifying"] for row in states)
    assert (tmp_path / "plot.png").exists()


def test_collection(tmp_path):
    (rows,) = conduct("collection", tmp_path)
    assert rows[-1]["go"] > 0
    assert len(rows) == 5


def test_probes(tmp_path):
    actions, _ = conduct("probes", tmp_path, episodes=15)
    forward = {row["facing"]: int(row["forward"][:-1]) for row in actions if row["model"] == "fine-tuned"}
    assert forward["wall"] < 5 < forward["nothing"]


def test_composition(tmp_path):
    (rows,) = conduct("composition", tmp_path, transitions=1000, examples=48)
    assert [row["trained on"] for row in rows] == ["A", "B", "A and B"]
