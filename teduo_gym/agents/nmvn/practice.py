"""The paper's protocol for learning tasks online (section 5), for NMVN and its baseline alike."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from teduo_gym.agents.nmvn.rooms import ACTIONS, MAX_STEPS, Integers, Rooms, successes
from teduo_gym.core import cells
from teduo_gym.core.curves import VALIDATION_SUCCESS, Curves
from teduo_gym.core.pixels import Scenes

WARM_UP = 1_000
TEST_EVERY, TEST_EPISODES, PASS_MARK = 10, 100, 0.95
EPSILON_FIRST, EPSILON_LAST, EPSILON_STEPS = 0.5, 0.1, 5_000
PARALLEL_ROOMS = 32
UPDATES_A_POINT, VALIDATIONS = 20, 10  # of the curves


class Batch(NamedTuple):
    missions: Sequence[str]
    before: Tensor  # what `Learner.perceive` gave
    actions: Tensor
    rewards: Tensor
    picked: Tensor  # the cell that was picked up, or `cells.EMPTY` if the episode goes on
    after: Tensor


class Learner(Protocol):
    replay_size: int
    batch_size: int
    update_every: int

    def perceive(self, scenes: Scenes) -> Tensor:
        """The part of the computation that never learns, done once and kept for replay."""

    def act(self, percepts: Tensor, missions: Sequence[str]) -> Integers: ...

    def update(self, batch: Batch) -> float:
        """Returns the loss."""


@dataclass(frozen=True)
class Outcome:
    steps: int  # in the env, with the warm-up; 0 if the task was passed at first sight
    success: float  # in the last test

    @property
    def passed(self) -> bool:
        return self.success >= PASS_MARK


class Practice:
    """Epsilon-greedy play in `count` rooms, each with one of `tasks`, into a replay buffer."""

    def __init__(
        self, learner: Learner, rooms: Rooms, tasks: Sequence[int], count: int, rng: np.random.Generator
    ) -> None:
        self.learner, self.rooms, self.choices, self.rng = learner, rooms, tasks, rng
        self.replay: deque[tuple] = deque(maxlen=learner.replay_size)
        self.tasks, self.scenes, self.missions, self.percepts = self._draw(count)
        self.ages = np.zeros(count, np.int64)

    def play(self, epsilon: float) -> int:
        """Take one step in every room, and count the episodes that ended."""
        actions = self.rng.integers(ACTIONS, size=len(self.scenes))
        if (greedy := self.rng.random(len(actions)) >= epsilon).any():
            actions = np.where(greedy, self.learner.act(self.percepts, self.missions.tolist()), actions)
        self.scenes, picked = self.rooms.step(self.scenes, actions)
        rewards, after = self.rooms.reward(self.tasks, picked), self.learner.perceive(self.scenes)
        columns = self.missions, self.percepts.numpy(), actions, rewards, picked.astype(int), after.numpy()
        self.replay.extend(zip(*columns, strict=True))
        self.percepts, self.ages = after.clone(), self.ages + 1
        if len(over := np.flatnonzero((picked != cells.EMPTY) | (self.ages == MAX_STEPS))):
            fresh = self._draw(len(over))
            self.tasks[over], self.scenes[over], self.missions[over], self.percepts[over] = fresh
            self.ages[over] = 0
        return len(over)

    def learn(self) -> float:
        rows = self.rng.integers(len(self.replay), size=self.learner.batch_size)
        missions, *columns = zip(*(self.replay[row] for row in rows), strict=True)
        tensors = (torch.from_numpy(np.array(column)) for column in columns)
        return self.learner.update(Batch(missions, *tensors))

    def _draw(self, count: int) -> tuple[Integers, Scenes, np.ndarray, Tensor]:
        tasks = self.rng.choice(self.choices, count)
        scenes = self.rooms.draw(tasks, self.rng)
        missions = np.array(self.rooms.missions(tasks, scenes), object)
        return tasks, scenes, missions, self.learner.perceive(scenes)


def examine(learner: Learner, rooms: Rooms, task: int, rng: np.random.Generator) -> float:
    """The greedy success rate in 100 fresh rooms."""
    tasks = np.full(TEST_EPISODES, task)
    scenes = rooms.draw(tasks, rng)
    missions = rooms.missions(tasks, scenes)

    def act(playing: Scenes, rows: Integers) -> Integers:
        return learner.act(learner.perceive(playing), [missions[row] for row in rows])

    return float(successes(rooms, tasks, scenes, act).mean())


def learn_task(
    learner: Learner,
    rooms: Rooms,
    task: int,
    limit: int,
    rng: np.random.Generator,
    curves: Curves | None = None,
) -> Outcome:
    """Test, and unless that passes, warm up and learn, with a test after every ten episodes."""
    curves, outcome = curves or Curves(), Outcome(0, examine(learner, rooms, task, rng))
    curves.add(VALIDATION_SUCCESS, 0, outcome.success)
    if outcome.passed:
        return outcome
    practice, episodes = Practice(learner, rooms, [task], 1, rng), 0
    for step in range(1, limit + 1):
        ended = practice.play(_epsilon((step - WARM_UP) / EPSILON_STEPS))
        if step > WARM_UP:
            episodes += ended
            if step % learner.update_every == 0:
                curves.add_loss(step, practice.learn(), UPDATES_A_POINT)
        if episodes == TEST_EVERY or step == limit:
            outcome, episodes = Outcome(step, examine(learner, rooms, task, rng)), 0
            curves.add(VALIDATION_SUCCESS, step, outcome.success)
            if outcome.passed:
                break
    return outcome


def learn_together(
    learner: Learner,
    rooms: Rooms,
    tasks: Sequence[int],
    steps: int,
    rng: np.random.Generator,
    curves: Curves,
    validate: Callable[[], float],
) -> None:
    """Practise all of `tasks` at once for `steps` env steps, with no test to pass.

    The warm-up is a third of the steps. Fitted to a few dozen pick-ups, a learner can read "red or blue"
    as "red", and then it never tries the blue objects that would correct it.
    """
    practice, rounds = Practice(learner, rooms, tasks, PARALLEL_ROOMS, rng), steps // PARALLEL_ROOMS
    for played in trange(rounds, desc="Missions", disable=None):
        practice.play(_epsilon(played / rounds))
        if played >= rounds // 3:
            curves.add_loss((played + 1) * PARALLEL_ROOMS, practice.learn(), UPDATES_A_POINT)
        if is_due(played + 1, rounds):
            curves.add(VALIDATION_SUCCESS, (played + 1) * PARALLEL_ROOMS, validate())
            curves.write()


def is_due(done: int, total: int) -> bool:
    """Whether to validate now: at the end, and at each tenth of the way if that is long enough to plot."""
    return done == total or done % max(total // VALIDATIONS, UPDATES_A_POINT) == 0


def _epsilon(progress: float) -> float:
    return float(np.interp(progress, [0, 1], [EPSILON_FIRST, EPSILON_LAST]))
