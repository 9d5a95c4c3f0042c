"""The NMVN paper's room: five objects, one mission, and any pick-up ends the episode.

`PickupObject` is the MiniGrid env. `PickupRooms` is the same rules on arrays, for training.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import gymnasium as gym
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import COLOR_NAMES
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.pixels import Scenes
from teduo_gym.core.state import HEADINGS, OUTSIDE
from teduo_gym.envs.registry import entry_point
from teduo_gym.wrappers.full import FullObservation

SIDE, DISTRACTORS, MAX_STEPS = 7, 4, 50
SUCCESS_REWARD, STEP_REWARD = 2.0, -0.1
COLORS, TYPES = tuple(COLOR_NAMES), ("ball", "box", "key")
OBJECTS = np.array([cells.cell_of(kind, color) for kind in TYPES for color in COLORS], np.uint16)


@dataclass(frozen=True)
class Task:
    """A mission and the objects that fulfil it. In `wording`, "{}" stands for the article."""

    wording: str
    wanted: frozenset[int]

    @property
    def name(self) -> str:
        return " ".join(word for word in self.wording.split() if word not in ("{}", "a"))

    def mission(self, matches: int = 1) -> str:
        """
        >>> TASKS["red object"].mission(), TASKS["red ball"].mission(matches=2)
        ('pick up the red object', 'pick up a red ball')
        """
        article = "the" if matches == 1 else "an" if self.wording.startswith("{} object") else "a"
        return f"pick up {self.wording.format(article)}"


def having(attribute: str) -> frozenset[int]:
    """The objects of this colour or type."""
    return frozenset(cell for cell in OBJECTS.tolist() if attribute in cells.name(cell).split())


def _logic_tasks() -> Iterator[Task]:
    for one, other in permutations(TYPES, 2):
        yield Task(f"a {one} or a {other}", having(one) | having(other))
    for attribute, words in [*((color, color) for color in COLORS), *((kind, f"a {kind}") for kind in TYPES)]:
        yield Task(f"{{}} object that is not {words}", ANY_OBJECT.wanted - having(attribute))
    for color, kind in product(COLORS, TYPES):
        yield Task(f"a {color} object or a {kind}", having(color) | having(kind))
        yield Task(f"a {kind} or a {color} object", having(color) | having(kind))
        yield Task(f"{{}} {kind} that is not {color}", having(kind) - having(color))
        yield Task(f"{{}} {color} object that is not a {kind}", having(color) - having(kind))
    for one, other in permutations(COLORS, 2):
        either = having(one) | having(other)
        yield Task(f"a {one} or {other} object", either)
        for kind in TYPES:
            yield Task(f"a {one} or {other} {kind}", either & having(kind))
            yield Task(f"{{}} {kind} that is neither {one} nor {other}", having(kind) - either)


ANY_OBJECT = Task("{} object", frozenset(OBJECTS.tolist()))
ATTRIBUTE_TASKS = {
    **{color: Task(f"{{}} {color} object", having(color)) for color in COLORS},
    **{kind: Task(f"{{}} {kind}", having(kind)) for kind in TYPES},
}
PAIR_TASKS = [Task(f"{{}} {c} {kind}", having(c) & having(kind)) for c, kind in product(COLORS, TYPES)]
LOGIC_TASKS = list(_logic_tasks())
TASKS = {task.name: task for task in (ANY_OBJECT, *ATTRIBUTE_TASKS.values(), *PAIR_TASKS, *LOGIC_TASKS)}


class PickupRooms:
    """Many rooms at once, for the actions left, right, forward and pickup. Tasks go by position."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tuple(tasks)
        self._wanted = np.zeros((len(tasks), cells.CODES), bool)
        for row, task in zip(self._wanted, tasks, strict=True):
            row[list(task.wanted)] = True

    def draw(self, tasks: NDArray[np.int64], rng: np.random.Generator) -> Scenes:
        """A fresh room for each of `tasks`, in which a wanted object can be reached."""
        wanted = self._wanted[:, OBJECTS][tasks]
        if not wanted.any(axis=1).all():
            raise ConfigError("A task wants no object, so no room can hold its target. Leave it out.")
        count, inner = len(tasks), SIDE - 2
        things = rng.choice(OBJECTS, (count, 1 + DISTRACTORS))
        things[:, 0] = OBJECTS[(rng.random(wanted.shape) + wanted).argmax(axis=1)]
        spots = rng.random((count, inner * inner)).argsort(axis=1)[:, : 2 + DISTRACTORS]
        x, y, rows = 1 + spots // inner, 1 + spots % inner, np.arange(count)
        grid = np.full((count, SIDE, SIDE), OUTSIDE, np.uint16)
        grid[:, 1:-1, 1:-1] = cells.EMPTY
        grid[rows[:, None], x[:, :-1], y[:, :-1]] = things
        scenes = Scenes(grid, np.stack([x[:, -1], y[:, -1]], axis=1), rng.integers(4, size=count))
        if (walled_in := ~_within_reach(scenes)[rows, x[:, 0], y[:, 0]]).any():
            scenes[walled_in] = self.draw(tasks[walled_in], rng)
        return scenes

    def step(self, scenes: Scenes, actions: NDArray[np.int64]) -> tuple[Scenes, cells.Cells]:
        """The next scenes, and what each agent picked up: `cells.EMPTY` unless the episode is over."""
        rows, ahead = np.arange(len(scenes)), scenes.position + np.array(HEADINGS)[scenes.heading]
        front = scenes.grid[rows, *ahead.T]
        moves = (actions == Actions.forward) & (front == cells.EMPTY)
        picks = (actions == Actions.pickup) & cells.is_object(front)
        grid = scenes.grid.copy()
        grid[rows[picks], *ahead[picks].T] = cells.EMPTY
        heading = (scenes.heading + (actions == Actions.right) - (actions == Actions.left)) % 4
        after = Scenes(grid, np.where(moves[:, None], ahead, scenes.position), heading)
        return after, np.where(picks, front, cells.EMPTY).astype(np.uint16)

    def reward(self, tasks: NDArray[np.int64], picked: cells.Cells) -> NDArray[np.float32]:
        """The reward for a step that picked up `picked`. The two arguments broadcast."""
        return np.where(self._wanted[tasks, picked], SUCCESS_REWARD, STEP_REWARD).astype(np.float32)

    def missions(self, tasks: NDArray[np.int64], scenes: Scenes) -> list[str]:
        matches = self._wanted[tasks[:, None, None], scenes.grid].sum(axis=(1, 2))
        return [self.tasks[task].mission(count) for task, count in zip(tasks, matches, strict=True)]


