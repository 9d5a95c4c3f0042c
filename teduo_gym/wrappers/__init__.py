"""Gymnasium wrappers. `FullObservation` goes on first; the others build on it."""

from teduo_gym.wrappers.abstract import AbstractObservation
from teduo_gym.wrappers.full import FullObservation
from teduo_gym.wrappers.hindsight import HindsightReward
from teduo_gym.wrappers.pixels import PixelObservation
from teduo_gym.wrappers.record import RecordTransitions
from teduo_gym.wrappers.text import TextObservation

__all__ = [
    "AbstractObservation",
    "FullObservation",
    "HindsightReward",
    "PixelObservation",
    "RecordTransitions",
    "TextObservation",
]
