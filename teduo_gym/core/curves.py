"""Training and validation curves, as TensorBoard's event files.

They are written in numbered pieces, each at once and with no time of day. So a resumed job writes the very files
that an uninterrupted one would, and no point appears twice.
"""

import io
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from teduo_gym.core import files

TRAINING_LOSS, VALIDATION_LOSS, VALIDATION_SUCCESS = "train/loss", "validation/loss", "validation/success"
Points = dict[str, list[tuple[int, float]]]  # tag -> steps and values
_NAME = "events.out.tfevents.{}.teduo"


class Curves:
    """Goes on from `piece`, and deletes what an earlier attempt wrote from there on. With no folder, it is mute."""

    def __init__(self, folder: Path | None = None, piece: int = 0) -> None:
        self._folder, self._piece = folder, piece
        self._points: list[tuple[str, int, float]] = []
        self._losses: list[float] = []
        self._step = 0  # of the last loss
        for path in _pieces(folder) if folder else ():
            if path.name >= _NAME.format(f"{piece:010}"):
                path.unlink()

    def add(self, tag: str, step: int, value: float) -> None:
        self._points.append((tag, step, value))

    def add_loss(self, step: int, loss: float, every: int) -> None:
        """The training loss, as one point for the mean of each `every` updates."""
        self._step = step
        self._losses.append(loss)
        if len(self._losses) >= every:
            self._settle()

    def write(self) -> None:
        """The points since the last call, as the next piece."""
        self._settle()
        points, self._points = self._points, []
        if not self._folder:
            return
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        records = RecordWriter(content := io.BytesIO())
        records.write(Event(file_version="brain.Event:2").SerializeToString())
        for tag, step, value in points:
            event = Event(step=step, wall_time=step)  # some readers put events in order by their time
            event.summary.value.add(tag=tag, simple_value=value)
            records.write(event.SerializeToString())
        files.write_bytes(self._folder / _NAME.format(f"{self._piece:010}"), content.getvalue())
        self._piece += 1

    def _settle(self) -> None:
        if self._losses:
            self.add(TRAINING_LOSS, self._step, fmean(self._losses))
            self._losses = []


def read_curves(folder: Path) -> Points:
    """Empty if there are none. A damaged piece gives the points before the damage."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    points = defaultdict(list)
    for path in _pieces(folder):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                points[value.tag].append((event.step, value.simple_value))
    return dict(points)


def _pieces(folder: Path) -> list[Path]:
    return sorted(folder.glob(_NAME.format("*")))