def _within_reach(scenes: Scenes) -> NDArray[np.bool_]:
    """The tiles that the agent can stand on or face: [n, width, height]."""
    floor, reach = scenes.grid == cells.EMPTY, np.zeros(scenes.grid.shape, bool)
    reach[np.arange(len(scenes)), *scenes.position.T] = True
    while True:
        stood, before = reach & floor, np.count_nonzero(reach)
        reach[:, 1:-1, 1:-1] |= (
            stood[:, :-2, 1:-1] | stood[:, 2:, 1:-1] | stood[:, 1:-1, :-2] | stood[:, 1:-1, 2:]
        )
        if np.count_nonzero(reach) == before:
            return reach


def _as_it_is(mission: str) -> str:
    """A lambda would keep the env from being pickled."""
    return mission


class PickupObject(MiniGridEnv):
    """One room of 7×7 tiles. A right pick-up pays 2, every other step −0.1.

    Each episode draws one of `tasks`, named as in `TASKS`: "red ball", "key or ball", and so on.
    By default a mission names a colour, a type or both.
    """

    def __init__(
        self, tasks: str | Sequence[str] | None = None, max_steps: int = MAX_STEPS, **kwargs: Any
    ) -> None:
        names = [tasks] if isinstance(tasks, str) else tasks
        if names is not None and (not names or {*names} - {*TASKS}):
            raise ConfigError(
                f"Unknown tasks: {[name for name in names if name not in TASKS]}. Give one or more names "
                "from teduo_gym.envs.pickup.TASKS, such as 'red ball', 'red object' or 'key or ball'."
            )
        chosen = [TASKS[name] for name in names] if names else [*ATTRIBUTE_TASKS.values(), *PAIR_TASKS]
        self.rooms = PickupRooms(chosen)
        missions = dict.fromkeys(task.mission(matches) for task in chosen for matches in (1, 2))
        super().__init__(
            MissionSpace(_as_it_is, [list(missions)]),
            grid_size=SIDE,
            max_steps=max_steps,
            see_through_walls=True,
            **{"highlight": False, **kwargs},
        )

    def _gen_grid(self, width: int, height: int) -> None:
        number = self.np_random.integers(len(self.rooms.tasks), size=1)
        scene = self.rooms.draw(number, self.np_random)
        self.task, self.mission = self.rooms.tasks[number[0]], self.rooms.missions(number, scene)[0]
        self.grid, _ = Grid.decode(cells.unpack(scene.grid[0]))
        self.agent_pos, self.agent_dir = tuple(scene.position[0].tolist()), int(scene.heading[0])

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        obs, info = super().reset(seed=seed, options=options)
        return obs, {**info, "is_success": False}

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        obs, _, _, truncated, info = super().step(action)
        ended = self.carrying is not None
        success = ended and int(cells.pack(self.carrying.encode())) in self.task.wanted
        reward = SUCCESS_REWARD if success else STEP_REWARD
        return obs, reward, ended, truncated, {**info, "is_success": success}


@entry_point
def make_pickup_object(**kwargs: Any) -> gym.Env:
    """The entry point of `Teduo/PickupObject-v0`."""
    return FullObservation(PickupObject(**kwargs))
