"""Splitting clusters into the folds of cross-fitting.

The clusters are dealt into ten slices. Each of five folds holds out two slices for scoring and one for
early stopping, and trains on the other seven.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eelma.text.sample import Ints, Sample

FOLDS = 5
SLICES = 2 * FOLDS

_OFFSET = (np.arange(SLICES) - 2 * np.arange(FOLDS)[:, None]) % SLICES
HELD_OUT, STOPPING, TRAINING = _OFFSET < 2, _OFFSET == 2, _OFFSET > 2  # each [fold, slice]


def shuffled_clusters(sample: Sample, rng: np.random.Generator) -> Ints:
    """In random order, agent by agent, so that every nth one makes a fair share of each agent's."""
    clusters, first = np.unique(sample.cluster, return_index=True)
    return clusters[np.lexsort((rng.random(len(clusters)), sample.agent[first]))]


@dataclass(frozen=True)
class Folds:
    slice: Ints  # for each position

    @classmethod
    def deal(cls, sample: Sample, rng: np.random.Generator) -> Self:
        clusters = shuffled_clusters(sample, rng)
        slices = np.zeros(clusters.max() + 1, np.int64)
        slices[clusters] = np.arange(len(clusters)) % SLICES
        return cls(slices[sample.cluster[sample.episode]])

    def mask(self, role: NDArray[np.bool_], positions: Ints) -> NDArray[np.bool_]:
        """[fold, position]: whether each position plays this role in each fold."""
        return role[:, self.slice[positions]]

    def split(self, role: NDArray[np.bool_], positions: Ints) -> list[Ints]:
        """For each fold, those of the positions that play this role in it."""
        return [positions[row] for row in self.mask(role, positions)]
