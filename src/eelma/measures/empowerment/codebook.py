"""Sorting texts into a few classes, which the critics look up in tables.

Where few texts recur, each is a class of its own. Otherwise like texts share one, so that no critic can learn
a one-off text by heart.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from eelma.measures.empowerment.base import Singles, summing
from eelma.stats.arrays import Floats, Ints

_WORD = re.compile(r"\w+")


def nearest(centres: Singles, vectors: Singles) -> Ints:
    """In doubles, so that the rounding of another batch or machine picks the same centre."""
    exact = centres.astype(float)
    return np.asarray((vectors @ exact.T - (exact**2).sum(1) / 2).argmax(1))


def k_means(vectors: Singles, weights: Floats | Ints, size: int, rng: np.random.Generator) -> Singles:
    """At most `size` centres, by Lloyd's algorithm from k-means++ (Arthur and Vassilvitskii, 2007)."""
    if len(vectors) <= size:
        return vectors
    squares, distance, first = (vectors**2).sum(1), np.full(len(vectors), 1e9), []
    for _ in range(size):
        bounds = np.cumsum(weights * distance)
        first.append(new := np.searchsorted(bounds, rng.random() * bounds[-1]))
        distance = np.minimum(distance, (squares - 2 * (vectors @ vectors[new]) + squares[new]).clip(1e-12))
    centres = vectors[first]
    for _ in range(8):
        members = summing(nearest(centres, vectors), len(centres), weights)
        total = members.sum(1)
        centres = (members @ vectors)[total > 0] / total[total > 0, None]
    return centres


def words_held(texts: Sequence[str], words: Sequence[str]) -> sparse.csr_array:
    """[text, word]: 1 where the text holds the word."""
    numbers = {word: number for number, word in enumerate(words)}
    in_line: dict[str, list[int]] = {}
    held: list[int] = []
    ends = [0]
    for text in texts:
        found: set[int] = set()
        for line in text.split("\n"):
            if line not in in_line:
                in_line[line] = [numbers[word] for word in _WORD.findall(line.lower()) if word in numbers]
            found.update(in_line[line])
        held += sorted(found)
        ends.append(len(held))
    return sparse.csr_array((np.ones(len(held), np.float32), held, ends), shape=(len(texts), len(words)))
