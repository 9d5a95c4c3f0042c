"""Datasets of partial views, against the whole grids that a twin of the env recorded."""

from functools import cache

import gymnasium as gym
import mechanics  # noqa: F401  (registers its worlds)
import minari
import numpy as np
import pytest
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3.common.vec_env import DummyVecEnv

from teduo_gym.core import cells
from teduo_gym.core.cells import UNSEEN
from teduo_gym.core.errors import StorageError
from teduo_gym.core.sight import View
from teduo_gym.core.state import State
from teduo_gym.datasets import collect, from_arrays, open_dataset
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.mapping.maps import mapped
from teduo_gym.world.mapping.walks import Walker
from teduo_gym.world.steps import Steps
from teduo_gym.wrappers import FullObservation, PartialObservation, RecordTransitions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and more
HABITS = [0.14, 0.14, 0.4, 0.12, 0.05, 0.15]
DOOR_KEY = "MiniGrid-DoorKey-6x6-v0"


def play(env, episodes=4):
    """Rows of (x, a, x′, terminated, truncated)."""
    rng, rows = np.random.default_rng(0), []
    for seed in range(episodes):
        x, over = env.reset(seed=seed)[0], False
        while not over:
            x_next, _, terminated, truncated, _ = env.step(action := int(rng.choice(6, p=HABITS)))
            rows.append((x, action, x_next, terminated, truncated))
            x, over = x_next, terminated or truncated
    return rows


@cache
def truth(level):
    play(env := RecordTransitions(FullObservation(gym.make(level, max_steps=80))))
    return env.transitions


def assert_agrees(data, whole):
    """Every tile that the data hold is right at every step, up to where the map lies and how it is turned."""
    assert (data.lengths.tolist(), data.terminated.tolist()) == (
        whole.lengths.tolist(),
        whole.terminated.tolist(),
    )
    assert (data.actions.tolist(), data.hands.tolist()) == (whole.actions.tolist(), whole.hands.tolist())
    for ours, theirs in zip(data, whole, strict=True):
        for state, real in zip(ours.states, theirs.states, strict=True):
            tiles = state.grid.nonzero()
            assert (real.grid[real.tile(*state.offset(*tiles))] == state.grid[tiles]).all()
            assert state.front != UNSEEN


@pytest.mark.parametrize("level", ["BabyAI-MiniBossLevel-v0", "MiniGrid-LavaGapS7-v0", DOOR_KEY])
@pytest.mark.parametrize("wrap", [gym.Wrapper, ImgObsWrapper, PartialObservation])
def test_a_bare_env_is_recorded_as_it_was(level, wrap):
    play(env := RecordTransitions(wrap(gym.make(level, max_steps=80))))
    assert_agrees(env.transitions, truth(level))


@pytest.mark.parametrize("wrap", [gym.Wrapper, FullObservation])
def test_a_recording_keeps_the_envs_names_for_states(wrap):
    play(env := RecordTransitions(wrap(gym.make("Torches-v0"))), episodes=1)
    assert env.transitions.vocabulary.states["torch"] == ("unlit", "lit")


def test_what_was_never_in_view_is_not_in_the_data():
    env = RecordTransitions(gym.make("BabyAI-Synth-v0"))
    views = [env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(3))]
    shown = {cell for obs in views for cell in cells.pack(obs["image"]).ravel().tolist()}
    assert set(env.transitions.tiles.tolist()) <= shown
    assert (env.transitions.shapes < 12).all()


