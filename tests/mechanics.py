"""Small worlds with mechanics that MiniGrid lacks, to try the learner on. Each pays a reward on success only."""

import gymnasium as gym
from minigrid.core.constants import COLOR_NAMES, COLOR_TO_IDX, IDX_TO_OBJECT, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Ball, Door, Floor, Goal, Lava, WorldObj
from minigrid.minigrid_env import MiniGridEnv

GOAL = "get to the green goal square"
KINDS = "torch flint tree axe lever crate plate water boat portal coin well pail fire"
for name in KINDS.split():
    IDX_TO_OBJECT[OBJECT_TO_IDX.setdefault(name, len(OBJECT_TO_IDX))] = name


class Piece(WorldObj):
    def __init__(self, kind, color="grey", state=0, portable=False, flat=False):
        super().__init__(kind, color)
        self.state, self.portable, self.flat = state, portable, flat

    def can_pickup(self):
        return self.portable

    def can_overlap(self):
        return self.flat

    def encode(self):
        return OBJECT_TO_IDX[self.type], COLOR_TO_IDX[self.color], self.state

    def render(self, img):
        Ball(self.color).render(img)


class Shutter(Door):
    """Nothing that is done to it opens it."""

    def __init__(self, color):
        super().__init__(color, is_locked=True)

    def toggle(self, env, pos):
        return False

    def release(self, is_open=True):
        self.is_open, self.is_locked = is_open, not is_open


class Yard(MiniGridEnv):
    """Subclasses write `build`, and `react` for their mechanic. It runs before MiniGrid's own step."""

    def __init__(self, width=11, height=7, max_steps=80, **kwargs):
        missions = MissionSpace(lambda: GOAL)
        missions.contains = lambda text: True
        super().__init__(missions, width=width, height=height, max_steps=max_steps, **kwargs)

    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        self.mission, self.is_won, self.agent_pos = GOAL, lambda: False, (-1, -1)
        self.build()
        self.place_agent((1, 1), (4, height - 2))

    def split(self, plug, line=None):
        """A wall, or a line of something else, with the goal square behind it."""
        self.grid.vert_wall(6, 1, self.height - 2, *([line] if line else []))
        if plug:
            self.grid.set(6, self._rand_int(2, self.height - 2), plug)
        self.place_obj(Goal(), (8, 1))

    def put(self, *pieces):
        """On the left, and apart, so that nothing is walled in."""
        spots = self._rand_subset([(x, y) for x in (2, 4) for y in (2, 4)], len(pieces))
        for piece, spot in zip(pieces, spots, strict=True):
            self.put_obj(piece, *spot)

    def react(self, action, kind, front):
        pass

    def holds(self, kind):
        return self.carrying is not None and self.carrying.type == kind

    def step(self, action):
        front = self.grid.get(*self.front_pos)
        self.react(self.actions(action).name, front.type if front else None, front)
        obs, reward, terminated, truncated, info = super().step(action)
        won = self.is_won()
        return obs, self._reward() if won else reward, terminated or won, truncated, info


class Torches(Yard):
    """A flint lights a torch, one time in three."""

    state_names = {"torch": ("unlit", "lit")}  # noqa: RUF012

    def build(self):
        torches = [Piece("torch", color) for color in self._rand_subset(COLOR_NAMES, 2)]
        self.put(*torches, Piece("flint", portable=True), Ball(self._rand_color()))
        self.mission, self.is_won = f"light the {torches[0].color} torch", lambda: torches[0].state == 1

    def react(self, action, kind, front):
        if (action, kind) == ("toggle", "torch") and self.holds("flint") and self._rand_int(0, 3) == 0:
            front.state = 1


class Forest(Yard):
    """An axe fells the trees that bar the way."""

    def build(self):
        self.split(None, lambda: Piece("tree", "green"))
        self.put(Piece("axe", self._rand_color(), portable=True), Ball(self._rand_color()))

    def react(self, action, kind, front):
        if (action, kind) == ("toggle", "tree") and self.holds("axe"):
            self.grid.set(*self.front_pos, None)


class Levers(Yard):
    """A lever opens the door whose colour is two further on in the list."""

    def build(self):
        first = self._rand_int(0, 6)
        self.door = Shutter(COLOR_NAMES[(first + 2) % 6])
        self.split(self.door)
        self.put(*(Piece("lever", COLOR_NAMES[(first + n) % 6]) for n in (0, 2, self._rand_elem([1, 3, 5]))))

    def react(self, action, kind, front):
        if (action, kind) == ("toggle", "lever"):
            front.state = 1
            if COLOR_NAMES[(COLOR_NAMES.index(front.color) + 2) % 6] == self.door.color:
                self.door.release()


class Vault(Yard):
    """The door can be opened only once every lever is down."""

    def build(self):
        self.door = Shutter(self._rand_color())
        self.levers = [Piece("lever", self._rand_color()) for _ in range(2)]
        self.split(self.door)
        self.put(*self.levers)

    def react(self, action, kind, front):
        if (action, kind) == ("toggle", "lever"):
            front.state = 1
        if action == "toggle" and front is self.door and all(lever.state for lever in self.levers):
            self.door.release()


