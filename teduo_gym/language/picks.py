"""Pick one thing out of several by where it is. North is the top of the grid.

Each way of picking gives every tile a cost, and the cheapest of the things that fit are kept. So a pick finds
the best match where nothing matches exactly: "the key by the door" is the key that is nearest to a door.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, find_objects

from teduo_gym.core import cells
from teduo_gym.core.state import HEADINGS, State
from teduo_gym.world.rooms import NO_ROOM, find_rooms

Tiles = NDArray[np.bool_]
Costs = NDArray[Any]

COMPASS = dict(zip(("east", "south", "west", "north"), HEADINGS, strict=True))
SIDES = {"left": (0, -1), "right": (0, 1), "front": (1, 0), "behind": (-1, 0)}  # ahead, and to the right
FAR = 10_000.0  # more than any distance

WORDS = {
    "nearest": "nearest to {}",
    "farthest": "farthest from {}",
    "beyond": "beyond {}",
    "at": "at {}",
    "room": "in the room of {}",
    "other room": "in another room",
    "middle": "in the middle",
    "middle room": "in a middle room",
    "corner": "in a corner",
    "far side": "on the far side of {}",
    **{way: f"furthest {way}" for way in COMPASS},
    **{f"{way} of": f"{way} of {{}}" for way in COMPASS},
    **{f"{way} room": f"in a room to the {way}" for way in COMPASS},
    **{f"{way} side": f"on the {way} side of {{}}" for way in COMPASS},
    **{side: f"{side} of you, in any room".replace("behind of", "behind") for side in SIDES},
}
"""Each way of picking, in words. {} is the thing that it goes by, or the agent."""
OF_THE_AGENT = ("nearest", "farthest", "room")
"""The picks that may go by a thing or by the agent."""


def narrow(found: Tiles, picks: Sequence[tuple[str, Tiles | None]], state: State) -> Tiles:
    """Those of `found` that fit the picks best, first by their rooms and then by their tiles.

    A pick comes with the tiles of the thing that it goes by, or with None for the agent.
    """
    for by_room in (True, False):
        chosen = [(how, tiles) for how, tiles in picks if how.endswith("room") == by_room]
        if chosen and found.any():
            costs = np.where(found, sum(_costs(how, tiles, found, state) for how, tiles in chosen), np.inf)
            found = np.isfinite(costs) & (costs <= costs.min() + 1e-6)
    return found


def on_side(side: str, state: State) -> Tiles:
    """The tiles on one of the agent's `SIDES`."""
    return np.tensordot(SIDES[side], state.offset(*np.indices(state.grid.shape)), 1) > 0


def _costs(how: str, marks: Tiles | None, found: Tiles, state: State) -> Costs:
    way, _, form = how.partition(" ")
    agent = np.zeros_like(found)
    agent[state.x, state.y] = True
    if marks is not None and not marks.any():  # then it tells nothing apart, and one thing needs no telling
        return np.full(found.shape, 0 if found.sum() == 1 else np.inf)
    if how in SIDES:
        return np.where(on_side(how, state), 0, np.inf)
    if how.endswith("room"):
        return _room_costs(way, agent if marks is None else marks, state)
    if marks is None:
        return _own_costs(how, found, state)
    if how == "at":
        return np.where(marks, 0, np.inf)
    if form == "side":
        return _side_costs(way, marks, found, agent)
    others = marks & ~found if (marks & ~found).any() else marks
    distance = distance_transform_edt(~others)
    if how == "farthest":
        return -distance
    if how == "nearest":
        return distance + FAR * ~_rooms_of(others, state)
    offsets = np.indices(found.shape) - distance_transform_edt(~others, return_indices=True)[1]
    if how == "beyond":
        outward = (offsets * (np.indices(found.shape) - offsets - np.argwhere(agent).T[..., None])).sum(0)
        is_door = (others & find_rooms(state.grid).doorways).any()
        wrong = ~_rooms_of(others, state) | _rooms_of(agent, state) if is_door else outward <= 0
        return distance + FAR * wrong
    return distance + FAR * (np.tensordot(COMPASS[way], offsets, 1) <= 0)


