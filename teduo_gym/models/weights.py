"""Keep transformers to a model's safetensors. A folder has several ways to send it to a pickle instead."""

import json
import os
from pathlib import Path
from typing import Any

from teduo_gym.core.errors import ModelError

# Or transformers would ask a service on the Hub to convert a model that has only pickles.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

INDEX = "model.safetensors.index.json"


def check_weights(name: str, **where: bool) -> None:
    if _read(name, "adapter_config.json", where):
        raise ModelError(
            f"{name!r} is an adapter, which names another model to load. Merge it into that model, "
            "with peft's merge_and_unload, and give the folder that save_pretrained then writes."
        )
    first = _read(name, "config.json", where).get("transformers_weights") or INDEX
    named = _read(name, first, where).get("weight_map", {}).values() if first.endswith(".json") else [first]
    pickled = not any(Path(name).glob("*.safetensors")) and any(Path(name).glob("pytorch_model*.bin"))
    if pickled or not all(file.endswith(".safetensors") for file in named):
        raise ModelError(
            f"{name!r} keeps its weights as a pickle, which can run code. If you trust it, load it with "
            "transformers yourself, and give the folder that save_pretrained then writes."
        )


def _read(name: str, file: str, where: dict[str, bool]) -> Any:
    from transformers.utils import cached_file

    path = cached_file(name, file, _raise_exceptions_for_missing_entries=False, **where)
    return json.loads(Path(path).read_bytes()) if path else {}
