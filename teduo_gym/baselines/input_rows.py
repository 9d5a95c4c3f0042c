"""What the neural baselines see: a state and a goal as one row of numbers, relative to the agent.

A rotated picture of a whole Synth level would be 43×43 tiles, nearly all empty. So a row holds the tiles
close to the agent as a picture, and every door and object, however far, as a list.

With a partial view, a raw row holds that view alone, and an abstracted row the map of all that has been seen.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from teduo_gym.abstraction.describers import DESCRIBERS
from teduo_gym.abstraction.levelling import abstract
from teduo_gym.abstraction.styles import Style
from teduo_gym.core import cells
from teduo_gym.core.sight import View
from teduo_gym.core.state import HEADINGS, OUTSIDE, State
from teduo_gym.language.goals import Goal
from teduo_gym.language.progress import Progress
from teduo_gym.models import sentences
from teduo_gym.world.rule_files import shipped_rules
from teduo_gym.world.rules import Rules
from teduo_gym.world.traits import traits_of

Row = NDArray[np.float32]  # whole numbers, in the type that d3rlpy and SB3 pass on unchanged

WINDOW = 7  # tiles a side, as in BabyAI, but centred on the agent
MAX_THINGS, MAX_WORDS, VOCABULARY = 40, 64, 512
PARTS = (WINDOW * WINDOW, MAX_THINGS * 3, 4, MAX_WORDS)
"""The window's cells; each thing's cell, steps ahead and steps right; hand, x, y and heading; the words."""
ROW_SIZE = sum(PARTS)

_UP = HEADINGS.index((0, -1))
_STARTS = np.cumsum(PARTS)
_AHEAD, _RIGHT = np.indices((WINDOW, WINDOW)).reshape(2, -1) - WINDOW // 2
_UNLISTED = [cells.kind(cells.EMPTY), cells.kind(cells.UNSEEN), cells.WALL, cells.LAVA]
_IS_LISTED = ~np.isin(cells.kind(np.arange(1 << 16)), _UNLISTED) | (np.arange(1 << 16) & cells.MARKS != 0)


@dataclass
class RowFormat:
    """Raw rows hold the grid as it is, and the goal's own words.

    Abstracted rows hold all that TEDUO's model is given: the grid after step 1's abstraction, with the
    goal's things marked, and the words of TEDUO's compact prompt in place of the goal's.
    """

    abstracted: bool
    vocabulary: list[str] = field(default_factory=list)
    encoder: str | None = None  # a pretrained model, whose tokens take the place of the vocabulary
    style: Style = "compact"
    rules: Rules = field(default_factory=shipped_rules)  # they say what the abstraction keeps

    def tokens(self, text: str, learning: bool) -> list[int]:
        """They count from 1. New words join a vocabulary while `learning`; afterwards they are passed over."""
        if self.encoder:
            return [token + 1 for token in sentences.tokenize(self.encoder, text, MAX_WORDS)]
        words = split_words(text)
        if learning:
            new = [word for word in dict.fromkeys(words) if word not in self.vocabulary]
            self.vocabulary += new[: VOCABULARY - 1 - len(self.vocabulary)]
        return [self.vocabulary.index(word) + 1 for word in words if word in self.vocabulary][:MAX_WORDS]


class RowWriter:
    """Turns one episode's states into rows. `goal` is the text as read; only abstracted rows need it."""

    def __init__(self, row_format: RowFormat, text: str, goal: Goal | None, learning: bool = False) -> None:
        self._format, self._learning = row_format, learning
        self._goal = goal if row_format.abstracted else None
        self._words = [] if row_format.abstracted else row_format.tokens(text, learning)
        self._progress: Progress | None = None
        self._traits = traits_of(row_format.rules)
        self._describer = DESCRIBERS[row_format.style](self._traits)

    def see(self, state: State) -> Row:
        """The row for the episode's next state."""
        if not self._goal:
            return _view_row(state, self._words) if state.frame else _row(state, self._words)
        if self._progress:
            self._progress.advance(state)
        else:
            self._progress = Progress(self._goal, state)
        clause = self._progress.clause
        marked = self._progress.marked(clause)
        self._describer.note(marked, clause)
        words = self._format.tokens(self._describer.describe(), self._learning)
        hand = int(abstract(np.array(marked.hand, np.uint16), self._traits))
        return _row(state.holding(abstract(marked.grid, self._traits), hand), words)

    def see_all(self, states: Iterable[State]) -> Row:
        return np.stack([self.see(state) for state in states])


def split_words(text: str) -> list[str]:
    """
    >>> split_words("Go to the tile (3,12).")
    ['go', 'to', 'the', 'tile', '3', '12']
    """
    return re.findall(r"\w+", text.lower())


def place_of(state: State) -> tuple[int, int]:
    """On a map from partial views, counted from where the episode began, as the map's own corner moves."""
    left, top = state.frame.origin if state.frame else (0, 0)
    return state.x - left, state.y - top


def _view_row(state: State, words: list[int]) -> Row:
    """Only what is in view now, with the window ahead of the agent as in BabyAI."""
    assert state.frame
    size = state.frame.view_size
    image = View.of(state, size).image
    image[size // 2, -1] = cells.EMPTY
    row = _row(State(image, size // 2, size - 1, _UP, state.hand), words, ahead=WINDOW // 2)
    row[_STARTS[2] - 1] = state.heading
    return row


def _row(state: State, words: list[int], ahead: int = 0) -> Row:
    row = np.zeros(ROW_SIZE, np.float32)
    window, things, agent, said = (row[end - size : end] for end, size in zip(_STARTS, PARTS, strict=True))

    x, y = state.tile(_AHEAD + ahead, _RIGHT)  # type: ignore[arg-type]
    width, height = state.grid.shape
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    window[:] = np.where(inside, state.grid[x % width, y % height], OUTSIDE)

    tiles = np.nonzero(_IS_LISTED[state.grid])
    listed = np.array([state.grid[tiles], *state.offset(*tiles)]).T
    if len(listed) > MAX_THINGS:  # keep the goal's things, then the nearest
        listed = listed[np.lexsort([abs(listed[:, 1:]).sum(1), listed[:, 0] & cells.MARKS == 0])[:MAX_THINGS]]
    things[: listed.size] = listed.ravel()

    agent[:] = state.hand, *place_of(state), state.heading
    said[: len(words)] = words
    return row
