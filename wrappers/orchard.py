"""An env of your own: a grid that is not square, a new kind of object, and its own goals and success check.

PYTHONPATH=wrappers teduo run --env orchard:Orchard-v0 --out runs/orchard
"""

from minigrid.core.constants import COLOR_NAMES, COLORS, IDX_TO_OBJECT, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Door, WorldObj
from minigrid.minigrid_env import MiniGridEnv
from minigrid.utils.rendering import fill_coords, point_in_triangle

import teduo_gym

OBJECT_TO_IDX["pear"], IDX_TO_OBJECT[11] = 11, "pear"  # the name is how goals will refer to it


class Pear(WorldObj):
    def __init__(self, color):
        super().__init__("pear", color)

    def can_pickup(self):
        return True

    def render(self, image):
        fill_coords(image, point_in_triangle((0.5, 0.15), (0.85, 0.85), (0.15, 0.85)), COLORS[self.color])


class Orchard(MiniGridEnv):
    """Two rooms, with a pear of each colour."""

    def __init__(self, max_steps=200, **kwargs):
        missions = MissionSpace(lambda: "pick up a pear")
        super().__init__(missions, width=15, height=8, max_steps=max_steps, **kwargs)

    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        divide = self._rand_int(5, 10)
        self.grid.vert_wall(divide, 0)
        self.grid.set(divide, self._rand_int(1, height - 1), Door(self._rand_color()))
        for color in COLOR_NAMES:
            self.place_obj(Pear(color))
        self.place_agent()


def success(level, goal):
    """Ground truth. Only the evaluation sees it."""
    thing = level.carrying if goal.startswith("pick") else level.grid.get(*level.front_pos)
    return thing is not None and goal.endswith(f"{thing.color} {thing.type}")


GOALS = [f"{verb} the {color} pear" for color in COLOR_NAMES for verb in ("go to", "pick up")]
teduo_gym.register_env("Orchard-v0", Orchard, train_goals=GOALS[:8], test_goals=GOALS[8:], success=success)

if __name__ == "__main__":
    # A test of generalisation: the shipped agent never saw a pear.
    print(teduo_gym.evaluate("teduo", "Orchard-v0", episodes=10))
