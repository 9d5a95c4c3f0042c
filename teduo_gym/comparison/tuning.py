"""Training a baseline by the clock, with a small search on validation episodes."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from teduo_gym.baselines.neural import Learner, NeuralPolicy
from teduo_gym.core.views import ViewName
from teduo_gym.envs.registry import find_spec, make_env, split_of
from teduo_gym.evaluation.harness import evaluate

TRIAL_SHARE = 0.05  # of the training time, for each candidate
VALIDATION_STEPS = 200  # short, since it is the failures that take the time

Settings = Mapping[str, Any]


@dataclass
class _Candidate:
    settings: Settings
    learner: Learner
    seconds: float = 0.0

    def train(self, share: float, budget: float) -> None:
        while self.seconds < share * budget:
            start = time.perf_counter()
            self.learner.step(self.seconds / budget)
            self.seconds += time.perf_counter() - start


def tune(
    make: Callable[..., Learner],
    candidates: Sequence[Settings],
    env: str,
    seconds: float,
    episodes: int,
    view: ViewName = "full",
) -> tuple[NeuralPolicy, dict[str, Any]]:
    """The best policy, and an account of the search.

    Each candidate trains for a twentieth of `seconds`. The best goes on until it alone has had them all,
    and keeps its half-way weights if those validate better. Validation is not counted as training.
    """
    goals = "train" if "train" in split_of(make_env(find_spec(env))).goals else None
    looks = []

    def look(candidate: _Candidate, share: float) -> tuple[float, float]:
        candidate.train(share, seconds)
        policy = candidate.learner.policy
        score = evaluate(
            policy,
            env,
            view=view,
            episodes=episodes,
            layouts="validation",
            goals=goals,
            max_steps=VALIDATION_STEPS,
        ).score()
        account = {"seconds": candidate.seconds, "updates": candidate.learner.updates}
        looks.append({"settings": dict(candidate.settings), **account, "success": score.success.mean})
        return score.success.mean, -score.length.mean

    tried = [_Candidate(settings, _warmed(make(**settings))) for settings in candidates]
    best = max(tried, key=lambda candidate: look(candidate, TRIAL_SHARE))
    policy = best.learner.policy
    half_way, weights = look(best, 0.5), copy.deepcopy(policy.actor.state_dict())
    if look(best, 1.0) < half_way:
        policy.actor.load_state_dict(weights)
    searched = sum(candidate.seconds for candidate in tried if candidate is not best)
    return policy, {
        "seconds": best.seconds,
        "search_seconds": searched,
        "chosen": best.settings,
        "looks": looks,
    }


def _warmed(learner: Learner) -> Learner:
    """The first update compiles code and fills caches, which must not be charged to the first candidate."""
    learner.step(0.0)
    return learner
