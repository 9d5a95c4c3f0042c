"""Logs as people really keep them, against the truth that a twin of the env recorded."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache

import gymnasium as gym
import minari
import numpy as np
import pytest
from minigrid.core.world_object import Ball, Door, Floor, Key
from minigrid.envs import EmptyEnv
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, MoveActionWrapper
from stable_baselines3.common.vec_env import DummyVecEnv

import teduo_gym
from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.core.state import State
from teduo_gym.datasets import Transitions, from_arrays, open_dataset
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.wrappers import FullObservation, RecordTransitions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and more


class Odd(EmptyEnv):
    """A floor tile teleports, a ball is pushed, and toggling the key works two far doors."""

    def __init__(self, **kwargs):
        super().__init__(size=8, agent_start_pos=None, **kwargs)

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.doors = [Door("red"), Door("blue")]
        for thing in (Floor(), Ball(), Key(), *self.doors):
            self.place_obj(thing)

    def step(self, action):
        tile, beyond = tuple(self.front_pos), tuple(self.front_pos + self.dir_vec)
        front = self.grid.get(*tile)
        if action == 2 and isinstance(front, Ball) and not self.grid.get(*beyond):
            self.grid.set(*beyond, front)
            self.grid.set(*tile, None)
        if action == 5 and isinstance(front, Key):
            for door in self.doors:
                door.is_open = not door.is_open
        _, *rest = super().step(action)
        if action == 2 and isinstance(front, Floor):
            self.place_agent(rand_dir=False)
        return self.gen_obs(), *rest


gym.register("LogTests/Odd-v0", Odd)
DOOR_KEY, PICKUP, ODD = "MiniGrid-DoorKey-6x6-v0", "BabyAI-PickupLoc-v0", "LogTests/Odd-v0"
LEVELS = [DOOR_KEY, PICKUP, ODD, "MiniGrid-LavaGapS7-v0", "MiniGrid-Empty-5x5-v0"]
SMALL = "MiniGrid-DoorKey-5x5-v0"  # which random play wins at times
ENVS = 3


class Twinned(gym.Wrapper):
    """Gives `FullyObsWrapper`'s images, and records the truth."""

    def __init__(self, level):
        super().__init__(
            RecordTransitions(FullObservation(gym.make(level, max_steps=300 if level == SMALL else 80)))
        )
        self.images = FullyObsWrapper(self.unwrapped)
        self.observation_space = self.images.observation_space["image"]

    def reset(self, **options):
        return self._seen(*self.env.reset(**options))

    def step(self, action):
        return self._seen(*self.env.step(action))

    def _seen(self, obs, *rest):
        self.state = State.from_observation(obs)
        return self.images.observation({})["image"], *rest


def wander(envs, rng):
    return rng.choice(6, len(envs), p=[0.14, 0.14, 0.4, 0.12, 0.05, 0.15])


@cache
def vector_log(level, library="sb3"):
    """The truth, and (x, a, x′, done) with the axes (steps, envs)."""
    twins, rng, rows = [Twinned(level) for _ in range(ENVS)], np.random.default_rng(0), []
    makers = [lambda twin=twin: twin for twin in twins]
    if library == "sb3":
        (envs := DummyVecEnv(makers)).seed(0)
        x = envs.reset()
    else:
        x, _ = (envs := gym.vector.SyncVectorEnv(makers)).reset(seed=0)
    for _ in range(2500 if level == SMALL else 900):
        x_next, _, done, *rest = envs.step(actions := wander(twins, rng))
        rows.append((x, actions, x_next, done if library == "sb3" else done | rest[0]))
        x = x_next
    truth = Transitions.join(twin.env.transitions for twin in twins)
    return truth, [np.array(column) for column in zip(*rows, strict=True)]


def clean_log(level, whole=False):
    """The truth, and its rows as `FullyObsWrapper`'s images or as our own observations."""
    truth, _ = vector_log(level)
    rows = [row for e in truth for row in zip(e.states, e.actions, e.states[1:], strict=False)]
    before, actions, after = zip(*rows, strict=True)
    ended = np.zeros(len(truth), bool)
    ended[truth.starts[1:] - 1] = truth.terminated
    return truth, (stacked(before, whole), np.array(actions), stacked(after, whole), ended)


