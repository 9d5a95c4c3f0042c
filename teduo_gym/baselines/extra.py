"""Importing the optional libraries: quietly, and with the install command if one is missing."""

import contextlib
import io
from importlib import import_module
from typing import Any

from teduo_gym.core.errors import TeduoError


def require(module: str) -> Any:
    """A module of d3rlpy, Stable-Baselines3 or matplotlib."""
    try:
        # d3rlpy and SB3 import the old `gym` package, which prints a notice that is no use to our users.
        with contextlib.redirect_stderr(io.StringIO()):
            return import_module(module)
    except ImportError as error:
        raise TeduoError(
            f"Cannot import {module} ({error}). It comes with the baselines extra: "
            'run pip install ".[baselines]" in a clone of teduo-gym.'
        ) from error
