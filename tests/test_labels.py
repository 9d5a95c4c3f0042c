import pytest

from teduo_gym.agents.teduo.labels import Labels, judge_by_meaning, label
from teduo_gym.envs.registry import find_spec
from teduo_gym.envs.synth import synth_goals
from teduo_gym.evaluation.label_quality import label_quality


@pytest.fixture(scope="module")
def goals(reader):
    return [(task.text, reader.read(task.text)) for task in synth_goals()["train"]]


def test_labels_agree_with_babyais_verifier_for_every_kind(synth_data, synth_steps, goals):
    rows = label_quality(find_spec("Teduo/Synth-v0"), synth_data, label(synth_steps, goals))
    assert len(rows) == 5
    for row in rows:
        assert row["true_successes"] > 5
        assert row["precision"] >= 0.99
        assert row["recall"] >= 0.95


def test_the_check_notices_wrong_labels(synth_data, synth_steps, goals):
    labels = label(
        synth_steps, goals[:40], judge=lambda clause, descriptions: [bool(d) for d in descriptions]
    )
    rows = label_quality(find_spec("Teduo/Synth-v0"), synth_data, labels, sample=2000)
    assert next(row for row in rows if row["kind"] == "pick")["precision"] < 0.5


def test_the_proxy_labels_what_the_budget_does_not_cover(synth_steps, reader):
    goals, asked = [("open a door", reader.read("open a door"))], []

    def judge(clause, descriptions):
        asked.append(len(descriptions))
        return judge_by_meaning(clause, descriptions)

    full = label(synth_steps, goals, judge)
    thrifty = label(synth_steps, goals, judge, budget=asked[0] - 1)
    assert asked[1] == asked[0] - 1
    assert thrifty.successes == full.successes > 0


def test_labels_are_stored_with_the_goals_that_were_never_reached(synth_steps, reader, tmp_path):
    texts = ["go to the tile (0,0)", "put a key next to a box on your left, then open a door", "go to a key"]
    labels = label(synth_steps, [(text, reader.read(text)) for text in texts])
    labels.save(tmp_path / "labels")
    loaded = Labels.load(tmp_path / "labels")
    assert loaded.clauses == labels.clauses
    assert texts[0] in loaded.unreached
    assert texts[2] not in loaded.unreached
