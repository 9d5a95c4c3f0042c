"""The planner and the teacher, on puzzles whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from worlds import LEGEND, world

import teduo_gym
from teduo_gym.agents.teduo.labels import label
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core.cells import DONE, EMPTY, cell_of
from teduo_gym.core.state import MAX_GRID_SIDE, State
from teduo_gym.world.search import Search

TAKE_BALL = "pick up the red ball"


@pytest.fixture
def planner():
    return teduo_gym.load("planner")


def takes_the_ball(planner, state, steps=40):
    for _ in range(steps):
        state, ended = planner.rules.step(state, planner.predict(state.observation(TAKE_BALL)))
        if ended or state.hand == cell_of("ball", "red"):
            return not ended
    return False


@pytest.mark.parametrize(
    ("picture", "hand"),
    [
        ("######## #...#..# #>.xL.o# #k..#..# ########", None),  # a blocker, then a key, then free hands
        ("######### #.k.#...# #>.xL..o# #...#...# #x.x#...# #########", "x"),
        ("######## #...#..# #>..Dxo# #...#xx# ########", "k"),  # hands full, and a blocker behind the door
        ("####### #>.~.o# #..~..# #.....# #######", None),
    ],
)
def test_the_planner_solves_puzzles(planner, picture, hand):
    assert takes_the_ball(planner, world(picture, hand))


def test_a_key_and_a_door_on_the_largest_grid(planner):
    side = MAX_GRID_SIDE
    grid = np.pad(np.full((side - 2,) * 2, EMPTY, np.uint16), 1, constant_values=LEGEND["#"])
    grid[side // 2] = LEGEND["#"]
    grid[side // 2, 3], grid[1, side - 2], grid[side - 2, side - 2] = LEGEND["L"], LEGEND["k"], LEGEND["o"]
    assert takes_the_ball(planner, State(grid, 1, 1, 0), steps=5 * side)


@pytest.mark.parametrize("picture", ["###### #>x#o# ######", "####### #>..Lo# #######", "#### #>.# ####"])
def test_an_unreachable_goal_gets_the_done_action(planner, picture):
    assert planner.predict(world(picture).observation(TAKE_BALL)) == DONE


def test_a_vain_search_is_not_repeated_while_nothing_changes(planner, monkeypatch):
    searches = []
    monkeypatch.setattr(Search, "pursue", lambda *task: searches.append(task))
    obs = world("###### #>x#o# ######").observation(TAKE_BALL)
    assert [planner.predict(obs) for _ in range(5)] == [DONE] * 5
    assert len(searches) == 1


@pytest.mark.parametrize(
    "level", ["BabyAI-KeyInBox-v0", "MiniGrid-ObstructedMaze-1Dlhb-v0", "MiniGrid-GoToDoor-5x5-v0"]
)
def test_the_planner_looks_in_boxes_and_says_when_it_is_done(planner, level):
    assert teduo_gym.evaluate(planner, level, episodes=5).success == 1


def test_the_teacher_takes_success_from_the_labels(planner, synth_data, synth_steps, reader):
    labels = label(synth_steps, [("pick up a key", reader.read("pick up a key"))])

    def plans(labels):
        teacher = ModelTeacher(planner.rules, synth_data, labels, Finetuning())
        return [
            e.plan for e in teacher.examples(200, np.random.default_rng(0)) if "facing target" in e.prompt
        ]

    assert "pickup" in plans(labels)
    assert "pickup" not in plans(replace(labels, verdicts=~labels.verdicts))
