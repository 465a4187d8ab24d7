"""Sorting texts into a few classes, which the critics look up in tables.

Where few texts recur, each is a class of its own. Otherwise like texts share one, so that no critic can learn
a one-off text by heart.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from eelma.digests import digest
from eelma.encoders.characters import ones
from eelma.encoders.tokens import Lines
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import TINY, Floats, Ints, Singles, distinct, pieces, summing

_ROWS = 256  # whose distances to all centres stay in the processor's cache


class Limits(NamedTuple):
    """On the number of classes."""

    fewest: int  # however small the sample
    most: int  # if texts are grouped
    most_exact: int  # if each text is a class, for which
    recurring: int = HYPER.uses_per_class  # they must be used this often on average


def fit(vectors: Singles, uses: Ints, limits: Limits, rng: np.random.Generator) -> tuple[Singles, Singles]:
    """The centres of the classes, and a square root of the kernel by which near classes learn together."""
    fewest, most, most_exact, recurring = limits
    # Texts that differ only in what the features leave out, such as the name of one task's client, are one.
    used = np.flatnonzero(uses)
    first, same = distinct((vectors[used] @ rng.standard_normal((vectors.shape[1], 2))).round(6) @ [1, 1j])
    uses = np.bincount(used[first][same], uses[used], len(uses)).astype(np.int64)
    own = used = np.flatnonzero(uses)
    centres, size = vectors[own], int(uses.sum()) // HYPER.uses_per_class
    if len(used) > max(fewest, min(uses.sum() / recurring, most_exact, HYPER.most_classes)):
        # A common text keeps a class of its own, however much varied text there is beside it.
        size = max(fewest, min(size // 2, most, HYPER.most_classes))
        own = np.argsort(-uses, kind="stable")[: size // 2]
        own = own[uses[own] >= max(HYPER.uses_per_class, uses.sum() / size / 2)]
        rest = rng.permutation(np.setdiff1d(used, own, assume_unique=True))[
            : 12 * HYPER.most_classes
        ]  # more hardly move them
        centres = np.vstack([vectors[own], k_means(vectors[rest], uses[rest], size - len(own), rng)])
    first = np.sort(np.unique(centres.round(4) + 0, axis=0, return_index=True)[1])
    centres, grouped = centres[first], first >= len(own)
    found, share = nearest(centres, vectors[used], np.float32), uses[used] / uses.sum()
    blur = share @ ((vectors[used] - centres[found]) ** 2).sum(1)  # groups nearer than this are as one
    share = np.bincount(found, share, len(centres)) + TINY
    products = centres.astype(float) @ centres.T
    distance = (products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(0)
    kernel = HYPER.smooth_share * np.exp(-2 * distance / (share @ distance @ share + TINY))
    narrow = np.where(np.outer(grouped, grouped), np.exp(-distance / (2 * blur + 1e-4)), np.eye(len(centres)))
    kernel += (1 - HYPER.smooth_share) * narrow
    values, axes = np.linalg.eigh(np.sqrt(np.outer(share, share)) * kernel)
    kept = np.flatnonzero(values > 1e-4 * values[-1])[::-1][: HYPER.kernel_rank if grouped.any() else None]
    return centres, ((kernel * np.sqrt(share)) @ axes[:, kept] / np.sqrt(values[kept])).astype(np.float32)


def nearest(centres: Singles, vectors: Singles, precision: type = float) -> Ints:
    """By default in doubles, so that the rounding of another batch or machine picks the same centre."""
    exact: Singles = centres.astype(precision).T
    halves = (exact**2).sum(0) / 2
    return np.concatenate([(some @ exact - halves).argmax(1) for some in pieces(vectors, _ROWS)])


def k_means(vectors: Singles, weights: Floats | Ints, size: int, rng: np.random.Generator) -> Singles:
    """At most `size` centres, by Lloyd's algorithm from k-means++ (Arthur and Vassilvitskii, 2007)."""
    if len(vectors) <= size:
        return vectors
    squares, distance, first = (vectors**2).sum(1), np.full(len(vectors), 1e9), []
    for _ in range(size):
        bounds = np.cumsum(weights * distance)
        first.append(new := np.searchsorted(bounds, rng.random() * bounds[-1]))
        distance = np.minimum(distance, (squares - 2 * (vectors @ vectors[new]) + squares[new]).clip(TINY))
    centres = vectors[first]
    for _ in range(8):
        members = summing(nearest(centres, vectors, np.float32), len(centres), weights)
        total = members.sum(1)
        centres = (members @ vectors)[total > 0] / total[total > 0, None]
    return centres


def common_words(*texts: Lines) -> list[str]:
    """Their digests, since they are saved and may be secrets."""
    spread = Counter[str]()
    for words, held in (some.words for some in texts):
        spread.update(dict(zip(words, np.bincount(held.indices).tolist(), strict=True)))
    return list(map(digest, sorted(spread, key=lambda word: (-spread[word], word))[: HYPER.words]))


def profiles(held: sparse.csr_array, classes: Ints, uses: Ints, size: int) -> Singles:
    """[word, class]: how much each word marks each class, by TF-IDF. `held` is as `words_held` gives it."""
    members = summing(classes, size, uses)
    share = (members @ held).toarray() / np.maximum(members.sum(1), 1)[:, None]
    marks = share * np.log(size / np.maximum(share.sum(0), 1)) * ((held.T @ uses) > 1)
    return np.asarray((marks / np.maximum(marks.sum(1, keepdims=True), TINY)).T, np.float32)


def words_held(texts: Lines, words: Sequence[str]) -> sparse.csr_array:
    """[text, word]: 1 where the text holds the word. `words` are as `common_words` gives them."""
    found, held = texts.words
    numbers = {digest(word): number for number, word in enumerate(found)}
    # One more column is for the words that no text holds.
    held = ones(held.indices, held.indptr, len(found) + 1)
    return held[:, [numbers.get(word, len(found)) for word in words]].sorted_indices()
