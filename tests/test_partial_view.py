"""The partial view in the harness, the wrappers, other libraries' loops and the commands."""

import io
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper
from PIL import Image
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

import teduo_gym
from teduo_gym.baselines.adapters import adapt
from teduo_gym.baselines.network import Sizes
from teduo_gym.baselines.neural import NeuralPolicy
from teduo_gym.cli import main
from teduo_gym.core.errors import ConfigError, ObservationError
from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.evaluation.play import play
from teduo_gym.evaluation.replay import animate
from teduo_gym.wrappers import FullObservation, PartialObservation

LEVEL, DOOR_KEY = "BabyAI-GoToLocal-v0", "MiniGrid-DoorKey-6x6-v0"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def planner():
    return teduo_gym.load("planner")


def test_a_policy_is_shown_what_a_bare_env_gives_and_no_goal_with_a_tile():
    shown = []
    report = teduo_gym.evaluate(
        lambda obs, goal: shown.append((obs, goal)) or 0, view="partial", episodes=5, max_steps=1
    )
    assert {record.kind for record in report.records} == {"go", "pick", "open", "put"}
    for obs, goal in shown:
        assert (set(obs), obs["image"].shape, obs["mission"]) == (
            {"image", "direction", "mission"},
            (7, 7, 3),
            goal,
        )
    assert "| partial " in str(report)
    assert {row["view"] for row in report.rows()} == {"partial"}


def test_an_env_that_is_already_made_is_scored_with_its_own_view(planner):
    bare = teduo_gym.evaluate(planner, gym.make("BabyAI-BossLevel-v0"), episodes=3)
    assert (bare.view, bare.success) == ("partial", 1)
    for env in (FullObservation(gym.make(LEVEL)), gym.make("Teduo/Synth-v0")):
        assert teduo_gym.evaluate("random", env, episodes=1, max_steps=1).view == "full"
    assert teduo_gym.evaluate("random", gym.make(LEVEL, max_steps=2), episodes=5).score().length.mean <= 2
    with pytest.raises(ConfigError, match="FullyObsWrapper"):
        teduo_gym.evaluate("random", FullyObsWrapper(gym.make(LEVEL)))
    with pytest.raises(ConfigError, match="'full' or 'partial'"):
        teduo_gym.evaluate("random", view="7x7")


@pytest.mark.parametrize(
    "make", [lambda: gym.make(LEVEL, agent_view_size=5), lambda: gym.make("Teduo/Synth-v0")]
)
def test_the_numeric_view_keeps_gymnasiums_contract(make):
    env = PartialObservation(make())
    check_env(env, skip_render_check=True)
    assert (env.reset(seed=0)[0]["image"] == env.unwrapped.gen_obs()["image"]).all()


def test_the_numeric_view_refuses_a_whole_image():
    with pytest.raises(ObservationError, match="FullyObsWrapper"):
        PartialObservation(FullyObsWrapper(gym.make(LEVEL))).reset()


def test_sb3_scores_a_policy_on_the_numeric_view(planner):
    envs = DummyVecEnv([lambda: PartialObservation(gym.make(LEVEL))] * 3)
    envs.seed(0)
    rewards, _ = evaluate_policy(planner.as_sb3(), envs, 9, return_episode_rewards=True)
    assert min(rewards) > 0


@pytest.mark.parametrize("wrap", [gym.Wrapper, PartialObservation, FullyObsWrapper, ImgObsWrapper])
@pytest.mark.parametrize("library", ["sb3", "gymnasium"])
def test_a_vector_env_is_played_through_its_resets(planner, wrap, library):
    if library == "sb3" and wrap in (gym.Wrapper, FullyObsWrapper):
        with pytest.raises(TypeError):  # its buffers cannot hold a mission in words
            DummyVecEnv([lambda: wrap(gym.make(DOOR_KEY))])
        return
    makers, wins = [lambda: wrap(gym.make(DOOR_KEY))] * 3, np.zeros(3)
    if library == "sb3":
        (envs := DummyVecEnv(makers)).seed(0)
        obs = envs.reset()
    else:
        obs, _ = (envs := gym.vector.SyncVectorEnv(makers)).reset(seed=0)
    goal = "use the key to open the door and then get to the goal" if wrap is ImgObsWrapper else None
    planner.reset(0)
    for _ in range(90):
        obs, rewards, *_ = envs.step(planner.predict_batch(obs, goal))
        wins += rewards > 0
    assert wins.min() >= 3


