"""The offline baselines' replay buffer."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teduo_gym.baselines.input_rows import Row, RowFormat, RowWriter
from teduo_gym.baselines.lessons import Source

FIRST_LESSONS, KEPT_LESSONS = 32, 10_000


class Encoded(NamedTuple):
    """A lesson as the network's input rows."""

    rows: Row
    actions: list[int]


class Replay:
    """The latest lessons. Fresh ones keep coming, so that each step is used about `reuse` times."""

    def __init__(
        self, source: Source, row_format: RowFormat, rng: np.random.Generator, reuse: float = 4
    ) -> None:
        self._source, self._format, self._rng, self._reuse = source, row_format, rng, reuse
        self._kept: deque[Encoded] = deque(maxlen=KEPT_LESSONS)
        self._owed = 0.0  # fresh steps

    def lessons(self, count: int) -> list[Encoded]:
        drawn = self._draw(count)
        self._owed += sum(len(lesson.actions) for lesson in drawn) / self._reuse
        return drawn

    def transitions(self, count: int) -> tuple[Row, NDArray[np.int64], Row, NDArray[np.bool_]]:
        """Rows, actions, next rows and successes. After a success, the next row is a filler."""
        drawn = self._draw(count)
        self._owed += count / self._reuse
        lengths = np.array([len(lesson.actions) for lesson in drawn])
        picks = list(zip(drawn, steps := self._rng.integers(lengths), strict=True))
        return (
            np.stack([lesson.rows[step] for lesson, step in picks]),
            np.array([lesson.actions[step] for lesson, step in picks]),
            np.stack([lesson.rows[(step + 1) % len(lesson.rows)] for lesson, step in picks]),
            steps == lengths - 1,
        )

    def _draw(self, count: int) -> list[Encoded]:
        while self._owed > 0 or len(self._kept) < FIRST_LESSONS:
            lesson = self._source(self._rng)
            rows = RowWriter(self._format, lesson.text, lesson.goal, learning=True).see_all(lesson.states)
            self._kept.append(Encoded(rows, lesson.actions))
            self._owed -= len(rows)
        return [self._kept[number] for number in self._rng.integers(len(self._kept), size=count)]
