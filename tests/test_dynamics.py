import gymnasium as gym
import numpy as np
import pytest
from minigrid.envs import DoorKeyEnv
from teduo_gym.agents.teduo.dynamics import Dynamics
from worlds import world

import teduo_gym
from teduo_gym.agents.teduo.planner import Planner
from teduo_gym.agents.teduo.steps import Steps
from teduo_gym.core.cells import DONE, EMPTY, cell_of
from teduo_gym.datasets import Trajectory, Transitions, collect
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run

LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE = range(6)


class Rewired(DoorKeyEnv):
    """Left and right are swapped, and so are opening and dropping."""

    def __init__(self, **kwargs):
        super().__init__(size=6, **kwargs)

    def step(self, action):
        return super().step({LEFT: RIGHT, RIGHT: LEFT, TOGGLE: DROP, DROP: TOGGLE}.get(action, action))


gym.register("Rewired-v0", Rewired)


def learn(data):
    return Dynamics.learn(Steps.of(data))


def test_every_prediction_in_unseen_layouts_is_right(synth_steps):
    dynamics, known = Dynamics.learn(synth_steps), []
    for episode in collect("BabyAI-BossLevel-v0", 3000, mix={"explore": 1}, seed=1):
        for before, action, after in zip(episode.states, episode.actions, episode.states[1:], strict=False):
            predicted, _ = dynamics.step(before, action)
            known.append(predicted is not None)
            assert predicted is None or predicted.same_as(after)
    assert np.mean(known) > 0.9


def test_what_was_never_observed_is_unknown():
    dynamics = learn(collect("BabyAI-PickupLoc-v0", 500))  # the bot never bumps, and starts empty-handed
    ball = cell_of("ball", "blue")
    assert dynamics.effect(PICKUP, ball, EMPTY).hand == ball
    assert dynamics.effect(FORWARD, cell_of("wall", "grey"), EMPTY) is None
    assert dynamics.effect(PICKUP, ball, cell_of("key")) is None
    assert dynamics.effect(FORWARD, cell_of("lava"), EMPTY) is None


def test_one_colour_is_not_enough_to_generalise_from():
    def taking(color):
        before = world(">o")
        before.grid[1, 0] = cell_of("ball", color)
        after = world(">.")
        return Trajectory([before, type(after)(after.grid, 0, 0, 0, cell_of("ball", color))], [PICKUP])

    green = cell_of("ball", "green")
    assert learn(Transitions.of([taking("red")])).effect(PICKUP, green, EMPTY) is None
    assert learn(Transitions.of([taking("red"), taking("blue")])).effect(PICKUP, green, EMPTY).hand == green


def test_the_planner_learns_to_keep_out_of_lava(reader):
    planner = Planner(reader, learn(collect("MiniGrid-LavaCrossingS9N1-v0", 8000)))
    assert teduo_gym.evaluate(planner, "MiniGrid-LavaCrossingS11N5-v0", episodes=20).success == 1


def test_rewired_actions_are_learned_by_both_agents(tmp_path):
    assert teduo_gym.evaluate("planner", "Rewired-v0", episodes=10, max_steps=40).success == 0
    options = RunOptions(
        tmp_path, quick=True, env=("Rewired-v0",), transitions=40_000, examples=4000, layers=2, workers=1
    )
    folder = run(options, until="finetune", progress=False)
    assert teduo_gym.evaluate(folder.planner, "Rewired-v0", episodes=20, max_steps=40).success == 1
    assert teduo_gym.evaluate(folder.root, "Rewired-v0", episodes=20, max_steps=100).success >= 0.8


@pytest.mark.parametrize(
    ("picture", "hand"),
    [
        ("######## #...#..# #>.xL.o# #k..#..# ########", None),  # a blocker, then a key, then free hands
        ("######### #.k.#...# #>.xL..o# #...#...# #x.x#...# #########", "x"),
        ("######## #...#..# #>..Dxo# #...#xx# ########", "k"),  # hands full, and a blocker behind the door
        ("####### #>.~.o# #..~..# #.....# #######", None),
    ],
)
def test_the_planner_solves_puzzles(picture, hand):
    planner, state = teduo_gym.load("planner"), world(picture, hand)
    for _ in range(40):
        state, ended = planner.dynamics.step(
            state, planner.predict(state.observation("pick up the red ball"))
        )
        assert not ended
        if state.hand == cell_of("ball", "red"):
            break
    assert state.hand == cell_of("ball", "red")


@pytest.mark.parametrize(
    "picture", ["###### #>x#o# ######", "####### #>xxLo# #xx.#.# #######", "#### #>.# ####"]
)
def test_an_unreachable_goal_gets_the_done_action(picture):
    assert teduo_gym.load("planner").predict(world(picture).observation("pick up the red ball")) == DONE
