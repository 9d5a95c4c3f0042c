"""Users' goal lists: one goal on each line."""

from collections.abc import Mapping
from pathlib import Path

from teduo_gym.core.errors import ConfigError, GoalError
from teduo_gym.language.goals import Goal
from teduo_gym.language.reader import GoalReader

MAX_GOALS = 100_000
MAX_FILE_BYTES = 64 << 20
SHOWN = 30


def read_goal_file(path: Path) -> dict[str, int]:
    """Each distinct goal, with case and spacing evened out, and the line that it first stands on."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is too large for a goal list. Give at most {MAX_GOALS:,} goals.")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise ConfigError(f"Cannot read the goals in {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(
            f"{path} is not UTF-8 text. Save it as UTF-8, with one goal on each line."
        ) from error
    goals: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if goal := " ".join(line.lower().split()):
            goals.setdefault(goal, number)
    if not 0 < len(goals) <= MAX_GOALS:
        raise ConfigError(
            f"{path} holds {len(goals):,} goals. Give from 1 to {MAX_GOALS:,}, one on each line."
        )
    return goals


def read_goals(reader: GoalReader, goals: Mapping[str, int | None]) -> dict[str, Goal]:
    """Read every goal, or list all that cannot be read, by line where they have one."""
    read, faults = {}, []
    for text, line in goals.items():
        try:
            read[text] = reader.read(text)
        except GoalError as error:
            faults.append(f"  line {line}: {error}" if line else f"  {error}")
    if faults:
        more = [f"  and {len(faults) - SHOWN} more"] if len(faults) > SHOWN else []
        head = (
            f"{len(faults)} of {len(goals)} goals cannot be read. Reword them, or leave them out of --goals:"
        )
        raise GoalError("\n".join([head, *faults[:SHOWN], *more]))
    return read