class Plates(Yard):
    """A crate that is pushed onto the plate opens the door."""

    def build(self):
        self.door = Shutter(self._rand_color())
        self.split(self.door)
        self.put(Piece("crate"), Piece("plate", flat=True))

    def react(self, action, kind, front):
        beyond = self.front_pos + self.dir_vec
        if (action, kind) != ("forward", "crate"):
            return
        if (there := self.grid.get(*beyond)) is None or there.type == "plate":
            if there:
                self.door.release()
            self.grid.set(*beyond, front)
            self.grid.set(*self.front_pos, None)


class River(Yard):
    """Water is crossed with the boat in hand."""

    def build(self):
        self.split(None, lambda: Piece("water", "blue"))
        self.put(Piece("boat", portable=True), Ball(self._rand_color()))

    def react(self, action, kind, front):
        if kind == "water":
            front.flat = self.holds("boat")


class Portals(Yard):
    """Walking into a portal leads to the other of its colour."""

    def build(self):
        self.split(None)
        color = self._rand_color()
        self.portals = [Piece("portal", color, flat=True) for _ in range(2)]
        self.put(self.portals[0])
        self.put_obj(self.portals[1], 7, self._rand_int(1, 6))

    def step(self, action):
        before = tuple(self.agent_pos)
        _, *rest = super().step(action)
        here = self.grid.get(*self.agent_pos)
        if here in self.portals and tuple(self.agent_pos) != before:
            self.agent_pos = tuple(self.portals[here is self.portals[0]].cur_pos)
        return self.gen_obs(), *rest


class Coins(Yard):
    """Coins vanish when they are walked on, and others turn up."""

    def build(self):
        coins = [Piece("coin", color, flat=True) for color in self._rand_subset(COLOR_NAMES, 3)]
        self.put(*coins)
        self.mission = f"collect the {coins[0].color} coin"
        self.is_won = lambda: coins[0] not in self.grid.grid

    def react(self, action, kind, front):
        if (action, kind) == ("forward", "coin"):
            self.grid.set(*self.front_pos, None)
            self.place_obj(Ball(self._rand_color()), (8, 1))


class Blaze(Yard):
    """A pail is filled at the well, and a full one puts out the fire in the doorway."""

    state_names = {"pail": ("empty", "full")}  # noqa: RUF012

    def build(self):
        self.split(Piece("fire", "red"))
        self.put(Piece("well", "blue"), Piece("pail", portable=True))

    def react(self, action, kind, front):
        if action == "toggle" and self.holds("pail"):
            if kind == "fire" and self.carrying.state:
                self.grid.set(*self.front_pos, None)
                self.carrying.state = 0
            self.carrying.state |= kind == "well"


class Ledge(Yard):
    """One step in four drifts to the right, and lava lies about."""

    def build(self):
        for _ in range(3):
            self.place_obj(Lava(), (5, 2), (3, 3))
        self.place_obj(Goal(), (9, 1))

    def step(self, action):
        drifts = action == self.actions.forward and self._rand_int(0, 4) == 0
        self.agent_dir = (self.agent_dir + drifts) % 4
        _, *rest = super().step(action)
        self.agent_dir = (self.agent_dir - drifts) % 4
        return self.gen_obs(), *rest


class Timber(Yard):
    """A tree falls at the third blow."""

    def build(self):
        trees = [Piece("tree", color) for color in self._rand_subset(COLOR_NAMES, 2)]
        self.put(*trees, Piece("axe", portable=True))
        self.mission = f"chop down the {trees[0].color} tree"
        self.is_won = lambda: trees[0] not in self.grid.grid

    def react(self, action, kind, front):
        if (action, kind) == ("toggle", "tree") and self.holds("axe"):
            front.state += 1
            self.grid.set(*self.front_pos, front if front.state < 3 else None)


class Wharf(Yard):
    """There is no boat until an axe is worked on a tree."""

    def build(self):
        self.put(Piece("tree", "green"), Piece("axe", portable=True), Ball())
        self.mission, self.is_won = "get a boat", lambda: self.holds("boat")

    def react(self, action, kind, front):
        if (action, kind) == ("toggle", "tree") and self.holds("axe"):
            self.carrying = Piece("boat", portable=True)


class Embers(Yard):
    """Red floor ends the episode, and blue floor is safe."""

    def build(self):
        self.split(Floor("blue"), lambda: Floor("red"))

    def step(self, action):
        obs, reward, terminated, *rest = super().step(action)
        here = self.grid.get(*self.agent_pos)
        return obs, reward, terminated or (here is not None and here.color == "red"), *rest


WORLDS = Yard.__subclasses__()
for world in WORLDS:
    gym.register(f"{world.__name__}-v0", f"mechanics:{world.__name__}")
