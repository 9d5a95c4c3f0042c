"""Step 2 by a user's own solver. Its policy plays in the learned rules, and its successes teach the student."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from tqdm.auto import trange

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.mdp import MAX_PATH
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, Starts
from teduo_gym.agents.teduo.solvers.tabular import Paths
from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.datasets.exporting import to_d3rlpy
from teduo_gym.evaluation.players import Player, as_player
from teduo_gym.language.goals import Goal
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.runs import hindsight
from teduo_gym.world.rules import Rules
from teduo_gym.world.steps import Steps
from teduo_gym.world.traits import traits_of
from teduo_gym.wrappers.egocentric import EgocentricObservation

log = logging.getLogger(__name__)

PATIENCE = 8  # steps in a row that change nothing


@dataclass(frozen=True, eq=False)
class Problem:
    """All that step 2 may use."""

    data: Transitions
    labels: Labels
    rules: Rules
    reader: GoalReader
    seed: int

    def dataset(
        self,
        episodes: int = hindsight.EPISODES,
        horizon: int | None = hindsight.HORIZON,
        failures: float = hindsight.FAILURES,
    ) -> Any:
        """The labelled data for d3rlpy, as `teduo_gym.hindsight_dataset` makes them."""
        steps = Steps.of(self.data)
        cut = hindsight.cut_episodes(steps, self.labels, self.rules, episodes, failures, horizon, self.seed)
        return to_d3rlpy(cut, partial(hindsight.egocentric_rows, self.labels, traits_of(self.rules)))

    def wrap(self, env: gym.Env) -> gym.Env:
        """Gives `dataset`'s observations, for `D3RLPyPolicy(algorithm, problem.wrap)`."""
        return EgocentricObservation(env, self.reader, self.rules)


class Solver(Protocol):
    """A plain function is taken for `solve`."""

    def solve(self, problem: Problem, /) -> Any:
        """A policy for the training goals, or a function `(obs, goal) -> action`. It is shown the whole grid."""


def demonstrate(
    solve: Callable[[Problem], Any], problem: Problem, count: int, progress: bool = False
) -> tuple[Transitions, Paths]:
    """The successes among `count` imagined episodes, and where each lies in them."""
    labels, rng = problem.labels, np.random.default_rng([problem.seed, 2])
    texts = {labels.clauses[number]: text for text, number in labels.simple.items()}
    if not texts:
        raise ConfigError("A solver of your own needs training goals of one clause. Add some to --goals.")
    player, starts = as_player(solve(problem)), Starts(problem.data, list(texts), traits_of(problem.rules))
    clauses, successes = [], []
    for _ in trange(count, desc="solve", disable=not progress):
        if not (start := next(starts.draw(rng), None)):
            raise NothingToLearn
        clause, state = start
        following = Progress(Goal(((clause,),)), state, labels.by_clause)
        if played := _success(player, texts[clause], following, problem.rules, rng):
            clauses.append(labels.clauses.index(clause))
            successes.append(played)
    if not successes:
        raise ConfigError(
            f"The solver's policy reached its goal in none of {count:,} imagined episodes, so there is nothing to "
            "fine-tune on. Train it for longer, or on more transitions."
        )
    log.info("The solver's policy reached its goal in %d of %d imagined episodes.", len(successes), count)
    played_all = Transitions.of(successes, problem.data.vocabulary)
    return played_all, Paths(np.array(clauses), played_all.starts, np.arange(len(played_all), dtype=np.int32))


def _success(
    player: Player, text: str, progress: Progress, rules: Rules, rng: np.random.Generator
) -> Trajectory | None:
    """Steps that change nothing are left out. One that the rules do not know ends the episode."""
    states, actions, idle = [progress.state], list[int](), 0
    player.start(0, int(rng.integers(2**31)), None)
    for _ in range(min(MAX_PATH, progress.state.grid.size)):
        action = int(player.act([0], [states[-1].observation(text)], [text])[0])
        if action not in range(len(cells.ACTIONS)):
            raise ConfigError(
                f"The solver's policy plays {action}. MiniGrid's actions are 0 to {cells.DONE}."
            )
        state, ended = (states[-1], False) if action == cells.DONE else rules.step(states[-1], action, rng)
        if state is None or idle == PATIENCE:
            return None
        idle = idle + 1 if state.same_as(states[-1]) else 0
        if not idle:
            states.append(state)
            actions.append(action)
            if progress.advance(state):
                return Trajectory(states, actions, terminated=True)
        if ended:
            return None
    return None
