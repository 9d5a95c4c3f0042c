"""`Teduo/PickupObject-v0`, and that the batched rooms play by its rules."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.pixels import Scenes
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.envs.pickup import TASKS, PickupRooms

ENV = "teduo_gym:Teduo/PickupObject-v0"


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_env_passes_gymnasiums_checks():
    check_env(gym.make(ENV), skip_render_check=True)
    env = gym.make(ENV, render_mode="rgb_array", tile_size=8)
    env.reset(seed=0)
    assert env.render().shape == (56, 56, 3)


def test_missions_name_a_colour_a_type_or_both_with_the_right_article():
    env, seen = gym.make(ENV), set()
    for seed in range(300):
        obs, info = env.reset(seed=seed)
        grid = State.from_observation(obs).grid
        objects = [cells.name(cell).split() for cell in grid[cells.is_object(grid)].tolist()]
        article, *named = info["goal"].removeprefix("pick up ").removesuffix(" object").split()
        matches = sum({*named} <= {*words} for words in objects)
        assert len(objects) == 5 and matches >= 1
        assert article == ("the" if matches == 1 else "a")
        seen.add(tuple(named))
    assert len(seen) == 6 + 3 + 18


def test_a_target_can_always_be_reached():
    rooms = PickupRooms([TASKS["red ball"]])
    scenes = rooms.draw(np.zeros(3000, np.int64), np.random.default_rng(0))
    for grid, start in zip(scenes.grid, scenes.position.tolist(), strict=True):
        met = [tuple(start)]
        for x, y in met:
            if grid[x, y] == cells.EMPTY:
                met += {(x + dx, y + dy) for dx, dy in HEADINGS} - {*met}
        assert cells.cell_of("ball", "red") in [grid[spot] for spot in met]


def test_batched_rooms_equal_the_env():
    env, rng, endings = gym.make(ENV, tasks=list(TASKS)), np.random.default_rng(0), []
    rooms = env.unwrapped.rooms
    for seed in range(80):
        scene = Scenes.of([State.from_observation(env.reset(seed=seed)[0])])
        task, over = np.array([rooms.tasks.index(env.unwrapped.task)]), False
        while not over:
            action = rng.integers(4, size=1)
            obs, reward, terminated, truncated, info = env.step(action[0])
            (scene, picked), state = rooms.step(scene, action), State.from_observation(obs)
            assert np.array_equal(scene.grid[0], state.grid)
            assert [*scene.position[0], scene.heading[0], picked[0]] == [
                state.x,
                state.y,
                state.heading,
                state.hand,
            ]
            assert rooms.reward(task, picked)[0] == np.float32(reward)
            assert terminated == (state.hand != cells.EMPTY) and info["is_success"] == (reward > 0)
            over = terminated or truncated
        endings.append((reward, terminated))
    assert set(endings) == {(2.0, True), (-0.1, True), (-0.1, False)}


@pytest.mark.parametrize(
    ("name", "objects"),
    [
        ("red or blue key", {"red key", "blue key"}),
        ("red object that is not box", {"red key", "red ball"}),
        ("box that is neither red nor grey", {"blue box", "green box", "purple box", "yellow box"}),
    ],
)
def test_logic_tasks_want_what_they_say(name, objects):
    assert set(map(cells.name, TASKS[name].wanted)) == objects


@pytest.mark.parametrize("tasks", [["red banana"], []])
def test_unknown_tasks_are_refused(tasks):
    with pytest.raises(ConfigError, match="red ball"):
        gym.make(ENV, tasks=tasks)
