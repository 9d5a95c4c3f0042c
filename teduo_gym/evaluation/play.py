"""`teduo play`: type goals, and watch the agent in the terminal."""

import sys
import time
from typing import Any

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError
from teduo_gym.core.policy import Policy
from teduo_gym.core.state import State
from teduo_gym.envs.bot import Bot
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.language.progress import Progress

SYMBOLS = {
    "empty": " .",
    "wall": "##",
    "key": " F",
    "ball": " o",
    "box": "[]",
    "goal": "**",
    "lava": "~~",
    "floor": " ,",
}
DOORS = {"open": " _", "closed": "||", "locked": "|x"}
ANSI = {"red": 91, "green": 92, "blue": 94, "purple": 95, "yellow": 93, "grey": 90}
LEGEND = "o ball   [] box   F key   || door (|x locked, _ open)   ** goal   ~~ lava"


def play(policy: Policy, env_id: str, seed: int, max_steps: int, delay: float) -> None:
    """Each goal starts where the last one ended. "new" draws another layout, and "quit" leaves."""
    env = make_env(find_spec(env_id))
    obs, info = env.reset(seed=seed, options={"layouts": "test"})
    print(
        f"{draw(State.from_observation(obs))}\n{LEGEND}\nType a goal, such as {info['goal']!r}, or new, or quit."
    )
    while (goal := _ask()) not in ("quit", "exit"):
        ended = goal == "new"
        if goal and not ended:
            try:
                print(policy.explain(goal))
                obs, ended = _pursue(policy, env, obs, goal, max_steps, delay)
            except GoalError as error:
                print(error)
        if ended:
            obs, _ = env.reset(options={"layouts": "test"})
            print(f"A new layout:\n{draw(State.from_observation(obs))}")


def draw(state: State) -> str:
    width, height = state.grid.shape
    rows = [[_symbol(state.at(x, y)) for x in range(width)] for y in range(height)]
    rows[state.y][state.x] = " " + ">v<^"[state.heading]
    lines = ["   " + "".join(f"{x % 10:2}" for x in range(width))]
    lines += [f"{y:2} {''.join(row)}" for y, row in enumerate(rows)]
    return "\n".join([*lines, f"holding {cells.name(state.hand):30}"])


def _ask() -> str:
    try:
        return input("goal> ").strip()
    except (EOFError, KeyboardInterrupt):
        return "quit"


def _pursue(policy: Policy, env: Any, obs: Any, goal: str, max_steps: int, delay: float) -> tuple[Any, bool]:
    """Returns the last observation, and whether the env's episode has ended."""
    state, reader = State.from_observation(obs), getattr(policy, "reader", None)
    # The env cannot check free text, so the agent's own reading of the goal says when to stop.
    progress = Progress(reader.read(goal, state), state) if reader else None
    policy.reset()
    live, ended, verdict = sys.stdout.isatty(), False, f"Gave up after {max_steps} steps."
    if live:
        print(draw(state))
    for step in range(1, max_steps + 1):
        action = policy.predict(obs, goal)
        obs, _, terminated, _, _ = env.step(action)
        state = State.from_observation(obs)
        # BabyAI ends only its own mission, which is not the one that was typed.
        ended = terminated and not (progress and Bot.can_run(env.unwrapped))
        if live:
            time.sleep(delay)
            print(f"\033[{state.grid.shape[1] + 2}F{draw(state)}")
        if progress and progress.advance(state):
            verdict = f"Done in {step} steps."
        elif ended:
            verdict = f"The episode ended after {step} steps."
        elif action == cells.DONE:
            verdict = "The agent sees no way to do that here."
        else:
            continue
        break
    print(verdict if live else f"{draw(state)}\n{verdict}")
    return obs, ended


def _symbol(cell: int) -> str:
    kind = cells.kind_name(cell)
    symbol = DOORS[cells.status_name(cell)] if kind == "door" else SYMBOLS.get(kind, " ?")
    shade = next((ANSI[word] for word in cells.name(cell).split() if word in ANSI), 90)
    return f"\033[{shade}m{symbol}\033[0m" if sys.stdout.isatty() else symbol
