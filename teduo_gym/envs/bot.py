"""MiniGrid's BabyAI bot. It reads the simulator, so it only collects data and fills a reference row."""

from typing import Any

import gymnasium as gym
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
from minigrid.utils.baby_ai_bot import BabyAIBot, GoNextToSubgoal

from teduo_gym.envs.registry import split_of
from teduo_gym.envs.tasks import GoToTileInstr, awaits_done
from teduo_gym.wrappers.partial import tiles_in_view

SEARCHES_PER_STEP = 200


class GaveUp(Exception):
    """The bot found no way to go on."""


def checks_by_babyai(env: gym.Env) -> bool:
    """Whether BabyAI's own verifier judges this env's goals. The bot and the labels' check need that."""
    return Bot.can_run(env.unwrapped) and not split_of(env).success


class Bot(BabyAIBot):
    """The stock bot, with one way to fail, no endless loops, and tile goals."""

    def __init__(self, level: Any) -> None:
        self._tile: tuple[int, int] | None = None
        super().__init__(level)

    @staticmethod
    def can_run(level: Any) -> bool:
        return isinstance(level, RoomGridLevel)

    def act(self) -> int:
        self.bfs_counter = 0
        if awaits_done(self.mission.instrs):  # the stock bot says so only at the very end, after a drop
            return int(self.mission.actions.done)
        try:
            if self._tile == tuple(self.mission.front_pos) and not self.mission.grid.get(*self._tile):
                return int(self.mission.actions.forward)
            return int(self.replan())
        except Exception as error:  # the bot gives up through several exception types
            raise GaveUp from error

    def _process_instr(self, instr: Any) -> None:
        if isinstance(instr, GoToTileInstr):
            self._tile = instr.tile
            self.stack.append(GoNextToSubgoal(self, instr.tile))
        else:
            super()._process_instr(instr)

    def _process_obs(self) -> None:
        """Mark what is in view as seen, as the stock bot does one tile at a time."""
        self.vis_mask[*tiles_in_view(self.mission.unwrapped).T] = True

    def _breadth_first_search(self, *args: Any, **kwargs: Any) -> Any:
        if self.bfs_counter > SEARCHES_PER_STEP:
            raise RecursionError("the bot's subgoals wait on each other")
        return super()._breadth_first_search(*args, **kwargs)
