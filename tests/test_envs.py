from collections import Counter

import gymnasium as gym
import pytest

from teduo_gym import GoalError
from teduo_gym.envs import tasks
from teduo_gym.envs.assign import LAYOUTS
from teduo_gym.envs.bot import Bot
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.envs.synth import SYNONYMS, synth_goals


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
