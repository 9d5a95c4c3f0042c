import pytest

import teduo_gym
from teduo_gym import GoalError, evaluate
from teduo_gym.evaluation.report import Report


def episodes(report):
    return [(record.layout, record.goal, record.seed) for record in report.records]


def test_every_policy_gets_the_same_episodes_evenly_over_kinds():
    random, bot = (evaluate(name, episodes=10, max_steps=30) for name in ("random", "bot"))
    assert episodes(random) == episodes(bot)
    assert random.cells == [("train", "train"), ("train", "test"), ("test", "train"), ("test", "test")]
    assert {row["episodes"] for row in random.rows() if row["kind"] != "all"} == {2}
    assert all((record.layout < 40) == (record.layouts == "train") for record in random.records)
    assert episodes(evaluate("random", episodes=10, max_steps=1, seed=1)) != episodes(random)


def test_the_bot_succeeds_and_the_intervals_hold_the_means():
    score = evaluate("bot", layouts="test", goals="test", episodes=20).score()
    assert score.success.mean >= 0.9
    assert all(low <= mean <= high for mean, low, high in (score.success, score.length, score.invalid))


def test_a_function_is_scored_and_its_idle_actions_counted():
    idle = evaluate(lambda obs, goal: 6, "BabyAI-GoToLocal-v0", episodes=5, max_steps=7).score()
    spinning = evaluate(lambda obs, goal: 0, "BabyAI-PickupLoc-v0", episodes=5, max_steps=7).score()
    assert (idle.success.mean, idle.length.mean, idle.invalid.mean) == (0, 7, 1)
    assert spinning.invalid.mean == 0


def test_a_refused_goal_fails_only_its_own_episode():
    class Picky(teduo_gym.Policy):
        def begin(self, goal, state):
            if "ball" in goal:
                raise GoalError("no balls")

        def act(self, episodes):
            return [0] * len(episodes)

    records = evaluate(Picky(), "BabyAI-PickupLoc-v0", episodes=12, max_steps=5).records
    assert {(r.refusal, len(r.actions), "ball" in r.goal) for r in records} == {
        ("no balls", 0, True),
        (None, 5, False),
    }


def test_workers_change_nothing_and_records_are_kept(tmp_path):
    options = {"env": "BabyAI-GoToLocal-v0", "episodes": 120, "max_steps": 10}
    report = evaluate("random", **options)
    assert evaluate("random", **options, workers=2) == report
    report.save(tmp_path / "episodes.json")
    assert Report.load(tmp_path / "episodes.json") == report


@pytest.mark.parametrize("action", [7, None, (2, None), 1.5])
def test_a_bad_action_is_named(action):
    with pytest.raises(teduo_gym.TeduoError, match="one integer"):
        evaluate(lambda obs, goal: action, episodes=1)


def test_a_refusal_in_act_leaves_the_other_episodes_as_they_were():
    class Counting(teduo_gym.Policy):
        def __init__(self, refused):
            super().__init__()
            self.refused = refused

        def begin(self, goal, state):
            return iter(range(100))

        def act(self, episodes):
            actions = [next(episode.memory) % 3 for episode in episodes]
            if any(self.refused in episode.goal for episode in episodes):
                raise teduo_gym.GoalError("no")
            return actions

    picky, easy = (
        teduo_gym.evaluate(Counting(word), episodes=5, goals="train", max_steps=4) for word in ("put", "?")
    )
    assert {record.kind for record in picky.records if record.refusal} == {"put"}
    assert [r for r in picky.records if not r.refusal] == [r for r in easy.records if r.kind != "put"]
