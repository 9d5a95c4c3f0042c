"""`teduo play`: type goals, and watch the agent in the terminal."""

import inspect
import sys
import time
from contextlib import suppress
from typing import Any

import numpy as np

from teduo_gym.core import belief, cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.observations import perceive
from teduo_gym.core.policy import Policy
from teduo_gym.core.state import State
from teduo_gym.core.views import ViewName
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.envs.bot import Bot
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.language.progress import Progress
from teduo_gym.wrappers.partial import tiles_in_view

SYMBOLS = {
    "unseen": "  ",
    "empty": " .",
    "wall": "##",
    "key": " F",
    "ball": " o",
    "box": "[]",
    "goal": "**",
    "lava": "~~",
    "floor": " ,",
}
DOORS = {cells.OPEN: " _", cells.CLOSED: "||", cells.LOCKED: "|x"}
ANSI = {"red": 91, "green": 92, "blue": 94, "purple": 95, "yellow": 93, "grey": 90}
LEGEND = "o ball   [] box   F key   || door (|x locked, _ open)   ** goal   ~~ lava"


def play(
    policy: Policy, env_id: str, seed: int, max_steps: int, delay: float, view: ViewName = "full"
) -> None:
    """Each goal starts where the last one ended. "new" draws another layout, and "quit" leaves."""
    board = _Board(env_id, view)
    example = board.reset(seed)
    print(f"{board}\n{board.legend()}\nType a goal, such as {example!r}, or new, or quit.")
    while (goal := _ask()) not in ("quit", "exit"):
        ended = goal == "new"
        if goal and not ended:
            try:
                print(_explained(policy, board, goal))
                ended = _pursue(policy, board, goal, max_steps, delay)
            except GoalError as error:
                print(error)
        if ended:
            board.reset()
            print(f"A new layout:\n{board}")


def draw(state: State, names: Vocabulary | None = None) -> str:
    names, (width, height) = names or Vocabulary(), state.grid.shape
    rows = [[_colored(state.at(x, y), names) for x in range(width)] for y in range(height)]
    rows[state.y][state.x] = " " + ">v<^"[state.heading]
    lines = ["   " + "".join(f"{x % 10:2}" for x in range(width))]
    lines += [f"{y:2} {''.join(row)}" for y, row in enumerate(rows)]
    return "\n".join([*lines, f"holding {names.name(state.hand):30}"])


class _Board:
    """The env, and its picture. With a partial view, each tile is drawn as the agent last saw it."""

    def __init__(self, env_id: str, view: ViewName) -> None:
        self._env, self._is_partial = make_env(find_spec(env_id)), view == "partial"
        self.level: Any = self._env.unwrapped
        self._names = Vocabulary.of(self._env)

    def reset(self, seed: int | None = None) -> str:
        self._obs, info = self._env.reset(seed=seed, options={"layouts": "test"})
        self.forget()
        return str(info["goal"])

    def forget(self) -> None:
        """As a policy does, when it is given a new goal."""
        self._known = np.full(self.state.grid.shape, cells.UNSEEN, np.uint16)
        self._look()

    def step(self, action: int) -> bool:
        self._obs, _, terminated, _, _ = self._env.step(action)
        self._look()
        return terminated

    @property
    def state(self) -> State:
        return State.from_observation(self._obs)

    @property
    def observation(self) -> Any:
        return self.level.gen_obs() if self._is_partial else self._obs

    def legend(self) -> str:
        """With the env's own kinds, in each state that has a name or is on the grid."""
        names, sorts = self._names, set((self.state.grid & cells.SORT).ravel().tolist())
        sorts |= {names.kinds[kind] << 7 | n for kind, own in names.states.items() for n in range(len(own))}
        own = [cell for cell in sorted(sorts) if names.kind_name(cell) not in (*SYMBOLS, "door")]
        return "   ".join([LEGEND, *(f"{_symbol(c, names)} {names.name(c, colored=False)}" for c in own)])

    def __str__(self) -> str:
        return draw(self.state.holding(self._known, self.state.hand), self._names)

    def _look(self) -> None:
        tiles = tiles_in_view(self.level) if self._is_partial else ...
        self._known[tiles] = self.state.grid[tiles]


def _ask() -> str:
    try:
        return input("goal> ").strip()
    except (EOFError, KeyboardInterrupt):
        return "quit"


def _explained(policy: Policy, board: _Board, goal: str) -> str:
    """A policy that lets the grid settle a word also takes a `state`, without which it might refuse the goal."""
    shown = {"state": belief.begin(perceive(board.observation))}
    return policy.explain(goal, **(shown if "state" in inspect.signature(policy.explain).parameters else {}))


def _pursue(policy: Policy, board: _Board, goal: str, max_steps: int, delay: float) -> bool:
    """Returns whether the env's episode has ended."""
    # The env cannot check free text, so the agent's own reading of the goal says when to stop.
    progress = None
    if reader := getattr(policy, "reader", None):
        with suppress(GoalError):  # an agent that takes the words as they are may still try
            progress = Progress(reader.read(goal, board.state), board.state)
    policy.reset()
    board.forget()
    live, ended, verdict = sys.stdout.isatty(), False, f"Gave up after {max_steps} steps."
    if live:
        print(board)
    for step in range(1, max_steps + 1):
        action = policy.predict(board.observation, goal)
        # BabyAI ends only its own mission, which is not the one that was typed.
        ended = board.step(action) and not (progress and Bot.can_run(board.level))
        if live:
            time.sleep(delay)
            print(f"\033[{board.level.height + 2}F{board}")
        if progress and progress.advance(board.state):
            verdict = f"Done in {step} steps."
        elif ended:
            verdict = f"The episode ended after {step} steps."
        elif action == cells.DONE:
            verdict = "The agent sees no way to do that here."
        else:
            continue
        break
    print(verdict if live else f"{board}\n{verdict}")
    return ended


def _symbol(cell: int, names: Vocabulary) -> str:
    """A kind of the env's own gets its initial, and the number of its state."""
    kind, status = names.kind_name(cell), cells.status(cell)
    own = f"{kind[0].upper()}{status}"
    return DOORS.get(status, own) if kind == "door" else SYMBOLS.get(kind, own)


def _colored(cell: int, names: Vocabulary) -> str:
    shade = 90 if cell == cells.EMPTY else ANSI.get(names.color_name(cells.color(cell)), 97)
    return f"\033[{shade}m{_symbol(cell, names)}\033[0m" if sys.stdout.isatty() else _symbol(cell, names)
