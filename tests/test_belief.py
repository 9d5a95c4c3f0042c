"""The map that is kept from partial views, with real MiniGrid as the truth."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minigrid.core.world_object import Ball, Lava
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from worlds import world

import teduo_gym
from teduo_gym.core import cells
from teduo_gym.core.policy import Policy
from teduo_gym.core.sight import View
from teduo_gym.core.state import State
from teduo_gym.wrappers import FullObservation

LEVEL = "BabyAI-MiniBossLevel-v0"
actions = st.lists(st.sampled_from([0, 1, 2, 2, 2, 2, 3, 4, 5, 5]), min_size=30, max_size=80)


class Watcher(Policy):
    """Always proposes to go forward, and counts the episodes that it believes it has seen."""

    episodes = 0

    def begin(self, goal, state):
        self.episodes += 1

    def act(self, episodes):
        self.state = episodes[0].state
        return [2]


@pytest.fixture(params=["planner", "teduo"])
def policy(request):
    return request.getfixturevalue("shipped") if request.param == "teduo" else teduo_gym.load("planner")


def truth(env):
    level = env.unwrapped
    hand = cells.pack(level.carrying.encode()) if level.carrying else cells.EMPTY
    return State(cells.pack(level.grid.encode()), *map(int, level.agent_pos), level.agent_dir, int(hand))


def wins(policy, env, seed, goal=None, slips=0.0):
    (obs, _), rng = env.reset(seed=seed), np.random.default_rng(seed)
    while True:
        action = policy.predict(obs, goal and goal(env))
        obs, reward, *ends, _ = env.step(rng.integers(3) if rng.random() < slips else action)
        if any(ends):
            return reward > 0


@given(st.integers(0, 1000), st.sampled_from([3, 7, 9]), actions)
def test_an_imagined_view_is_minigrids_own(seed, size, actions):
    env = gym.make(LEVEL, agent_view_size=size)
    env.reset(seed=seed)
    for action in actions:
        image = env.step(action)[0]["image"]
        assert np.array_equal(View.of(truth(env), size).image, cells.pack(image))


@given(st.integers(0, 1000), st.sampled_from([5, 7, 9]), st.booleans(), actions)
def test_the_map_is_true_whatever_the_caller_plays(seed, size, see_through_walls, actions):
    env, watcher = gym.make(LEVEL, agent_view_size=size), Watcher()
    env.unwrapped.see_through_walls = see_through_walls
    watcher.predict(env.reset(seed=seed)[0])
    start = truth(env)
    for action in actions:
        watcher.predict(env.step(action)[0])
    believed, real = watcher.state, truth(env)
    dx, dy = np.subtract((start.x, start.y), believed.frame.origin)
    assert watcher.episodes == 1
    assert (believed.x + dx, believed.y + dy, believed.heading, believed.hand) == (*real.pose, real.hand)
    for x, y in np.argwhere(believed.grid != cells.UNSEEN):
        assert believed.at(x, y) == real.at(x + dx, y + dy)


def test_no_hidden_cell_reaches_an_agent(policy):
    """Two levels that differ only in what the first episode never showed get the same actions."""

    def play(seed, hidden=()):
        env, played, seen = gym.make("BabyAI-GoTo-v0", max_steps=40), [], set()
        (obs, _), level, over = env.reset(seed=seed), env.unwrapped, False
        for number, tile in enumerate(hidden):
            level.grid.set(*tile, Lava() if number % 2 else Ball("red"))
        policy.reset(seed=0)
        while not over:
            for across, down in np.argwhere(obs["image"][..., 0]):
                seen.add(tuple(level.agent_pos + (6 - down) * level.dir_vec + (across - 3) * level.right_vec))
            played.append(policy.predict(obs))
            obs, _, *ends, _ = env.step(played[-1])
            over = any(ends)
        return played, set(np.ndindex(level.width, level.height)) - seen

    for seed in range(3):
        played, hidden = play(seed)
        assert len(hidden) > 100
        assert play(seed, hidden)[0] == played


@pytest.mark.parametrize(
    ("wrap", "goal"),
    [(lambda env: env, None), (FullyObsWrapper, None), (ImgObsWrapper, lambda env: env.unwrapped.mission)],
)
def test_minigrids_own_observations_need_no_option_and_no_reset(policy, wrap, goal):
    env = wrap(gym.make("BabyAI-UnlockLocalDist-v0"))
    assert all(wins(policy, env, seed, goal) for seed in range(4))


def test_sb3_scores_a_policy_on_images_alone():
    envs = make_vec_env("MiniGrid-DoorKey-6x6-v0", 2, seed=0, wrapper_class=ImgObsWrapper)
    returns, _ = evaluate_policy(teduo_gym.load("planner").as_sb3("get to the goal"), envs, 4)
    assert returns > 0.8


@pytest.mark.parametrize("size", [5, 9])
def test_agents_cope_with_other_views_and_a_caller_who_plays_other_actions(policy, size):
    env = gym.make("BabyAI-GoToObjMazeS5-v0", agent_view_size=size, max_steps=600)
    assert all(wins(policy, env, seed, slips=0.15) for seed in range(4))


@pytest.mark.parametrize("wrap", [lambda env: env, FullObservation])
def test_a_forgotten_reset_is_noticed(wrap):
    env, watcher = wrap(gym.make("BabyAI-GoToLocal-v0")), Watcher()
    for seed in range(30):
        obs, _ = env.reset(seed=seed)
        for _ in range(4):
            obs = env.step(watcher.predict(obs, "go to a ball"))[0]
    assert watcher.episodes >= 28


def test_a_new_episode_in_the_same_layout_does_not_inherit_a_place():
    planner, goal = teduo_gym.load("planner"), "pick up the ball on your left"
    for picture, taken in (("##### #.o.# #.>.# #.o.# #####", 1), ("##### #.o.# #.<.# #.o.# #####", 3)):
        state = world(picture)
        while state.hand == cells.EMPTY:
            state, _ = planner.rules.step(state, planner.predict(state.observation(goal)))
        assert state.at(2, taken) == cells.EMPTY
