"""From a clause to the tables and marks that the world's code works with."""

from functools import lru_cache

import numpy as np

from teduo_gym.core import cells
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.goals import Clause
from teduo_gym.world.events import Aim, stating

ROLES = cells.TARGET, cells.ANCHOR  # the marks of `Clause.things`


def aim_of(clause: Clause) -> Aim:
    """Its marks go by content alone. Tiles and places are for `Progress` to mark."""
    return _aim(clause, clause.vocabulary)


def marks_by_content(clause: Clause) -> cells.Cells:
    return aim_of(clause).marks


@lru_cache(maxsize=1024)
def _aim(clause: Clause, vocabulary: Vocabulary) -> Aim:
    marks = np.zeros(cells.CODES, np.uint16)
    for thing, mark in zip(clause.things, ROLES, strict=False):
        marks[thing.matches(cells.ALL, vocabulary)] |= mark
    marks[[cells.EMPTY, cells.UNSEEN]] = 0
    wanted = vocabulary.in_state(clause.state) if clause.state else np.ones(cells.CODES, bool)
    return Aim(clause.event, marks, wanted, stating(clause.event))
