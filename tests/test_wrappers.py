import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid.core.world_object import Door, Wall
from minigrid.utils.baby_ai_bot import BabyAIBot
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import teduo_gym
from teduo_gym.core import cells
from teduo_gym.core.state import State, decode_goal
from teduo_gym.envs.assign import AssignGoal, Split
from teduo_gym.envs.bot import Bot
from teduo_gym.envs.tasks import Task
from teduo_gym.wrappers import (
    AbstractObservation,
    FullObservation,
    HindsightReward,
    RecordTransitions,
    TextObservation,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning"
)  # the checkers' advice on wrapped envs and images

NUMERIC = [None, AbstractObservation, HindsightReward, RecordTransitions]


def synth(wrapper=None, **kwargs):
    env = gym.make("teduo_gym:Teduo/Synth-v0", max_steps=20)
    return wrapper(env, **kwargs) if wrapper else env


@pytest.mark.parametrize("wrapper", NUMERIC)
def test_numeric_wrappers_pass_both_checkers(wrapper):
    check_env(synth(wrapper), skip_render_check=True)
    sb3_check_env(synth(wrapper))


@pytest.mark.parametrize("style", ["listing", "compact"])
def test_text_passes_gymnasiums_checker(style):
    check_env(synth(TextObservation, style=style), skip_render_check=True)


def test_a_stock_level_passes_the_checker():
    check_env(FullObservation(gym.make("MiniGrid-DoorKey-5x5-v0")), skip_render_check=True)


@pytest.mark.parametrize("wrapper", NUMERIC)
def test_sync_and_async_vector_envs_agree_across_autoresets(wrapper):
    runs = []
    for vector in (gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv):
        envs = vector([lambda: synth(wrapper)] * 2)
        envs.reset(seed=0)
        runs.append([envs.step([step % 3, 2])[0] for step in range(30)])
        envs.close()
    assert all(np.array_equal(a[key], b[key]) for a, b in zip(*runs, strict=True) for key in a)


@pytest.mark.parametrize(
    "level", ["MiniGrid-Dynamic-Obstacles-8x8-v0", "BabyAI-UnlockPickup-v0", "MiniGrid-DoorKey-5x5-v0"]
)
def test_the_grid_is_always_minigrids_own_encoding(level):
    env, rng = FullObservation(gym.make(level)), np.random.default_rng(0)
    env.reset(seed=0)
    for _ in range(600):
        obs, _, terminated, truncated, info = env.step(rng.integers(min(env.action_space.n, 6)))
        held = env.unwrapped.carrying
        assert np.array_equal(obs["grid"], env.unwrapped.grid.encode())
        assert tuple(obs["carrying"]) == (held.encode() if held else (1, 0, 0))
        assert decode_goal(obs["mission"]) == info["goal"] == env.unwrapped.mission
        if terminated or truncated:
            env.reset()


@pytest.mark.parametrize("level", ["BabyAI-BossLevel-v0", "BabyAI-SynthLoc-v0", "BabyAI-OpenDoorsOrderN4-v0"])
def test_the_learned_reward_comes_exactly_when_babyais_does(level):
    env = HindsightReward(FullObservation(gym.make(level)))
    for seed in range(8):
        env.reset(seed=seed)
        bot, terminated = Bot(env.unwrapped), False
        while not terminated:
            _, reward, terminated, _, info = env.step(bot.act())
            assert reward == (info["env_reward"] > 0)
        assert reward == 1


def test_abstraction_keeps_the_goals_things_and_levels_the_rest():
    options = {"goal": "put a red ball next to a box"}
    whole, _ = synth().reset(seed=0, options=options)
    obs, _ = synth(AbstractObservation).reset(seed=0, options=options)
    before, after = cells.pack(whole["grid"]), cells.pack(obs["grid"])
    assert {cells.name(cell) for cell in before[obs["roles"] == 1]} == {"red ball"}
    assert {cells.kind_name(cell) for cell in before[obs["roles"] == 2]} == {"box"}
    others = after[
        (obs["roles"] == 0)
        & (cells.kind_name(cells.cell_of("ball")) == np.vectorize(cells.kind_name)(before))
    ]
    assert {cells.name(cell) for cell in others} == {"grey ball"}


def test_the_listing_is_long_and_the_compact_form_short():
    listing, _ = synth(TextObservation).reset(seed=0)
    compact, _ = synth(TextObservation, style="compact").reset(seed=0)
    assert "22 by 22" in listing
    assert listing.count("(") > 150
    assert "target" in compact
    assert len(compact.split()) < 60


def test_recorded_transitions_are_the_steps_played():
    env, played = synth(RecordTransitions), []
    for seed in range(3):
        states = [State.from_observation(env.reset(seed=seed)[0])]
        states += [State.from_observation(env.step(action)[0]) for action in (2, 0, 2, 5, 3)]
        played.append(states)
    assert len(env.transitions) == 15
    for episode, states in zip(env.transitions, played, strict=True):
        assert all(a.same_as(b) for a, b in zip(episode.states, states, strict=True))


def test_wrappers_say_what_they_need():
    with pytest.raises(teduo_gym.TeduoError, match="FullObservation"):
        HindsightReward(gym.make("BabyAI-GoToLocal-v0"))
    with pytest.raises(teduo_gym.TeduoError, match="not a MiniGrid"):
        FullObservation(gym.make("CartPole-v1"))


def test_whatever_reads_the_partial_view_still_gets_it():
    seen = []

    class Peek(gym.ObservationWrapper):
        def observation(self, obs):
            seen.append(obs["image"])
            return obs

    def look(level, goal):
        seen.append(level.gen_obs()["image"])
        return False

    split = Split(goals={"train": [Task.of("go to a ball")]}, success=look)
    for wrap in (Peek, lambda env: AssignGoal(env, split)):
        env = FullObservation(wrap(gym.make("BabyAI-GoToLocal-v0")))
        env.reset(seed=0)
        for action in (0, 2, 1, 2):
            env.step(action)
            assert seen[-1].any()
            assert np.array_equal(seen[-1], env.unwrapped.gen_obs()["image"])


def test_changes_made_in_place_show_in_the_grid():
    env = FullObservation(gym.make("MiniGrid-DoorKey-5x5-v0"))
    env.reset(seed=0)
    grid = env.unwrapped.grid
    door = next(thing for thing in grid.grid if isinstance(thing, Door))
    changes = [
        lambda: setattr(grid.get(0, 0), "color", "red"),
        lambda: setattr(door, "is_locked", False),
        lambda: grid.set(0, 1, None),
        lambda: grid.set(0, 1, Wall("blue")),
        lambda: grid.set(0, 1, Wall("green")),
    ]
    for change in changes:
        change()
        assert np.array_equal(env.step(cells.DONE)[0]["grid"], grid.encode())


def test_our_bot_plays_as_the_stock_one():
    env = gym.make("BabyAI-BossLevel-v0")
    for seed in range(4):
        env.reset(seed=seed)
        ours, stock, over = Bot(env.unwrapped), BabyAIBot(env.unwrapped), False
        while not over:
            action = ours.act()
            assert action == stock.replan()
            assert np.array_equal(ours.vis_mask, stock.vis_mask)
            over = any(env.step(action)[2:4])
