"""The world at one moment, and its conversion from and to an observation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError, ObservationError

Observation = Any  # whatever `core.observations.perceive` reads

HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # east, south, west, north; y grows downwards
MAX_GOAL_BYTES = 512
MAX_GRID_SIDE = 256
OUTSIDE = cells.cell_of("wall", "grey")

_FIX = "Wrap the env with teduo_gym.wrappers.FullObservation(env) and pass its observation."


class Frame(NamedTuple):
    """What a state that was pieced together from partial views has besides. Its grid grows as more is seen."""

    view_size: int
    origin: tuple[int, int]  # the tile on which the episode began
    wanderers: frozenset[int] = frozenset()  # the kinds that have been seen to move by themselves


@dataclass(frozen=True, eq=False, slots=True)
class State:
    grid: cells.Cells  # indexed [x, y]; the agent is not drawn on it
    x: int
    y: int
    heading: int
    hand: int = cells.EMPTY
    frame: Frame | None = None  # None if the whole grid is seen

    @classmethod
    def from_observation(cls, obs: Observation) -> State:
        check_observation(obs)
        grid, (x, y) = np.asarray(obs["grid"]), np.ravel(obs["position"])[:2]
        if grid.ndim != 3 or grid.shape[2] != 3:
            raise ObservationError(
                f"The grid has shape {grid.shape}, not (width, height, 3). "
                "For the observations of a vector env, call predict_batch."
            )
        check_grid_size(*grid.shape[:2])
        if not (0 <= x < grid.shape[0] and 0 <= y < grid.shape[1]):
            raise ObservationError(f"The agent's position ({x}, {y}) is outside the grid. {_FIX}")
        return cls(cells.pack(grid), int(x), int(y), int(obs["direction"]), int(cells.pack(obs["carrying"])))

    def observation(self, goal: str) -> dict[str, Any]:
        return {
            "grid": cells.unpack(self.grid),
            "position": np.array([self.x, self.y], np.int64),
            "direction": np.int64(self.heading),
            "carrying": cells.unpack(self.hand),
            "mission": encode_goal(goal),
        }

    def at(self, x: int, y: int) -> int:
        width, height = self.grid.shape
        return self.grid.item(x, y) if 0 <= x < width and 0 <= y < height else OUTSIDE

    def tile(self, ahead: int, right: int = 0) -> tuple[int, int]:
        """The tile so many steps ahead of the agent and to its right."""
        dx, dy = HEADINGS[self.heading]
        return self.x + ahead * dx - right * dy, self.y + ahead * dy + right * dx

    def offset(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The inverse of `tile`: how far ahead and to the right (x, y) lies. Takes arrays too."""
        dx, dy = HEADINGS[self.heading]
        return (x - self.x) * dx + (y - self.y) * dy, (y - self.y) * dx - (x - self.x) * dy

    @property
    def front(self) -> int:
        return self.at(*self.tile(1))

    @property
    def pose(self) -> tuple[int, int, int]:
        return self.x, self.y, self.heading

    def holding(self, grid: cells.Cells, hand: int) -> State:
        """The same pose, with another grid and hand."""
        return State(grid, self.x, self.y, self.heading, hand, self.frame)

    def same_as(self, other: State | None) -> bool:
        return (
            other is not None
            and (self.x, self.y, self.heading, self.hand) == (other.x, other.y, other.heading, other.hand)
            and np.array_equal(self.grid, other.grid)
        )

    def shift_from(self, earlier: State) -> tuple[int, int]:
        """How far the tiles of an earlier state have moved, as the grid has grown."""
        if not (self.frame and earlier.frame):
            return 0, 0
        return self.frame.origin[0] - earlier.frame.origin[0], self.frame.origin[1] - earlier.frame.origin[1]

    def adopt(self, tiles: np.ndarray, earlier: State, fill: int) -> np.ndarray:
        """An array over an earlier state's tiles, grown to fit this state's."""
        if tiles.shape == self.grid.shape:
            return tiles
        (x, y), grown = self.shift_from(earlier), np.full(self.grid.shape, fill, tiles.dtype)
        grown[x : x + tiles.shape[0], y : y + tiles.shape[1]] = tiles
        return grown

    def in_frame_of(self, later: State) -> State:
        if self.grid.shape == later.grid.shape:
            return self
        (dx, dy), grid = later.shift_from(self), later.adopt(self.grid, self, cells.UNSEEN)
        return State(grid, self.x + dx, self.y + dy, self.heading, self.hand, later.frame)

    def bears_out(self, forecast: State | None) -> bool:
        """Whether all is as was forecast, apart from what had not been seen."""
        if not (forecast and self.frame):
            return self.same_as(forecast)
        forecast = forecast.in_frame_of(self)
        differ = (self.grid != forecast.grid) & (forecast.grid != cells.UNSEEN)
        return (self.pose, self.hand) == (forecast.pose, forecast.hand) and not differ.any()


def check_unpacked(obs: object) -> None:
    if isinstance(obs, tuple):
        raise ObservationError(
            "Got a tuple, probably all that reset() or step() returned. "
            "Unpack it first: obs, info = env.reset()."
        )


def check_observation(obs: object) -> None:
    check_unpacked(obs)
    if not isinstance(obs, Mapping):
        raise ObservationError(f"Expected a dict observation, got {type(obs).__name__}. {_FIX}")
    if "image" in obs and "grid" not in obs:
        shape = "×".join(map(str, np.shape(obs["image"])[-3:-1]))
        raise ObservationError(
            f"Got MiniGrid's own {shape} image, a partial view or one without the carried object. {_FIX}"
        )
    if missing := [key for key in ("grid", "position", "direction", "carrying") if key not in obs]:
        raise ObservationError(f"The observation lacks {', '.join(missing)}. {_FIX}")


def check_grid_size(width: int, height: int) -> None:
    if max(width, height) > MAX_GRID_SIDE:
        raise ObservationError(f"The grid is {width}×{height}. Use at most {MAX_GRID_SIDE} tiles a side.")


def check_goal(goal: object) -> str:
    if not isinstance(goal, str):
        raise GoalError(f"A goal is text, such as 'pick up the red ball'; got {type(goal).__name__}.")
    if not goal.strip():
        raise GoalError("The goal is empty. Give an instruction such as 'pick up the red ball'.")
    if not goal.isascii() and any("\ud800" <= letter <= "\udfff" for letter in goal):
        raise GoalError(f"The goal {goal[:30]!r} is not valid Unicode. Decode it as UTF-8.")
    if len(goal.encode()) > MAX_GOAL_BYTES:
        raise GoalError(f"The goal {goal[:30]!r}... is too long. Keep it to {MAX_GOAL_BYTES} bytes of UTF-8.")
    return goal


def encode_goal(goal: str) -> NDArray[np.uint8]:
    """The goal as UTF-8, padded with zeros to a fixed length."""
    data = check_goal(goal).encode() if goal else b""
    return np.frombuffer(data.ljust(MAX_GOAL_BYTES, b"\0"), np.uint8).copy()


def decode_goal(mission: NDArray[np.uint8]) -> str:
    return np.asarray(mission, np.uint8).tobytes().rstrip(b"\0").decode()
