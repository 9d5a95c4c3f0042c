"""Step 1: hindsight labels (the paper's section 3.1.2).

After abstraction a goal's transitions have few distinct descriptions, so each is judged once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from teduo_gym.agents.teduo.steps import Steps, tile_ahead
from teduo_gym.core import cells, files
from teduo_gym.core.state import MAX_GRID_SIDE
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.marks import marks_by_content
from teduo_gym.world.events import DESCRIPTIONS, Event, describe

BUDGET = 5000  # descriptions judged for each goal, as in appendix B.3
Judge = Callable[[Clause, Sequence[Event]], Sequence[bool]]


def judge_by_meaning(clause: Clause, descriptions: Sequence[Event]) -> list[bool]:
    """A description is a success if it states the fact that the language model found the goal to mean.

    The paper asks yes or no about each description, which small models answer too poorly.
    """
    return [clause.event in description for description in descriptions]


@dataclass(frozen=True, eq=False)
class Labels:
    clauses: list[Clause]
    goals: dict[str, list[int]]  # each goal's text -> its clauses
    simple: dict[str, int]  # the goals that are exactly one of these clauses
    verdicts: NDArray[np.bool_]  # (clauses, DESCRIPTIONS)
    successes: NDArray[np.int64]  # (clauses,) how many transitions fulfil each

    def rewards(self, steps: Steps, clause: int) -> NDArray[np.bool_]:
        return self.verdicts[clause][describe_steps(steps, self.clauses[clause])]

    @property
    def unreached(self) -> list[str]:
        """The goals with a clause that no transition fulfils."""
        return [text for text, clauses in self.goals.items() if not self.successes[clauses].all()]

    def save(self, path: Path) -> None:
        notes = {
            "clauses": [clause.to_json() for clause in self.clauses],
            "goals": self.goals,
            "simple": self.simple,
        }
        files.write_arrays(path, "labels", {"verdicts": self.verdicts, "successes": self.successes}, notes)

    @classmethod
    def load(cls, path: Path) -> Labels:
        arrays, notes = files.read_arrays(path, "labels")
        clauses = [Clause.from_json(clause, Vocabulary()) for clause in notes["clauses"]]
        return cls(clauses, notes["goals"], notes["simple"], **arrays)


def label(
    steps: Steps, goals: Iterable[tuple[str, Goal]], judge: Judge = judge_by_meaning, budget: int = BUDGET
) -> Labels:
    """Label every transition for every clause of the goals, which are given with their texts."""
    numbers: dict[Clause, int] = {}
    parts, simple = {}, {}
    distinct, repeats = steps.distinct()
    verdicts, successes = [], []
    for text, goal in goals:
        clauses = tuple(map(_without_places, goal.clauses))
        for clause in clauses:
            if clause not in numbers:
                numbers[clause] = len(numbers)
                counts = np.bincount(describe_steps(distinct, clause), repeats, DESCRIPTIONS)
                seen, verdict = np.flatnonzero(counts), np.zeros(DESCRIPTIONS, bool)
                verdict[seen] = _verdicts(clause, seen.tolist(), judge, budget)
                verdicts.append(verdict)
                successes.append(counts @ verdict)
        parts[text] = [numbers[clause] for clause in clauses]
        if goal.clauses == clauses[:1]:
            simple[text] = parts[text][0]
    return Labels(list(numbers), parts, simple, np.array(verdicts), np.array(successes, np.int64))


def describe_steps(steps: Steps, clause: Clause) -> NDArray[np.uint16]:
    """Each transition's description for a clause: a union of `Event`s."""
    side = MAX_GRID_SIDE + 4  # spare rows take offsets past the edge
    tiles = np.zeros((side, side), np.uint16)
    for thing, mark in zip(clause.things, (cells.TARGET, cells.ANCHOR), strict=False):
        if thing.tile and max(thing.tile) < MAX_GRID_SIDE:
            tiles[thing.tile] |= mark
    return _describe(steps, cells.ALL | marks_by_content(clause), tiles)


def _verdicts(clause: Clause, seen: list[int], judge: Judge, budget: int) -> Sequence[bool]:
    if len(seen) <= budget:
        return judge(clause, [Event(description) for description in seen])
    from teduo_gym.agents.teduo.proxy import diverse, fit_proxy

    asked = diverse(seen, budget)
    answers = dict(zip(asked, judge(clause, [Event(description) for description in asked]), strict=True))
    guesses = fit_proxy(answers)
    return [answers.get(description, guesses[description]) for description in seen]


def _without_places(clause: Clause) -> Clause:
    """ "On your left" only narrows down which thing is meant, so nothing is learned from it."""
    return replace(clause, target=clause.target.anywhere(), anchor=clause.anchor and clause.anchor.anywhere())


@njit(cache=True)
def _describe(steps: Steps, marked: cells.Cells, tiles: cells.Cells) -> NDArray[np.uint16]:
    front, touched, hand, held, ahead, under, beside, pose, next_pose = steps[:9]
    descriptions = np.empty(len(front), np.uint16)
    for row in range(len(descriptions)):
        x, y, around = next_pose[row, 0], next_pose[row, 1], 0
        if hand[row] != held[row]:
            fx, fy = tile_ahead(pose[row, 0], pose[row, 1], pose[row, 2])
            for side in range(4):
                around |= marked[beside[row, side]] | tiles[tile_ahead(fx, fy, side)]
        descriptions[row] = describe(
            front[row],
            marked[touched[row]],
            marked[hand[row]],
            marked[held[row]],
            marked[ahead[row]] | tiles[tile_ahead(x, y, next_pose[row, 2])],
            marked[under[row]] | tiles[x, y],
            around,
        )
    return descriptions
