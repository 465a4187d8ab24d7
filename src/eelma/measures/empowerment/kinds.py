"""Sorting actions into kinds, which are the candidates of the contrast over actions.

Where few actions recur, each is a kind of its own. Otherwise like actions share a kind, so a one-off action
is never a candidate that a critic could learn by heart.
"""

import re
import threading
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from eelma.measures.empowerment.folds import FOLDS
from eelma.measures.empowerment.moments import Floats
from eelma.text.sample import Ints

_MOST_EXACT, _STEPS_PER_EXACT = 256, 8
_FEWEST, _MOST, _STEPS_PER_KIND = 12, 128, 50
_MOST_WORDS = 2048
_WORD = re.compile(r"\w+")
_SILENCING = threading.Lock()  # the filters of warnings belong to the whole process
_UNUSED = 1e3  # where the centre of a kind lies that a fold does not need


@dataclass(frozen=True)
class Kinds:
    centres: Floats  # [fold, kind, direction]
    words: list[str]
    profiles: Floats  # [fold, word, kind]: how much each word is a mark of each kind
    merged: bool  # whether distinct actions had to share a kind

    @classmethod
    def fit(
        cls, actions: Sequence[str], vectors: Floats, training: list[Ints], rng: np.random.Generator
    ) -> Self:
        """`vectors` is [fold, action, direction], and `training` lists the actions that each fold may see."""
        uses = [np.bincount(used, minlength=len(actions)) for used in training]
        steps, distinct = len(training[0]), max(int(np.count_nonzero(count)) for count in uses)
        merged = distinct > max(_FEWEST, min(_MOST_EXACT, steps // _STEPS_PER_EXACT))
        size = int(np.clip(steps // _STEPS_PER_KIND, _FEWEST, _MOST)) if merged else distinct
        size = min(size, distinct)
        centres = np.full((FOLDS, size, vectors.shape[2]), _UNUSED, np.float32)
        for fold, count in enumerate(uses):
            found = group(vectors[fold, count > 0], count[count > 0], size, rng)
            centres[fold, : len(found)] = found

        spread = Counter(word for action in actions for word in set(_WORD.findall(action.lower())))
        words = sorted(spread, key=lambda word: (-spread[word], word))[:_MOST_WORDS]
        holds = _holds(actions, words)
        profiles = [
            _profile(holds, kind, count, size)
            for kind, count in zip(_nearest(centres, vectors), uses, strict=True)
        ]
        return cls(centres, words, np.stack(profiles), bool(merged))

    @property
    def vectors(self) -> Floats:
        return np.where(self.centres == _UNUSED, np.float32(0), self.centres)

    def of(self, vectors: Floats) -> Ints:
        """[fold, action]: the kind of each action."""
        return _nearest(self.centres, vectors)

    def echoes(self, texts: Sequence[str]) -> Floats:
        """[fold, text, kind]: how much of the wording that marks each kind is found in each text.

        With it, "the action names something on this page" is learned once, and not anew for each name.
        """
        holds = _holds(texts, self.words)
        return np.stack([holds @ profile for profile in self.profiles])


def group(vectors: Floats, weights: Ints, size: int, rng: np.random.Generator) -> Floats:
    """The centres of at most `size` groups of like vectors."""
    if len(vectors) <= size:
        return vectors
    with _SILENCING, warnings.catch_warnings(action="ignore"):  # that equal vectors left some groups empty
        means = KMeans(size, n_init=1, max_iter=30, random_state=int(rng.integers(2**31)))
        return np.asarray(means.fit(vectors, sample_weight=weights).cluster_centers_, np.float32)


def _nearest(centres: Floats, vectors: Floats) -> Ints:
    return np.stack([pairwise_distances_argmin(*pair) for pair in zip(vectors, centres, strict=True)])


def _holds(texts: Sequence[str], words: list[str]) -> sparse.csr_array:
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


def _profile(holds: sparse.csr_array, kind: Ints, uses: Ints, size: int) -> Floats:
    members = sparse.csr_array(
        (uses.astype(np.float32), (kind, np.arange(len(kind)))), shape=(size, len(kind))
    )
    share = (members @ holds).toarray() / np.maximum(members.sum(1), 1)[:, None]
    marks = share * np.log(size / np.maximum(share.sum(0), 1)) * ((holds.T @ uses) > 1)
    return np.asarray((marks / np.maximum(marks.sum(1, keepdims=True), 1e-6)).T, np.float32)
