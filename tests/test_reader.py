"""Reading goals, with the shipped reader."""

import copy
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import mechanics
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.envs.babyai.core import verifier

from teduo_gym.core import cells, files
from teduo_gym.core.errors import ConfigError, GoalError, StorageError
from teduo_gym.core.state import Frame, State
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language import advice, picks, trained
from teduo_gym.language.deeds import UnsettledError
from teduo_gym.language.encoder import Encoder
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.reader import GoalReader
from teduo_gym.language.tags import Role
from teduo_gym.language.things import PLACES, Pick, Thing
from teduo_gym.language.training.tagging import train_tagger, write_examples
from teduo_gym.world.abilities import CARRIED, PUSHED, SEEN, STOCK, Ability
from teduo_gym.world.events import Event

STOCK_KINDS = {kind: number for kind, number in OBJECT_TO_IDX.items() if number <= OBJECT_TO_IDX["agent"]}
SQUARE = "is standing on a green goal"


def world(reader, states=None, **abilities):
    kinds = {kind: number for number, kind in enumerate({**STOCK_KINDS, **abilities})}
    return reader.for_world(Vocabulary(kinds).naming(states or {}), STOCK | abilities)


def changing(*states):
    return Ability(SEEN | Event.BECAME, frozenset(states))


def meaning(reader, text):
    return str(reader.read(text)).replace("the agent ", "").replace("has just ", "")


@pytest.fixture(scope="module")
def reader():
    return world(GoalReader())


@pytest.fixture(scope="module")
def workshop(reader):
    return world(
        reader,
        {"kiln": ("off", "on"), "blade": ("dull", "honed"), "quib": ("plain", "frobbed")},
        kiln=changing(0, 1),
        blade=changing(1),
        quib=changing(1),
        chime=changing(1),
        dial=changing(0, 1),
        rubble=Ability(SEEN | Event.GONE),
        oil_can=Ability(SEEN | CARRIED),
        anvil=Ability(SEEN | PUSHED),
        DrainCover=Ability(SEEN | Event.STANDING_ON),
    )


def room_with(*things):
    grid = np.full((8, 8), cells.EMPTY, np.uint16)
    grid[2 : 2 + len(things), 2] = [cells.cell_of(kind, color) for color, kind in map(str.split, things)]
    return State(grid, 1, 1, 0)


@st.composite
def things(draw, kinds):
    colors, places = st.sampled_from([None, *COLOR_TO_IDX]), st.sampled_from([None, *PLACES])
    thing = Thing(draw(st.sampled_from(kinds)), draw(colors), draw(places))
    parts = [
        draw(st.sampled_from(["a", "the"])),
        thing.color,
        thing.kind or "object",
        PLACES.get(thing.place),
    ]
    return " ".join(filter(None, parts)), thing


@st.composite
def clauses(draw):
    loose = ["ball", "box", "key", None]
    (a, target), (b, anything) = draw(things(loose)), draw(things([*loose, "door"]))
    (c, door), tile = draw(things(["door"])), draw(st.tuples(st.integers(0, 99), st.integers(0, 99)))
    options = [
        (f"go to {b}", Clause(Event.FACING, anything)),
        (f"pick up {a}", Clause(Event.PICKED_UP, target)),
        (f"open {c}", Clause(Event.BECAME, door, state="open")),
        (f"put {a} next to {b}", Clause(Event.MOVED_BESIDE, target, anything)),
        ("go to the tile ({},{})".format(*tile), Clause(Event.STANDING_ON, Thing(tile=tile))),
    ]
    return draw(st.sampled_from(options))


@st.composite
def missions(draw):
    sides = draw(st.lists(st.lists(clauses(), min_size=1, max_size=2), min_size=1, max_size=2))
    link = draw(st.sampled_from([", then ", " after you "]))
    stages = tuple(tuple(clause for _, clause in side) for side in sides)
    text = link.join(" and ".join(words for words, _ in side) for side in sides)
    return text, Goal(stages if link == ", then " else stages[::-1])


@settings(max_examples=100)
@given(missions())
def test_every_babyai_mission_reads_back(reader, mission):
    text, goal = mission
    assert stages_of(reader.read(text)) == stages_of(goal)


def stages_of(goal):
    return [set(stage) for stage in goal.stages]


