"""Unlabeled transitions: how they are collected, stored and converted."""

from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.datasets.collection import collect

__all__ = ["Trajectory", "Transitions", "collect"]
