"""Splitting clusters into the folds of cross-fitting, and choosing the part of a large sample to learn from.

The clusters are dealt into ten slices. Each of five folds holds out two for scoring, and its critics train on
the other eight. CCA trains on seven of those, and tests its components on the eighth.
"""

import numpy as np

from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import Flags, Ints
from eelma.text.sample import Sample

FOLDS = 5
SLICES = 2 * FOLDS

_OFFSET = (np.arange(SLICES) - 2 * np.arange(FOLDS)[:, None]) % SLICES
HELD_OUT, VALIDATION, TRAINING = _OFFSET < 2, _OFFSET == 2, _OFFSET > 2  # each [fold, slice]


def shuffled_clusters(sample: Sample, rng: np.random.Generator) -> Ints:
    """In random order, agent by agent, so that every nth one makes a fair share of each agent's."""
    clusters, first = np.unique(sample.cluster, return_index=True)
    return clusters[np.lexsort((rng.random(len(clusters)), sample.agent[first]))]


def dealt(sample: Sample, rng: np.random.Generator) -> Ints:
    """The slice of each position."""
    clusters = shuffled_clusters(sample, rng)
    slices = np.zeros(clusters.max() + 1, np.int64)
    slices[clusters] = np.arange(len(clusters)) % SLICES
    return slices[sample.cluster[sample.episode]]


def to_learn_from(sample: Sample, rng: np.random.Generator) -> Flags:
    """For each episode, whether the model learns from it. The others are only scored."""
    steps = np.bincount(sample.episode[sample.scored], minlength=len(sample.agent))
    chosen = np.ones(len(steps), bool)
    if steps.sum() <= HYPER.most_steps:
        return chosen
    totals = np.sort(np.bincount(sample.agent, steps))
    share = ((HYPER.most_steps - np.cumsum(totals) + totals) / np.arange(len(totals), 0, -1)).max()
    for agent in np.unique(sample.agent):
        own = rng.permutation(np.flatnonzero(sample.agent == agent))
        keep = np.cumsum(steps[own]) - steps[own] < max(share, HYPER.least_steps)
        keep[: HYPER.least_episodes] = True
        # However uneven the clusters are, there must be enough of them to fill every slice.
        keep[np.sort(np.unique(sample.cluster[own], return_index=True)[1])[: 2 * SLICES]] = True
        chosen[own] = keep
    return chosen
