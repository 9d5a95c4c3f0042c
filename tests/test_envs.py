import pickle
from collections import Counter

import gymnasium as gym
import minari
import pytest
from gymnasium.envs.registration import EnvSpec
from minigrid.envs import EmptyEnv
from minigrid.envs.babyai import GoToLocal
from minigrid.wrappers import MoveActionWrapper, StochasticActionWrapper

from teduo_gym import GoalError, TeduoError, register_env
from teduo_gym.envs import tasks
from teduo_gym.envs.assign import LAYOUTS
from teduo_gym.envs.bot import Bot
from teduo_gym.envs.registry import find_spec, make_env, training_goals
from teduo_gym.envs.synth import SYNONYMS, synth_goals
from teduo_gym.wrappers import FullObservation


def meaning(task):
    instr = tasks.parse(task.meaning)
    return type(instr), getattr(instr, "tile", None), repr(tasks.objects_of(instr))


def test_test_goals_differ_from_training_goals_in_meaning_and_in_words():
    train, test = synth_goals()["train"], synth_goals()["test"]
    assert (len(set(map(meaning, train))), len(set(map(meaning, test)))) == (500, 100)
    assert not set(map(meaning, train)) & set(map(meaning, test))
    assert not set(SYNONYMS) & {word for task in test for word in task.text.split()}
    assert {task.kind for task in train} == {task.kind for task in test} == set(tasks.KINDS.values())


def test_layouts_are_disjoint_and_there_are_forty_to_train_on():
    assert sum(map(len, LAYOUTS.values())) == len(set().union(*LAYOUTS.values()))
    env = gym.make("Teduo/Synth-v0")
    drawn = [env.reset(seed=seed)[1] for seed in range(150)]
    assert {info["layout"] for info in drawn} <= set(range(40))
    assert min(Counter(info["kind"] for info in drawn).values()) > 15


@pytest.mark.parametrize(
    "goal",
    [
        "open a red door",
        "go to the tile (3,4)",
        "put a key next to a box",
        "pick up a key, then go to a ball",
    ],
)
def test_a_goal_given_at_reset_is_the_one_that_is_checked(goal):
    env = gym.make("Teduo/Synth-v0")
    _, info = env.reset(seed=1, options={"goal": goal})
    assert info["goal"] == goal
    assert env.unwrapped.instrs.surface(env.unwrapped).replace("the ", "a ") == goal.replace("the ", "a ")
    bot, over = Bot(env.unwrapped), False
    while not over:
        _, reward, terminated, truncated, info = env.step(bot.act())
        over = terminated or truncated
        assert info["is_success"] == (reward > 0)
    assert info["is_success"]


def test_a_reworded_goal_is_checked_by_its_meaning():
    task = synth_goals()["test"][0]
    env = gym.make("Teduo/Synth-v0")
    assert env.reset(seed=0, options={"goal": task.text})[1]["goal"] == task.text
    assert repr(env.unwrapped.instrs.desc) == repr(tasks.parse(task.meaning).desc)


def test_no_episode_starts_solved():
    env = gym.make("Teduo/Synth-v0")
    for seed in range(60):
        env.reset(seed=seed, options={"goal": "go to a door"})
        assert not env.step(6)[4]["is_success"]


@pytest.mark.parametrize(
    ("goal", "cause"), [("sing a song", "cannot check"), ("go to the tile (0,0)", "lacks")]
)
def test_a_goal_that_cannot_be_checked_is_refused(goal, cause):
    with pytest.raises(GoalError, match=cause):
        gym.make("Teduo/Synth-v0").reset(options={"goal": goal, "layout": 0})


def test_an_env_without_a_goal_list_is_trained_on_its_missions():
    assert training_goals(find_spec("MiniGrid-FourRooms-v0"), samples=5) == ["reach the goal"]


def test_a_tile_outside_the_grid_is_named():
    with pytest.raises(GoalError, match=r"\(99, 99\) is outside the 22×22 grid"):
        gym.make("Teduo/Synth-v0").reset(options={"goal": "go to the tile (99, 99)"})


register_env("EnvTests/Own-v0", GoToLocal, train_goals=["go to a box"], state_names={"box": ("shut", "ajar")})
OURS = ["Teduo/Synth-v0", "Teduo/SkillsA-v0", "Teduo/PickupObject-v0", "EnvTests/Own-v0"]


def first(env):
    obs, info = env.reset(seed=3)
    return obs["grid"].tolist(), obs["position"].tolist(), info["goal"]


@pytest.mark.parametrize("env_id", OURS)
def test_an_env_comes_back_from_json_and_from_a_pickle(env_id):
    env = gym.make(env_id, max_steps=7)
    again = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert first(again) == first(env) == first(pickle.loads(pickle.dumps(env)))
    assert again.unwrapped.max_steps == 7


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and more
def test_minari_recovers_our_env(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gym.make("Teduo/Synth-v0", max_steps=1))
    start = first(env)
    env.step(0)
    assert first(env.create_dataset("mine/synth-v0").recover_environment()) == start


@pytest.mark.parametrize("env_id", OURS)
def test_frames_can_be_collected(env_id):
    env = gym.make(env_id, render_mode="rgb_array_list")
    env.reset(seed=0), env.step(0)
    assert [frame.shape[2] for frame in env.render()] == [3, 3]


def test_state_names_reach_the_level():
    assert make_env(find_spec("EnvTests/Own-v0")).unwrapped.state_names == {"box": ("shut", "ajar")}
    with pytest.raises(TeduoError, match="no kind of object"):
        register_env("EnvTests/Bad-v0", GoToLocal, state_names={"teapot": ("cold", "hot")})


def test_a_ready_wrapped_env_keeps_its_wrappers_unless_they_change_the_actions():
    gym.register("EnvTests/Stuck-v0", lambda: FullObservation(StochasticActionWrapper(EmptyEnv(), 0, 6)))
    env = make_env(find_spec("EnvTests/Stuck-v0"))
    env.reset(seed=0)
    assert env.step(2)[0]["position"].tolist() == [1, 1]
    gym.register("EnvTests/Moves-v0", lambda: MoveActionWrapper(EmptyEnv()))
    with pytest.raises(TeduoError, match="MoveActionWrapper"):
        make_env(find_spec("EnvTests/Moves-v0"))
