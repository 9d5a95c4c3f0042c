import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.core.state import State
from teduo_gym.datasets import Trajectory, Transitions, collect


@st.composite
def trajectories(draw):
    """Arbitrary grids that change anywhere, as when obstacles move by themselves."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    shape, steps = rng.integers(1, 6, 2), draw(st.integers(1, 6))
    states = [
        State(rng.choice([128, 296, 768], shape).astype(np.uint16), *rng.integers([*shape, 4]).tolist(), 128)
        for _ in range(steps + 1)
    ]
    return Trajectory(states, rng.integers(7, size=steps).tolist(), draw(st.booleans()))


@given(st.lists(trajectories(), min_size=1, max_size=4))
def test_episodes_come_back_as_they_went_in(episodes):
    data = Transitions.of(episodes)
    for number, (stored, original) in enumerate(zip(data, episodes, strict=True)):
        assert (stored.actions, stored.terminated) == (original.actions, original.terminated)
        for step, state in enumerate(original.states):
            assert state.same_as(stored.states[step])
            assert state.same_as(data.state(number, step))


@given(st.lists(trajectories(), min_size=1, max_size=4), st.integers(1, 30))
def test_head_keeps_the_first_transitions(episodes, count):
    data = Transitions.of(episodes)
    assert data.head(count).actions.tolist() == data.actions[:count].tolist()


def test_the_same_seed_gives_the_same_data_with_any_number_of_workers():
    options = {"transitions": 2300, "mix": {"bot": 1, "explore": 1, "random": 2}}
    alone = collect(**options, seed=5)
    assert len(alone) == 2300
    assert collect(**options, seed=5, workers=2).digest() == alone.digest()
    assert collect(**options, seed=6).digest() != alone.digest()


def test_no_transition_crosses_a_reset(synth_data):
    assert len(synth_data.grids) <= 40
    assert all(
        abs(a.x - b.x) + abs(a.y - b.y) + (a.grid != b.grid).sum() <= 1
        for episode in synth_data
        for a, b in zip(episode.states, episode.states[1:], strict=False)
    )


def test_collection_explores_where_the_bot_cannot_run():
    assert collect("MiniGrid-DoorKey-5x5-v0", 2000).terminated.any()


def test_800k_transitions_take_under_50_mb_and_hold_no_goal_or_reward(synth_data, tmp_path):
    data = Transitions.join([synth_data] * 100)
    data.save(tmp_path / "data")
    assert len(data) == 800_000
    assert (tmp_path / "data").stat().st_size < 50e6
    assert Transitions.load(tmp_path / "data").digest() == data.digest()
    assert not any(
        word in name for name in safetensors.numpy.load_file(tmp_path / "data") for word in ("goal", "reward")
    )


def test_damaged_and_newer_files_get_clear_errors(synth_data, tmp_path):
    path = tmp_path / "data"
    synth_data.save(path)
    whole = path.read_bytes()
    for content, cause in (
        (whole[:-100], "cut short"),
        (whole[:-9] + b"\x07" * 9, "checksum"),
        (b"", "cut short"),
    ):
        path.write_bytes(content)
        with pytest.raises(StorageError, match=cause):
            Transitions.load(path)
    safetensors.numpy.save_file({}, path, {"teduo-gym": json.dumps({"format": "dataset", "version": 99})})
    with pytest.raises(StorageError, match="Upgrade"):
        Transitions.load(path)


@pytest.mark.parametrize("options", [{"transitions": 0}, {"mix": {"expert": 1}}, {"env": "No-Such-v0"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ConfigError):
        collect(**options)
