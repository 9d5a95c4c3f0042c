"""Step 1's labels against ground truth (the paper's Table D.5). Nothing here feeds back into learning."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj
from minigrid.envs.babyai.core import verifier

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.envs import tasks
from teduo_gym.envs.bot import checks_by_babyai
from teduo_gym.envs.registry import make_env, split_of
from teduo_gym.evaluation.report import Record, Report
from teduo_gym.language.progress import Progress
from teduo_gym.language.reader import GoalReader
from teduo_gym.world.steps import Steps

SAMPLE = 10_000


def label_quality(
    spec: EnvSpec, data: Transitions, labels: Labels, sample: int = SAMPLE
) -> list[dict[str, Any]]:
    """Precision and recall for each kind of goal, by BabyAI's verifier on the first `sample` transitions.

    Only single clauses without places have a truth that holds across a whole dataset; others are skipped.
    """
    env = make_env(spec)
    if not checks_by_babyai(env):
        return []
    level: Any = env.unwrapped
    level.gen_obs = dict  # nothing here looks at the partial view, which would take half of the time
    listed = {task.text: task for task in split_of(env).goals.get("train", ())}
    known = {text: listed.get(text) or tasks.Task.of(text) for text in labels.simple}
    instrs = {
        text: tasks.parse(task.meaning) for text, task in known.items() if task.kind in tasks.KINDS.values()
    }

    data = data.head(sample)
    truth: dict[str, list[int]] = defaultdict(list)
    for first, episode in zip(data.starts, data, strict=False):
        if episode.states[0].grid.shape == (level.width, level.height):
            env.reset(seed=0)
            for text, step in _successes(level, episode, instrs):
                truth[text].append(first + step)

    steps, counts = Steps.of(data), defaultdict[str, Counter[str]](Counter)
    replayed = np.repeat((data.shapes[data.layouts] == (level.width, level.height)).all(axis=1), data.lengths)
    for text in instrs:
        labelled = labels.rewards(steps, labels.simple[text]) & replayed
        right = int(labelled[truth[text]].sum())
        counts[known[text].kind].update(
            goals=1, true=len(truth[text]), labelled=int(labelled.sum()), right=right
        )
    return _rows(counts)


def episode_label_quality(
    spec: EnvSpec, reports: Iterable[Report], reader: GoalReader, labels: Labels
) -> list[dict[str, Any]]:
    """The same for any env, which can judge only an episode's own goal. Some of each report's are played again.

    A label is right if the env reports success at that step. If the env waits for `done`, only labels at or just
    before a `done` count.
    """
    env, counts = make_env(spec), defaultdict[str, Counter[str]](Counter)
    goals = defaultdict[str, set[str]](set)
    records = [record for report in reports for record in _sample(report.records)]
    last_actions = {record.actions[-1] for record in records if record.success}
    wants_done = last_actions == {str(cells.DONE)}
    for record in records:
        state = State.from_observation(env.reset(seed=record.seed, options=record.options)[0])
        labelled, actions = [], list(map(int, record.actions))
        with suppress(GoalError):  # a goal that cannot be read gets no label
            progress = Progress(reader.read(record.goal, state), state, labels.by_clause)
            labelled = [progress.advance(State.from_observation(env.step(action)[0])) for action in actions]
        if wants_done:  # the env gives its verdict only then
            claims = zip(labelled, [False, *labelled], actions, strict=False)
            labelled = [(now or before) and action == cells.DONE for now, before, action in claims]
        right = record.success and any(labelled[-1:])
        goals[record.kind].add(record.goal)
        counts[record.kind].update(true=int(record.success), labelled=sum(labelled), right=int(right))
        counts[record.kind]["goals"] = len(goals[record.kind])
    return _rows(counts)


def _sample(records: Sequence[Record]) -> list[Record]:
    """About `SAMPLE` steps, from all over the report."""
    order = np.random.default_rng(0).permutation(len(records))
    before = np.cumsum([0, *(len(records[number].actions) for number in order[:-1])])
    return [records[number] for number in order[before < SAMPLE]]


def _rows(counts: Mapping[str, Counter[str]]) -> list[dict[str, Any]]:
    return [
        {
            "kind": kind,
            "goals": count["goals"],
            "true_successes": count["true"],
            "precision": count["right"] / count["labelled"] if count["labelled"] else None,
            "recall": count["right"] / count["true"] if count["true"] else None,
        }
        for kind, count in counts.items()
    ]


def as_percentages(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    shares = ("precision", "recall")
    return [
        row | {name: "n/a" if row[name] is None else f"{row[name]:.1%}" for name in shares} for row in rows
    ]


def _successes(level: Any, episode: Trajectory, instrs: Mapping[str, Any]) -> list[tuple[str, int]]:
    """Replay an episode in the simulator with every goal's verifier watching."""
    _restore(level, episode.states[0])
    tiles = {instr.tile: text for text, instr in instrs.items() if isinstance(instr, tasks.GoToTileInstr)}
    moved = {state.hand for state in episode.states} - {cells.EMPTY}
    watching = {text: instr for text, instr in instrs.items() if _may_succeed(instr, moved)}
    for instr in watching.values():
        instr.reset_verifier(level)
        for description in tasks.objects_of(instr):
            if level.carrying and _fits(description, episode.states[0].hand):
                description.obj_set.append(level.carrying)
        instr.preCarrying = level.carrying
    found = []
    for step, action in enumerate(episode.actions):
        before, after = episode.states[step : step + 2]
        level.step(action)
        if cells.kind(before.front) != cells.kind(after.at(*before.tile(1))):
            # BabyAI does this only after drops, as its episodes end at a success.
            for instr in watching.values():
                instr.update_objs_poss()
        found += [(text, step) for text, instr in watching.items() if instr.verify(action) == "success"]
        if text := tiles.get(tuple(level.agent_pos)):
            found.append((text, step))
    return found


def _may_succeed(instr: Any, moved: set[int]) -> bool:
    """Verifiers are slow to set up, so those of the many goals that cannot apply are left out."""
    if isinstance(instr, verifier.PutNextInstr):
        return any(_fits(instr.desc_move, cell) for cell in moved)
    return not isinstance(instr, tasks.GoToTileInstr)


def _fits(description: Any, cell: int) -> bool:
    return {description.type, description.color} <= {None, *cells.name(cell).split()}


def _restore(level: Any, state: State) -> None:
    level.grid, _ = Grid.decode(cells.unpack(state.grid))
    for x, y in np.argwhere(state.grid != cells.EMPTY).tolist():
        level.grid.get(x, y).cur_pos = (x, y)
    level.agent_pos, level.agent_dir = (state.x, state.y), state.heading
    level.carrying = WorldObj.decode(*cells.unpack(state.hand))
