"""The one scoring loop. Episodes depend on the env, the cell and the seed, never on the policy."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit
from tqdm.auto import tqdm

from teduo_gym.core import parallel
from teduo_gym.core.cells import ACTIONS
from teduo_gym.core.errors import ConfigError, GoalError
from teduo_gym.core.views import ViewName, check_view
from teduo_gym.envs.assign import OWN, PLAIN, Split
from teduo_gym.envs.bot import GaveUp
from teduo_gym.envs.registry import find_spec, make_env, split_of
from teduo_gym.envs.tasks import TILE
from teduo_gym.evaluation.players import Player, as_player, starts_an_engine
from teduo_gym.evaluation.report import Record, Report
from teduo_gym.wrappers.full import shows_grid
from teduo_gym.wrappers.moves import layers

log = logging.getLogger(__name__)

JOB_EPISODES = 100


class Trial(NamedTuple):
    seed: int
    options: dict[str, str]
    view: ViewName


def evaluate(
    policy: Any,
    env: str | gym.Env = "Teduo/Synth-v0",
    *,
    view: ViewName | None = None,
    episodes: int = 100,
    layouts: str | Sequence[str] | None = None,
    goals: str | Sequence[str] | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    workers: parallel.Workers = 1,
    progress: bool | str = False,
) -> Report:
    """Score a policy, a function `(obs, goal) -> action`, anything that `load` takes, or "bot".

    Each pairing of `layouts` and `goals` is a cell of `episodes` episodes, spread evenly over the kinds of
    goal. An env with goal lists defaults to train and test of both; any other to test layouts and its own
    missions. `goals="test-plain"` gives the episodes of reworded test goals, told in BabyAI's words. An
    episode ends at the env's own step limit, which may vary by mission, unless `max_steps` replaces it. A
    `GoalError` ends its episode, which counts as refused. `workers`, a count or a Ray address, needs the
    policy as a name or a folder.

    `env` is an id, or what `gym.make` returned. With `view="partial"` the policy is shown what a bare env gives,
    and goals that name a tile are left out. The default is "partial" for a bare env, and otherwise "full".
    """
    if view is None:
        view = "full" if isinstance(env, str) or shows_grid(env) else "partial"
    check_view(view)
    if episodes < 1 or seed < 0 or (max_steps is not None and max_steps < 1):
        raise ConfigError("episodes and max_steps must be at least 1, and seed at least 0.")
    if workers != 1 and not isinstance(policy, str | Path):
        raise ConfigError("Each worker loads the policy itself. Pass its name or folder, or use workers=1.")
    if isinstance(workers, int) and workers > 1 and starts_an_engine(policy):
        log.info("This agent uses vLLM, which takes most of a GPU, so it plays in one process.")
        workers = 1
    spec = find_spec(env, **(env_kwargs or {}))
    spec = replace(spec, max_episode_steps=None) if max_steps else spec
    trials = _trials(split_of(make_env(spec)), layouts, goals, episodes, seed, view)
    with parallel.pool(workers) as run:
        played: Iterator[Record]
        if workers == 1:
            played = _play(as_player(policy), spec, max_steps, trials)
        else:
            jobs = [trials[at : at + JOB_EPISODES] for at in range(0, len(trials), JOB_EPISODES)]
            played = chain.from_iterable(run(partial(_job, policy, spec, max_steps), jobs))
        title = progress if isinstance(progress, str) else "evaluate"
        records = {(r.seed, r.goals): r for r in tqdm(played, title, len(trials), disable=not progress)}
    return Report([records[trial.seed, trial.options["goals"]] for trial in trials])


def _trials(
    split: Split,
    layouts: str | Sequence[str] | None,
    goals: str | Sequence[str] | None,
    count: int,
    seed: int,
    view: ViewName,
) -> list[Trial]:
    usual = ["train", "test"] if split.goals else ["test"]
    layouts = [layouts] if isinstance(layouts, str) else layouts or usual
    goals = [goals] if isinstance(goals, str) else goals or list(split.goals) or [OWN]
    trials = []
    for cell in product(layouts, goals):
        kinds = list(dict.fromkeys(task.kind for task in split.wordings.get(cell[1], ())))
        if view == "partial" and TILE in kinds:
            kinds.remove(TILE)
            if not kinds:
                raise ConfigError(
                    f"All the {cell[1]} goals name a tile, which a partial view does not place. Use the full view."
                )
        name = repr((cell[0], cell[1].removesuffix(PLAIN)))
        seeds = np.random.default_rng([seed, zlib.crc32(name.encode())]).integers(2**53, size=count)
        for number, drawn in enumerate(seeds.tolist()):
            kind = {"kind": kinds[number % len(kinds)]} if kinds else {}
            trials.append(Trial(drawn, {"layouts": cell[0], "goals": cell[1], **kind}, view))
    return trials


def _job(source: str | Path, spec: EnvSpec, max_steps: int | None, trials: list[Trial]) -> list[Record]:
    return list(_play(as_player(source), spec, max_steps, trials))


def _play(player: Player, spec: EnvSpec, max_steps: int | None, trials: list[Trial]) -> Iterator[Record]:
    """Play many episodes side by side, and yield each as it ends."""
    envs = [make_env(spec) for _ in range(min(player.seats, len(trials)))]
    waiting, games = trials[::-1], dict[int, _Game]()
    while waiting or games:
        free = [seat for seat in range(len(envs)) if seat not in games][: len(waiting)]
        fresh = {seat: _Game(envs[seat], waiting.pop(), max_steps) for seat in free}
        _open(player, fresh)
        games |= fresh
        going = {seat: game for seat, game in games.items() if not game.over}
        try:
            _move(player, going)
        except (GoalError, GaveUp):  # nothing says whose, and the others' memories may have moved on
            for seat, game in going.items():
                games[seat] = _alone(player, seat, _Game(envs[seat], game.trial, max_steps))
        for seat in [seat for seat, game in games.items() if game.over]:
            yield games.pop(seat).record()


def _open(player: Player, games: Mapping[int, _Game]) -> None:
    """Play the first moves together or, if a goal is refused, each alone, so that it costs only its own episode."""
    for seat, game in games.items():
        # The policy's seed must not be the one that rebuilds the episode.
        player.start(seat, zlib.crc32(str(game.trial.seed).encode()), game.level)
    try:
        _move(player, games)
    except (GoalError, GaveUp):
        for seat, game in games.items():
            _open(player, {seat: game})


def _alone(player: Player, seat: int, game: _Game) -> _Game:
    """The game, played from its start to its end."""
    _open(player, {seat: game})
    while not game.over:
        _move(player, {seat: game})
    return game


def _move(player: Player, games: Mapping[int, _Game]) -> None:
    if not games:
        return
    observations = [game.shown() for game in games.values()]
    try:
        actions = player.act(list(games), observations, [game.info["goal"] for game in games.values()])
    except (GoalError, GaveUp) as error:
        if len(games) > 1:
            raise
        next(iter(games.values())).refusal = str(error) or type(error).__name__
    else:
        for game, action in zip(games.values(), actions, strict=True):
            game.step(action)


class _Game:
    def __init__(self, env: gym.Env, trial: Trial, max_steps: int | None) -> None:
        self.env, self.trial = env, trial
        self.obs, self.info = env.reset(seed=trial.seed, options=trial.options)
        self.level: Any = env.unwrapped
        if max_steps:
            self.level.set_wrapper_attr("max_steps", max_steps)
        limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, TimeLimit)]
        self.max_steps: int = min([self.level.get_wrapper_attr("max_steps"), *limits])
        self.actions: list[int] = []
        self.invalid, self.reward, self.success, self.ended = 0, 0.0, False, False
        self.refusal: str | None = None

    @property
    def over(self) -> bool:
        return self.ended or self.refusal is not None

    def shown(self) -> dict[str, Any]:
        """A copy, so that a policy which writes to its input cannot change how the step is judged."""
        if self.trial.view == "partial":
            return {**self.level.gen_obs(), "mission": self.info["goal"]}
        return {key: value.copy() for key, value in self.obs.items()}

    def step(self, action: Any) -> None:
        if np.size(action) != 1 or action not in range(len(ACTIONS)):
            raise ConfigError(
                f"The policy returned {action!r}. Return one integer from 0 to {len(ACTIONS) - 1}."
            )
        self.actions.append(int(np.ravel(action)[0]))
        obs, reward, terminated, truncated, info = self.env.step(self.actions[-1])
        self.reward += float(reward)
        self.success, self.ended = info["is_success"], terminated or truncated
        self.invalid += not self.success and all(obs[key].tobytes() == self.obs[key].tobytes() for key in obs)
        self.obs = obs

    def record(self) -> Record:
        return Record(
            layouts=self.trial.options["layouts"],
            goals=self.trial.options["goals"],
            **{key: self.info[key] for key in ("kind", "goal", "layout")},
            **self.trial._asdict(),
            success=self.success,
            length=len(self.actions) if self.success else self.max_steps,
            invalid=self.invalid,
            actions="".join(map(str, self.actions)),
            refusal=self.refusal,
            reward=self.reward,
        )
