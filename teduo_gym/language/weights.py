"""The reader's weights on disk: small integers, with a scale for each run of 32."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from teduo_gym.core import files

FORMAT = "reader weights"
RUN = 32


def save(path: Path, arrays: files.Arrays, notes: Mapping[str, Any], bits: Literal[4, 8] = 8) -> None:
    stored: files.Arrays = {}
    for name, array in arrays.items():
        if array.size < 128 * RUN or array.shape[-1] % RUN:
            stored[name] = array.astype(np.float32)
            continue
        runs, half = array.reshape(*array.shape[:-1], -1, RUN), 1 << bits - 1
        peak = np.take_along_axis(runs, np.abs(runs).argmax(-1, keepdims=True), -1)
        scale = (peak / -half).astype(np.float16)
        steps = np.round(runs / np.where(scale == 0, 1, scale))
        levels = (steps.clip(-half, half - 1) + half).astype(np.uint8)
        stored[name] = levels[..., : RUN // 2] << 4 | levels[..., RUN // 2 :] if bits == 4 else levels
        stored[f"{name}/scale"] = scale
    files.write_arrays(path, FORMAT, stored, {**notes, "bits": bits})


def load(path: Path) -> tuple[files.Arrays, dict[str, Any]]:
    stored, notes = files.read_arrays(path, FORMAT)
    arrays = {name: array for name, array in stored.items() if not name.endswith("/scale")}
    for name, levels in arrays.items():
        if (scale := stored.get(f"{name}/scale")) is not None:
            runs = np.concatenate([levels >> 4, levels & 15], -1) if notes["bits"] == 4 else levels
            values = runs.astype(np.float32)
            values -= 1 << notes["bits"] - 1
            values *= scale.astype(np.float32)
            arrays[name] = values.reshape(*runs.shape[:-2], -1)
    return arrays, notes
