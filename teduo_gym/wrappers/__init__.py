"""Gymnasium wrappers. `FullObservation` or `PartialObservation` goes on first."""

from teduo_gym.wrappers.abstract import AbstractObservation
from teduo_gym.wrappers.egocentric import EgocentricObservation
from teduo_gym.wrappers.full import FullObservation
from teduo_gym.wrappers.hindsight import HindsightReward
from teduo_gym.wrappers.partial import PartialObservation
from teduo_gym.wrappers.pixels import PixelObservation
from teduo_gym.wrappers.record import RecordTransitions
from teduo_gym.wrappers.text import TextObservation

__all__ = [
    "AbstractObservation",
    "EgocentricObservation",
    "FullObservation",
    "HindsightReward",
    "PartialObservation",
    "PixelObservation",
    "RecordTransitions",
    "TextObservation",
]
