"""States from other people's observations, with what MiniGrid's `FullyObsWrapper` leaves out put back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import OBJECT_TO_IDX

from teduo_gym.core import cells
from teduo_gym.core.errors import StorageError
from teduo_gym.core.state import State, check_grid_size
from teduo_gym.core.transitions import Trajectory

AGENT = OBJECT_TO_IDX["agent"]
_RECORD = "Record through teduo_gym.wrappers.FullObservation or minigrid's FullyObsWrapper."


def to_trajectory(observations: Any, actions: Any, terminated: bool) -> Trajectory:
    """One episode from T + 1 stacked observations, ours or `FullyObsWrapper`'s, and T actions."""
    actions = np.ravel(actions)
    if not np.isin(actions, range(len(cells.ACTIONS))).all():
        raise StorageError(
            f"Actions must be MiniGrid's integers 0 to {len(cells.ACTIONS) - 1}. Convert them first."
        )
    actions = actions.astype(int).tolist()
    if isinstance(observations, Mapping) and "grid" in observations:
        rows = range(len(observations["grid"]))
        states = [
            State.from_observation({key: value[row] for key, value in observations.items()}) for row in rows
        ]
    else:
        states = _recover(checked_images(observations), actions)
    if len(states) != len(actions) + 1:
        raise StorageError(
            f"An episode has {len(actions)} actions and {len(states)} observations. "
            "Keep one more observation than actions."
        )
    return Trajectory(states, actions, terminated)


def checked_images(observations: Any) -> np.ndarray:
    images = np.asarray(observations.get("image") if isinstance(observations, Mapping) else observations)
    if images.ndim != 4 or images.shape[3] != 3 or images.dtype.kind not in "iuf":
        raise StorageError(
            f"The observations have shape {images.shape}, not (steps, width, height, 3). {_RECORD}"
        )
    width, height = images.shape[1:3]
    check_grid_size(width, height)
    agents = (images[..., 0] == AGENT).sum(axis=(1, 2))
    whole = images.dtype.kind != "f" or (images % 1 == 0).all()
    largest = (images[..., part].max(initial=0) <= most for part, most in enumerate(cells.LARGEST))
    encoded = whole and images.min(initial=0) >= 0 and all(largest)
    if encoded and not agents.any():
        raise StorageError(
            f"These are the agent's {width}×{height} partial views. They do not show where it is or what the "
            f"rest of the grid holds, so no transition can be labelled. {_RECORD}"
        )
    if not encoded or (agents != 1).any():
        raise StorageError(
            "These are pixels, or grids spoiled by lossy compression: Minari stores grids from 32×32 as JPEG "
            f"unless given jpeg_encoding=False. {_RECORD}"
        )
    return images


def _recover(images: np.ndarray, actions: list[int]) -> list[State]:
    """The wrapper paints the agent over its own cell, and does not show the hand. History tells both."""
    grids = cells.pack(images)
    _, xs, ys = np.nonzero(cells.kind(grids) == AGENT)
    poses = list(
        zip(xs.tolist(), ys.tolist(), cells.status(grids[range(len(grids)), xs, ys]).tolist(), strict=True)
    )
    first_tile = grids[:, xs[0], ys[0]]
    under = next(
        (cell for cell in first_tile if cells.kind(cell) != AGENT), cells.EMPTY
    )  # seen on leaving it
    for step, (x, y, _) in enumerate(poses):
        grids[step, x, y] = grids[step - 1, x, y] if step else under

    hands = [cells.EMPTY]
    for step, action in enumerate(actions[: len(grids) - 1]):
        before = State(grids[step], *poses[step])
        touched = State(grids[step + 1], *poses[step]).front
        if touched != before.front and action == Actions.pickup:
            hands.append(before.front)
        elif touched != before.front and action == Actions.drop:
            if hands[-1] == cells.EMPTY:  # it began the episode holding this
                hands = [touched] * len(hands)
            hands.append(cells.EMPTY)
        else:
            hands.append(hands[-1])
    return [State(grid, *pose, hand) for grid, pose, hand in zip(grids, poses, hands, strict=False)]
