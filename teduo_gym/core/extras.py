"""Optional dependencies."""

import contextlib
import io
from importlib import import_module
from typing import Any

from teduo_gym.core.errors import TeduoError


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of our extras, or say how to install it."""
    try:
        # d3rlpy and SB3 import the old `gym` package, which prints a notice that is no use to our users.
        with contextlib.redirect_stderr(io.StringIO()):
            return import_module(module)
    except ImportError as error:
        raise TeduoError(
            f"Cannot import {module} ({error}). It comes with the {extra} extra: "
            f'run pip install ".[{extra}]" in a clone of teduo-gym.'
        ) from error
