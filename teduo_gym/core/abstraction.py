"""The goal-specific abstraction (the paper's section 3.1.1 and appendix B.2), as tables over cells."""

from functools import lru_cache

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.goals import Clause

OBSTACLE = cells.cell_of("ball", "grey")


@lru_cache(maxsize=1024)
def marks_by_content(clause: Clause) -> cells.Cells:
    """For every cell, the marks that its kind and colour earn. Tiles and places are not considered."""
    marks = np.zeros(cells.CODES, np.uint16)
    for thing, mark in zip(clause.things, (cells.TARGET, cells.ANCHOR), strict=False):
        marks[thing.matches(cells.ALL)] |= mark
    return marks


def abstract(marked: cells.Cells) -> cells.Cells:
    """Marked cells stay as they are. Other objects become one obstacle, and doors lose their colour.

    Unlike the paper, keys and locked doors keep their colours: without them no door could be unlocked.
    """
    return np.where(marked & cells.MARKS, marked, _UNMARKED[marked & cells.CONTENT])


def _unmarked() -> cells.Cells:
    table = np.where(cells.is_object(cells.ALL) & (cells.kind(cells.ALL) != cells.KEY), OBSTACLE, cells.ALL)
    unlocked = (cells.kind(cells.ALL) == cells.DOOR) & (cells.status(cells.ALL) != cells.LOCKED)
    return np.where(unlocked, cells.cell_of("door", "grey") + cells.status(cells.ALL), table).astype(
        np.uint16
    )


_UNMARKED = _unmarked()
