"""The columns that `labels.label` takes."""

from teduo_gym.world.steps import Steps

__all__ = ["Steps"]
