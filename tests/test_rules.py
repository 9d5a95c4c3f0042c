"""What is learned from transitions, and how it reads."""

from functools import cache

import gymnasium as gym
import mechanics
import numpy as np
import pytest
from minigrid.envs import DoorKeyEnv
from worlds import world

import teduo_gym
from teduo_gym.agents.teduo.planner import Planner
from teduo_gym.core import cells
from teduo_gym.core.cells import SORT, cell_of
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.datasets import collect
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.world.learning.held_out import learn_and_check
from teduo_gym.world.rule_files import load_rules, save_rules
from teduo_gym.world.rule_text import rules_in_words
from teduo_gym.world.steps import Steps
from teduo_gym.wrappers import FullObservation

LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE = range(6)


class Rewired(DoorKeyEnv):
    """Left and right are swapped, and so are opening and dropping."""

    def __init__(self, **kwargs):
        super().__init__(size=6, **kwargs)

    def step(self, action):
        return super().step({LEFT: RIGHT, RIGHT: LEFT, TOGGLE: DROP, DROP: TOGGLE}.get(action, action))


gym.register("Rewired-v0", Rewired)


@cache
def rules_of(env_id, transitions=15_000):
    return learn_and_check(Steps.of(collect(env_id, transitions, workers=1)))


def test_every_prediction_in_unseen_layouts_is_right(synth_steps):
    rules, known = learn_and_check(synth_steps), []
    for episode in collect("BabyAI-BossLevel-v0", 3000, mix={"explore": 1}, seed=1):
        for before, action, after in zip(episode.states, episode.actions, episode.states[1:], strict=False):
            predicted, _ = rules.step(before, action)
            known.append(predicted is not None)
            assert predicted is None or predicted.same_as(after)
    assert np.mean(known) > 0.9


def test_nothing_is_learned_of_what_the_data_lack():
    rules = learn_and_check(Steps.of(collect("BabyAI-PickupLoc-v0", 500, mix={"bot": 1})))
    assert rules.step(world(">o"), PICKUP)[0].hand == cell_of("ball", "red")
    for picture, action in ((">~", FORWARD), (">D", TOGGLE)):
        assert all(result.state.same_as(world(picture)) for result in rules.results(world(picture), action))


@pytest.mark.parametrize("name", [world.__name__ for world in mechanics.WORLDS])
def test_the_planner_masters_a_world_from_its_transitions(name, reader):
    planner = Planner(reader, rules_of(f"{name}-v0"))
    assert teduo_gym.evaluate(planner, f"{name}-v0", episodes=20).success >= 0.9


def test_odds_are_learned():
    drifts = [result.odds for result in rules_of("Ledge-v0").results(world("... .>. ..."), FORWARD)]
    assert drifts == pytest.approx([0.75, 0.25], abs=0.03)


def test_what_moves_by_itself_is_not_blamed_on_the_agent():
    rules = rules_of("MiniGrid-Dynamic-Obstacles-8x8-v0", 5000)
    assert rules.restless == {cell_of("ball") & SORT}
    assert not any(chance.outcome.edits for _, chance in rules.chances)


def test_a_grid_that_changes_by_itself_is_still_one_episode(reader):
    level = "MiniGrid-Dynamic-Obstacles-8x8-v0"
    planner, env, wins = Planner(reader, rules_of(level, 5000)), FullObservation(gym.make(level)), 0
    for seed in range(10):
        (obs, _), tiles, over = env.reset(seed=seed), set(), False
        while not over:
            action = planner.predict(obs, "go to the tile (1,4), then go to the goal")
            obs, reward, *ends, _ = env.step(action)
            over, tiles = any(ends), tiles | {tuple(obs["position"])}
        wins += reward > 0 and (1, 4) in tiles
    assert wins >= 8


def test_rules_are_put_in_words_with_their_counts():
    text = rules_in_words(rules_of("Forest-v0"))
    rule = text[text.index("toggle, facing tree") :]
    assert "the hand holds some axe" in rule.splitlines()[0]
    assert "held out" in rule.splitlines()[0]
    assert "the tile in front is emptied" in rule.splitlines()[1]


def test_rules_are_stored_whole(tmp_path):
    save_rules(rules := rules_of("Levers-v0"), tmp_path)
    loaded = load_rules(tmp_path)
    assert list(loaded.rules) == list(rules.rules)
    assert (loaded.standable, loaded.deadly, loaded.vocabulary) == (
        rules.standable,
        rules.deadly,
        rules.vocabulary,
    )


def test_the_planner_learns_to_keep_out_of_lava(reader):
    planner = Planner(reader, rules_of("MiniGrid-LavaCrossingS9N1-v0", 8000))
    assert teduo_gym.evaluate(planner, "MiniGrid-LavaCrossingS11N5-v0", episodes=20).success == 1


def test_rewired_actions_are_learned_by_both_agents(tmp_path):
    assert teduo_gym.evaluate("planner", "Rewired-v0", episodes=10, max_steps=40).success == 0
    options = RunOptions(
        tmp_path, quick=True, env=("Rewired-v0",), transitions=10_000, examples=4000, layers=2, workers=1
    )
    folder = run(options, until="finetune", progress=False)
    assert teduo_gym.evaluate(folder.planner, "Rewired-v0", episodes=20, max_steps=40).success == 1
    assert teduo_gym.evaluate(folder.root, "Rewired-v0", episodes=20, max_steps=100).success >= 0.8


def test_a_key_that_was_only_tried_on_its_own_colour_is_not_taken_to_open_any_door():
    def toggled(hand, door):
        grid = np.full((3, 3), cells.EMPTY, np.uint16)
        grid[2, 1] = door
        return State(grid, 1, 1, 0, hand)

    def tried(hand, color, result):
        before, after = (toggled(hand, cells.cell_of("door", color, state)) for state in ("locked", result))
        return Trajectory([before, after], [cells.ACTIONS.index("toggle")], False)

    colors = ("red", "green", "blue") * 10
    episodes = [tried(cells.cell_of("key", color), color, "open") for color in colors]
    for hand in (cells.EMPTY, cells.cell_of("ball", "grey"), cells.cell_of("box", "grey")):
        episodes += [tried(hand, color, "locked") for color in colors]
    rules = learn_and_check(Steps.of(Transitions.of(episodes)))

    def opens(key, door):
        locked = cells.cell_of("door", door, "locked")
        after, _ = rules.step(toggled(cells.cell_of("key", key), locked), cells.ACTIONS.index("toggle"))
        return after is not None and after.front != locked

    assert opens("yellow", "yellow")
    assert not opens("red", "blue")
