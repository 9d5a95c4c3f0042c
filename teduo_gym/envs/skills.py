"""The paper's three small levels for skill composition (section 5.3.1): two rooms, and 20 steps."""

from typing import Any

import gymnasium as gym
from minigrid.envs.babyai.core import verifier
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel

from teduo_gym.envs.assign import Split
from teduo_gym.envs.registry import entry_point, wrap_level
from teduo_gym.envs.tasks import GoToTileInstr


class Skills(RoomGridLevel):
    """A has a box and an open gap, B a closed door and no box. C needs both skills: a box behind a door."""

    def __init__(self, letter: str, max_steps: int = 20, **kwargs: Any) -> None:
        self.letter = letter
        super().__init__(room_size=5, num_rows=1, num_cols=2, max_steps=max_steps, **kwargs)

    def gen_mission(self) -> None:
        start = self._rand_int(0, 2)
        door, doorway = self.add_door(0, 0, 0, locked=False)
        if self.letter == "A":
            self.grid.set(*doorway, None)
        if self.letter == "B":
            self.instrs = verifier.OpenInstr(verifier.ObjDesc("door", door.color))
        else:
            box, _ = self.add_object(1 - start if self.letter == "C" else self._rand_int(0, 2), 0, "box")
            self.instrs = verifier.PickupInstr(verifier.ObjDesc("box", box.color))
        self.place_agent(start, 0)
        if self.letter != "C" and self._rand_bool():
            room = self.get_room(1 - start, 0)
            self.instrs = GoToTileInstr(*map(int, self.place_obj(None, room.top, room.size)))


@entry_point
def make_skills(**kwargs: Any) -> gym.Env:
    return wrap_level(Skills, Split(), **kwargs)