def stacked(states, whole):
    seen = [state.observation("go") for state in states]
    columns = {key: np.array([obs[key] for obs in seen]) for key in seen[0]}
    if not whole:
        for grid, state in zip(columns["grid"], states, strict=True):
            grid[state.x, state.y] = 10, 0, state.heading
    return columns if whole else columns["grid"]


def only(columns, rows):
    return [{k: v[rows] for k, v in c.items()} if isinstance(c, dict) else c[rows] for c in columns]


def steps_in(data):
    def key(state):
        return state.grid.tobytes(), state.x, state.y, state.heading, state.hand

    return Counter(
        (key(before), action, key(after))
        for episode in data
        for before, action, after in zip(episode.states, episode.actions, episode.states[1:], strict=False)
    )


def check(found, truth, kept=0.99, wrong=0.002):
    found, truth = steps_in(found), steps_in(truth)
    assert (found - truth).total() <= wrong * found.total()
    assert (found & truth).total() >= kept * truth.total()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("flags", [3, 4])
@pytest.mark.parametrize("library", ["sb3", "gymnasium"])
def test_a_vector_envs_log_gives_the_steps_that_were_played(level, flags, library):
    truth, columns = vector_log(level, library)
    found = from_arrays(*columns[:flags])
    check(found, truth, wrong=0.002 if flags == 4 or library == "sb3" else 0.015)
    assert found.terminated.sum() >= 0.9 * truth.terminated.sum()


def test_flattened_and_channels_first_logs_read_alike():
    _, (x, a, x_next, done) = vector_log(DOOR_KEY)
    first, following = (np.moveaxis(side, -1, -3).reshape(-1, 3, 6, 6) for side in (x, x_next))
    found = from_arrays(first, a.reshape(-1, 1), following, done.ravel())
    assert found.digest() == from_arrays(x, a, x_next, done).digest()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("flags", [3, 4])
def test_missing_rows_end_no_episode_and_lose_no_hand(level, flags):
    truth, columns = clean_log(level)
    kept = np.random.default_rng(0).random(len(truth)) > 0.1
    found = from_arrays(*only(columns[:flags], kept))
    check(found, truth, kept=0.88)
    assert found.terminated.sum() <= 1.2 * len(truth.lengths)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("flags", [3, 4])
def test_teleports_pushes_and_far_edits_are_no_episode_ends(whole, flags):
    truth, columns = clean_log(ODD, whole)
    found = from_arrays(*columns[:flags])
    assert steps_in(found) == steps_in(truth)
    assert found.lengths.tolist() == truth.lengths.tolist()


@pytest.mark.parametrize("fault", ["sb3", "missing", "shuffled"])
def test_the_planner_learns_as_from_clean_data(fault, tmp_path):
    level, rng = SMALL, np.random.default_rng(0)
    truth, columns = vector_log(level) if fault == "sb3" else clean_log(level, whole=fault == "shuffled")
    if fault != "sb3":
        order = rng.permutation(len(truth))
        columns = only(columns, order if fault == "shuffled" else np.sort(order[len(order) // 10 :]))
    from_arrays(*columns[:3]).save(data := tmp_path / "data.safetensors")
    run(RunOptions(tmp_path / "run", env=(level,), dataset=str(data)), until="solve", progress=False)
    assert teduo_gym.evaluate(tmp_path / "run" / "planner", level, episodes=10).success == 1


@pytest.mark.parametrize("whole", [False, True])
def test_grids_stored_y_x_and_one_hot_actions_are_read(whole):
    truth, (x, a, x_next, terminated) = clean_log(DOOR_KEY, whole)
    x, x_next = (
        side | {"grid": side["grid"].swapaxes(1, 2)} if whole else side.swapaxes(1, 2) for side in (x, x_next)
    )
    assert from_arrays(x, np.eye(7)[a], x_next, terminated).digest() == truth.digest()


@pytest.mark.parametrize("whole", [False, True])
def test_actions_of_other_rows_are_refused(whole):
    _, (x, a, x_next, _) = clean_log(PICKUP, whole)
    for arrays, cause in (
        ((x, np.roll(a, 1), x_next), "shifted by one row.*row after"),
        ((x, np.roll(a, -1), x_next), "shifted by one row.*row before"),
        ((x, np.random.default_rng(0).permutation(a), x_next), "other rows"),
        ((x_next, a, x), "swapped"),
        ((x, np.full((len(a), 7), 2), x_next), "one-hot"),
    ):
        with pytest.raises(StorageError, match=cause):
            from_arrays(*arrays)


def test_absolute_moves_are_named():
    env, actions = ImgObsWrapper(FullyObsWrapper(MoveActionWrapper(gym.make(PICKUP)))), np.arange(160) % 8
    seen = np.array([env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)])
    with pytest.raises(StorageError, match="MoveActionWrapper"):
        from_arrays(seen[:-1], actions, seen[1:])


def test_an_empty_archive_is_called_empty(tmp_path):
    np.savez(tmp_path / "none.npz")
    np.savez(tmp_path / "rows.npz", x=[], a=[], x_next=[])
    (tmp_path / "bytes.npz").touch()
    for name, cause in (("none", "is empty"), ("bytes", "is empty"), ("rows", "no rows")):
        with pytest.raises(StorageError, match=cause):
            open_dataset(tmp_path / f"{name}.npz")


def recorded(folder, monkeypatch, data_format):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder))
    env = minari.DataCollector(twin := Twinned(DOOR_KEY), data_format=data_format)
    env.reset(seed=0)
    for action in wander(range(60), np.random.default_rng(0)):
        env.step(action)
    env.create_dataset("mine/set-v0")
    return twin.env.transitions


