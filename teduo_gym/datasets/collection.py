"""Collect unlabeled transitions (the paper's appendix B.1)."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from tqdm.auto import tqdm

from teduo_gym.core import parallel
from teduo_gym.core.belief import Forecast
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.core.views import ViewName, check_view
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.datasets.explorer import Experimenter, Wanderer
from teduo_gym.envs.assign import OWN
from teduo_gym.envs.bot import Bot, GaveUp
from teduo_gym.envs.registry import find_spec, make_env, split_of
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.mapping.maps import mapped
from teduo_gym.world.mapping.walks import Walk, Walker
from teduo_gym.world.rules import Rules
from teduo_gym.world.search import Search
from teduo_gym.world.steps import Steps
from teduo_gym.wrappers.partial import PartialObservation, view_of

log = logging.getLogger(__name__)

COLLECTORS = ("bot", "explore", "random")
MAX_EPISODE_STEPS = 500
ROUNDS = (0, 0.06, 0.2, 0.5, 1)  # the explorer learns the rules afresh at these shares of its work
SEARCH_STATES = 4000
JOB_STEPS = 1000  # fixed, so that the data do not depend on how many workers share the jobs


def collect(
    env: str | EnvSpec = "Teduo/Synth-v0",
    transitions: int = 100_000,
    *,
    mix: Mapping[str, float] | None = None,
    view: ViewName = "full",
    seed: int = 0,
    workers: parallel.Workers = 1,
    progress: bool = False,
) -> Transitions:
    """Exactly `transitions` steps in the env's training layouts.

    `mix` shares them among `bot` (BabyAI's bot pursuing hidden goals, the default), `explore` and `random`.
    Where the bot cannot run, `explore` takes its share. With `view="partial"` the explorer sees only that view,
    and the data hold only what it showed.
    """
    check_view(view)
    spec = find_spec(env) if isinstance(env, str) else env
    mix = dict(mix or {"bot": 1.0})
    if transitions < 1:
        raise ConfigError(f"Cannot collect {transitions} transitions. Ask for at least 1.")
    if set(mix) - set(COLLECTORS) or min(mix.values()) < 0 or not sum(mix.values()) > 0:
        raise ConfigError(f"Cannot collect with the mix {mix}. Give shares of 0 or more to {COLLECTORS}.")
    if not Bot.can_run(make_env(spec).unwrapped):
        mix["explore"] = mix.get("explore", 0) + mix.pop("bot", 0)
    shares = np.cumsum([0, *(mix.get(name, 0) for name in COLLECTORS)])
    quotas = np.diff(np.round(transitions * shares / shares[-1]).astype(int))
    jobs = [
        _Job(spec, view, name, min(JOB_STEPS, quota - done), (seed, number, done))
        for number, (name, quota) in enumerate(zip(COLLECTORS, quotas.tolist(), strict=True))
        for done in range(0, quota, JOB_STEPS)
    ]
    exploring = [job for job in jobs if job.collector == "explore"]
    cuts = sorted({math.ceil(share * len(exploring)) for share in ROUNDS})
    rounds = [exploring[first:end] for first, end in pairwise(cuts)] or [[]]
    rounds[0] = [job for job in jobs if job.collector != "explore"] + rounds[0]
    parts: list[Any] = []
    failures, names = 0, Vocabulary.of(make_env(spec))

    def gathered() -> Transitions:
        data = Transitions.of(mapped(parts)) if view == "partial" else Transitions.join(parts)
        return replace(data, vocabulary=names)

    with parallel.pool(workers) as run, tqdm(total=transitions, desc="collect", disable=not progress) as bar:
        for own in rounds:
            rules = learn_rules(Steps.of(gathered())) if parts else None
            for played, gave_up in run(partial(_Job.run, rules=rules), own):
                parts += played
                failures += gave_up
                bar.update(sum(map(len, played)))
    if failures:
        log.info("The bot gave up in %d episodes; the explorer finished them.", failures)
    return gathered()


@dataclass(frozen=True)
class _Job:
    spec: EnvSpec
    view: ViewName
    collector: str
    steps: int
    seed: tuple[int, ...]

    def run(self, rules: Rules | None) -> tuple[list[Transitions] | list[Walk], int]:
        """What was played, and in how many episodes the bot gave up."""
        env, rng = make_env(self.spec), np.random.default_rng(self.seed)
        # An env with a success check of its own may have no missions of its own to hide.
        options = {} if split_of(env).success else {"goals": OWN}
        if hasattr(env.unwrapped, "implicit_unlock"):
            env.unwrapped.implicit_unlock = True  # or a door would be unlocked only as an episode's last act
        if self.view == "partial":
            env = PartialObservation(env)
        episodes: list[Any] = []
        failures, left = count(), self.steps
        search, tried = rules and Search(rules, SEARCH_STATES), Counter[tuple]()
        while left:
            obs, _ = env.reset(seed=int(rng.integers(2**31)), options=options)
            explorer = Experimenter(search, tried, rng) if search else Wanderer(rng)
            act = self._actor(env.unwrapped, explorer, rng, failures)
            limit = min(left, MAX_EPISODE_STEPS)
            played = (
                _walk(env, obs, act, limit, rules)
                if self.view == "partial"
                else [_play(env, obs, act, limit)]
            )
            episodes += played
            left -= max(sum(len(episode.actions) for episode in played), 1)
        return episodes if self.view == "partial" else [Transitions.of(episodes)], next(failures)

    def _actor(
        self, level: Any, explorer: Wanderer | Experimenter, rng: np.random.Generator, failures: Iterator[int]
    ) -> Callable[[State], int]:
        if self.collector == "random":
            return lambda state: int(rng.integers(DONE))
        bot = Bot(level) if self.collector == "bot" else None

        def act(state: State) -> int:
            nonlocal bot
            try:
                return bot.act() if bot else explorer.act(state)
            except GaveUp:
                bot = None
                next(failures)
                return explorer.act(state)

        return act


def _play(env: gym.Env, obs: Any, act: Callable[[State], int], limit: int) -> Trajectory:
    actions: list[int] = []
    states, terminated, truncated = [State.from_observation(obs)], False, False
    while not (terminated or truncated or len(actions) == limit):
        actions.append(act(states[-1]))
        obs, _, terminated, truncated, _ = env.step(actions[-1])
        states.append(State.from_observation(obs))
    return Trajectory(states, actions, terminated)


def _walk(env: gym.Env, obs: Any, act: Callable[[State], int], limit: int, rules: Rules | None) -> list[Walk]:
    walker, terminated = Walker(view_of(obs)), False
    for _ in range(limit):
        action = act(walker.state)
        foreseen = [result.state for result in rules.results(walker.state, action)] if rules else []
        obs, _, terminated, truncated, _ = env.step(action)
        walker.step(action, view_of(obs), Forecast(foreseen) if foreseen else None)
        if terminated or truncated:
            break
    return list(filter(len, walker.walks(terminated)))
