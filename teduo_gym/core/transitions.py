"""Unlabeled transitions (x, a, x′), with where episodes ended. They carry no goal and no reward."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teduo_gym.core import cells, files
from teduo_gym.core.errors import StorageError
from teduo_gym.core.state import State
from teduo_gym.core.vocabulary import Vocabulary


@dataclass(frozen=True)
class Trajectory:
    """One episode: T actions between T + 1 states."""

    states: Sequence[State]
    actions: Sequence[int]
    terminated: bool = False  # ended by the env, as opposed to cut short

    def head(self, steps: int) -> Trajectory:
        if steps >= len(self.actions):
            return self
        return Trajectory(self.states[: steps + 1], self.actions[:steps])


@dataclass(frozen=True, eq=False)
class Transitions:
    """Episodes stored as their first grid and the cells that changed: about 7 bytes a transition.

    `len` counts transitions; iterating yields one `Trajectory` for each episode.
    """

    tiles: cells.Cells  # the distinct first grids, flattened end to end
    shapes: NDArray[np.int32]  # (grids, 2)
    layouts: NDArray[np.int32]  # (episodes,) which grid each starts from
    lengths: NDArray[np.int32]  # (episodes,)
    terminated: NDArray[np.bool_]  # (episodes,)
    poses: NDArray[np.uint8]  # (transitions + episodes, 3): x, y, heading
    hands: cells.Cells  # (transitions + episodes,)
    actions: NDArray[np.uint8]  # (transitions,)
    edits: NDArray[np.int32]  # (changes, 4): transition, x, y, new cell
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @classmethod
    def of(cls, trajectories: Iterable[Trajectory], vocabulary: Vocabulary | None = None) -> Transitions:
        names = vocabulary or Vocabulary()
        return cls.join(cls._of_one(episode, names) for episode in trajectories if len(episode.actions))

    @classmethod
    def _of_one(cls, trajectory: Trajectory, vocabulary: Vocabulary) -> Transitions:
        states = trajectory.states
        grids = np.stack([state.grid for state in states])
        changed = np.nonzero(grids[1:] != grids[:-1])
        return cls(
            tiles=grids[0].flatten(),
            shapes=np.array([grids[0].shape], np.int32),
            layouts=np.zeros(1, np.int32),
            lengths=np.array([len(trajectory.actions)], np.int32),
            terminated=np.array([trajectory.terminated]),
            poses=np.array([(state.x, state.y, state.heading) for state in states], np.uint8),
            hands=np.array([state.hand for state in states], np.uint16),
            actions=np.array(trajectory.actions, np.uint8),
            edits=np.stack([*changed, grids[1:][changed]], axis=1).astype(np.int32),
            vocabulary=vocabulary,
        )

    @classmethod
    def join(cls, parts: Iterable[Transitions]) -> Transitions:
        parts = list(parts)
        if not parts:
            raise StorageError("There are no transitions. Record at least one step.")
        known: dict[tuple[bytes, tuple[int, ...]], int] = {}
        layouts, edits, offset = [], [], 0
        for part in parts:
            numbers = [known.setdefault((grid.tobytes(), grid.shape), len(known)) for grid in part.grids]
            layouts.append(np.array(numbers, np.int32)[part.layouts])
            edits.append(part.edits + np.array([offset, 0, 0, 0], np.int32))
            offset += len(part)
        plain = ("lengths", "terminated", "poses", "hands", "actions")
        return cls(
            tiles=np.frombuffer(b"".join(data for data, _ in known), np.uint16).copy(),
            shapes=np.array([shape for _, shape in known], np.int32),
            layouts=np.concatenate(layouts),
            edits=np.concatenate(edits),
            vocabulary=reduce(Vocabulary.joined, {id(p.vocabulary): p.vocabulary for p in parts}.values()),
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in plain},
        )

    def __len__(self) -> int:
        return len(self.actions)

    def __iter__(self) -> Iterator[Trajectory]:
        return map(self.trajectory, range(len(self.lengths)))

    def __repr__(self) -> str:
        return f"<{len(self):,} transitions in {len(self.lengths):,} episodes, {len(self.shapes):,} layouts>"

    @cached_property
    def grids(self) -> list[cells.Cells]:
        flat = np.split(self.tiles, np.cumsum(self.shapes.prod(axis=1))[:-1])
        return [tiles.reshape(shape) for tiles, shape in zip(flat, self.shapes, strict=True)]

    @property
    def is_whole(self) -> bool:
        """False for data from partial views, which leave some tiles unseen."""
        return not (self.tiles == cells.UNSEEN).any()

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Each episode's first transition, then the total."""
        return np.concatenate([[0], np.cumsum(self.lengths, dtype=np.int64)])

    def locate(self, transition: int) -> tuple[int, int]:
        """A transition's episode, and its step in that episode."""
        episode = int(self.starts.searchsorted(transition, "right")) - 1
        return episode, int(transition - self.starts[episode])

    def state(self, episode: int, step: int) -> State:
        """The state after `step` actions of an episode."""
        first = self.starts[episode]
        grid = self.grids[self.layouts[episode]].copy()
        for _, x, y, cell in self._edits(first, first + step):
            grid[x, y] = cell
        return self._state(grid, first + episode + step)

    def trajectory(self, episode: int) -> Trajectory:
        first, end = self.starts[episode : episode + 2]
        grid = self.grids[self.layouts[episode]]
        grids = [grid] * (end - first + 1)
        for transition, x, y, cell in self._edits(first, end):
            grid = grid.copy()
            grid[x, y] = cell
            grids[transition - first + 1 :] = [grid] * (end - transition)
        states = [self._state(grid, row) for row, grid in enumerate(grids, first + episode)]
        return Trajectory(states, self.actions[first:end].tolist(), bool(self.terminated[episode]))

    def head(self, count: int) -> Transitions:
        """The first `count` transitions."""
        kept = zip(self, count - self.starts[self.starts < count], strict=False)
        episodes = (episode.head(room) for episode, room in kept)
        return self if count >= len(self) else Transitions.of(episodes, self.vocabulary)

    def digest(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in self._arrays().values())).hexdigest()

    def save(self, path: str | Path) -> None:
        names = self.vocabulary.to_json()
        files.write_arrays(Path(path), "dataset", self._arrays(), {"names": names, "digest": self.digest()})

    @classmethod
    def load(cls, path: str | Path) -> Transitions:
        arrays, notes = files.read_arrays(Path(path), "dataset")
        data = cls(**arrays, vocabulary=Vocabulary.from_json(notes["names"]).joined(Vocabulary()))
        if data.digest() != notes["digest"]:
            raise StorageError(f"{path} is damaged: its checksum is wrong. Restore it from a copy.")
        return data

    def _arrays(self) -> files.Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "vocabulary"}

    def _edits(self, first: int, end: int) -> Any:
        return self.edits[slice(*np.searchsorted(self._edit_times, [first, end]))].tolist()

    @cached_property
    def _edit_times(self) -> NDArray[np.int64]:
        return self.edits[:, 0].astype(np.int64)

    def _state(self, grid: cells.Cells, row: int) -> State:
        x, y, heading = self.poses[row].tolist()
        return State(grid, x, y, heading, self.hands.item(row))
