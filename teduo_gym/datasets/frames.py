"""Other people's stacked observations, ours, `FullyObsWrapper`'s or partial views, as arrays of cells and poses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import StorageError
from teduo_gym.core.sight import View
from teduo_gym.core.state import HEADINGS, OUTSIDE, check_grid_size

Mask = NDArray[np.bool_]

HIDDEN = cells.cell_of("agent")
"""The agent's own tile, which `FullyObsWrapper` paints over."""
RECORD = (
    "Record a bare env's observations, or those of teduo_gym's FullObservation or minigrid's FullyObsWrapper."
)


@dataclass(frozen=True)
class Frames:
    grids: cells.Cells  # (frames, width, height)
    poses: NDArray[np.int64]  # (frames, 3): x, y, heading
    hands: cells.Cells | None  # None where the observations hide the hand and the agent's tile
    is_partial: bool = False  # then the grids are views, and the poses hold only the compass
    has_compass: bool = True

    @classmethod
    def of(cls, observations: Any) -> Frames:
        """Axes before the grid's own, such as a vector env's (steps, envs), are flattened."""
        if isinstance(observations, Mapping) and "grid" in observations:
            return cls._of_ours(observations)
        grids = _packed(observations.get("image") if isinstance(observations, Mapping) else observations)
        agent = cells.kind(grids) == cells.AGENT
        if not agent.any():
            compass = observations.get("direction") if isinstance(observations, Mapping) else None
            return cls._of_views(grids, compass)
        if (agent.sum(axis=(1, 2)) != 1).any() or cells.status(grids[agent]).max() >= len(HEADINGS):
            raise not_a_grid()
        poses = np.stack([*agent.nonzero()[1:], cells.status(grids[agent])], axis=1)
        grids[agent] = HIDDEN
        return cls(grids, poses, None)

    @classmethod
    def _of_views(cls, images: cells.Cells, compass: Any) -> Frames:
        count, width, height = images.shape
        if width != height or width % 2 == 0 or width < 3:
            raise StorageError(
                f"These {width}×{height} images show no agent, and are not the odd squares of a partial view. {RECORD}"
            )
        if np.isin(cells.kind(images[:, width // 2, -1]), (cells.kind(cells.UNSEEN), cells.WALL)).any():
            raise StorageError(
                f"These images show no agent, and a partial view would have its hand at [{width // 2}, {width - 1}]. "
                "If they are indexed [y, x], swap those axes back."
            )
        poses = np.zeros((count, 3), np.int64)
        if compass is not None:
            if np.size(compass) != count or not np.isin(compass, range(len(HEADINGS))).all():
                raise StorageError(
                    "Each image needs one direction from 0 to 3. Give those, or the images alone."
                )
            poses[:, 2] = np.ravel(compass)
        return cls(images, poses, None, is_partial=True, has_compass=compass is not None)

    @classmethod
    def _of_ours(cls, observations: Mapping[str, Any]) -> Frames:
        grids = _packed(observations["grid"])
        try:
            position, heading, hand = (
                np.reshape(observations[key], (len(grids), size)).astype(np.int64)
                for key, size in (("position", 2), ("direction", 1), ("carrying", 3))
            )
        except (KeyError, ValueError) as error:
            raise StorageError(
                f"Each grid needs a position, a direction and what is carried ({error}). {RECORD}"
            ) from error
        return cls(grids, np.hstack([position, heading]), cells.pack(hand))

    @classmethod
    def join(cls, parts: Sequence[Frames]) -> Frames:
        hands = [part.hands for part in parts if part.hands is not None]
        return replace(
            parts[0],
            grids=np.concatenate([part.grids for part in parts]),
            poses=np.concatenate([part.poses for part in parts]),
            hands=np.concatenate(hands) if hands else None,
        )

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: Any) -> Frames:
        hands = None if self.hands is None else self.hands[rows]
        return replace(self, grids=self.grids[rows], poses=self.poses[rows], hands=hands)

    @property
    def form(self) -> tuple:
        return self.grids.shape[1:], self.hands is None, self.is_partial, self.has_compass

    def view(self, row: int) -> View:
        return View(self.grids[row], self.poses.item(row, 2) if self.has_compass else None)

    def same_as(self, other: Frames) -> Mask:
        same = (self.poses == other.poses).all(axis=1) & (self.grids == other.grids).all(axis=(1, 2))
        return same if self.hands is None else same & (self.hands == other.hands)

    def changes(self, other: Frames) -> NDArray[np.int64]:
        """How many tiles that both show differ."""
        shown = (self.grids != HIDDEN) & (other.grids != HIDDEN)
        return (shown & (self.grids != other.grids)).sum(axis=(1, 2))

    def at(self, tiles: NDArray[np.int64]) -> cells.Cells:
        """One cell of each frame."""
        size = self.grids.shape[1:]
        found = self.grids[np.arange(len(self)), *(tiles % size).T]
        return np.where(((tiles >= 0) & (tiles < size)).all(axis=1), found, OUTSIDE).astype(np.uint16)

    @property
    def tiles(self) -> NDArray[np.int64]:
        return self.poses[:, :2]

    @property
    def facing(self) -> NDArray[np.int64]:
        """The step to the tile in front."""
        return np.array(HEADINGS)[self.poses[:, 2] % len(HEADINGS)]

    def transposed(self, grids: bool, poses: bool) -> Frames:
        return replace(
            self,
            grids=self.grids.swapaxes(1, 2) if grids else self.grids,
            poses=self.poses[:, [1, 0, 2]] if poses else self.poses,
        )


def not_a_grid() -> StorageError:
    return StorageError(
        "These are pixels, or grids spoiled by lossy compression: Minari stores grids from 32×32 as JPEG "
        f"unless given jpeg_encoding=False. {RECORD}"
    )


def _packed(observations: Any) -> cells.Cells:
    images = np.asarray(observations)
    if images.ndim > 3 and images.shape[-3] == 3 != images.shape[-1]:  # as Stable-Baselines3 keeps images
        images = np.moveaxis(images, -3, -1)
    if images.ndim < 4 or images.shape[-1] != 3 or images.dtype.kind not in "iuf" or not images.size:
        raise StorageError(
            f"The observations have shape {images.shape}, not (steps, width, height, 3). {RECORD}"
        )
    images = images.reshape(-1, *images.shape[-3:])
    check_grid_size(*images.shape[1:3])
    whole = images.dtype.kind != "f" or (images % 1 == 0).all()
    largest = (images[..., part].max() <= most for part, most in enumerate(cells.LARGEST))
    if not (whole and images.min() >= 0 and all(largest)):
        raise not_a_grid()
    return np.concatenate([cells.pack(images[at : at + 4096]) for at in range(0, len(images), 4096)])
