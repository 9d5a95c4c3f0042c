"""Open a dataset: ours, a Minari id or folder, or plain (x, a, x′) arrays."""

import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from teduo_gym.core.errors import StorageError
from teduo_gym.core.extras import require
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.datasets.recovery import checked_images, to_trajectory


def open_dataset(source: str | Path) -> Transitions:
    """Rewards and missions in the source are never read."""
    path = Path(source).expanduser()
    if (path / "data.safetensors").is_file():
        return Transitions.load(path / "data.safetensors")
    if path.is_file():
        return _from_npz(path) if path.suffix.lower() == ".npz" else Transitions.load(path)
    by_id = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser() / source
    for folder in (path / "data", path, by_id / "data"):
        if (folder / "metadata.json").is_file():
            return _from_minari_folder(folder)
    raise StorageError(
        f"There is no dataset at {str(source)!r}. Give one of our files, a run's folder, an .npz file, or a "
        "Minari folder or id. Fetch a public Minari set first with: minari download ID"
    )


def from_minari(dataset: Any) -> Transitions:
    """From a live `minari.MinariDataset`."""
    return Transitions.of(
        to_trajectory(episode.observations, episode.actions, bool(episode.terminations[-1]))
        for episode in dataset.iterate_episodes()
        if len(episode.actions)
    )


def from_arrays(x: Any, a: Any, x_next: Any, terminated: Any = None) -> Transitions:
    """From one row for each transition: `FullyObsWrapper` images, or dicts of stacked `FullObservation`s.

    An episode ends wherever `x_next` is not the following `x`. Without `terminated`, every end counts as one.
    """
    whole = isinstance(x, Mapping) and "grid" in x
    before, after = (dict(side) if whole else {"image": checked_images(side)} for side in (x, x_next))
    ends = np.zeros(len(a), bool) if terminated is None else np.ravel(terminated).astype(bool)
    if len({len(a), len(ends), *map(len, before.values()), *map(len, after.values())}) > 1 or not len(a):
        raise StorageError(
            "x, a, x_next and terminated must have one row for each transition. Check their lengths."
        )
    if any(np.shape(before[key]) != np.shape(after.get(key, ())) for key in before):
        raise StorageError("x and x_next differ in shape. Record both in the same way.")
    breaks = ends[:-1].copy()
    for key in before:
        breaks |= (before[key][1:] != after[key][:-1]).any(axis=tuple(range(1, np.ndim(before[key]))))
    if not whole and len(a) > 20 and breaks.mean() > 0.8:
        raise StorageError(
            "These transitions are not in the order played, so the carried object cannot be recovered. "
            "Keep them in order, or record through teduo_gym.wrappers.FullObservation."
        )

    def episodes() -> Iterator[Trajectory]:
        for first, end in pairwise([0, *np.flatnonzero(breaks) + 1, len(a)]):
            seen = {
                key: np.concatenate([before[key][first:end], after[key][end - 1 : end]]) for key in before
            }
            yield to_trajectory(seen, a[first:end], terminated is None or bool(ends[end - 1]))

    return Transitions.of(episodes())


def _from_npz(path: Path) -> Transitions:
    try:
        with np.load(path, allow_pickle=False) as stored:
            arrays = {name: stored[name] for name in ("x", "a", "x_next", "terminated") if name in stored}
            found = list(stored)
    except (OSError, ValueError, EOFError, TypeError, BadZipFile) as error:
        raise StorageError(
            f"Cannot read {path}: {error}. Save plain numeric arrays with numpy.savez."
        ) from error
    if not {"x", "a", "x_next"} <= set(arrays):
        raise StorageError(f"{path} holds {found}. Save it as numpy.savez(path, x=..., a=..., x_next=...).")
    return from_arrays(**arrays)


def _from_minari_folder(folder: Path) -> Transitions:
    minari = require("minari", "minari")
    try:
        return from_minari(minari.MinariDataset(folder))
    except (OSError, ValueError, KeyError, ImportError) as error:
        raise StorageError(f"Minari cannot read {folder}: {error}. Download or record it again.") from error
