"""Describe every transition of a dataset, for one clause."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.core import cells
from teduo_gym.core.geometry import tile_at
from teduo_gym.core.state import MAX_GRID_SIDE
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Clause
from teduo_gym.language.marks import ROLES, aim_of
from teduo_gym.world.events import Event, describe
from teduo_gym.world.rooms import find_rooms
from teduo_gym.world.steps import Steps


def describe_steps(steps: Steps, clause: Clause) -> NDArray[np.uint16]:
    """Each transition's description: a union of `Event`s."""
    aim, side = aim_of(clause), MAX_GRID_SIDE + 4  # spare rows take offsets past the edge
    tiles = np.zeros((side, side), np.uint16)
    for thing, mark in zip(clause.things, ROLES, strict=False):
        if thing.tile and max(thing.tile) < MAX_GRID_SIDE:
            tiles[thing.tile] |= mark
    near = steps.hand, steps.held, steps.front, steps.beyond, steps.ahead, steps.under
    found = _describe(
        near, steps.next_pose, steps.spans, steps.edits, cells.ALL | aim.marks, tiles, aim.wanted
    )
    if clause.event == Event.IN_ROOM_OF:
        found[_in_room(steps.data, aim.marks & cells.TARGET != 0)[steps.rows + 1]] |= clause.event.value
    return found


def _in_room(data: Transitions, is_target: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each of the data's states, whether the agent is in a room with a target."""
    inside = is_target[data.hands]
    for episode, length in enumerate(data.lengths.tolist()):
        first = int(data.starts[episode])
        changes = data.edits[slice(*data.edits[:, 0].searchsorted([first, first + length])), 0]
        for step in [0, *(np.unique(changes) - first + 1).tolist()]:  # each overwrites the episode's rest
            grid = data.state(episode, step).grid
            rows = slice(first + episode + step, first + episode + length + 1)
            rooms = find_rooms(grid).holding(is_target[grid])
            inside[rows] = rooms[*data.poses[rows, :2].T] | is_target[data.hands[rows]]
    return inside


@njit(cache=True)
def _describe(
    near: tuple,
    poses: np.ndarray,
    spans: np.ndarray,
    edits: np.ndarray,
    marked: cells.Cells,
    tiles: cells.Cells,
    wanted: np.ndarray,
) -> NDArray[np.uint16]:
    hand, held, front, beyond, ahead, under = near
    descriptions = np.empty(len(hand), np.uint16)
    rows = np.empty((max(1, (spans[:, 1] - spans[:, 0]).max()), 3), np.int64)
    for step in range(len(descriptions)):
        first, end = spans[step]
        for edit in range(first, end):
            x, y, around = edits[edit, 0], edits[edit, 1], 0
            for side in range(4):
                around |= marked[edits[edit, 4 + side]] | tiles[tile_at(x, y, side, 1, 0)]
            row = rows[edit - first]
            row[0], row[1], row[2] = marked[edits[edit, 2]] | tiles[x, y], marked[edits[edit, 3]], around
        x, y, heading = poses[step, 0], poses[step, 1], poses[step, 2]
        descriptions[step] = describe(
            rows[: end - first],
            marked[hand[step]],
            marked[held[step]],
            marked[front[step]],
            marked[beyond[step]],
            marked[ahead[step]] | tiles[tile_at(x, y, heading, 1, 0)],
            marked[under[step]] | tiles[x, y],
            wanted,
        )
    return descriptions
