"""Instruction-following MiniGrid agents from unlabeled transitions."""

from teduo_gym.core.errors import GoalError

__all__ = ["GoalError"]