def _own_costs(how: str, found: Tiles, state: State) -> Costs:
    if how in ("nearest", "farthest"):
        return _actions_to_face(found, state, how == "nearest") * (1 if how == "nearest" else -1)
    if how in COMPASS:
        return -np.tensordot(COMPASS[how], np.indices(found.shape), 1)
    if how == "middle":
        return np.hypot(*(np.indices(found.shape) - _room_centres(state)))
    walls = cells.kind(state.grid) == cells.WALL
    walled_in_x, walled_in_y = (np.roll(walls, 1, axis) | np.roll(walls, -1, axis) for axis in (0, 1))
    corners = ~walls & walled_in_x & walled_in_y
    return distance_transform_edt(~corners)


def _room_costs(way: str, marks: Tiles, state: State) -> Costs:
    if way in ("room", "other"):
        return np.where(_rooms_of(marks, state) == (way == "room"), 0, np.inf if way == "room" else FAR)
    centres = _room_centres(state)
    if way == "middle":
        return np.hypot(*(centres - (np.reshape(marks.shape, (2, 1, 1)) - 1) / 2)) / 2
    return -np.tensordot(COMPASS[way], centres, 1)


def _side_costs(way: str, marks: Tiles, found: Tiles, agent: Tiles) -> Costs:
    """Any other side will do where the named one is taken."""
    beside = np.any([np.roll(marks, step, (0, 1)) for step in HEADINGS], axis=0)
    wrong = -distance_transform_edt(~agent) if way == "far" else ~np.roll(marks, COMPASS[way], (0, 1))
    return np.where(beside, wrong, np.inf)


def _rooms_of(tiles: Tiles, state: State) -> Tiles:
    """The floors and doorways of the rooms that hold any of these tiles. A wall is in every room."""
    rooms = find_rooms(state.grid)
    numbers = {room for x, y in np.argwhere(tiles).tolist() for room in rooms.at((x, y))}
    if NO_ROOM in numbers or not numbers:
        return np.ones_like(tiles)
    return np.any([rooms.tiles_of(room) for room in numbers], axis=0)


def _room_centres(state: State) -> Costs:
    """For each tile, the middle of its room: [2, width, height]. A door takes the nearest floor's."""
    index = find_rooms(state.grid).index
    index = index[tuple(distance_transform_edt(index == NO_ROOM, return_indices=True)[1])] - NO_ROOM
    boxes = find_objects(index + 1)
    middles = np.array(
        [[(span.start + span.stop - 1) / 2 for span in box] if box else [0, 0] for box in boxes]
    )
    return middles[index].transpose(2, 0, 1)


def _actions_to_face(found: Tiles, state: State, first_only: bool) -> Costs:
    """How many turns and steps bring each tile in front of the agent, if every door can be opened."""
    kinds = cells.kind(state.grid)
    free = ~cells.is_object(state.grid) & (kinds != cells.WALL) & (kinds != cells.LAVA)
    poses = np.zeros((len(HEADINGS), *found.shape), bool)
    poses[state.heading, state.x, state.y] = True
    costs, seen, actions = np.full(found.shape, np.inf), poses, 0
    while poses.any() and not (np.any if first_only else np.all)(np.isfinite(costs[found])):
        ahead = np.array([np.roll(tiles, step, (0, 1)) for tiles, step in zip(poses, HEADINGS, strict=True)])
        costs[ahead.any(0) & np.isinf(costs)] = actions
        poses = (ahead & free | np.roll(poses, 1, 0) | np.roll(poses, -1, 0)) & ~seen
        seen, actions = seen | poses, actions + 1
    straight = np.abs(state.offset(*np.indices(found.shape))).sum(0)
    return np.where(np.isfinite(costs), costs, actions + straight)
