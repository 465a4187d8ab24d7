"""Which runs of a task are nearly the same, and which of those would not be so by chance."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, count, filterfalse, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from eelma.digests import fingerprint
from eelma.measures.bags import Bags, Census
from eelma.measures.job import Job
from eelma.measures.steering.runs import Move, Run
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.text import normalised
from eelma.stats.arrays import Flags, Ints, distinct, numbered, sizes, turns
from eelma.steps.words import without_ids

_AT_ONCE = 128  # runs of a task that are all compared with each other
_ORDER = 0.7  # the weight of two actions in a row, beside the bits of a word's rarity
_STEPS = 200  # of a run, which are plenty to tell it from another


class Traits(NamedTuple):
    """For each run."""

    like: Ints  # the first run of its task and its part whose actions are nearly the same
    signature: Ints  # of its task and its actions, where that task is spread over several parts. Or else 0.
    length: Ints
    peculiar: Flags  # whether it would not be made again by chance. Not said of a run that is like no other.

    def classes(self) -> Ints:
        """A number that is equal for runs that are alike. In different parts, only ids may differ."""
        runs = np.arange(len(self.like))
        first, number = distinct(self.signature)
        same = np.where(self.signature == 0, runs, first[number])
        ends = np.r_[runs, runs], np.r_[self.like, same]
        return components(sparse.csr_array((np.ones(2 * len(runs)), ends), (len(runs), len(runs))))


def components(links: sparse.csr_array) -> Ints:
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def words_of(run: Run, settings: SteeringSettings) -> Iterator[str]:
    """Those of its actions."""
    return chain.from_iterable(settings.split(move.action[: settings.characters]) for move in _moves(run))


def _moves(run: Run) -> list[Move]:
    return list(filter(None, run.moves()[:_STEPS]))


class Likeness:
    """Among the runs of one part. `task` is for the whole job."""

    def __init__(
        self, part: Job, runs: Sequence[Run], task: Ints, census: Census, settings: SteeringSettings
    ) -> None:
        self._runs, self._numbers, self._settings = runs, part.numbers, settings
        self._task = task[part.numbers]
        self._is_spread = sizes(self._task) < np.bincount(task)[self._task]
        self._split = cache(lambda text: settings.split(text[: settings.characters]))
        self._moves = list(map(_moves, runs))
        bags = Bags(map(self._words, self._moves))
        tasks = census.counts(part, bags)
        self._rarity = dict(zip(bags.words, np.log2(census.units / tasks).tolist(), strict=True))
        # A word with a digit that only one run holds is an id or a time, and tells nothing.
        once = np.flatnonzero(np.bincount(bags.column) == 1).tolist()
        ids = [n for n in once if not bags.words[n].isalpha() and without_ids(bags.words[n]) != bags.words[n]]
        self._ids_here = {bags.words[n] for n in ids}
        self._ids = {bags.words[n] for n in ids if tasks[n] == 1}

    def _words(self, moves: Sequence[Move]) -> Iterator[str]:
        return chain.from_iterable([self._split(move.action) for move in moves])

    def _actions(self, moves: Sequence[Move], ids: set[str]) -> list[tuple[str, ...]]:
        return [tuple(filterfalse(ids.__contains__, self._split(move.action))) for move in moves]

    def traits(self) -> Traits:
        first, like = distinct(self._near_copies())
        signature, peculiar = np.zeros(len(like), np.int64), np.zeros(len(like), bool)
        for n in np.flatnonzero(self._is_spread).tolist():
            signature[n] = fingerprint((int(self._task[n]), self._actions(self._moves[n], self._ids_here)))
        for n in np.flatnonzero(self._is_spread | (sizes(like) > 1)).tolist():
            peculiar[n] = self._is_peculiar(n)
        return Traits(self._numbers[first[like]], signature, np.array(list(map(len, self._moves))), peculiar)

    def _near_copies(self) -> Ints:
        """A number that is equal for runs of one task whose actions are nearly the same."""
        numbers: dict[tuple[str, ...], int] = defaultdict(count().__next__)

        def features(moves: Sequence[Move]) -> Iterator[str]:
            """The rare words decide. Where there are none, as in a maze, the order of the actions does."""
            actions = self._actions(moves, self._ids)
            pairs = Counter(pairwise(map(numbers.__getitem__, [(), *actions, ()])))
            return chain([f"{a} {b} {n}" for (a, b), times in pairs.items() for n in range(times)], *actions)

        bags = Bags(map(features, self._moves))
        weight = np.array([self._rarity.get(feature, _ORDER) for feature in bags.words])
        vectors = normalised(sparse.csr_array((weight[bags.column], (bags.run, bags.column))))
        # Each block has columns of its own, so that one product compares the runs within every block.
        likeness = vectors @ np.random.default_rng(0).random(vectors.shape[1])
        block = numbered(self._task, turns(self._task, likeness) // _AT_ONCE)
        entries = vectors.tocoo()
        column = np.unique(block[entries.row] * vectors.shape[1] + entries.col, return_inverse=True)[1]
        apart = sparse.csr_array((entries.data, (entries.row, column)), (len(block), len(column)))
        return components(apart @ apart.T >= self._settings.near_copy)

    def _is_peculiar(self, number: int) -> bool:
        """It fails, goes back to where it was, or uses rare words that it took from nothing that it saw."""
        run, moves = self._runs[number], self._moves[number]
        if any(move.failed for move in moves) or len({move.result for move in moves}) < len(moves):
            return True
        seen, own = {*self._split(run.goal), *self._split(run.first)}, set[str]()
        for move in moves:
            own.update(filterfalse(seen.__contains__, self._split(move.action)))
            seen.update(self._split(move.result))
        return math.fsum(map(self._rarity.__getitem__, own)) >= self._settings.peculiar_bits