def instructed(instr):
    """BabyAI's own instruction, as stages."""

    def thing(desc):
        return Thing(desc.type, desc.color, desc.loc)

    match instr:
        case verifier.BeforeInstr():
            return instructed(instr.instr_a) + instructed(instr.instr_b)
        case verifier.AfterInstr():
            return instructed(instr.instr_b) + instructed(instr.instr_a)
        case verifier.AndInstr():
            return [instructed(instr.instr_a)[0] | instructed(instr.instr_b)[0]]
        case verifier.PutNextInstr():
            return [{Clause(Event.MOVED_BESIDE, thing(instr.desc_move), thing(instr.desc_fixed))}]
        case verifier.OpenInstr():
            return [{Clause(Event.BECAME, thing(instr.desc), state="open")}]
    return [
        {
            Clause(
                Event.FACING if isinstance(instr, verifier.GoToInstr) else Event.PICKED_UP, thing(instr.desc)
            )
        }
    ]


def resets(env_id, count):
    env = gym.make(env_id).unwrapped
    for seed in range(count):
        env.reset(seed=seed)
        yield env


def test_the_missions_of_babyais_levels_are_read_as_their_verifiers_mean_them(reader):
    for level in (name for name in gym.registry if name.startswith("BabyAI-")):
        for env in resets(level, 2):
            assert stages_of(reader.read(env.mission)) == instructed(env.instrs), env.mission


MINIGRID = {
    "get to the green goal square": SQUARE,
    "avoid the lava and get to the green goal square": SQUARE,
    "find the opening and get to the green goal square": SQUARE,
    "reach the goal": "is standing on a goal",
    "traverse the rooms to get to the goal": "is standing on a goal",
    "use the key to open the door and then get to the goal": "made a door open, then is standing on a goal",
    r"get the (\w+) key from the \w+ room, unlock the (\w+) door and go to the goal": (
        r"picked up a \1 key and made a \2 door open and is standing on a goal"
    ),
    r"(?:go |you must )?(?:get|fetch|pick up) (?:a|the) (\w+ \w+)": r"picked up a \1",
    r"go to the (\w+ (?:key|ball|box|door))": r"is facing a \1",
    r"put the (.+) near the (.+)": r"put a \1 beside a \2",
    "open the door": "made a door open",
    "open the red door then the blue door": "made a red door open, then made a blue door open",
    r"close the (.+)": r"made a \1 closed",
    r"drop the (.+)": r"dropped a \1",
    r"open the (\w+ box)": r"made a \1 vanish",
    r"carry the (.+) to the green goal square": r"has carried a \1 onto a green goal",
    r"go to the room with the (.+)": r"is in the room of a \1",
    r"put the (.+) on (the tile .+)": r"put a \1 onto \2",
}


def test_the_missions_of_minigrids_levels_and_the_courtyard_are_read(reader):
    levels = [name for name in gym.registry if re.match("MiniGrid-(?!Memory|WFC|Playground)", name)]
    latest = {name.rpartition("-v")[0]: name for name in sorted(levels)}.values()
    for level, count in [*((name, 4) for name in latest), ("Teduo/Courtyard-v0", 30)]:
        for env in resets(level, count):
            (wanted,) = [
                m.expand(to) for form, to in MINIGRID.items() if (m := re.fullmatch(form, env.mission))
            ]
            assert meaning(reader, env.mission) == wanted


