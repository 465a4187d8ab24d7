"""Likelihood ratios, in bits, for the tests that unlock makes."""

import math

import numpy as np

from eelma.stats.arrays import Floats

ENOUGH = 6.0  # bits that one test needs: odds of 64 to 1


def against_chance(hits: int, misses: int) -> float:
    """How much better their own rate explains some hits and misses than a fair coin does."""
    return hits + misses - _cost(hits, misses)


def rate_falls(hits: int, misses: int, later_hits: int, later_misses: int) -> float:
    """How much better two rates explain the counts than one (the G-test). 0 unless the later is lower."""
    if hits * later_misses <= later_hits * misses:
        return 0.0
    pooled = _cost(hits + later_hits, misses + later_misses)
    return pooled - _cost(hits, misses) - _cost(later_hits, later_misses)


def odds_ratio(happened: Floats, chance: Floats) -> tuple[float, float]:
    """How many times the odds of some events exceed their chances, and the evidence that they do.

    The ratio is Mantel and Haenszel's with half an event added to each side. The evidence is the gain in
    Cox's partial likelihood.
    """
    ratio = float((happened @ (1 - chance) + 0.5) / ((1 - happened) @ chance + 0.5))
    if ratio <= 1:
        return ratio, 0.0
    return ratio, float(happened.sum() * math.log2(ratio) - np.log2(chance * ratio + 1 - chance).sum())


def _cost(*counts: int) -> float:
    total = sum(counts)
    return -sum(count * math.log2(count / total) for count in counts if count)
