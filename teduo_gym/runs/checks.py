"""Settings checked against their declared types and bounds, wherever they come from."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from teduo_gym.core.errors import ConfigError

MAY_BE_ZERO = (
    "seed",
    "layers",
    "width",
    "explore",
    "random",
    "student_share",
    "partial_share",
    "reworded_share",
    "lora_dropout",
    "questions",
)
SHARES = ("explore", "random", "student_share", "partial_share", "reworded_share", "lora_dropout", "warmup")


def checked(options: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` for fields of the dataclass `options`, in the form that JSON keeps.

    Numbers must be above 0, but for `MAY_BE_ZERO`, and `SHARES` must be at most 1.
    """
    hints = get_type_hints(options)
    return {
        name: None if value is None else _checked(name, value, hints[name]) for name, value in values.items()
    }


def check_names(names: Mapping[str, Any], known: Mapping[str, Any], source: Path) -> None:
    for name in names.keys() - known.keys():
        close = get_close_matches(name, known, 1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"The settings are: {', '.join(known)}."
        raise ConfigError(f"{source} has the key {name!r}, which is no setting. {remedy}")


def _checked(name: str, value: Any, hint: Any) -> Any:
    kind = get_args(hint)[0] if NoneType in get_args(hint) else hint
    if get_origin(kind) is Literal:
        fits, wanted = value in get_args(kind), " or ".join(get_args(kind))
    elif get_origin(kind) is tuple:
        value = [value] if isinstance(value, str) else list(value) if isinstance(value, tuple) else value
        fits, wanted = isinstance(value, list) and all(isinstance(each, str) for each in value), "names"
    elif kind in (str, Path):
        value = str(value) if isinstance(value, Path) else value
        fits, wanted = isinstance(value, str) and value != "", "a name or a path"
    elif kind is bool:
        fits, wanted = isinstance(value, bool), "true or false"
    else:
        zero, most = name in MAY_BE_ZERO, 1 if name in SHARES else math.inf
        is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
        fits = is_number and (value > 0 or (zero and value == 0)) and value <= most and math.isfinite(value)
        wanted = f"a {'whole ' * (kind is int)}number {'of 0 or more' if zero else 'above 0'}"
        wanted += ", and at most 1" if name in SHARES else ""
        value = kind(value) if fits else value
    if not fits:
        raise ConfigError(f"--{name.replace('_', '-')} is {value!r}. Give {wanted}.")
    return value
