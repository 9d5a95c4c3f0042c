"""The goal-specific abstraction (the paper's section 3.1.1 and appendix B.2), as tables over cells."""

from functools import lru_cache

import numpy as np

from teduo_gym.core import cells
from teduo_gym.world.traits import Role, Traits

OBSTACLE = cells.cell_of("ball", "grey")


def abstract(marked: cells.Cells, traits: Traits) -> cells.Cells:
    """Marked cells stay as they are. Other objects become one obstacle, and doors lose their colour.

    Unlike the paper, locks, tools and triggers stay too: without them no door could be unlocked.
    """
    return np.where(
        marked & cells.MARKS, marked & ~np.uint16(cells.ROOM), _levelled(traits)[marked & cells.CONTENT]
    )


@lru_cache(maxsize=16)
def _levelled(traits: Traits) -> cells.Cells:
    roles = traits.roles(cells.EMPTY)
    table = np.where(np.isin(roles, [Role.PORTABLE, Role.FIXTURE]), OBSTACLE, cells.ALL)
    table = np.where(traits.doors, cells.ALL & cells.SORT | OBSTACLE & cells.COLOR, table)
    return np.where(traits.matters, cells.ALL, table).astype(np.uint16)
