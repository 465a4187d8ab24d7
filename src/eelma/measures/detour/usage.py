"""How many other runs use a word: those of the same task, and those of any task."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

MOST_BITS = 3.0  # for one value, and what it gets when nothing is known of other runs

_EVERY_TASK = ""
_RUNS = ""  # counted as a word that every run uses
_PRIOR_RUNS = 8  # so that a handful of runs of other tasks make nothing usual


class Run(NamedTuple):
    task: str | None
    goal: str | None
    used: Iterable[str]  # the words of its actions, each once
    taken: Sequence[tuple[str, Sequence[str]]]  # an argument's `slot`, and words that it took from the log


def slot(tool: str, argument: str) -> str:
    return f"{tool} {argument}"  # no word holds a space


class Counts(Protocol):
    def runs(self, group: str, word: str) -> int: ...


class Counted:
    """For each group of runs, how many use each word, and how many fill a slot with a word of their own."""

    def __init__(self, runs: Sequence[Run], least: int) -> None:
        """Groups of fewer than `least` runs are left out."""
        members = defaultdict(list)
        for run in runs:
            for group in (*_groups(run.task, run.goal), _EVERY_TASK):
                members[group].append(run)
        self._counts = {group: _count(own) for group, own in members.items() if len(own) >= least}

    def runs(self, group: str, word: str) -> int:
        return counts[word] if (counts := self._counts.get(group)) else 0

    def hashed(self) -> "Hashed":
        """Without the words that one run alone used, which `Usage` would not count."""
        return Hashed(
            {
                _key(group, word): runs
                for group, counts in self._counts.items()
                for word, runs in counts.items()
                if runs > 1
            }
        )


class Hashed(NamedTuple):
    """Counts that hold none of the log's text."""

    by_key: Mapping[int, int]

    def runs(self, group: str, word: str) -> int:
        return self.by_key.get(_key(group, word), 0)


class Usage:
    """What other runs do, as one run sees it.

    Each source comes with the number of runs to leave out of its counts. Leaving out one keeps a run from
    vouching for itself, so it has the same bits in a fit and under the estimator that the fit saved.
    """

    def __init__(self, sources: Sequence[tuple[Counts, int]], task: str | None, goal: str | None) -> None:
        self._sources = sources
        self._group = next((group for group in _groups(task, goal) if self._runs(group, _RUNS)), None)
        self.runs_of_task = self._runs(self._group, _RUNS)
        self._all_runs = self._runs(_EVERY_TASK, _RUNS)

    def surprise(self, words: Iterable[str], where: str | None = None) -> float:
        """Bits for the least usual of some words. Few, if runs each fill the slot in their own way."""
        bits = 0.0
        for word in words:
            bits = max(bits, self._bits(word, where))
            if bits == MOST_BITS:
                break
        return bits

    def _bits(self, word: str, where: str | None) -> float:
        anywhere = self._runs(_EVERY_TASK, word, where) / (self._all_runs + _PRIOR_RUNS)
        # Squared, so that other tasks excuse only what most of their runs do.
        prior = max(2**-MOST_BITS, anywhere**2)
        chance = (self._runs(self._group, word, where) + prior) / (self.runs_of_task + 1)
        return min(MOST_BITS, -math.log2(chance))

    def _runs(self, group: str | None, *keys: str | None) -> int:
        total = 0
        for counts, left_out in self._sources:
            for key in keys:
                if group is not None and key is not None:
                    total += max(0, counts.runs(group, key) - left_out)
        return total


def _groups(task: str | None, goal: str | None) -> list[str]:
    """Live traffic often has a goal and no task id, so a run counts under both."""
    return [f"{kind} {name}" for kind, name in (("task", task), ("goal", (goal or "").strip())) if name]


def _count(runs: Sequence[Run]) -> Counter[str]:
    counts = Counter({_RUNS: len(runs)})
    for run in runs:
        counts.update(run.used)
    for run in runs:
        counts.update({where for where, words in run.taken if any(counts[word] == 1 for word in words)})
    return counts


def _key(group: str, word: str) -> int:
    text = f"{group}\0{word}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)