def test_missions_are_read_before_a_worlds_rules_are_known(reader):
    for yard in mechanics.WORLDS:
        env = next(resets(f"{yard.__name__}-v0", 1))
        (clause,) = reader.for_world(Vocabulary.of(env), {}).read(env.mission).clauses
        assert " ".join(filter(None, (clause.target.color, clause.target.kind))) in env.mission
        assert clause.state == ("lit" if yard is mechanics.Torches else None)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("  Pick up the RED ball! ", "pick up the red ball"),
        ("before you open the door, pick up the key", "pick up the key, then open the door"),
        ("go to the box, but open the door first", "open the door, then go to the box"),
        ("pickup teh gren key", "pick up the green key"),
        ("go to the square at ( 3 , 14 )", "go to the tile (3,14)"),
        ("could you please lift the sapphire carton up?", "pick up the blue box"),
        ("open the door that is cherry to your left", "open the red door on your left"),
        ("next to the blue box, put the red ball", "put the red ball next to the blue box"),
        ("find the box and put a ball next to it", "put a ball next to the box"),
        ("put a ball and a key side by side", "put a ball next to a key"),
        ("go to the key and pick it up", "pick up the key"),
        ("don't forget to take the blue circle, not the red one", "pick up the blue ball"),
        ("go through two doors, turn left and take the key", "pick up the key"),
    ],
)
def test_rewordings_mean_the_same(reader, text, plain):
    assert reader.read(text) == reader.read(plain)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("switch off the red kiln", "made a red kiln off"),
        ("the kiln should be on", "made a kiln on"),
        ("toggle the kiln", "made a kiln change"),
        ("sharpen the blade", "made a blade honed"),
        ("frob the quib", "made a quib frobbed"),
        ("snarfle the quib", "made a quib frobbed"),
        ("ring the chime", "made a chime change"),
        ("get rid of the rubble", "made a rubble vanish"),
        ("fetch the oil can", "picked up an oil_can"),
        ("push the anvil onto the drain cover", "put an anvil onto a DrainCover"),
        ("carry the oil can to the drain cover", "has carried an oil_can onto a DrainCover"),
        ("go to the dull blade", "is facing a dull blade"),
        ("pick up the key or the ball", "picked up a key or a ball"),
        ("pick up something that is not a key", "picked up an object that is not a key"),
    ],
)
def test_a_world_brings_its_own_kinds_states_and_verbs(workshop, text, meant):
    assert meaning(workshop, text) == meant


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("  ", "empty"),
        ("go " * 200, "too long"),
        ("go to \udc80", "Unicode"),
        ("pick up the banana", "no 'banana'"),
        ("put the ball next to the window", "no 'window'"),
        ("pick up the beige ball", "is 'beige'"),
        ("pick up the striped key", "is 'striped'"),
        ("sing a song and open the door", "'sing a song' is nothing"),
        ("do not pick up the red ball", "'do not.*forbids"),
        ("if the door is open, go to the box", "'if' sets a condition"),
        ("open the door twice", "'twice' asks for a number"),
        ("the ball is red", "asks for nothing"),
        ("kick the ball", "cannot 'kick' a ball"),
        ("pick up the door", "cannot pick up a door"),
        ("lock the door", "cannot make a door locked"),
        ("put the ball in the box", "box"),
        ("go to the tile (-1,4)", "whole numbers"),
        ("eat the blade", "cannot 'eat' a blade"),
        ("turn on the dial", "state_names"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_refusals_name_the_fault(workshop, text, named):
    with pytest.raises(GoalError, match=named):
        workshop.read(text)


def test_a_verb_that_only_the_rules_can_settle_is_refused_apart(reader):
    with pytest.raises(UnsettledError, match="state_names"):
        reader.for_world(Vocabulary(STOCK_KINDS | {"fern": 11}), {}).read("water the fern")


SOUP = (
    "go to pick up put next open the a red blue ball door it there and then after you , . (1,2) on your left"
    " that is of one not or through room nearest tile with kiln off"
)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SOUP.split()) | st.text(max_size=3), max_size=14))
@example(["go through the red door the blue door the green door and open it"])
@example(["," * 512])
def test_any_text_gives_a_goal_or_a_goal_error(workshop, tokens):
    try:
        goal = workshop.read(" ".join(tokens), room_with("red ball", "blue door"))
    except GoalError as error:
        assert str(error)
    else:
        assert goal.stages and all(goal.stages)
        assert all(Clause.from_json(c.to_json(), c.vocabulary) == c for c in goal.clauses)


@pytest.mark.parametrize(
    ("words", "tiles"),
    [
        ("the ball closest to the box", [[6, 6]]),
        ("the nearest ball", [[2, 2]]),
        ("the ball in the bottom room", [[1, 5], [6, 6]]),
        ("the leftmost ball", [[1, 5]]),
    ],
)
def test_a_qualifier_picks_one_thing_out_of_several(reader, words, tiles):
    grid = np.pad(np.full((6, 6), cells.EMPTY, np.uint16), 1, constant_values=cells.cell_of("wall", "grey"))
    grid[:, 3], grid[3, 3], grid[5, 5] = grid[0, 0], cells.cell_of("door", "red"), cells.cell_of("box", "red")
    grid[[2, 1, 6], [2, 5, 6]] = cells.cell_of("ball", "blue")
    (clause,) = reader.read(f"pick up {words}").clauses
    assert np.argwhere(clause.target.locate(State(grid, 1, 1, 0), clause.vocabulary)).tolist() == tiles


CELLS = [cells.EMPTY, cells.UNSEEN, *(cells.cell_of(kind, "red") for kind in ("wall", "door", "ball", "box"))]


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.sampled_from(CELLS)))
def test_a_qualifier_only_narrows_whatever_has_been_seen(grid):
    state, vocabulary = State(grid, 0, 0, 0, frame=Frame(7, (0, 0))), Vocabulary()
    for how, words in picks.WORDS.items():
        pick = Pick(how, Thing("box") if "{}" in words else None)
        for each in [pick, Pick(how)] if how in picks.OF_THE_AGENT else [pick]:
            found = Thing("ball", picks=(each,)).locate(state, vocabulary)
            assert not (found & ~Thing("ball").locate(state, vocabulary)).any()


