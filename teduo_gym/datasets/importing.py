"""Open a dataset: ours, a Minari id or folder, or plain (x, a, x′) arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from safetensors import SafetensorError

from teduo_gym.core.errors import ObservationError, StorageError
from teduo_gym.core.extras import require
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets.episodes import episodes_of
from teduo_gym.datasets.frames import Frames, not_a_grid
from teduo_gym.datasets.logs import Log, as_actions
from teduo_gym.datasets.views import episodes_of_views

COLUMNS = ("x", "a", "x_next", "terminated", "truncated")
FORMS = "Give one of our files, a run's folder, an .npz file, or a Minari folder or id."
BATCH_ROWS = 20_000
MINARIS_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, AssertionError, RuntimeError)


def open_dataset(source: str | Path) -> Transitions:
    """Rewards and missions in the source are never read."""
    path = Path(source).expanduser()
    if (path / "data.safetensors").is_file():
        return Transitions.load(path / "data.safetensors")
    if path.is_file():
        return _from_npz(path) if path.suffix.lower() == ".npz" else _from_our_file(path)
    by_id = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser() / source
    for folder in (path / "data", path, by_id / "data"):
        if (folder / "metadata.json").is_file():
            return _from_minari_folder(folder)
    raise StorageError(
        f"There is no dataset at {str(source)!r}. {FORMS} Fetch a public Minari set first with: minari download ID"
    )


def from_minari(dataset: Any) -> Transitions:
    """From a live `minari.MinariDataset`."""
    return _from_logs(_minari_logs(dataset))


def from_arrays(x: Any, a: Any, x_next: Any, terminated: Any = None, truncated: Any = None) -> Transitions:
    """From one row for each transition: stacked images, partial or whole, or dicts of stacked observations.

    Rows may be missing, and may come from a vector env that resets by itself. Without `terminated`, every
    episode's end counts as a termination, unless `truncated` marks it.
    """
    if not np.size(a):
        raise StorageError("There are no transitions: the arrays have no rows. Record at least one step.")
    before, after = Frames.of(x), Frames.of(x_next)
    actions = as_actions(a, len(before))
    stopped, cut = (
        np.zeros(len(actions), bool) if flags is None else np.ravel(flags).astype(bool)
        for flags in (terminated, truncated)
    )
    if len(set(map(len, (before, actions, after, stopped, cut)))) > 1:
        raise StorageError(
            "x, a, x_next and terminated must have one row for each transition. Check their lengths."
        )
    if before.form != after.form:
        raise StorageError("x and x_next differ in shape. Record both in the same way.")
    log = Log(before, actions, after, None if terminated is None else stopped, stopped | cut)
    return _from_logs(iter([log]))


def _from_logs(logs: Iterator[Log]) -> Transitions:
    first = list(islice(logs, 1))
    if first and first[0].before.is_partial:
        return Transitions.of(episodes_of_views(chain(first, logs)))
    return Transitions.of(episode for log in chain(first, logs) for episode in episodes_of(log))


def _from_our_file(path: Path) -> Transitions:
    """Ours may have any name. One that is neither named nor made like ours is not called damaged."""
    try:
        return Transitions.load(path)
    except StorageError as error:
        if path.suffix != ".safetensors" and isinstance(error.__cause__, SafetensorError):
            raise StorageError(f"{path} is in no format that can be imported. {FORMS}") from error
        raise


def _from_npz(path: Path) -> Transitions:
    try:
        with np.load(path, allow_pickle=False) as stored:
            arrays: dict[str, Any] = {name: stored[name] for name in COLUMNS if name in stored}
            found = list(stored)
            if {"x", "x_next", "direction", "direction_next"} <= set(found):
                arrays["x"] = {"image": arrays["x"], "direction": stored["direction"]}
                arrays["x_next"] = {"image": arrays["x_next"], "direction": stored["direction_next"]}
    except EOFError:
        arrays, found = {}, []
    except (OSError, ValueError, TypeError, BadZipFile) as error:
        raise StorageError(
            f"{path} is cut short, or holds more than plain numeric arrays. Save those with numpy.savez."
        ) from error
    if not set(COLUMNS[:3]) <= set(arrays):
        raise StorageError(
            f"{path} {f'holds {found}' if found else 'is empty'}. "
            "Save it as numpy.savez(path, x=..., a=..., x_next=...)."
        )
    return from_arrays(**arrays)


def _minari_logs(dataset: Any) -> Iterator[Log]:
    """Whole episodes, in batches that are large enough to check and small enough to hold."""
    batch: list[tuple[Frames, np.ndarray, bool]] = []
    rows = 0
    for episode in dataset.iterate_episodes():
        if not len(episode.actions):
            continue
        frames, actions = Frames.of(episode.observations), as_actions(episode.actions, len(episode.actions))
        if len(frames) != len(actions) + 1:
            raise StorageError(
                f"An episode has {len(actions)} actions and {len(frames)} observations. "
                "Keep one more observation than actions."
            )
        batch.append((frames, actions, bool(episode.terminations[-1])))
        if (rows := rows + len(actions)) >= BATCH_ROWS:
            yield _as_log(batch)
            batch, rows = [], 0
    if batch:
        yield _as_log(batch)


def _as_log(episodes: list[tuple[Frames, np.ndarray, bool]]) -> Log:
    frames, actions, terminations = zip(*episodes, strict=True)
    last = np.cumsum([len(own) for own in actions]) - 1
    terminated, ended = np.zeros((2, last[-1] + 1), bool)
    terminated[last], ended[last] = terminations, True
    before, after = (Frames.join([own[rows] for own in frames]) for rows in (slice(-1), slice(1, None)))
    return Log(before, np.concatenate(actions), after, terminated, ended)


def _from_minari_folder(folder: Path) -> Transitions:
    minari = require("minari", "minari")
    storage = minari.dataset.minari_storage
    try:
        metadata = storage.MinariStorage.read_raw_metadata(folder)
        if not all(isinstance(metadata.get(space), str) for space in ("observation_space", "action_space")):
            raise StorageError(
                f"{folder} does not state its spaces, so Minari would run the code that it names to find them. "
                "If you trust its author, save a copy with "
                "teduo_gym.datasets.from_minari(minari.MinariDataset(FOLDER)).save(FILE), and give that file."
            )
        require("h5py" if metadata["data_format"] == "hdf5" else "pyarrow", "minari")
        dataset = minari.MinariDataset(folder)
        spaces = _leaves((dataset.observation_space, dataset.action_space))
        if dataset.storage.jpeg_encoding and any(map(storage.is_image_space, spaces)):
            raise not_a_grid()  # before Pillow, which hands some formats to other programs, opens the bytes
        return from_minari(dataset)
    except ObservationError:
        raise
    except MINARIS_ERRORS as error:
        raise StorageError(f"Minari cannot read {folder}: {error}. Download or record it again.") from error


def _leaves(spaces: Iterable[Any]) -> Iterator[Any]:
    for space in spaces:
        parts = space.values() if isinstance(space, Mapping) else getattr(space, "spaces", None)
        yield from [space] if parts is None else _leaves(parts)
