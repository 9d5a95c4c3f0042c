"""What may follow a noun and narrow it down: a colour, a place or coordinates."""

from itertools import takewhile

from teduo_gym.core.errors import GoalError
from teduo_gym.language import grammar
from teduo_gym.language.mentions import Cursor, Item, Phrase, Reading, open_run
from teduo_gym.language.nouns import Nouns

TO_COLOR = grammar.RELATIVES | grammar.ARTICLES | {",", "is", "has", "in", "of", "with", "like"}
TO_PLACE = grammar.RELATIVES | {",", "is", "just", "over", "off"}
TO_TILE = grammar.RELATIVES | grammar.ARTICLES | {"is", "at", "of", "with"}


def color_follows(following: list[str], nouns: Nouns) -> bool:
    """Whether these tokens, which come after a noun, give it a colour."""
    gap = list(takewhile(_leads_to_color, following))
    if gap[:1] == ["of"] and grammar.ARTICLES.intersection(gap):  # "the side of the red box"
        return False
    return _late_color(gap, open_run(following[len(gap) :]), nouns) is not None


def take_color(cursor: Cursor, nouns: Nouns) -> bool:
    """If the words ahead are the colour of the noun behind, as in "the ball that is red", give it to it."""
    run = open_run(cursor.ahead)
    owner, gap = cursor.look_back(_leads_to_color)
    # "With that red thing" and "in the red room" are about something else.
    elsewhere = gap[-2:] in (["with", "that"], ["in", "the"]) and not grammar.COLOR_MARKS.intersection(run)
    if not isinstance(owner, Phrase) or owner.tile or elsewhere:
        return False
    if owner.color and set(run) <= grammar.COLOR_MARKS:  # the tail of "that is red in colour"
        used = len(run)
    else:
        color = (
            None if owner.color and nouns.is_clear_color(owner.color.words) else _late_color(gap, run, nouns)
        )
        if color is None:
            return False
        owner.color, used = color, _length_of_color(color, gap, run, nouns)
    owner.text = " ".join([owner.text, *gap, *run[:used]])
    closing_comma = "," in gap and cursor.ahead[used : used + 1] == [","]
    cursor.drop(len(gap), used + closing_comma)
    return True


def take_place(cursor: Cursor) -> None:
    """Give the place ahead to the noun behind, as in "the ball that is lying just on your left"."""
    place = grammar.PLACE_MARKS[cursor.ahead[0]]
    owner, gap = cursor.look_back(lambda item: item in TO_PLACE or grammar.is_open_class(item))
    outcome = "is" in gap and not grammar.RELATIVES.intersection(gap)
    if place == "front" and (outcome or not isinstance(owner, Phrase)):
        # "Until the ball is in front of you" and "straight ahead to the ball" single out nothing.
        cursor.drop(0, 1)
    elif isinstance(owner, Phrase) and not owner.tile and not owner.place:
        owner.place = place
        cursor.drop(len(gap), 1)
    else:
        raise GoalError(
            f"Cannot tell which object {place!r} is about. Give an object one place, "
            "straight after its name, as in 'the ball on your left'."
        )


def leads_to_tile(cursor: Cursor) -> bool:
    """Whether the words ahead only introduce coordinates, as in "the cell at (3,4)"."""
    named = bool(cursor.determiners()[1])
    for token in cursor.ahead:
        if grammar.tile_of(token):
            return True
        names_thing = token in grammar.kinds() and token != "floor"
        relates = named and (token == "to" or token in grammar.BESIDE)
        if names_thing or relates or (token in grammar.LINKS and token != ","):
            return False
    return False


def take_tile(cursor: Cursor) -> None:
    """Put a phrase in place of the coordinates ahead and the words that introduced them."""
    _, gap = cursor.look_back(lambda item: item in TO_TILE or grammar.is_open_class(item))
    start = next((i for i, word in enumerate(gap) if word in grammar.ARTICLES or word == "tile"), len(gap))
    phrase = Phrase(f"the tile {cursor.ahead[0]}", tile=grammar.tile_of(cursor.ahead[0]))
    cursor.drop(len(gap) - start, 1)
    cursor.behind.append(phrase)


def _late_color(gap: list[str], run: list[str], nouns: Nouns) -> Reading | None:
    announced = "is" in gap or any(map(grammar.is_color_mark, gap + run))
    return nouns.color(run, expected=announced or (bool(gap) and len(run) > 1))


def _length_of_color(color: Reading, gap: list[str], run: list[str], nouns: Nouns) -> int:
    used = run.index(color.words) + 1
    used += len(list(takewhile(nouns.is_clear_color, run[used:])))
    # One more noun may belong to it, as in "with a red finish" or ", the red one".
    noun_due = "of" in gap or grammar.ARTICLES.intersection(gap)
    rest = run[used:]
    return used + bool(
        rest and (rest[0] in grammar.COLOR_MARKS or (noun_due and rest[0] not in grammar.VERBS))
    )


def _leads_to_color(item: Item) -> bool:
    return item in TO_COLOR or grammar.is_color_mark(item)
