"""Unlabeled transitions: how they are collected, stored and converted."""

from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.datasets.collection import collect
from teduo_gym.datasets.exporting import LabelledEpisode, to_d3rlpy, to_minari
from teduo_gym.datasets.importing import from_arrays, from_minari, open_dataset

__all__ = [
    "LabelledEpisode",
    "Trajectory",
    "Transitions",
    "collect",
    "from_arrays",
    "from_minari",
    "open_dataset",
    "to_d3rlpy",
    "to_minari",
]
