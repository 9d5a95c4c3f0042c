"""An episode of partial views, with the pose from which each was taken."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from minigrid.core.actions import Actions
from numpy.typing import NDArray

from teduo_gym.core import belief
from teduo_gym.core.cells import EMPTY, UNSEEN, Cells
from teduo_gym.core.sight import View
from teduo_gym.core.state import HEADINGS, State, check_grid_size


@dataclass(frozen=True, eq=False)
class Walk:
    """T actions between T + 1 views."""

    images: Cells  # (T + 1, size, size)
    poses: NDArray[np.int64]  # (T + 1, 3): x and y from the first tile, and the heading
    actions: NDArray[np.int64]
    terminated: bool

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def fronts(self) -> Cells:
        return self.images[:, self.images.shape[1] // 2, -2]

    def hands(self) -> Cells:
        """The first image may lack what is carried from the start. The first action then gives it away."""
        hands = self.images[:, self.images.shape[1] // 2, -1].copy()
        hands[hands == UNSEEN] = EMPTY
        if len(self) and hands[0] == EMPTY:
            (before, after), action = self.fronts[:2], self.actions[0]
            if action == Actions.drop and before == hands[1] == EMPTY:
                hands[0] = after
            elif (action <= Actions.forward and before == EMPTY) or action <= Actions.right:
                hands[0] = hands[1]
        return hands

    def sightings(self) -> tuple[Cells, NDArray[np.int64]]:
        """What each view shows of the smallest grid that holds them all, and the poses on that grid."""
        size = self.images.shape[1]
        is_shown = self.images != UNSEEN
        is_shown[:, size // 2, -1] = False  # the agent's own tile shows its hand
        times, across, down = is_shown.nonzero()
        ahead, right = size - 1 - down, across - size // 2
        dx, dy = np.array(HEADINGS)[self.poses[times, 2]].T
        tiles = self.poses[times, :2] + np.column_stack([ahead * dx - right * dy, ahead * dy + right * dx])
        everywhere = np.vstack([tiles, self.poses[:, :2]])
        corner = everywhere.min(axis=0)
        width, height = everywhere.max(axis=0) - corner + 1
        check_grid_size(width, height)
        seen = np.full((len(self.poses), width, height), UNSEEN, np.uint16)
        seen[times, *(tiles - corner).T] = self.images[is_shown]
        return seen, self.poses - (*corner, 0)


class Walker:
    """Follows views as they come. One that cannot follow from the last, as after a teleport, begins a new walk."""

    state: State  # the map so far

    def __init__(self, view: View) -> None:
        self._earlier: list[Walk] = []
        self._begin(view)

    def step(self, action: int, view: View, forecast: belief.Forecast | None = None) -> bool:
        """Whether the view followed on. Without a `forecast`, MiniGrid's usual move is tried first."""
        forecast = forecast or belief.stock_forecast(self.state, action)
        if not (state := belief.advance(self.state, self.state, forecast, view)):
            self._earlier = self.walks(terminated=False)
            self._begin(view)
            return False
        self.state = state
        self._actions.append(action)
        self._note(view)
        return True

    def walks(self, terminated: bool) -> list[Walk]:
        actions = np.array(self._actions, np.int64)
        return [*self._earlier, Walk(np.stack(self._images), np.array(self._poses), actions, terminated)]

    def _begin(self, view: View) -> None:
        self.state = belief.begin(view)
        self._images: list[Cells] = []
        self._poses: list[tuple[int, int, int]] = []
        self._actions: list[int] = []
        self._note(view)

    def _note(self, view: View) -> None:
        state = self.state
        assert state.frame
        self._images.append(view.image)
        self._poses.append((state.x - state.frame.origin[0], state.y - state.frame.origin[1], state.heading))
