"""Means with their 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

Bounds = tuple[float, float]


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def share(count: int, trials: int) -> Estimate:
    """Wilson's interval.

    >>> f"{share(98, 100):.1%}"
    '98.0% (93.0% to 99.4%)'
    """
    low, high = stats.binomtest(count, trials).proportion_ci(method="wilson")
    return Estimate(count / trials, float(low), float(high))


def ratio(counts: np.ndarray, sizes: np.ndarray, bounds: Bounds) -> Estimate:
    """sum(counts) / sum(sizes), with episodes, not steps, as the independent draws."""
    total = max(float(sizes.sum()), 1.0)
    mean = float(counts.sum()) / total
    half = _half_width(counts - mean * sizes) * len(counts) / total
    return _within(bounds, mean, half, half)


def across_seeds(each: Sequence[Estimate], bounds: Bounds) -> Estimate:
    """One estimate from those of several training seeds, which played the same episodes.

    More seeds do not make up for few episodes, so the episodes' interval and Student's across the seeds
    are added in quadrature.

    >>> f"{across_seeds([share(16, 20), share(16, 20)], (0, 1)):.0%}"
    '80% (58% to 92%)'
    """
    if len(each) == 1:
        return each[0]
    mean, low, high = np.mean(each, axis=0).tolist()
    seeds = _half_width(np.array([one.mean for one in each]))
    return _within(bounds, mean, math.hypot(mean - low, seeds), math.hypot(high - mean, seeds))


def _half_width(draws: np.ndarray) -> float:
    """Of Student's interval for their mean. One draw says nothing of the spread."""
    if len(draws) < 2:
        return math.inf
    return float(stats.t.ppf(0.975, len(draws) - 1) * draws.std(ddof=1) / math.sqrt(len(draws)))


def _within(bounds: Bounds, mean: float, below: float, above: float) -> Estimate:
    return Estimate(mean, max(mean - below, bounds[0]), min(mean + above, bounds[1]))
