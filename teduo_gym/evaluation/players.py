"""Whatever is to be scored, behind the two calls that the harness makes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from teduo_gym.agents.loading import find_agent, load, parts_in
from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.policy import Policy
from teduo_gym.core.state import Observation
from teduo_gym.envs.bot import Bot
from teduo_gym.language.own_reader import load_reader
from teduo_gym.models import vllm


class Player(Protocol):
    seats: int  # how many episodes it can play at once

    def start(self, seat: int, seed: int, level: Any) -> None: ...

    def act(
        self, seats: Sequence[int], observations: Sequence[Observation], goals: Sequence[str]
    ) -> Sequence[int]: ...


def as_player(policy: Any) -> Player:
    if isinstance(policy, str | Path):
        return _BotPlayer() if policy == "bot" else _PolicyPlayer(load(policy))
    if isinstance(policy, Policy):
        return _PolicyPlayer(policy)
    if hasattr(policy, "predict") or callable(policy):
        return _FunctionPlayer(policy)
    raise ConfigError(
        f"Cannot score a {type(policy).__name__}. Pass a policy, its name, or a function (obs, goal) -> action."
    )


def starts_an_engine(source: str | Path) -> bool:
    """Whether a saved agent's model or reader is one that each process would start in vLLM for itself."""
    if source in ("bot", "random"):
        return False
    folder = find_agent(source)
    if own := parts_in(folder):
        raise ConfigError(
            f"{folder} has its own {' and '.join(own)}, which workers cannot load. Score it with one worker."
        )
    model, reader = files.read_json(folder / "agent.json", "agent").get("model"), folder / "reader.json"
    names = model, reader.exists() and load_reader(reader).name
    return any(str(name).startswith(vllm.PREFIX) for name in names)


class _PolicyPlayer:
    seats = 256

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def start(self, seat: int, seed: int, level: Any) -> None:
        self._policy.reset(seed, env=seat)

    def act(
        self, seats: Sequence[int], observations: Sequence[Observation], goals: Sequence[str]
    ) -> Sequence[int]:
        return self._policy.predict_batch(observations, goals, seats).tolist()


class _FunctionPlayer:
    """A function, or any object with `predict`. It may keep state, so it plays one episode at a time."""

    seats = 1

    def __init__(self, policy: Any) -> None:
        self._predict, self._reset = getattr(policy, "predict", policy), getattr(policy, "reset", None)

    def start(self, seat: int, seed: int, level: Any) -> None:
        if self._reset:
            self._reset(seed=seed)

    def act(
        self, seats: Sequence[int], observations: Sequence[Observation], goals: Sequence[str]
    ) -> Sequence[int]:
        return [self._predict(observations[0], goals[0])]


class _BotPlayer:
    """The one player that is shown the simulator."""

    seats = 1

    def start(self, seat: int, seed: int, level: Any) -> None:
        if not Bot.can_run(level):
            raise ConfigError(f"The bot cannot play {type(level).__name__}. Score it on a BabyAI level.")
        self._bot = Bot(level)

    def act(
        self, seats: Sequence[int], observations: Sequence[Observation], goals: Sequence[str]
    ) -> Sequence[int]:
        return [self._bot.act()]