def test_an_sb3_model_is_scored_on_the_views_that_it_would_have_had():
    level = "MiniGrid-Dynamic-Obstacles-6x6-v0"  # which sees through walls
    model = PPO("MultiInputPolicy", PartialObservation(gym.make(level)), n_steps=8, batch_size=8, seed=0)
    predict, given = model.predict, []
    model.predict = lambda obs, *rest: given.append(obs) or predict(obs, *rest)
    (record,) = teduo_gym.evaluate(adapt(model), level, view="partial", episodes=1, max_steps=9).records
    env = PartialObservation(make_env(find_spec(level)))
    real = [env.reset(seed=record.seed, options=record.options)[0]]
    real += [env.step(int(action))[0] for action in record.actions[:-1]]
    np.testing.assert_equal(given, real)
    with pytest.raises(ObservationError, match="view"):
        teduo_gym.evaluate(adapt(model), level, episodes=1)


def test_play_and_the_gif_show_only_what_has_been_seen(planner, monkeypatch, capsys):
    def walls(view):
        monkeypatch.setattr("sys.stdin", io.StringIO("go to a door\n"))
        main(["play", "--policy", "planner", "--view", view])
        printed = capsys.readouterr().out
        assert "Done in" in printed
        return printed.count("##")

    assert 0 < walls("partial") < walls("full") / 3
    env, first_frames = make_env(find_spec("BabyAI-Synth-v0")), []
    for view in ("full", "partial"):
        report = teduo_gym.evaluate("random", "BabyAI-Synth-v0", view=view, episodes=1, max_steps=1)
        first_frames.append(np.array(Image.open(io.BytesIO(animate(env, report.records))).convert("RGB")))
    assert (first_frames[0] != first_frames[1]).any(axis=2).mean() > 0.7


def test_play_lets_the_grid_settle_a_word_as_predict_does(planner, monkeypatch, capsys):
    with pytest.raises(teduo_gym.GoalError, match="may mean"):
        planner.explain("go to the teal key")
    monkeypatch.setattr("sys.stdin", io.StringIO("go to the teal key\n"))
    main(["play", "--policy", "planner", "--env", "BabyAI-GoToObj-v0", "--seed", "11"])
    assert "Done in" in capsys.readouterr().out


def test_play_lets_the_grid_settle_a_word_for_a_baseline_too(reader, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("go to the teal key\n"))
    play(NeuralPolicy(Sizes(), reader), "BabyAI-GoToObj-v0", seed=11, max_steps=1, delay=0)
    assert "The goal is met when" in capsys.readouterr().out


def test_play_leaves_a_refusal_to_the_policy(reader, monkeypatch, capsys):
    policy = teduo_gym.load("random")
    policy.reader = reader  # as the direct agent has one, though it takes the words as they are
    monkeypatch.setattr("sys.stdin", io.StringIO("go to the teapot\n"))
    play(policy, "BabyAI-GoToObj-v0", seed=0, max_steps=1, delay=0)
    assert "Gave up after 1 steps" in capsys.readouterr().out


def test_play_names_things_as_the_env_does(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    main(["play", "--policy", "random", "--env", "mechanics:Torches-v0"])
    assert "T0 unlit torch   T1 lit torch   F0 flint" in capsys.readouterr().out


def test_a_run_and_its_comparison_keep_to_the_partial_view(tmp_path, capsys):
    sizes = "--transitions 3000 --examples 100 --rounds 1 --layers 1 --episodes 2 --max-steps 12 --workers 1"
    main(["run", "--out", str(tmp_path), "--view", "partial", *sizes.split()])
    assert "partial view" in capsys.readouterr().out
    assert not Transitions.load(tmp_path / "data.safetensors").is_whole
    assert "tile" not in (tmp_path / "readings.txt").read_text()
    assert teduo_gym.load(tmp_path).student.settings.partial_share == 1
    results = json.loads((tmp_path / "results.json").read_text())
    assert {results["view"], *(row["view"] for row in results["scores"])} == {"partial"}
    assert results["rules"]["accuracy"] > 0.95
    with pytest.raises(SystemExit, match="view: partial there, full now"):
        main(["evaluate", "--out", str(tmp_path), "--view", "full"])

    sizes = "--seconds 0.1 --episodes 1 --validation-episodes 1 --max-steps 5 --workers 1"
    main(["compare", "--run", str(tmp_path), *sizes.split(), "--policies", "gcbc", "gcrl", "il-bot"])
    assert "raw view" in capsys.readouterr().out
    for name in ("results.csv", "results.md", "results.tex", "report.html"):
        assert "partial" in (tmp_path / "compare" / name).read_text()


def test_the_holes_that_moving_things_leave_in_the_map_do_not_keep_the_agent_from_exploring(shipped):
    level = "MiniGrid-Dynamic-Obstacles-16x16-v0"
    report = teduo_gym.evaluate(
        shipped, level, view="partial", layouts="validation", episodes=8, max_steps=300
    )
    assert sum(record.success for record in report.records) >= 6
