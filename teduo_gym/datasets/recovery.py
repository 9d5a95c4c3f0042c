"""Whole states from frames, with what MiniGrid's `FullyObsWrapper` leaves out put back."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from minigrid.core.actions import Actions

from teduo_gym.core import cells
from teduo_gym.core.state import State
from teduo_gym.datasets.frames import Frames

Between = Sequence[int | None]
"""The action between each two frames, or None where rows are missing."""


def to_states(frames: Frames, actions: Between, portable: Collection[int]) -> list[State]:
    """The wrapper paints the agent over its own cell, and does not show the hand. History tells both.

    `portable` holds the kinds that the agent has been seen to pick up.
    """
    poses = frames.poses.tolist()
    if frames.hands is None:
        grids = _uncovered(frames, actions)
        hands = _hands(Frames(grids, frames.poses, None), actions, portable)
    else:
        grids, hands = frames.grids, frames.hands.tolist()
    return [
        State(grid, x, y, heading, hand)
        for grid, (x, y, heading), hand in zip(grids, poses, hands, strict=True)
    ]


def _uncovered(frames: Frames, actions: Between) -> cells.Cells:
    grids, tiles = frames.grids.copy(), list(map(tuple, frames.tiles.tolist()))
    on_leaving: list[int | None] = [None] * len(tiles)
    for step in reversed(range(len(actions))):
        if actions[step] is not None:
            stays = tiles[step] == tiles[step + 1]
            on_leaving[step] = on_leaving[step + 1] if stays else grids.item(step + 1, *tiles[step])
    for step, (tile, left) in enumerate(zip(tiles, on_leaving, strict=True)):
        under = grids.item(step - 1, *tile) if step else cells.EMPTY
        if not step or actions[step - 1] is None:
            opened = under - cells.status(under) if cells.kind(under) == cells.DOOR else under
            under = left or (cells.EMPTY if cells.is_object(under) else opened)
        elif tile != tiles[step - 1] and cells.is_object(under):
            pushed = (grids[step] == under).sum() >= (grids[step - 1] == under).sum()
            under = (left or cells.EMPTY) if pushed or left == cells.EMPTY else under
        grids[step, *tile] = under
    return grids


def _hands(frames: Frames, actions: Between, portable: Collection[int]) -> list[int]:
    """What leaves the grid from in front of the agent is in its hand, until it is back on the grid."""
    before, after = frames[:-1], frames[1:]
    ahead, still = before.tiles + before.facing, (before.poses == after.poses).all(axis=1).tolist()
    fronts, touches = before.at(ahead).tolist(), after.at(ahead).tolist()
    edited = before.changes(after).tolist()
    hands: list[int] = [cells.EMPTY]
    guessed: int | None = 0  # the step since which the hand is a guess

    def prove(hand: int) -> None:
        nonlocal guessed
        if guessed is not None:
            hands[guessed:], guessed = [hand] * (len(hands) - guessed), None

    for step, (action, front, touched) in enumerate(zip(actions, fronts, touches, strict=True)):
        hand = hands[-1]
        if action is None:
            gone, come = _exchanged(before.grids[step], after.grids[step])
            hand = _across_a_gap(hand, [cell for cell in gone if cells.kind(cell) in portable], come)
            guessed = step + 1 if gone or come else guessed
        elif still[step] and front != touched:
            gone, come = _exchanged(before.grids[step], after.grids[step])
            if front in gone and touched == cells.EMPTY and action == Actions.pickup:
                prove(cells.EMPTY)
                hand = front
            elif front in gone and action != Actions.toggle and cells.kind(front) in portable:  # a slip
                hand, guessed = (front, step + 1) if hand == touched == cells.EMPTY else (hand, guessed)
            elif touched in come and front == cells.EMPTY and (action == Actions.drop or touched == hand):
                prove(touched)
                hand = cells.EMPTY
        elif still[step] and action == Actions.drop and front == cells.EMPTY:
            prove(cells.EMPTY)
            hand = hands[-1]
        elif edited[step] and hand in _exchanged(before.grids[step], after.grids[step])[1]:
            hand, guessed = cells.EMPTY, step + 1
        hands.append(hand)
    return hands


def _across_a_gap(hand: int, gone: list[int], come: list[int]) -> int:
    if come not in ([], [hand]) or len(gone) > 1:  # another episode
        return cells.EMPTY
    hand = cells.EMPTY if come else hand
    return gone[0] if gone and hand == cells.EMPTY else hand


def _exchanged(before: cells.Cells, after: cells.Cells) -> tuple[list[int], list[int]]:
    """The objects that have left the grid, and those that have come onto it. One that moved is neither."""
    changed = np.nonzero(before >> 3 != after >> 3)
    old, new = (Counter(grid[changed][cells.is_object(grid[changed])].tolist()) for grid in (before, after))
    return list((old - new).elements()), list((new - old).elements())
