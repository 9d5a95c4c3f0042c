"""Deep Q-learning of the world value functions, from pixels and reward (section 4.1)."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from teduo_gym.agents.nmvn.network import GoalNetwork, view
from teduo_gym.agents.nmvn.practice import is_due
from teduo_gym.agents.nmvn.rooms import ACTIONS, Integers, Rooms
from teduo_gym.agents.nmvn.values import WorldValues, pictures
from teduo_gym.core import cells
from teduo_gym.core.curves import VALIDATION_SUCCESS, Curves
from teduo_gym.core.pixels import Scenes

REWARD_MIN, REWARD_MAX = -0.1, 2.0
BATCH = 128
GROUPS = 32  # batches of rooms that take turns, which decorrelates updates as a replay buffer would
EXPLORATION_ROOMS, EXPLORATION_STEPS = 512, 20
EPSILON = 0.5
RESTART = 0.04  # the chance that a step abandons its room, in place of a time limit
ABSENT = 0.12  # the share of episodes whose goal is drawn without regard to the room
LEARNING_RATE, TARGET_RATE = 1.5e-3, 0.05
UPDATES_A_POINT = 100  # of the training curve


def extended_reward(reward: Tensor, ended: Tensor, at_goal: Tensor) -> Tensor:
    """Equation 1: ending anywhere but at the intended goal pays the minimum. Shapes broadcast."""
    return torch.where(ended & ~at_goal, REWARD_MIN, reward)


def td_target(reward: Tensor, ended: Tensor, next_values: Tensor) -> Tensor:
    """Equation 2, undiscounted, for a greedy policy. `next_values` has actions on a further, last axis."""
    return reward + torch.where(ended, 0.0, next_values.amax(-1))


def steps_taken(updates: int) -> int:
    """How many env steps `pretrain` takes."""
    return EXPLORATION_ROOMS * EXPLORATION_STEPS + updates * BATCH


def pretrain(
    rooms: Rooms,
    names: Sequence[str],
    updates: int,
    seed: int,
    network: GoalNetwork | None = None,
    curves: Curves | None = None,
    validate: Callable[[WorldValues], float] | None = None,
) -> WorldValues:
    """Learn a world value function for each of `rooms`' tasks, which `names` names in order.

    The first two must be the minimum and the maximum task. Every task learns from every step.
    """
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network, curves = network or GoalNetwork(), curves or Curves()
    target = copy.deepcopy(network).requires_grad_(False)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, (0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda update: min((update + 1) / 100, 1.0, 1.4 * (1 - update / updates))
    )
    goals = _explore(rooms, rng)
    goal_pictures, tasks = pictures(goals), np.arange(len(names))
    paid, reached = np.zeros((len(goals), len(names))), np.zeros((len(goals), 1))
    scenes, pursued = _start(rooms, goals, BATCH * GROUPS, rng)

    def learned() -> WorldValues:
        pays = paid > reached * (REWARD_MIN + REWARD_MAX) / 2
        return WorldValues(network, goals, tuple(names), torch.from_numpy(pays.T.copy()))

    for update in trange(updates, desc="World value functions", disable=None):
        rows = np.arange(BATCH) + update % GROUPS * BATCH
        goal = torch.from_numpy(pursued[rows, None])
        values = network(view(scenes[rows]), goal_pictures, goal)[:, 0]
        greedy = values[:, 1].argmax(-1).numpy()
        actions = np.where(rng.random(BATCH) < EPSILON, rng.integers(ACTIONS, size=BATCH), greedy)
        after, picked = rooms.step(scenes[rows], actions)
        rewards, ended = rooms.reward(tasks, picked[:, None]), picked != cells.EMPTY

        with torch.no_grad():
            over = torch.from_numpy(ended)[:, None]
            at_goal = torch.from_numpy(picked == goals[pursued[rows]])[:, None]
            reward = extended_reward(torch.from_numpy(rewards[:, :2]), over, at_goal)
            wanted = td_target(reward, over, target(view(after), goal_pictures, goal)[:, 0])
        taken = values[np.arange(BATCH), :, actions]
        loss = torch.nn.functional.smooth_l1_loss(taken, wanted, beta=0.1)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        schedule.step()
        with torch.no_grad():
            for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
                slow.lerp_(fast, TARGET_RATE)

        # A terminal step has nothing to bootstrap from, so its Q-value is its mean reward.
        arrived = goals[:, None] == picked
        paid += arrived @ rewards
        reached += arrived.sum(axis=1, keepdims=True)

        scenes[rows] = after
        fresh = rows[ended | (rng.random(BATCH) < RESTART)]
        scenes[fresh], pursued[fresh] = _start(rooms, goals, len(fresh), rng)

        curves.add_loss(steps_taken(update + 1), loss.item(), UPDATES_A_POINT)
        if is_due(update + 1, updates):
            if validate:
                curves.add(VALIDATION_SUCCESS, steps_taken(update + 1), validate(learned()))
            curves.write()

    return learned()


def _explore(rooms: Rooms, rng: np.random.Generator) -> cells.Cells:
    """The goal buffer: every way in which a random walk's episode ended."""
    scenes, found = rooms.draw(np.ones(EXPLORATION_ROOMS, np.int64), rng), []
    for _ in range(EXPLORATION_STEPS):
        scenes, picked = rooms.step(scenes, rng.integers(ACTIONS, size=len(scenes)))
        ended = picked != cells.EMPTY
        found.append(picked[ended])
        scenes[ended] = rooms.draw(np.ones(ended.sum(), np.int64), rng)
    return np.unique(np.concatenate(found))


def _start(rooms: Rooms, goals: cells.Cells, count: int, rng: np.random.Generator) -> tuple[Scenes, Integers]:
    """Fresh rooms and a goal for each.

    Departure: most goals are drawn from those in sight. The others all teach the same thing.
    """
    scenes = rooms.draw(np.ones(count, np.int64), rng)
    in_sight = (scenes.grid[..., None] == goals).any(axis=(1, 2))
    preferred = in_sight & (rng.random((count, 1)) > ABSENT)
    return scenes, (rng.random(preferred.shape) + preferred).argmax(axis=1)
