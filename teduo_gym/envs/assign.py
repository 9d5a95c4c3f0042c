"""Choose each episode's layout, start and goal, and check the goal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from minigrid.envs.babyai.core.levelgen import LevelGen
from minigrid.envs.babyai.core.roomgrid_level import RejectSampling, RoomGridLevel

from teduo_gym.core.errors import ConfigError, GoalError
from teduo_gym.core.state import HEADINGS, check_goal
from teduo_gym.envs import tasks
from teduo_gym.envs.tasks import Task

LAYOUTS = {"train": range(1000), "test": range(100_000, 101_000), "validation": range(200_000, 201_000)}
"""A layout is the seed that the level is built from."""
OWN = "own"
"""As a set of goals: whatever mission the level itself gives."""
PLAIN = "-plain"
"""After the name of a set of reworded goals: the same goals, told in BabyAI's own words."""
ATTEMPTS = 2000


@dataclass(frozen=True)
class Split:
    """An env's named sets of layouts and goals."""

    layouts: Mapping[str, Sequence[int]] = field(default_factory=lambda: LAYOUTS)
    goals: Mapping[str, Sequence[Task]] = field(default_factory=dict)
    success: Callable[[Any, str], bool] | None = None  # (level, goal); None leaves the check to the level

    @cached_property
    def wordings(self) -> dict[str, Sequence[Task]]:
        """`goals`, with each set that is reworded also in plain words, just before it."""
        sets: dict[str, Sequence[Task]] = {}
        for name, group in self.goals.items():
            if not self.success and any(task.text != task.meaning for task in group):
                sets[name + PLAIN] = [Task(task.meaning, task.meaning, task.kind) for task in group]
            sets[name] = group
        return sets


