"""Scores kept in a store. They are reused only while the env would still give them."""

from collections.abc import Callable, Iterator
from typing import Any

from teduo_gym.core.cells import DONE
from teduo_gym.envs.registry import find_spec, make_env, split_of
from teduo_gym.evaluation.harness import evaluate
from teduo_gym.evaluation.report import Record, Report
from teduo_gym.runs.store import Step, Store


def scored(store: Store, step: Step, policy: Callable[[], Any], env: str, **how: Any) -> Report:
    """The report in the step's one output. `policy` is called only if it must play. `how` goes to `evaluate`."""
    (path,) = step.outputs
    store.make(
        step,
        lambda: evaluate(policy(), env, **how).save(path),
        holds=lambda: still_holds(Report.load(path), env, **how),
    )
    return Report.load(path)


def still_holds(report: Report, env_id: str, **how: Any) -> bool:
    """Whether the recorded actions end as they did. A user's success check is code, so only playing can tell."""
    env = make_env(find_spec(env_id))
    if type(env.unwrapped).__module__.startswith(("minigrid.", "teduo_gym.")) and not split_of(env).success:
        return True
    how |= {"workers": 1, "progress": False}
    again = evaluate(_Replay(report), env_id, **how)
    return len(report.records) == len(again.records) and all(map(_alike, report.records, again.records))


def _alike(then: Record, now: Record) -> bool:
    """A policy that gave up played no whole episode. Format 1 kept no rewards."""
    ends_alike = (then.success, then.actions) == (now.success, now.actions) and then.reward in (
        None,
        now.reward,
    )
    return then.goal == now.goal and (ends_alike or then.refusal is not None)


class _Replay:
    """The harness plays such a policy one episode at a time, in the order of the report."""

    def __init__(self, report: Report) -> None:
        self._episodes = (record.actions for record in report.records)
        self._actions: Iterator[str] = iter("")

    def reset(self, seed: int) -> None:
        self._actions = iter(next(self._episodes, ""))

    def predict(self, obs: Any, goal: str) -> int:
        return int(next(self._actions, DONE))
