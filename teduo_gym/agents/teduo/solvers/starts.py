"""Where imagined episodes begin: the data's layouts, rearranged, with a training goal that fits."""

from collections.abc import Iterator, Sequence

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import State
from teduo_gym.core.transitions import Transitions
from teduo_gym.language.goals import Clause
from teduo_gym.world.events import Event
from teduo_gym.world.rooms import find_rooms

ATTEMPTS = 2000
MID_EPISODE = 0.3
# Shares of starts that are made harder than the data's, since the hard cases decide the last few percent.
BLOCKED_DOORS, FULL_HAND, LOCKED_AWAY = 0.35, 0.2, 0.25


class NothingToLearn(ConfigError):
    def __init__(self) -> None:
        super().__init__(
            "No training goal can be reached with what the data show. "
            "Collect more transitions, or give goals about things that the data hold."
        )


def by_kind(clauses: Sequence[Clause]) -> list[list[Clause]]:
    """Put-next and tile goals far outnumber the rest, so examples are drawn evenly from these groups."""
    groups: dict[tuple[Event, bool], list[Clause]] = {}
    for clause in clauses:
        groups.setdefault((clause.event, bool(clause.target.tile)), []).append(clause)
    return list(groups.values())


class Starts:
    def __init__(self, data: Transitions, clauses: Sequence[Clause]) -> None:
        self._data, self._groups = data, by_kind(clauses)

    def draw(self, rng: np.random.Generator) -> Iterator[tuple[Clause, State]]:
        """Candidates, a bounded number of them. Their things are present, but may be out of reach."""
        for _ in range(ATTEMPTS):
            state = self._state(rng)
            for group in rng.permutation(len(self._groups)):
                clauses = self._groups[group]
                drawn = (clauses[number] for number in rng.integers(len(clauses), size=12))
                if clause := next((clause for clause in drawn if _fits(clause, state)), None):
                    yield clause, _rearranged(state, clause, rng)
                    break

    def _state(self, rng: np.random.Generator) -> State:
        """The first state of an episode or, less often, a later one. Long episodes are drawn more."""
        episode, step = self._data.locate(int(rng.integers(len(self._data))))
        return self._data.state(episode, step if rng.random() < MID_EPISODE else 0)


def _fits(clause: Clause, state: State) -> bool:
    if clause.target.tile:
        return state.at(*clause.target.tile) == cells.EMPTY
    return all(thing.is_in(state, clause.vocabulary) for thing in clause.things)


def _rearranged(state: State, clause: Clause, rng: np.random.Generator) -> State:
    grid, hand, rooms = state.grid.copy(), state.hand, find_rooms(state.grid)

    def pick(where: np.ndarray) -> tuple[int, int] | None:
        tiles = np.flatnonzero(where)
        return divmod(int(tiles[rng.integers(len(tiles))]), grid.shape[1]) if len(tiles) else None

    def move(source: tuple[int, int] | None, destination: tuple[int, int] | None) -> None:
        if source and destination:
            grid[destination], grid[source] = grid[source], cells.EMPTY

    if rng.random() < BLOCKED_DOORS:
        for _ in range(1 + rooms.doorways.sum() // 4):
            move(pick(cells.is_object(grid)), pick(rooms.beside_doorways & (grid == cells.EMPTY)))
    locks = [door for door in rooms.sides if cells.is_lock(grid.item(door))]
    if locks and rng.random() < LOCKED_AWAY:
        vault = min(rooms.sides[locks[0]], key=lambda room: len(rooms.exits[room]))
        for tile in np.argwhere(
            clause.things[rng.integers(len(clause.things))].matches(grid, clause.vocabulary)
            & cells.is_object(grid)
        ):
            move(tuple(tile), pick((rooms.index == vault) & (grid == cells.EMPTY)))
    if hand == cells.EMPTY and rng.random() < FULL_HAND:
        named = np.any([thing.matches(grid, clause.vocabulary) for thing in clause.things], axis=0) | (
            rng.random() < 0.7
        )
        if source := pick(cells.is_object(grid) & named):
            hand, grid[source] = grid.item(source), cells.EMPTY
    x, y = pick((rooms.index == rooms.room_of(state)) & (grid == cells.EMPTY)) or (state.x, state.y)
    return State(grid, x, y, int(rng.integers(4)), hand)
