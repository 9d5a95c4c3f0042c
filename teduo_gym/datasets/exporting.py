"""Labelled, goal-conditioned episodes for other libraries: Minari and d3rlpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from teduo_gym.core import cells, files
from teduo_gym.core.extras import require
from teduo_gym.core.state import OUTSIDE, encode_goal
from teduo_gym.core.transitions import Trajectory
from teduo_gym.wrappers.full import observation_space


@dataclass(frozen=True)
class LabelledEpisode:
    """Its last step earns 1 if `success`; no other step earns anything."""

    goal: str
    trajectory: Trajectory  # terminated by a success or a fatal step; otherwise it timed out
    success: bool

    def observations(self, shape: Sequence[int]) -> dict[str, np.ndarray]:
        """T + 1 stacked observations. A grid smaller than `shape` is padded with wall."""
        states = self.trajectory.states
        grids = np.stack([state.grid for state in states])
        padding = [(0, 0), *((0, side - own) for side, own in zip(shape, grids.shape[1:], strict=True))]
        return {
            "grid": cells.unpack(np.pad(grids, padding, constant_values=OUTSIDE)),
            "position": np.array([(state.x, state.y) for state in states], np.int64),
            "direction": np.array([state.heading for state in states], np.int64),
            "carrying": cells.unpack([state.hand for state in states]),
            "mission": np.tile(encode_goal(self.goal), (len(states), 1)),
        }

    def at_end(self, value: bool) -> np.ndarray:
        return np.append(np.zeros(len(self.trajectory.actions) - 1, bool), value)


Encode = Callable[[LabelledEpisode], np.ndarray]
"""An episode's T + 1 observations as rows of flags, in place of `FullObservation`'s."""


def to_minari(
    episodes: Sequence[LabelledEpisode],
    folder: str | Path,
    dataset_id: str = "teduo/labelled-v0",
    encode: Encode | None = None,
) -> Any:
    """Write a new folder, and return `minari.MinariDataset(folder / "data")`, which needs none of this package.

    With `encode`, each episode's goal is in its metadata.
    """
    minari, shape = require("minari", "minari"), _largest(episodes)
    space = spaces.Box(0, 1, encode(episodes[0]).shape[1:], np.uint8) if encode else observation_space(*shape)
    with files.new_folder(Path(folder)) as draft:
        storage = minari.dataset.minari_storage.MinariStorage.new(
            draft / "data",
            space,
            spaces.Discrete(len(cells.ACTIONS)),
            jpeg_encoding=False,
        )
        storage.update_metadata({"dataset_id": dataset_id, "minari_version": minari.__version__})
        storage.update_episodes(
            minari.data_collector.EpisodeBuffer(
                observations=encode(episode) if encode else episode.observations(shape),
                actions=np.array(episode.trajectory.actions, np.int64),
                rewards=episode.at_end(episode.success).astype(float),
                terminations=episode.at_end(episode.trajectory.terminated),
                truncations=episode.at_end(not episode.trajectory.terminated),
            )
            for episode in episodes
        )
        if encode:
            storage.update_episode_metadata({"goal": episode.goal} for episode in episodes)
    return minari.MinariDataset(Path(folder) / "data")


def to_d3rlpy(episodes: Sequence[LabelledEpisode], encode: Encode | None = None) -> Any:
    """An `MDPDataset`. Without `encode`, an observation is grid, position, direction, carrying and mission.

    d3rlpy drops a timed-out episode's last row, so that row holds the final observation and no real action.
    """
    d3rlpy, shape = require("d3rlpy", "baselines"), _largest(episodes)
    observations, actions, rewards, terminals, timeouts = [], [], [], [], []
    for episode in episodes:
        terminated = episode.trajectory.terminated
        rows = len(episode.trajectory.actions) + (not terminated)
        values = [encode(episode)] if encode else list(episode.observations(shape).values())
        columns = [value.reshape(len(value), -1) for value in values]
        last = np.arange(rows) == rows - 1
        observations.append(np.hstack(columns, dtype=np.uint8, casting="unsafe")[:rows])
        actions.append([*episode.trajectory.actions, cells.DONE][:rows])
        rewards.append((last & episode.success).astype(np.float32))
        terminals.append(last & terminated)
        timeouts.append(last & (not terminated))
    return d3rlpy.dataset.MDPDataset(
        np.concatenate(observations),
        np.concatenate(actions),
        np.concatenate(rewards),
        np.concatenate(terminals),
        np.concatenate(timeouts),
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=len(cells.ACTIONS),
    )


def _largest(episodes: Sequence[LabelledEpisode]) -> list[int]:
    return np.max([episode.trajectory.states[0].grid.shape for episode in episodes], axis=0).tolist()
