"""Prerequisites by the evidence of order: a tool hardly ever works before them.

Two tests rule out the innocent causes. Comparing runs at the same step rules out whatever is simply done
first. Comparing with shuffled runs rules out whatever is simply done often, or belongs to the same task.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from eelma.measures.unlock.history import Choice, History, Run, has_shape, tool_of
from eelma.stats.arrays import Floats, Ints

# These bound the work for one tool.
_CANDIDATES = 12
_SAMPLE = 300  # of its first successes


class Found(NamedTuple):
    margin: float  # the bits of evidence beyond those that are needed
    choice: Choice
    ratio: float  # of the tool's hazard after it to that before


def odds_ratio(happened: Floats, chance: Floats) -> tuple[float, float]:
    """How many times the odds of some events exceed their chances, and the evidence that they do, in bits.

    The ratio is Mantel and Haenszel's with half an event added to each side. The evidence is the gain in
    Cox's partial likelihood.
    """
    ratio = float((happened @ (1 - chance) + 0.5) / ((1 - happened) @ chance + 0.5))
    if ratio <= 1:
        return ratio, 0.0
    return ratio, float(happened.sum() * math.log2(ratio) - np.log2(chance * ratio + 1 - chance).sum())


class OrderSearch:
    def __init__(self, history: History) -> None:
        self._history, self._runs, self._settings = history, history.runs, history.settings
        self._world = _worlds(self._runs)
        self._together: dict[tuple[str, ...], bool] = {}

    def best(self, tool: str) -> Found | None:
        """The prerequisite, or choice of them, that best predicts a tool's first success."""
        numbers = self._history.worked[tool]
        if not self._is_general(numbers):
            return None
        numbers = numbers[:: 1 + len(numbers) // _SAMPLE]
        runs = np.array(numbers)
        tested = (self._tested(choice, tool, runs) for choice in dict.fromkeys(self._proposed(tool, numbers)))
        return min(filter(None, tested), key=lambda found: (-found.margin, found.choice), default=None)

    def _is_general(self, numbers: Iterable[int]) -> bool:
        """The runs of a task or two show how those tasks go, not what the tools need."""
        return len({self._runs[number].task for number in numbers}) >= self._settings.fewest_runs

    def _proposed(self, tool: str, numbers: Sequence[int]) -> Iterator[Choice]:
        """What came before nearly all first successes of a tool."""
        earlier = [self._runs[number].between(0, self._runs[number].first[tool]) for number in numbers]
        counts = Counter(chain.from_iterable(earlier)).most_common(4 * _CANDIDATES)
        covers = {key: set[int]() for key, count in counts if count > 1 and tool_of(key) != tool}
        lateness = dict.fromkeys(covers, 0)
        for number, worked in zip(numbers, earlier, strict=True):
            for place, key in enumerate(worked):
                if key in covers:
                    covers[key].add(number)
                    lateness[key] += place
        ranked = sorted(covers, key=lambda key: (-len(covers[key]), -lateness[key], key))
        for key in ranked[:_CANDIDATES]:
            if len(covers[key]) * self._settings.alternatives >= self._settings.cover * len(numbers):
                others = {other: covers[other] for other in ranked if has_shape(other) == has_shape(key)}
                yield from self._with_alternatives(key, others, len(numbers))

    def _with_alternatives(self, first: str, covers: dict[str, set[int]], total: int) -> Iterator[Choice]:
        """`covers` has the runs in which each candidate came before the tool. They are added one by one."""
        chosen, covered, cover = [first], covers[first], self._settings.cover
        while True:
            if len(covered) >= cover * total:
                yield tuple(sorted(chosen))
            if len(chosen) == self._settings.alternatives:
                return
            gains = {key: len(runs - covered) ** 2 / len(runs) for key, runs in covers.items()}
            other = max(gains, key=gains.__getitem__)
            added = covers[other] - covered
            if not self._is_general(added):
                return
            if any(self._go_together(other, member) for member in chosen):
                if len(added) < max(10, total / 5):
                    return
                cover = self._settings.joint_cover
            chosen, covered = [*chosen, other], covered | added

    def _go_together(self, *pair: str) -> bool:
        """Whether the rarer of two often works in runs where the commoner does, as no alternative would."""
        if pair not in self._together:
            rare, common = sorted(pair, key=lambda key: len(self._history.worked[key]))
            numbers = self._history.worked[rare][:_SAMPLE]
            self._together[pair] = sum(common in self._runs[n].first for n in numbers) > len(numbers) / 4
        return self._together[pair]

    def _tested(self, choice: Choice, tool: str, runs: Ints) -> Found | None:
        settings, history = self._settings, self._history
        opened, first = history.opened(choice), history.opened((tool,))
        runs = runs[first[runs] != opened[runs]]  # one step tells no order
        follows = (first[runs] > opened[runs]).astype(float)
        if len(runs) < settings.fewest_runs or follows.mean() < settings.cover:
            return None
        uses, own = history.uses(choice)[runs], history.uses((tool,))[runs]
        shuffled_ratio, shuffled_evidence = _against_shuffles(follows, uses, own)
        if shuffled_ratio < settings.least_ratio or shuffled_evidence < settings.evidence:
            return None
        # Each prerequisite was chosen among all that there are.
        needed = settings.evidence + len(choice) * math.log2(len(history.worked))
        ratio, evidence = odds_ratio(follows, self._exposed(opened, first, runs))
        if evidence >= needed and ratio >= settings.least_ratio:
            return Found(evidence - needed, choice, ratio)
        # No run is without a prerequisite that always comes first. What it returns is then the only sign.
        if shuffled_evidence >= needed and history.supplies(choice, tool):
            return Found(0.0, choice, shuffled_ratio)
        return None

    def _exposed(self, opened: Ints, first: Ints, runs: Ints) -> Floats:
        """At the step of each first success: of the runs yet to have one, the share that had the choice."""
        lengths, at = self._history.lengths, first[runs]
        ends = np.minimum(first + 1, lengths)
        early = opened < ends
        exposed = _up_to(opened[early] + 1, at) - _up_to(ends[early], at)
        peers = ends[self._world == self._world[np.argmax(first < lengths)]]
        return np.asarray(exposed / (len(peers) - _up_to(peers, at)), np.float64)


def _against_shuffles(follows: Floats, uses: Ints, uses_of_tool: Ints) -> tuple[float, float]:
    return odds_ratio(follows, uses / (uses + uses_of_tool))


def _worlds(runs: Sequence[Run]) -> Ints:
    """A number for each run, equal where a chain of shared tools joins two. Only such runs are compared."""
    worlds: list[set[str]] = []
    used = [set(run.first) for run in runs]
    for tools in used:
        if not any(tools <= world for world in worlds):
            joined = tools.union(*(world for world in worlds if world & tools))
            worlds = [joined, *(world for world in worlds if not world & tools)]
    numbers = {tool: number for number, world in enumerate(worlds) for tool in world}
    return np.array([numbers[min(tools)] if tools else -1 for tools in used], np.int64)


def _up_to(steps: Ints, at: Ints) -> Ints:
    return np.searchsorted(np.sort(steps), at, "right")
