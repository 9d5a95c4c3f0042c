"""The outcome of an episode's last step, where a vector env logged the next episode's start in its place.

That step is often the only one of its kind, such as onto the goal or into lava, so it cannot be left out.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from minigrid.core.actions import Actions

from teduo_gym.core import cells
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Trajectory

log = logging.getLogger(__name__)

EXAMPLES = 50  # whole steps of each situation that are looked at


def completed(episodes: Sequence[Trajectory], last_actions: Sequence[int | None]) -> list[Trajectory]:
    """Each last action gets MiniGrid's usual outcome, unless the whole steps like it show another."""
    agreed: dict[tuple[int, int, int], list[bool]] = defaultdict(list)
    for episode in episodes:
        for (state, following), action in zip(pairwise(episode.states), episode.actions, strict=True):
            if len(seen := agreed[_situation(state, action)]) < EXAMPLES:
                seen.append(_near(_usual_outcome(state, action), state) == _near(following, state))
    whole, unknown = [], Counter[str]()
    for episode, last in zip(episodes, last_actions, strict=True):
        if last is not None:
            state = episode.states[-1]
            seen = agreed[_situation(state, last)]
            usual = cells.kind(state.front) < cells.AGENT or last in (Actions.left, Actions.right)
            if 2 * sum(seen) > len(seen) if seen else usual:
                states = [*episode.states, _usual_outcome(state, last)]
                episode = replace(episode, states=states, actions=[*episode.actions, last])
            else:
                episode = replace(episode, terminated=False)
                unknown[f"{cells.ACTIONS[last]} at a {cells.kind_name(state.front)}"] += not seen
        whole.append(episode)
    if unknown := +unknown:
        log.warning(
            "The data never show the outcome of: %s. A reset took its place. "
            'To learn it, log info["terminal_observation"] as an episode\'s last x_next.',
            "; ".join(unknown),
        )
    return whole


def _situation(state: State, action: int) -> tuple[int, int, int]:
    return action, cells.kind(state.front), cells.status(state.front)


def _near(state: State, earlier: State) -> tuple[int, ...]:
    return state.x, state.y, state.heading, state.hand, state.at(*earlier.tile(1))


def _usual_outcome(state: State, action: int) -> State:
    (x, y), front, hand = state.tile(1), state.front, state.hand
    kind, status = cells.kind_name(front), cells.status(front)

    def leaving(cell: int, hand: int) -> State:
        grid = state.grid.copy()
        grid[x, y] = cell
        return replace(state, grid=grid, hand=hand)

    if action in (Actions.left, Actions.right):
        return replace(state, heading=(state.heading + (1 if action == Actions.right else -1)) % 4)
    if action == Actions.forward and kind in ("empty", "floor", "goal", "lava", "door") and not status:
        return replace(state, x=x, y=y)
    if action == Actions.pickup and kind in ("key", "ball", "box") and hand == cells.EMPTY:
        return leaving(cells.EMPTY, front)
    if action == Actions.drop and front == cells.EMPTY:
        return leaving(hand, cells.EMPTY)
    if action == Actions.toggle and kind == "box":
        return leaving(cells.EMPTY, hand)
    has_key = cells.kind(hand) == cells.KEY and cells.color(hand) == cells.color(front)
    if action == Actions.toggle and kind == "door" and (status != cells.LOCKED or has_key):
        return leaving(front - status + (cells.CLOSED if status == cells.OPEN else cells.OPEN), hand)
    return state