@pytest.mark.parametrize(
    ("level", "form"), [("BabyAI-MiniBossLevel-v0", "hdf5"), ("MiniGrid-FourRooms-v0", "arrow")]
)
def test_minari_sets_of_a_bare_envs_dicts_open(level, form, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gym.make(level, max_steps=80)
    mission = gym.spaces.Text(999, charset="abcdefghijklmnopqrstuvwxyz ,")
    space = gym.spaces.Dict({**env.observation_space.spaces, "mission": mission})
    play(env := minari.DataCollector(env, observation_space=space, data_format=form))
    env.create_dataset("minigrid/Level/optimal-v0")
    assert_agrees(open_dataset("minigrid/Level/optimal-v0"), truth(level))


@pytest.mark.parametrize("compass", [True, False])
def test_an_npz_log_opens_with_or_without_a_compass(compass, tmp_path):
    x, a, x_next, terminated, truncated = zip(*play(gym.make(DOOR_KEY, max_steps=80)), strict=True)
    columns = {"x": [obs["image"] for obs in x], "x_next": [obs["image"] for obs in x_next]}
    if compass:
        columns["direction"], columns["direction_next"] = ([o["direction"] for o in c] for c in (x, x_next))
    np.savez(tmp_path / "log.npz", a=a, terminated=terminated, truncated=truncated, **columns)
    assert_agrees(open_dataset(tmp_path / "log.npz"), truth(DOOR_KEY))


@pytest.mark.parametrize("library", ["sb3", "gymnasium"])
def test_a_vector_envs_log_teaches_what_ends_an_episode(library):
    makers = [lambda: ImgObsWrapper(gym.make("MiniGrid-LavaGapS7-v0"))] * 3
    rng, rows = np.random.default_rng(0), []
    if library == "sb3":
        (envs := DummyVecEnv(makers)).seed(0)
        x = envs.reset()
    else:
        x, _ = (envs := gym.vector.SyncVectorEnv(makers)).reset(seed=0)
    for _ in range(400):
        x_next, _, done, *_ = envs.step(actions := rng.choice(3, 3, p=[0.25, 0.25, 0.5]))
        rows.append((x, actions, x_next, done))
        x = x_next
    rules = learn_rules(Steps.of(from_arrays(*map(np.array, zip(*rows, strict=True)))))
    assert cells.cell_of("lava") & cells.SORT in rules.deadly
    assert rules.is_certain


def test_views_that_cannot_be_mapped_say_why():
    rows = play(ImgObsWrapper(gym.make(DOOR_KEY, max_steps=80)))
    x, a, x_next, *_ = map(np.array, zip(*rows, strict=True))
    order = np.random.default_rng(0).permutation(len(a))
    with pytest.raises(StorageError, match="not in the order played"):
        from_arrays(x[order], a[order], x_next[order])
    with pytest.raises(StorageError, match="no turn or step leads"):
        from_arrays(x[order][:-1], a[1:], x[order][1:])
    with pytest.raises(StorageError, match="swap those axes"):
        from_arrays(x.swapaxes(1, 2), a, x_next.swapaxes(1, 2))
    with pytest.raises(StorageError, match="shifted by one row"):
        from_arrays(x, np.roll(a, 1), x_next)


def test_a_change_out_of_sight_is_blamed_on_its_cause():
    """The door is behind the agent when it toggles the key, and comes into view two turns later."""
    shut, opened = (cells.cell_of("door", "red", state) for state in ("locked", "open"))

    def walk(actions):
        grid = np.full((5, 3), cells.cell_of("wall", "grey"), np.uint16)
        grid[1:4, 1] = shut, cells.EMPTY, cells.cell_of("key", "red")
        walker, heading = Walker(View.of(State(grid, 2, 1, 2), 7)), 2
        for action in actions:
            heading = (heading + (action == 1)) % 4
            grid[1, 1] ^= (shut ^ opened) * (action == 5)
            walker.step(action, View.of(State(grid, 2, 1, heading), 7))
        return walker.walks(terminated=False)

    once, twice, unchecked = [1, 1, 5, 1, 1], [1, 1, 5, 5, 1, 1], [1, 1, 5]
    walks = [*walk([1] * 200), *walk(once) * 20, *walk(twice), *walk(unchecked)]
    doors = [[s.at(s.x - 1, s.y) for s in episode.states] for episode in list(mapped(walks))[-3:]]
    assert doors == [
        [shut] * 3 + [opened] * 3,
        [shut] * 3 + [UNSEEN] + [shut] * 3,
        [shut] * 3 + [UNSEEN],
    ]


@pytest.mark.parametrize("level", ["Levers-v0", "Plates-v0"])
def test_rules_from_partial_views_predict_whole_grids(level):
    data, whole = collect(level, 6000, view="partial"), collect(level, 3000, seed=1)
    rules = learn_rules(Steps.of(data))
    assert not data.is_whole
    hits = [
        after.same_as(rules.step(before, action)[0])
        for episode in whole
        for before, action, after in zip(episode.states, episode.actions, episode.states[1:], strict=False)
        if (before.grid != after.grid).any()
    ]
    assert len(hits) > 30
    assert np.mean(hits) > 0.95