@pytest.mark.parametrize("data_format", ["arrow", "parquet"])
def test_every_minari_format_opens(data_format, tmp_path, monkeypatch):
    truth = recorded(tmp_path, monkeypatch, data_format)
    assert open_dataset("mine/set-v0").digest() == truth.digest()


@pytest.mark.parametrize("missing", [None, "observation_space", "action_space"])
def test_a_minari_folder_runs_nothing_that_it_names(missing, tmp_path, monkeypatch):
    recorded(tmp_path, monkeypatch, "hdf5")
    (tmp_path / "stranger.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    path = tmp_path / "mine/set-v0/data/metadata.json"
    metadata = json.loads(path.read_text())
    metadata["env_spec"] = gym.envs.registration.EnvSpec("Some-v0", "stranger:make").to_json()
    path.write_text(json.dumps({key: value for key, value in metadata.items() if key != missing}))
    if missing:
        with pytest.raises(StorageError, match="does not state its spaces"):
            open_dataset("mine/set-v0")
    else:
        assert len(open_dataset("mine/set-v0")) == 60
    assert not (tmp_path / "stranger.py.ran").exists()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("noisy", "predict only .* held-out"),
        ("no toggle", "no way to reach"),
        ("no things", "no layout in the data"),
    ],
)
def test_data_that_would_give_a_useless_agent_stop_the_run(fault, cause, tmp_path):
    level, rng = "MiniGrid-Empty-5x5-v0" if fault == "no things" else DOOR_KEY, np.random.default_rng(0)
    env = RecordTransitions(FullObservation(gym.make(level, max_steps=100)))
    for seed in range(20):
        env.reset(seed=seed)
        for action in rng.integers(5, size=60):
            env.step(action)
    data = env.transitions
    if fault == "noisy":
        data = replace(data, actions=rng.permutation(data.actions))
    data.save(path := tmp_path / "data.safetensors")
    (goals := tmp_path / "goals.txt").write_text("open a door")
    with pytest.raises(ConfigError, match=f"(?=.*useless).*{cause}"):
        run(
            RunOptions(tmp_path / "run", env=(level,), dataset=str(path), goals=goals),
            "label",
            progress=False,
        )


@pytest.mark.parametrize("outside", [False, True])
def test_absolute_moves_are_recorded_as_turns_and_steps(outside):
    level = FullObservation(gym.make(DOOR_KEY))
    recorder = RecordTransitions(level if outside else MoveActionWrapper(level))
    env = MoveActionWrapper(recorder) if outside else recorder
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=40):
        env.step(action)
    (episode,), twin = recorder.transitions, FullObservation(gym.make(DOOR_KEY))
    twin.reset(seed=0)
    assert len(episode.actions) > 40
    for action, state in zip(episode.actions, episode.states[1:], strict=True):
        assert state.same_as(State.from_observation(twin.step(action)[0]))


def test_absolute_moves_cannot_be_recorded_from_partial_views():
    env = RecordTransitions(MoveActionWrapper(gym.make(DOOR_KEY)))
    obs, _ = env.reset(seed=0)
    with pytest.raises(ConfigError, match="FullObservation"):
        env.step((obs["direction"] + 1) % 4)