class AssignGoal(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Draws episodes that do not start solved, and adds `info["is_success"]`.

    `reset` takes these options:
    `goal`, a text or `Task` to tell and to check, or `goals`, a set to draw from, evenly over kinds;
    `kind`, to draw goals of one kind; `layout`, a seed, or `layouts`, a set to draw from.
    """

    ignores_view = True  # so `FullObservation` may spare the level from drawing it

    def __init__(
        self, env: gym.Env, split: Split | None = None, layouts: str = "train", goals: str | None = None
    ) -> None:
        # The split is no JSON, and is left out of the spec: the env's entry point brings it.
        gym.utils.RecordConstructorArgs.__init__(self, layouts=layouts, goals=goals)
        gym.Wrapper.__init__(self, env)
        self.split = split or Split()
        self._level: Any = env.unwrapped
        self._defaults = {"layouts": layouts, "goals": goals or next(iter(self.split.goals), OWN)}
        self._task: Task | None = None
        self._choices({})

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        level = self._level
        rng = level.np_random if seed is None else gym.utils.seeding.np_random(seed)[0]
        layouts, goals = self._choices(options or {})
        if goals:
            groups = list(_by_kind(goals).values())
            goals = groups[rng.integers(len(groups))]
        for _ in range(min(ATTEMPTS, 50 * len(layouts) * max(len(goals), 1))):
            layout = int(layouts[int(rng.integers(len(layouts)))])
            _, info = self.env.reset(seed=layout)
            level.np_random = rng
            self._task = goals[int(rng.integers(len(goals)))] if goals else None
            if self._assign(self._task) if self._task else self._draw_mission():
                _fit_step_limit(level)
                kind = self._task.kind if self._task else tasks.kind_of(getattr(level, "instrs", None))
                return level.gen_obs(), {**info, "layout": layout, "kind": kind, "is_success": False}
        raise GoalError(
            f"No episode could be made for {level.mission!r}: the layout lacks what it names, or it starts solved. "
            "Choose another goal or layout."
        )

    def step(self, action: Any) -> tuple[dict, SupportsFloat, bool, bool, dict]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self._task and self.split.success:
            done = bool(self.split.success(self._level, self._task.meaning))
            reward, terminated = self._level._reward() * done, terminated or done
        return obs, reward, terminated, truncated, {**info, "is_success": float(reward) > 0}

    def _choices(self, options: dict) -> tuple[Sequence[int], Sequence[Task]]:
        if unknown := set(options) - {"goal", "goals", "kind", "layout", "layouts"}:
            raise ConfigError(
                f"Unknown reset options {sorted(unknown)}. Use goal, goals, kind, layout or layouts."
            )
        options = {**self._defaults, **options}
        layouts = (
            [options["layout"]] if "layout" in options else _pick(self.split.layouts, options["layouts"])
        )
        if isinstance(goal := options.get("goal"), Task):
            return layouts, [goal]
        if "goal" in options:
            known = (task for group in self.split.goals.values() for task in group if task.text == goal)
            return layouts, [next(known, None) or Task.of(check_goal(goal))]
        goals = _pick({**self.split.wordings, OWN: ()}, options["goals"])
        if "kind" in options:
            goals = _pick(_by_kind(goals), options["kind"])
        return layouts, goals

    def _assign(self, task: Task) -> bool:
        level = self._level
        level.mission = level.surface = task.text
        if self.split.success:
            return not self.split.success(level, task.meaning)
        if not isinstance(level, RoomGridLevel):
            raise GoalError(
                f"{type(level).__name__} can check only its own missions. "
                "Give it a success check with teduo_gym.register_env."
            )
        _move_agent(level)
        level.instrs = tasks.parse(task.meaning)
        level.instrs.reset_verifier(level)
        return tasks.is_possible(level.instrs, level) and not tasks.starts_solved(level.instrs, level)

    def _draw_mission(self) -> bool:
        """A new start and mission if the level can make one for any layout; else those that came with it."""
        level = self._level
        if isinstance(level, LevelGen):
            _move_agent(level)
            with suppress(RecursionError, RejectSampling):  # BabyAI's two ways to say "draw again"
                level.instrs = level.rand_instr(level.action_kinds, level.instr_kinds)
                level.validate_instrs(level.instrs)
                level.mission = level.surface = level.instrs.surface(level)
                level.instrs.reset_verifier(level)
                return not tasks.starts_solved(level.instrs, level)
            return False
        return not tasks.starts_solved(getattr(level, "instrs", None), level)


def _fit_step_limit(level: Any) -> None:
    """BabyAI's limit depends on the mission, and it was set for the one that came with the layout."""
    if isinstance(level, RoomGridLevel) and not level.fixed_max_steps:
        tiles = level.room_size**2 * level.num_rows * level.num_cols
        level.max_steps = level.num_navs_needed(level.instrs) * tiles


def _by_kind(goals: Sequence[Task]) -> dict[str, list[Task]]:
    groups: dict[str, list[Task]] = {}
    for task in goals:
        groups.setdefault(task.kind, []).append(task)
    return groups


def _pick(sets: Mapping[str, Any], name: str) -> Any:
    if name not in sets:
        raise ConfigError(f"This env has no set called {name!r}. Choose from: {', '.join(sets)}.")
    return sets[name]


def _move_agent(level: Any) -> None:
    """To any free tile that needs no key to reach from the level's own start."""
    start = tuple(map(int, level.agent_pos))
    seen, frontier = {start}, [start]
    for x, y in frontier:
        for tile in ((x + dx, y + dy) for dx, dy in HEADINGS):
            thing = level.grid.get(*tile)
            is_barred = thing and (thing.type == "wall" or getattr(thing, "is_locked", False))
            if tile not in seen and not is_barred:
                seen.add(tile)
                frontier.append(tile)
    free = [tile for tile in frontier if level.grid.get(*tile) is None]
    rng: np.random.Generator = level.np_random
    level.agent_pos, level.agent_dir = free[rng.integers(len(free))], int(rng.integers(4))
