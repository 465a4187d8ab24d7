"""The set of words of each run, and how common each word is in a job of which only a part is at hand."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from eelma.digests import hashed
from eelma.encoders.characters import tally
from eelma.encoders.hashes import Hashes
from eelma.measures.job import Job
from eelma.stats.arrays import Flags, Floats, Ints


class Bags:
    """There is an *entry* for each distinct word of each run. They stand in the order that was given."""

    def __init__(self, runs: Iterable[Iterable[str]]) -> None:
        self.words, held = tally(map(dict.fromkeys, runs))
        self.sizes, self.column = np.diff(held.indptr), held.indices.astype(np.int64)
        self.run = np.repeat(np.arange(len(self.sizes)), self.sizes)  # for each entry

    @cached_property
    def keys(self) -> Hashes:
        """For each word, its hash."""
        return np.frombuffer(b"".join(map(hashed, self.words)), ">u8").astype(np.uint64)

    def by(self, unit: Ints) -> tuple[Ints, Ints]:
        """The units and columns of the entries, were all runs of each unit one."""
        cells = np.sort(unit[self.run] * len(self.words) + self.column)
        return np.divmod(cells[np.diff(cells, prepend=-1) > 0], max(len(self.words), 1))


class Census:
    """How many of a job's *units*, such as its tasks, have each word. `unit` numbers each run's, from 0.

    Those within a part are counted, and the `sample` stands for the others: it gives the words of each
    sampled run. A held job is all in one part, so there it is not read.
    """

    def __init__(self, job: Job, unit: Ints, sample: Iterable[Iterable[str]]) -> None:
        self.units, self._unit, self._sampled = int(unit.max()) + 1, unit, unit[job.sampled]
        bags = Bags(sample if job.streamed else ())
        self._holder, self._column = bags.by(self._sampled)
        self._order = np.argsort(bags.keys)
        self._keys = bags.keys[self._order]

    def counts(self, part: Job, bags: Bags) -> Floats:
        """For each word of the part's bags."""
        unit = self._unit[part.numbers]
        counts = np.bincount(bags.by(unit)[1]).astype(float)
        if len(self._keys):
            others = np.bincount(self._column, ~np.isin(self._holder, unit))[self._order]
            stand_for = (self.units - len(set(unit))) / max(len(np.setdiff1d(self._sampled, unit)), 1)
            place, known = places(bags.keys, self._keys)
            counts += known * others[place] * stand_for
        return counts


def places(wanted: Hashes, keys: Hashes) -> tuple[Ints, Flags]:
    """Where each stands among the sorted keys, and whether it is one of them."""
    place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return place, keys[place] == wanted
