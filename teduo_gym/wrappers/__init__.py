"""Gymnasium wrappers. `FullObservation` goes on first; the others build on it."""

from teduo_gym.wrappers.full import FullObservation

__all__ = ["FullObservation"]
