"""Read the observations that users already have: a bare env's, `FullyObsWrapper`'s, `ImgObsWrapper`'s and ours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.cells import AGENT, EMPTY
from teduo_gym.core.errors import GoalError, ObservationError
from teduo_gym.core.sight import View
from teduo_gym.core.state import State, check_grid_size, check_unpacked, decode_goal

_KINDS = (
    "Pass what a MiniGrid env gives, bare or under teduo_gym's FullObservation, "
    "or under minigrid's FullyObsWrapper or ImgObsWrapper."
)


class Overhead(NamedTuple):
    """`FullyObsWrapper`'s image. It draws the agent over its tile and leaves out the hand, so both are remembered."""

    image: cells.Cells

    def state(self, last: State | None = None, forecasts: Sequence[State] = ()) -> State:
        x, y = np.argwhere(cells.kind(self.image) == AGENT)[0].tolist()
        grid, heading = self.image.copy(), cells.status(self.image.item(x, y)) & 3
        grid[x, y], hand = EMPTY, EMPTY
        if last and last.grid.shape == grid.shape:
            now = State(grid, x, y, heading).at(*last.tile(1))
            was = next((own for own in forecasts if own.pose == (x, y, heading)), None)
            if was and (was.pose != last.pose or (was.front == last.front) == (now == last.front)):
                hand = was.hand
            elif (x, y, heading) == last.pose and not cells.alike(now, last.front):
                hand = last.front if last.hand == EMPTY == now else EMPTY if now == last.hand else last.hand
            else:
                hand = last.hand
            grid[x, y] = (was or last).at(x, y)
        return State(grid, x, y, heading, hand)


Percept = State | View | Overhead


def perceive(obs: Any) -> Percept:
    if isinstance(obs, Mapping) and "grid" in obs:
        return State.from_observation(obs)
    image = _image(obs)
    if image.ndim != 3:
        raise ObservationError(
            f"The image has shape {image.shape}. For a vector env's observations, call predict_batch."
        )
    check_grid_size(*image.shape[:2])
    packed = cells.pack(image)
    if (cells.kind(packed) == AGENT).any():
        return Overhead(packed)
    if len(packed) != packed.shape[1] or len(packed) % 2 == 0:
        raise ObservationError(
            f"An image of shape {image.shape} with no agent on it is no view of MiniGrid's. {_KINDS}"
        )
    direction = obs.get("direction") if isinstance(obs, Mapping) else None
    return View(packed, None if direction is None else int(np.ravel(direction)[0]))


def mission_of(obs: Any) -> str:
    mission = obs.get("mission") if isinstance(obs, Mapping) else None
    if isinstance(mission, str):
        return str(mission)
    if not (isinstance(mission, np.ndarray) and mission.dtype == np.uint8):
        raise GoalError("The observation has no mission in words. Pass the goal: predict(obs, goal).")
    return decode_goal(mission)


def is_stacked(obs: Any) -> bool:
    """Whether it is a vector env's observation."""
    return (np.ndim(obs["grid"]) if isinstance(obs, Mapping) and "grid" in obs else _image(obs).ndim) == 4


def unstack(observations: Any) -> Sequence[Any]:
    """One observation for each env, from a list of them, a vector env's, or a single one."""
    if isinstance(observations, list) or (
        isinstance(observations, tuple) and all(map(_is_observation, observations))
    ):
        return observations
    if not is_stacked(observations):
        return [observations]
    if not isinstance(observations, Mapping):
        return list(observations)
    count = len(observations["grid" if "grid" in observations else "image"])
    return [{key: value[row] for key, value in observations.items()} for row in range(count)]


def _is_observation(obs: Any) -> bool:
    return isinstance(obs, np.ndarray) or (isinstance(obs, Mapping) and ("grid" in obs or "image" in obs))


def _image(obs: Any) -> np.ndarray:
    check_unpacked(obs)
    if not _is_observation(obs):
        got = f"a dict of {', '.join(map(str, obs))}" if isinstance(obs, Mapping) else type(obs).__name__
        raise ObservationError(f"Got {got}, which has no image or grid. {_KINDS}")
    image = np.asarray(obs["image"] if isinstance(obs, Mapping) else obs)
    if image.ndim in (3, 4) and image.shape[-1] != 3 == image.shape[-3]:
        image = np.moveaxis(image, -3, -1)  # as Stable-Baselines3 hands images on
    if image.ndim < 3 or image.shape[-1] != 3 or image.min() < 0 or (image > cells.LARGEST).any():
        raise ObservationError(
            f"The image, of shape {image.shape}, is not in MiniGrid's encoding of (kind, colour, state). "
            f"Pixels and one-hot or flat images cannot be read. {_KINDS}"
        )
    return image
