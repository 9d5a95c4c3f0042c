"""The tile-lookup renderer, against MiniGrid's own."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError, ObservationError
from teduo_gym.core.pixels import Scenes, render
from teduo_gym.core.state import State
from teduo_gym.wrappers import FullObservation, PixelObservation


@pytest.mark.parametrize(
    ("name", "tile_size"),
    [
        ("BabyAI-PickupDistDebug-v0", 8),
        ("BabyAI-BossLevel-v0", 3),
        ("MiniGrid-DoorKey-5x5-v0", 11),
        ("MiniGrid-DistShift1-v0", 1),
        ("MiniGrid-RedBlueDoors-6x6-v0", 8),
    ],
)
def test_pixels_equal_minigrids(name, tile_size):
    env = PixelObservation(FullObservation(gym.make(name)), tile_size)
    obs, _ = env.reset(seed=0)
    for action in np.random.default_rng(0).choice([0, 1, 2, 2, 2, 3, 4, 5], 150):
        assert np.array_equal(obs["image"], env.unwrapped.get_frame(highlight=False, tile_size=tile_size))
        assert obs in env.observation_space
        obs, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            obs, _ = env.reset()


@pytest.fixture(scope="module")
def states():
    env = FullObservation(gym.make("BabyAI-PickupDist-v0"))
    return [State.from_observation(env.reset(seed=seed)[0]) for seed in range(100)]


def test_a_batch_equals_its_scenes_one_by_one(states):
    assert np.array_equal(render(Scenes.of(states)), [render(Scenes.of([state]))[0] for state in states])


def test_turning_a_scene_keeps_what_lies_around_the_agent(states):
    turned = Scenes.of(states).facing_east()
    assert {state.heading for state in states} == {0, 1, 2, 3}
    for state, grid, (x, y), heading in zip(
        states, turned.grid, turned.position, turned.heading, strict=True
    ):
        after = State(grid, x, y, heading)
        assert heading == 0
        for ahead, right in np.ndindex(9, 9):
            assert after.at(*after.tile(ahead - 4, right - 4)) == state.at(*state.tile(ahead - 4, right - 4))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_wrapper_passes_gymnasiums_checks():
    check_env(PixelObservation(FullObservation(gym.make("MiniGrid-Empty-5x5-v0"))), skip_render_check=True)


def test_what_cannot_be_drawn_is_refused():
    env = gym.make("MiniGrid-Empty-5x5-v0")
    with pytest.raises(ObservationError, match="FullObservation"):
        PixelObservation(env)
    with pytest.raises(ConfigError, match="tile_size"):
        PixelObservation(FullObservation(env), 0)
    with pytest.raises(ObservationError, match="custom objects"):
        render(Scenes.of([State(np.full((2, 2), cells.pack([30, 0, 0])), 0, 0, 0)]))
