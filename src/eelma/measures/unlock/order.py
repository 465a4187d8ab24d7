"""Keys by the evidence of order: a thing hardly ever works before its key.

Two tests rule out the innocent causes. Comparing episodes at the same step rules out whatever is simply done
first. Comparing with shuffled episodes rules out whatever is simply done often, or belongs to the same task.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from eelma.measures.unlock.evidence import ENOUGH, odds_ratio
from eelma.measures.unlock.history import (
    FEWEST,
    History,
    Keys,
    Run,
    may_open,
    name,
    narrowness,
    shape_of,
    tool_of,
)
from eelma.stats.arrays import Floats, Ints

_COVER = 0.9  # of a thing's first successes come after its key
_WHOLE = 0.98  # the same for alternatives that are also used together, which would fit nearly anything
_LEAST_RATIO = 4  # by which a key must raise the hazard
_SOME = 4.0  # bits of evidence that will do for one thing, if its key opens others too
_CANDIDATES = 12  # keys that are tested for each thing
_ALTERNATIVES = 3  # keys of which any one will do
_SAMPLE = 300  # first successes of one thing that are tested


class _Test(NamedTuple):
    evidence: float
    keys: Keys
    ratio: float
    exceptions: int  # first successes without the key


def keys_by_order(history: History) -> dict[str, dict[Keys, float]]:
    """For each thing, the key that best predicts it, with the ratio of hazards after and before that key.

    If the thing has also worked without that key, a surer key is given too.
    """
    search = _Search(history)
    tests = {thing: search.tests(thing) for thing in history.targets}
    together = defaultdict[Keys, float](lambda: _SOME)
    for thing, own in tests.items():
        for test in own if thing == tool_of(thing) else ():
            together[test.keys] += test.evidence - _SOME
    found = {}
    for thing, own in tests.items():
        margins = {test: test.evidence - search.needed(test.keys) for test in own}
        # Weak evidence will do for a whole tool that never worked without a key which is proven overall.
        passed = [
            t
            for t in own
            if margins[t] >= 0
            or (not t.exceptions and thing == tool_of(thing) and together[t.keys] >= search.needed(t.keys))
        ]
        if passed:
            best, *others = sorted(passed, key=lambda test: (-margins[test], test.keys))
            named = set(map(name, best.keys))
            surer = [
                test
                for test in others
                if test.exceptions < best.exceptions / 3 and named.isdisjoint(map(name, test.keys))
            ]
            found[thing] = {test.keys: test.ratio for test in [best, *surer[:1]]}
    return found


class _Search:
    def __init__(self, history: History) -> None:
        self._history, self._runs = history, history.runs
        self._lengths = np.array([run.length for run in self._runs], np.int64)
        self._world = _worlds(self._runs)
        self._peers: dict[int, Ints] = {}  # the sorted lengths of each world's runs

    def needed(self, keys: Keys) -> float:
        """Bits of evidence. Each key was chosen among all things, and a narrow one must earn its place."""
        choice = math.log2(len(self._history.worked))
        return ENOUGH + choice * len(keys) + sum(map(narrowness, keys))

    def tests(self, thing: str) -> list[_Test]:
        numbers = self._history.worked[thing]
        if not self._general(numbers):
            return []
        numbers = numbers[:: 1 + len(numbers) // _SAMPLE]
        runs = [self._runs[number] for number in numbers]
        return [test for keys in self._proposed(thing, numbers) if (test := self._tested(keys, thing, runs))]

    def _general(self, numbers: Iterable[int]) -> bool:
        """The runs of a task or two show how those tasks go, not what the tools need."""
        return len({self._runs[number].task for number in numbers}) >= FEWEST

    def _proposed(self, thing: str, numbers: Sequence[int]) -> list[Keys]:
        """Keys, and choices of keys, that came before nearly all first successes of a thing."""
        earlier = [self._runs[number].between(0, self._runs[number].first[thing]) for number in numbers]
        counts = Counter(chain.from_iterable(earlier)).most_common(4 * _CANDIDATES)
        covers = {key: set[int]() for key, count in counts if count > 1 and may_open(key, thing)}
        if sum(count for _, count in counts[: 2 * _ALTERNATIVES]) < _COVER * len(numbers):
            return []
        lateness = dict.fromkeys(covers, 0)
        for number, keys in zip(numbers, earlier, strict=True):
            for place, key in enumerate(keys):
                if key in covers:
                    covers[key].add(number)
                    lateness[key] += place
        ranked = sorted(covers, key=lambda key: (-len(covers[key]), -lateness[key], key))
        leads = {key: len(covers[key]) / len(self._history.worked[key]) for key in ranked}
        proposed: dict[Keys, None] = {}
        for key in ranked[:_CANDIDATES]:
            group, covered = [key], covers[key]
            if len(covered) * _ALTERNATIVES < _COVER * len(numbers):
                break
            # An alternative is used instead of the key, and leads to the thing about as often.
            others = [k for k in ranked if shape_of(k) == shape_of(key) and 1 / 2 < leads[k] / leads[key] < 2]
            cover = _COVER
            while True:
                if len(covered) >= cover * len(numbers):
                    proposed[tuple(sorted(group))] = None
                if len(covered) > len(numbers) - 2:
                    break
                gains = {k: len(covers[k] - covered) ** 2 / len(covers[k]) for k in others}
                other = max(gains, key=gains.__getitem__, default=None)
                if other is None or len(group) == _ALTERNATIVES:
                    break
                alone = covers[other] - covered
                if len(alone) < 2 or not self._general(alone):
                    break
                if any(self._joins(other, member) for member in group):
                    if len(alone) < max(10, len(numbers) / 5):
                        break
                    cover = _WHOLE
                group, covered = [*group, other], covered | covers[other]
        return list(proposed)

    def _joins(self, other: str, key: str) -> bool:
        """Whether the rarer of two things often works in episodes where the commoner does."""
        rare, common = sorted((other, key), key=lambda thing: len(self._history.worked[thing]))
        numbers = self._history.worked[rare][:_SAMPLE]
        return sum(common in self._runs[number].first for number in numbers) > len(numbers) / 4

    def _tested(self, keys: Keys, thing: str, runs: Sequence[Run]) -> _Test | None:
        gaps = [run.first[thing] - run.opened(keys) for run in runs]
        runs = [run for run, gap in zip(runs, gaps, strict=True) if gap]  # one step tells no order
        follows = np.array([gap > 0 for gap in gaps if gap], float)
        if len(runs) < FEWEST or follows.mean() < _COVER:
            return None
        uses = np.array([(sum(map(run.uses.__getitem__, keys)), run.uses[thing]) for run in runs])
        shuffled_ratio, shuffled_evidence = odds_ratio(follows, uses[:, 0] / uses.sum(1))
        if shuffled_ratio < _LEAST_RATIO or shuffled_evidence < ENOUGH:
            return None
        ratio, evidence = odds_ratio(follows, self._exposed(keys, thing, runs))
        exceptions = int(len(runs) - follows.sum())
        # No episode is ever without a key that always comes first. What it returns is then the only sign.
        if evidence < self.needed(keys) <= shuffled_evidence and self._history.supplies(keys, thing):
            return _Test(self.needed(keys), keys, shuffled_ratio, exceptions)
        return (
            _Test(evidence, keys, ratio, exceptions) if ratio >= _LEAST_RATIO and evidence > _SOME else None
        )

    def _exposed(self, keys: Keys, thing: str, runs: Sequence[Run]) -> Floats:
        """At the step of each first success: of the runs yet to have one, the share that had the key."""
        at = np.array([run.first[thing] for run in runs])
        numbers, steps = self._history.opening((thing,))
        ends = self._lengths.copy()
        ends[numbers] = steps + 1
        keyed, opened = self._history.opening(keys)
        early = opened < ends[keyed]
        exposed = _up_to(opened[early] + 1, at) - _up_to(ends[keyed[early]], at)
        world = int(self._world[numbers[0]])
        if world not in self._peers:
            self._peers[world] = np.sort(self._lengths[self._world == world])
        going = len(self._peers[world]) - np.searchsorted(self._peers[world], at, "right")
        waiting = going - _up_to(steps + 1, at) + _up_to(self._lengths[numbers], at)
        return np.asarray(exposed / waiting, np.float64)


def _worlds(runs: Sequence[Run]) -> Ints:
    """A number for each run, equal where a chain of shared tools joins two. Only such runs are compared."""
    parent = list(range(len(runs)))

    def root(number: int) -> int:
        while parent[number] != number:
            parent[number] = parent[parent[number]]
            number = parent[number]
        return number

    users: dict[str, int] = {}
    for number, run in enumerate(runs):
        for thing in chain(run.first, run.refused):
            parent[root(number)] = root(users.setdefault(thing, number))
    return np.array([root(number) for number in range(len(runs))], np.int64)


def _up_to(steps: Ints, at: Ints) -> Ints:
    return np.searchsorted(np.sort(steps), at, "right")
