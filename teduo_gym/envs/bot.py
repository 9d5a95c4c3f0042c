"""MiniGrid's BabyAI bot. It reads the simulator, so it only collects data and fills a reference row."""

from typing import Any

from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
from minigrid.utils.baby_ai_bot import BabyAIBot, GoNextToSubgoal

from teduo_gym.envs.tasks import GoToTileInstr

SEARCHES_PER_STEP = 200


class GaveUp(Exception):
    """The bot found no way to go on."""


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

    def _breadth_first_search(self, *args: Any, **kwargs: Any) -> Any:
        if self.bfs_counter > SEARCHES_PER_STEP:
            raise RecursionError("the bot's subgoals wait on each other")
        return super()._breadth_first_search(*args, **kwargs)
