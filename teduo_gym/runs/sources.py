"""What a run takes from outside its folder, described so that a change shows: the env, a dataset, a model."""

import hashlib
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from teduo_gym.core import parts
from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets import open_dataset
from teduo_gym.envs.registry import find_spec, make_env, split_of
from teduo_gym.models import vllm
from teduo_gym.runs.config import Config

PROBED_LAYOUTS, PROBED_STEPS = 6, 40  # in each of an env's sets of layouts
TAIL_BYTES = 1 << 20  # of each of a model's files, since reading a large model whole would take minutes


def check_named(env_ids: Sequence[str], named: Collection[str] | None) -> None:
    """Importing a module runs it, and anyone can write a config. So only the user can name one."""
    for env_id in env_ids:
        module = env_id.rpartition(":")[0]
        if module and module not in sys.modules and env_id not in (named or ()):
            raise ConfigError(
                f"The stored settings name the module {module!r}, which is imported only if you name it too. "
                f"If you trust it, add: --env {' '.join(env_ids)}"
            )


def imported(config: Config) -> Transitions:
    data = open_dataset(config["collect"]["dataset"])
    return data.head(config["collect"]["transitions"] or len(data))


def described(config: Config, dataset: Transitions | None) -> Config:
    """The config as the store compares it: by what its names stand for, wherever that can be told."""
    collect, label, finetune = (dict(config[stage]) for stage in ("collect", "label", "finetune"))
    collect["env"] = [env_id.rpartition(":")[2] for env_id in collect["env"]]
    if collect["dataset"] and dataset:
        collect["dataset"] = f"{len(dataset):,} transitions ({dataset.digest()[:12]})"
    elif collect["dataset"]:
        del collect["dataset"]
    if label["goals"]:
        label["goals"] = f"a list of {len(label['goals']):,} ({_digest(*label['goals'])})"
    for group, name in ((label, "reader"), (finetune, "model")):
        if (folder := Path(group[name].removeprefix(vllm.PREFIX))).is_absolute() and folder.is_dir():
            group[f"the {name}'s files"] = _digest(*map(_tail, sorted(folder.glob("[!.]*.*"))))
    return config | {"collect": collect, "label": label, "finetune": finetune}


def with_code(config: Config, given: parts.Parts) -> Config:
    """Each part that the user has given, with a digest of its source, so that an edit shows."""
    digests = {role: parts.code_digest(part, role) for role, part in given.items()}
    return {
        stage: group | {f"the {role}'s code": digests[role] for role in group if digests.get(role)}
        for stage, group in config.items()
    }


def of_envs(env_ids: Iterable[str]) -> dict[str, str]:
    """Ours are left out: they change only with a release, which must still open the runs before it."""
    found: dict[str, str] = {}
    for env_id in dict.fromkeys(env_ids):
        if not (name := env_id.rpartition(":")[2]).startswith("Teduo/"):
            first, second = _of_env(env_id), _of_env(env_id)  # what is not seeded cannot be compared
            found |= {f"the {part} of {name}": first[part] for part in first if first[part] == second[part]}
    return found


def _of_env(env_id: str) -> dict[str, str]:
    env = make_env(find_spec(env_id))
    split, rng = split_of(env), np.random.default_rng(0)
    level: Any = env.unwrapped
    starts, steps = [], []
    for layouts in split.layouts.values():
        for layout in layouts[:PROBED_LAYOUTS]:
            level.reset(seed=int(layout))
            starts.append((len(layouts), _state(level), level.mission, int(level.max_steps)))
            for action in rng.integers(level.action_space.n, size=PROBED_STEPS).tolist():
                if any(level.step(action)[2:4]):
                    break
            steps.append(_state(level))
    goals = [(name, task.text, task.meaning, task.kind) for name in split.goals for task in split.goals[name]]
    return {
        "layouts": f"{level.width}×{level.height} ({_digest(*starts)})",
        "goals": f"a list of {len(goals):,} ({_digest(*goals)})",
        "behaviour": _digest(*steps),
    }


def _state(level: Any) -> tuple[bytes, list[int]]:
    return level.grid.encode().tobytes(), [*map(int, level.agent_pos), int(level.agent_dir)]


def _tail(path: Path) -> bytes:
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            return file.read()
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
