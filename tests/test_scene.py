import gymnasium as gym
import numpy as np
import pytest
from worlds import world

from teduo_gym.abstraction.describers import FIRST_WORDS, WORDS
from teduo_gym.abstraction.scene import Compact
from teduo_gym.core import belief, cells
from teduo_gym.core.sight import View
from teduo_gym.core.state import State
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.progress import Progress
from teduo_gym.language.things import Thing
from teduo_gym.world.events import Event
from teduo_gym.world.rooms import find_rooms
from teduo_gym.world.rule_files import shipped_rules
from teduo_gym.world.traits import traits_of
from teduo_gym.wrappers import FullObservation

TAKE_BALL = Clause(Event.PICKED_UP, Thing("ball"))


def describe(state, clause=TAKE_BALL, describer=None):
    describer = describer or Compact(traits_of(shipped_rules()))
    describer.note(Progress(Goal(((clause,),)), state).marked(clause), clause)
    return describer.describe()


@pytest.mark.parametrize(
    ("level", "rooms", "doorways"),
    [
        ("MiniGrid-FourRooms-v0", 4, 4),
        ("MiniGrid-DoorKey-8x8-v0", 2, 1),
        ("MiniGrid-LavaCrossingS9N1-v0", 2, 1),
        ("MiniGrid-Empty-16x16-v0", 1, 0),
    ],
)
def test_rooms_are_found_from_the_grid(level, rooms, doorways):
    env = FullObservation(gym.make(level))
    for seed in range(20):
        found = find_rooms(State.from_observation(env.reset(seed=seed)[0]).grid)
        assert (found.index.max() + 1, found.doorways.sum()) == (rooms, doorways)


def test_a_locked_room_brings_up_its_key_but_not_what_to_do():
    state = world("""
        #########
        #.k.#...#
        #>..L..o#
        #########""")
    assert describe(state) == (
        "take wall right target ahead six outside locked tool ahead one left one locked ahead three to target"
    )


def test_hazards_nearby_are_described():
    described = describe(world("####### #.....# #.>~.o# #.....# #######"))
    assert described == "take facing hazard target ahead three"


def test_what_is_unexplored_is_described():
    state = belief.begin(View.of(world("####### #>.D.o# #######"), 7))
    assert describe(state).startswith("take wall left wall right unseen")
    assert "target" not in describe(state)


def test_the_description_is_the_same_when_the_world_is_turned():
    state = world("""
        #########
        #..x#...#
        #>..D...#
        #...#.o.#
        #########""")
    turned = State(np.rot90(state.grid).copy(), state.grid.shape[1] - 1 - state.y, state.x, 1)
    assert describe(turned) == describe(state)


def test_doors_say_where_the_agent_has_been():
    describer, row = Compact(traits_of(shipped_rules())), "#o.D..D..D..D..#"
    for x in (4, 7):
        described = describe(world(f"{'#' * 16} {row[:x]}>{row[x + 1 :]} {'#' * 16}"), describer=describer)
    assert "door behind one last" in described
    assert described.endswith("door ahead two")


def test_the_description_is_bounded_on_a_large_crowded_grid():
    rng = np.random.default_rng(0)
    contents = [
        cells.EMPTY,
        cells.cell_of("box"),
        cells.cell_of("key"),
        cells.cell_of("door", "red", "locked"),
    ]
    grid = rng.choice(contents, (120, 90), p=[0.5, 0.3, 0.1, 0.1]).astype(np.uint16)
    grid[60, 40], grid[2, 2] = cells.EMPTY, cells.cell_of("ball")
    words = describe(State(grid, 60, 40, 0)).split()
    assert len(words) < 110
    assert set(words) <= {*FIRST_WORDS, *WORDS}


def test_a_place_is_fixed_at_the_start_and_follows_its_object():
    clause = Clause(Event.PICKED_UP, Thing("ball", place="left"))
    progress = Progress(Goal(((clause,),)), world("..o.. ..>.. ..o.."))
    assert not progress.advance(world("..o.. ..v.. ..o.."))
    assert not progress.advance(world("..o.. ..v.. .....", hand="o"))
    assert not progress.advance(world("..o.. ..v.. ..o.."))
    assert not progress.advance(world("..o.. ..<.. ..o.."))  # now the other ball is on the left
    assert not progress.advance(world("..o.. ..^.. ..o.."))
    assert progress.advance(world("..... ..^.. ..o..", hand="o"))