def test_the_state_settles_close_readings_only(reader):
    text = "go to the indigo ball"
    assert reader.read(text, room_with("blue ball")).clauses[0].target == Thing("ball", "blue")
    assert reader.read(text, room_with("purple ball")).clauses[0].target == Thing("ball", "purple")
    assert reader.read("go to the sapphire ball", room_with("red ball")) == reader.read("go to the blue ball")


def test_a_stock_name_stands_for_a_like_kind_only_where_there_is_no_such_thing(reader):
    depot, state = world(reader, crate=Ability(SEEN | PUSHED)), room_with("red box")
    assert depot.read("go to the box", state).clauses[0].target == Thing("box")
    state.grid[2, 2] = len(STOCK_KINDS) << 7
    assert depot.read("go to the box", state).clauses[0].target == Thing("crate")


def test_a_custom_kind_and_colour_are_read(monkeypatch):
    monkeypatch.setitem(OBJECT_TO_IDX, "banana", 31)
    monkeypatch.setitem(COLOR_TO_IDX, "pink", 6)
    assert GoalReader().read("pick up the pink banana").clauses == (
        Clause(Event.PICKED_UP, Thing("banana", "pink")),
    )


def test_explain_shows_each_decision(reader):
    explanation = reader.explain("turn left and pick up the little sapphire carton")
    for line in ("'sapphire' is read as 'blue'", "'carton' is read as 'box'", "'little' is passed over"):
        assert line in explanation
    assert "'turn left' is passed over" in explanation
    assert explanation.endswith("picked up a blue box.")


@pytest.mark.parametrize(("adjective", "kind"), [("spherical", "ball"), ("cubic", "box"), ("shiny", None)])
def test_a_shape_picks_a_kind_out_of_all_things(reader, adjective, kind):
    (clause,) = reader.read(f"pick up the {adjective} red thing").clauses
    assert (clause.target.kind, clause.target.color) == (kind, "red")


class BoxLover:
    name = "box lover"

    def log_likelihoods(self, prompts, continuations):
        return np.array([[0.0, -9.0] if prompt.endswith('"box"?') else [-9.0, 0.0] for prompt in prompts])


def test_a_language_model_is_asked_only_about_words_in_doubt(reader, tmp_path, monkeypatch):
    advised = world(GoalReader(BoxLover()))
    assert advised.read("go to the red ball") == reader.read("go to the red ball")
    assert not advised.answers.known
    monkeypatch.setattr(advice, "DOUBT", 0.0)
    assert advised.read("go to the red teapot") == reader.read("go to the red box")
    advised.save(tmp_path / "reader.json")
    assert GoalReader.load(tmp_path / "reader.json").answers.known == advised.answers.known != {}
    with pytest.raises(ConfigError, match="--reader"):
        GoalReader(ask=True)


def test_a_format_1_reader_reads_new_words_without_torch(reader):
    path, text = Path(__file__).with_name("stored") / "v1/reader.json", "go and fetch the crimson sphere"
    script = (
        "import sys; from teduo_gym.language.reader import GoalReader;"
        "print(GoalReader.load(sys.argv[1]).read(sys.argv[2]), 'torch' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, path, text], capture_output=True, text=True, check=True
    )
    assert result.stdout == f"{reader.read('pick up the red ball')} False\n"


def test_a_trained_reader_that_has_moved_is_not_replaced_by_the_shipped_one(tmp_path):
    shutil.copytree(files.PRETRAINED / "reader", folder := tmp_path / "mine")
    GoalReader(str(folder)).save(tmp_path / "reader.json")
    folder.rename(tmp_path / "moved")
    with pytest.raises(StorageError, match="no longer in"):
        GoalReader.load(tmp_path / "reader.json").read("go to a ball")


def test_a_copy_of_a_reader_reads_as_the_original_does():
    with pytest.raises(GoalError, match="nothing can be put"):
        copy.deepcopy(GoalReader()).read("put the ball on the goal")


def test_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "reader.json").write_text('{"format": "goal reader", "version": 1, "answers": 3}')
    with pytest.raises(StorageError, match="damaged"):
        GoalReader.load(path)


def test_the_corpus_holds_every_role_and_trains_a_reader_into_a_folder(tmp_path):
    shutil.copytree(files.PRETRAINED / "reader", folder := tmp_path / "reader")
    encoder = Encoder(folder / trained.BASE)
    examples, _ = write_examples(encoder, 2000, random.Random(0))
    roles = {role for example in examples for role in example.labels[0]}
    assert roles >= set(Role)
    train_tagger(encoder, folder / trained.TAGGER, goals=8, seed=0)
    with pytest.raises(GoalError):  # it is this folder's tagger that reads, and it has seen too little
        GoalReader(str(folder)).read("pick up the red ball")
