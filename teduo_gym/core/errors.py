"""The errors that users are meant to see. Each message names the cause and the remedy."""


class TeduoError(Exception):
    """Base of our errors. The command line prints these without a traceback."""


class GoalError(TeduoError, ValueError):
    """The goal is empty, or cannot be read or represented."""


class ObservationError(TeduoError, ValueError):
    """The observation is not one of MiniGrid's, or not one that the agent was trained for."""


class ConfigError(TeduoError, ValueError):
    """An option has a value that cannot work."""


class StorageError(TeduoError):
    """A dataset, run or agent cannot be read or written."""


class ModelError(TeduoError):
    """A language model cannot be loaded or reached."""


def check_at_least(options: object, **bounds: int) -> None:
    """Refuse a command's options if one that is given lies below its bound."""
    for name, bound in bounds.items():
        if (value := getattr(options, name)) is not None and value < bound:
            raise ConfigError(f"--{name.replace('_', '-')} is {value}. Give at least {bound}.")


def first_line(error: Exception) -> str:
    """Of another library's message, to quote in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
