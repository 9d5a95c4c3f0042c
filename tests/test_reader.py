"""Reading goals, with the real default model."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from teduo_gym.core import cells
from teduo_gym.core.errors import GoalError, StorageError
from teduo_gym.core.state import State
from teduo_gym.language import actions, spelling, words
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.reader import GoalReader
from teduo_gym.language.things import OPENING, PLACES, Thing
from teduo_gym.world.events import Event

SQUARE = Clause(Event.STANDING_ON, Thing("goal", "green"))
GOAL = Clause(Event.STANDING_ON, Thing("goal"))


@pytest.fixture(scope="module")
def reader():
    reader = GoalReader()
    reader.warm()
    return reader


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


@settings(max_examples=300, deadline=None, derandomize=True)
@given(missions())
def test_every_babyai_mission_reads_back_with_no_new_question(reader, mission):
    text, goal = mission
    asked = len(reader._answers.known)
    assert reader.read(text) == goal
    assert len(reader._answers.known) == asked


@pytest.mark.parametrize(
    ("text", "stages"),
    [
        ("reach the goal", [[GOAL]]),
        ("avoid the lava and get to the green goal square", [[SQUARE]]),
        ("traverse the rooms to get to the goal", [[GOAL]]),
        (
            "find the opening and get to the green goal square",
            [[Clause(Event.FACING, Thing(OPENING)), SQUARE]],
        ),
        (
            "use the key to open the door and then get to the goal",
            [[Clause(Event.BECAME, Thing("door"), state="open")], [GOAL]],
        ),
    ],
)
def test_minigrid_missions(reader, text, stages):
    assert reader.read(text) == Goal(tuple(map(tuple, stages)))


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("  Pick up the RED ball! ", "pick up the red ball"),
        ("you must fetch a blue ball", "pick up a blue ball"),
        ("go get a blue ball", "pick up a blue ball"),
        ("open the red door then the blue door", "open the red door, then open the blue door"),
        (
            "get the red key from the blue room, unlock the red door and go to the goal",
            "pick up the red key and open the red door and go to the goal",
        ),
        ("before you open the door, pick up the key", "pick up the key, then open the door"),
        ("pickup teh gren key", "pick up the green key"),
        ("go to the square at ( 3 , 14 )", "go to the tile (3,14)"),
        ("could you please lift the sapphire carton up?", "pick up the blue box"),
        ("open the door that is cherry to your left", "open the red door on your left"),
        ("next to the blue box, put the red ball", "put the red ball next to the blue box"),
        ("find the box and put a ball next to it", "put a ball next to the box"),
        ("put a ball and a key side by side", "put a ball next to a key"),
        ("go to the key and pick it up", "pick up the key"),
    ],
)
def test_rewordings_mean_the_same(reader, text, plain):
    assert reader.read(text) == reader.read(plain)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("  ", "empty"),
        ("go " * 200, "too long"),
        ("pick up the banana", "banana"),
        ("put the ball next to the banana", "banana"),
        ("pick up the pink ball", "pink"),
        ("pick up the white key", "white"),
        ("sing a song", "sing a song"),
        ("sing a song and open the door", "sing a song"),
        ("do not pick up the red ball", "not"),
        ("don't open the door", "not"),
        ("pick up the ball or the key", "or"),
        ("close the red door", "close"),
        ("avoid the red ball", "avoid"),
        ("open the ball", "the ball"),
        ("pick up the door", "the door"),
        ("put the ball in the box", "put"),
        ("pick up the ball next to the box", "next to"),
        ("go to the farthest red ball", "farthest"),
        ("pick up two balls", "two balls"),
        ("go to the tile (-1,4)", "number"),
    ],
)
def test_refusals_name_the_words_at_fault(reader, text, named):
    with pytest.raises(GoalError, match=named):
        reader.read(text)


class Indifferent:
    name = "indifferent"

    def log_likelihoods(self, prompts, continuations):
        return np.zeros((len(prompts), len(continuations)))

    def generate(self, prompts, max_tokens):
        return [""] * len(prompts)


SOUP = (
    "go to pick up put next open the a red ball door it there and then after you , . (1,2)"
    " on your left that is of one colored by so"
)


@settings(max_examples=600, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(SOUP.split()) | st.text(max_size=3), max_size=12))
def test_any_text_gives_a_goal_or_a_goal_error(tokens):
    try:
        goal = GoalReader(Indifferent()).read(" ".join(tokens))
    except GoalError as error:
        assert str(error)
    else:
        assert goal.stages and all(goal.stages)


def test_the_state_settles_close_readings_only(reader):
    text = "go to the burgundy ball"
    assert reader.read(text, room_with("red ball")).clauses[0].target == Thing("ball", "red")
    assert reader.read(text, room_with("purple ball")).clauses[0].target == Thing("ball", "purple")
    assert reader.read("go to the sapphire ball", room_with("red ball")) == reader.read("go to the blue ball")


def test_a_custom_kind_and_colour_are_read(reader, monkeypatch):
    monkeypatch.setitem(OBJECT_TO_IDX, "banana", 11)
    monkeypatch.setitem(COLOR_TO_IDX, "pink", 6)
    assert reader.read("pick up the pink banana").clauses == (
        Clause(Event.PICKED_UP, Thing("banana", "pink")),
    )


def test_explain_shows_each_decision(reader):
    explanation = reader.explain("pick up the little sapphire carton")
    for line in ("'sapphire' is read as 'blue'", "'carton' is read as 'box'", "'little' is passed over"):
        assert line in explanation
    assert explanation.endswith("picked up a blue box.")


def test_a_saved_reader_reads_plain_missions_without_torch(reader, tmp_path):
    reader.save(path := tmp_path / "reader.json")
    text = "put the red ball on your left next to a door, then go fetch a grey key"
    script = (
        "import sys; from teduo_gym.language.reader import GoalReader;"
        "print(GoalReader.load(sys.argv[1]).read(sys.argv[2]), 'torch' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, path, text], capture_output=True, text=True, check=True
    )
    assert result.stdout == f"{reader.read(text)} False\n"


def test_a_changed_prompt_is_asked_afresh(reader, tmp_path, monkeypatch):
    reader.save(path := tmp_path / "reader.json")
    loaded = GoalReader.load(path)
    loaded._answers._model = Indifferent()
    monkeypatch.setattr(actions, "MEANING_PROMPT", "Reworded. " + actions.MEANING_PROMPT)
    loaded.read("go to the ball")
    assert len(loaded._answers.known) == len(reader._answers.known) + 1


def test_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "reader.json").write_text('{"format": "goal reader", "version": 1, "answers": 3}')
    with pytest.raises(StorageError, match="damaged"):
        GoalReader.load(path)


def test_no_validation_synonym_is_in_a_prompt():
    wordings = json.loads((Path(__file__).parents[1] / "benchmarks/validation_wordings.json").read_text())
    groups = [wordings[part][what] for part in ("tuning", "held_out") for what in ("colors", "kinds")]
    synonyms = {word for group in groups for listed in group.values() for word in listed} - {"thing", "one"}
    constants = [
        value
        for module in (actions, spelling, words)
        for name, value in vars(module).items()
        if name.isupper()
    ]
    assert not synonyms.intersection(re.findall(r"[a-z]+", str(constants).replace("\\n", " ").lower()))
