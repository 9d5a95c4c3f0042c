"""NMVN behind the `Policy` contract."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from teduo_gym.agents.nmvn.algebra import Expression
from teduo_gym.agents.nmvn.composer import Composer
from teduo_gym.agents.nmvn.fallback import read_with_reader
from teduo_gym.agents.nmvn.missions import check_scope
from teduo_gym.agents.nmvn.values import WorldValues
from teduo_gym.core import cells, files
from teduo_gym.core.errors import GoalError, ObservationError, StorageError
from teduo_gym.core.pixels import Scenes
from teduo_gym.core.policy import Episode, Policy
from teduo_gym.core.state import OUTSIDE, State, check_goal

SIDE = 7
_WHERE = "Use Teduo/PickupObject-v0 or BabyAI-PickupDist-v0, or another agent."


class _GreedyPolicy(Policy):
    """Takes the best action under the composed value function of whatever `read` returns."""

    def __init__(self, values: WorldValues) -> None:
        super().__init__()
        self.values = values

    @abstractmethod
    def read(self, goal: str) -> Expression:
        """The expression to follow, or `GoalError`."""

    def explain(self, goal: str) -> str:
        expression = self.read(goal)
        wanted = ", ".join(map(cells.name, self.values.objects(expression).tolist()))
        return f"{goal.strip()!r} is read as: {expression}\nIt would pick up: {wanted or 'nothing'}"

    def begin(self, goal: str, state: State) -> Expression:
        expression = self.read(goal)
        self._check_room(state)
        if not np.isin(state.grid, self.values.objects(expression)).any():
            # The value functions would end the episode as cheaply as they can, by a wrong pick-up.
            raise GoalError(f"Nothing in this room is {expression}, so {goal!r} cannot be done here.")
        return expression

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        bounds = self.values.bounds(Scenes.of([episode.state for episode in episodes]))
        actions = self.values.best_actions(bounds, [episode.memory for episode in episodes])
        # A pick-up ends every episode that the value functions know. Some envs play on after it.
        empty_handed = [episode.state.hand == cells.EMPTY for episode in episodes]
        return np.where(empty_handed, actions, cells.DONE).tolist()

    def _check_room(self, state: State) -> None:
        if state.frame:
            raise ObservationError(
                "NMVN sees the whole room, and got a partial view. Wrap the env with "
                "teduo_gym.wrappers.FullObservation(env), or score it with --view full."
            )
        if state.grid.shape != (SIDE, SIDE):
            size = "×".join(map(str, state.grid.shape))
            raise GoalError(f"NMVN takes one room of {SIDE}×{SIDE} tiles, but this grid is {size}. {_WHERE}")
        inside = np.pad(np.ones((SIDE - 2, SIDE - 2), bool), 1)
        familiar = np.where(
            inside, np.isin(state.grid, [cells.EMPTY, *self.values.goals]), state.grid == OUTSIDE
        )
        if not familiar.all():
            x, y = np.argwhere(~familiar)[0]
            raise GoalError(
                "NMVN takes a walled room of keys, balls and boxes, but this one has "
                f"{cells.name(state.at(x, y))!r} at ({x}, {y}). {_WHERE}"
            )
        if state.hand != cells.EMPTY:
            raise GoalError(
                f"NMVN starts empty-handed, but the agent holds a {cells.name(state.hand)}. Drop it."
            )


class ComposedPolicy(_GreedyPolicy):
    """Follows one expression, whatever the goal's text says."""

    def __init__(self, values: WorldValues, expression: Expression) -> None:
        super().__init__(values)
        if not isinstance(expression, Expression):
            raise TypeError(f"Expected an expression such as task('red') & task('ball'), got {expression!r}.")
        if not len(values.objects(expression)):
            raise GoalError(f"No object is {expression}. Give an expression that some object fits.")
        self.expression = expression

    def read(self, goal: str) -> Expression:
        check_goal(goal)
        return self.expression


class NMVNPolicy(_GreedyPolicy):
    """Reads the goal with T5 into an expression, and follows that. Unpractised forms go to the goal reader."""

    def __init__(self, values: WorldValues, composer: Composer, practised: Collection[Sequence[str]]) -> None:
        super().__init__(values)
        self.composer, self.practised = composer, {tuple(form) for form in practised}

    def read(self, goal: str) -> Expression:
        try:
            check_scope(goal, self.values.names, self.practised)
        except GoalError as unpractised:
            check_goal(goal)
            try:
                return read_with_reader(goal)
            except GoalError as unread:
                raise GoalError(f"{unpractised}\n{unread}") from None
        return self.composer.read([goal])[0]

    def compose(self, expression: Expression) -> ComposedPolicy:
        """A policy for any Boolean expression over the tasks, with no language and no learning."""
        return ComposedPolicy(self.values, expression)

    def save(self, folder: str | Path) -> None:
        self.values.save(Path(folder, "values.safetensors"))
        self.composer.save(Path(folder, "composer.safetensors"))
        practised = sorted(" ".join(form) for form in self.practised)
        files.write_json(Path(folder, "agent.json"), "agent", {"policy": "nmvn", "practised": practised})

    @classmethod
    def load(cls, folder: str | Path) -> NMVNPolicy:
        agent = files.read_json(Path(folder, "agent.json"), "agent")
        if agent.get("policy") != "nmvn" or "practised" not in agent:
            raise StorageError(f"{folder} holds no NMVN agent. Load other agents with teduo_gym.load.")
        return cls(
            WorldValues.load(Path(folder, "values.safetensors")),
            Composer.load(Path(folder, "composer.safetensors")),
            [form.split() for form in agent["practised"]],
        )
