"""The goal-specific abstraction (the paper's section 3.1.1 and appendix B.2), as tables over cells."""

import numpy as np

from teduo_gym.core import cells

OBSTACLE = cells.cell_of("ball", "grey")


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
