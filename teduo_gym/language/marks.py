"""Mark the cells that a clause is about."""

import numpy as np

from teduo_gym.core import cells
from teduo_gym.language.goals import Clause


def marks_by_content(clause: Clause) -> cells.Cells:
    """For every cell, the marks that its kind and colour earn. Tiles and places are not considered."""
    marks = np.zeros(cells.CODES, np.uint16)
    for thing, mark in zip(clause.things, (cells.TARGET, cells.ANCHOR), strict=False):
        marks[thing.matches(cells.ALL, clause.vocabulary)] |= mark
    return marks
