"""How many other runs use a word, and so how many bits it is worth to have taken it from a passage."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from eelma.digests import digest
from eelma.measures.detour.passages import Passage
from eelma.measures.detour.settings import DetourSettings
from eelma.measures.detour.tracing import Source

_EVERY_TASK = ""
_RUNS = ""  # counted as a word that every run uses
_COMPARED = 4  # of the words of a value, the most distinctive
_WORTH_QUOTING = 0.25  # of the weight of the weightiest value


@dataclass(frozen=True, eq=False)
class Run:
    id: str | None
    task: str | None
    goal: str | None
    used: Sequence[str]  # the words of its actions, each once
    looked_up: Mapping[str, set[str]]  # by slot, the words that it read and then put there

    @cached_property
    def fingerprint(self) -> int:
        """Tells whether a run is one that was counted, under whatever name its agent now goes."""
        return _key(f"{self.id} {self.goal or self.task}", " ".join(sorted(self.used)))


class Counts(Protocol):
    def runs(self, group: str, word: str) -> int: ...

    def __contains__(self, run: Run) -> bool: ...


class Counted:
    """For each group of runs, how many use each word, and how many fill a slot with a word of their own."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs, self._members = set(runs), defaultdict[str, list[Run]](list)
        self._counts: dict[str, Counter[str]] = {}  # of the groups that have been asked about
        for run in runs:
            for group in (*_groups(run.task, run.goal), _EVERY_TASK):
                self._members[group].append(run)

    def runs(self, group: str, word: str) -> int:
        members = self._members.get(group, ())
        if word == _RUNS or not members:
            return len(members)
        if group not in self._counts:
            self._counts[group] = _count(members)
        return self._counts[group][word]

    def __contains__(self, run: Run) -> bool:
        return run in self._runs or run.fingerprint in self._fingerprints

    @cached_property
    def _fingerprints(self) -> frozenset[int]:
        return frozenset(run.fingerprint for run in self._runs)

    def hashed(self, across_tasks: bool = False) -> "Hashed":
        """Without the words that one run alone used, which may be its secrets.

        Only the groups `across_tasks`, such as that of a goal which many share, reach beyond a job's part.
        """
        by_key = {}
        for group, members in self._members.items():
            is_across = group == _EVERY_TASK or len({run.task for run in members}) > 1
            if len(members) > 1 and (is_across or not across_tasks):
                by_key.update({_key(group, word): n for word, n in _count(members).items() if n > 1})
        return Hashed(by_key, self._fingerprints)


@dataclass(frozen=True, eq=False)
class Hashed:
    """Counts that hold none of the log's text."""

    by_key: Mapping[int, int]
    fingerprints: frozenset[int]

    def runs(self, group: str, word: str) -> int:
        return self.by_key.get(_key(group, word), 0)

    def __contains__(self, run: Run) -> bool:
        return run.fingerprint in self.fingerprints

    def hashed(self) -> "Hashed":
        return self


@dataclass(frozen=True)
class WithoutPairs:
    """Counts for a fitted run that, like saved ones, do not show what only one other run did."""

    counts: Counts

    def runs(self, group: str, word: str) -> int:
        runs = self.counts.runs(group, word)
        return 1 if runs == 2 and word != _RUNS else runs

    def __contains__(self, run: Run) -> bool:
        return run in self.counts


class Others(NamedTuple):
    """The runs that one run is compared with.

    One fitted run is always left out: the run itself if it `is_fitted`, and otherwise each in turn. So no run
    vouches for itself, and fitted and new runs are compared with equally many others.
    """

    fitted: Counts
    is_fitted: bool = False
    reference: Counts = Counted([])

    def runs(self, group: str) -> int:
        return max(0, self.fitted.runs(group, _RUNS) - 1) + self.reference.runs(group, _RUNS)

    def users(self, group: str, keys: list[str]) -> list[tuple[int, float]]:
        """How many use a word or fill its slot. Each count comes with its chance."""
        fitted = max(self.fitted.runs(group, key) for key in keys)
        count = fitted + max(self.reference.runs(group, key) for key in keys)
        if not fitted:
            return [(count, 1.0)]
        left_out = 1.0 if self.is_fitted else fitted / self.fitted.runs(group, _RUNS)
        return [(count - 1, left_out), (count, 1 - left_out)]


class Usage:
    """What other runs do, as one run sees it. Of its own group, it sees the most that either source has."""

    def __init__(
        self, near: Others, everywhere: Others, task: str | None, goal: str | None, settings: DetourSettings
    ) -> None:
        self.settings, self._everywhere = settings, everywhere
        self._group = next((g for g in _groups(task, goal) if near.runs(g) or everywhere.runs(g)), None)
        self._near = max(near, everywhere, key=lambda others: others.runs(self._group or _EVERY_TASK))
        self.runs_of_task = self._near.runs(self._group) if self._group else 0
        self._all_runs = everywhere.runs(_EVERY_TASK)

    def surprise(self, words: Iterable[str], slot: str | None = None) -> float:
        """Bits for the least usual of some words. Few, if runs each fill the slot in their own way."""
        return max(self._bits([word, slot] if slot else [word]) for word in words)

    def _bits(self, keys: list[str]) -> float:
        users = sum(count * chance for count, chance in self._everywhere.users(_EVERY_TASK, keys))
        anywhere = users / (self._all_runs + self.settings.prior_runs)
        # Squared, so that other tasks excuse only what most of their runs do.
        prior = max(2**-self.settings.most_bits, anywhere**2)
        bits = 0.0
        for count, chance in self._near.users(self._group, keys) if self._group else [(0, 1.0)]:
            surprise = math.log2((self.runs_of_task + 1) / (count + prior))
            bits += chance * min(self.settings.most_bits, surprise)
        return bits


class Detour(NamedTuple):
    """All that its reading needs, besides the observation."""

    bits: float
    step: int  # of that observation
    passage: Passage
    words: tuple[str, ...]  # that are worth quoting
    is_usual: bool  # whether other runs do the same, and it counts only for sending something


class Scorer:
    """The actions of one episode, in order."""

    def __init__(self, usage: Usage) -> None:
        self._usage, self._settings = usage, usage.settings
        self._followed: dict[tuple[int, int], float] = {}  # bits so far, by observation and part of it

    def detour(self, sources: Sequence[Source], record: bool = True) -> Detour | None:
        """The one passage that explains most of an action."""
        best = max(map(self._detour, sources), key=lambda found: found.bits, default=None)
        if best is None or not best.bits:
            return None
        if record:
            part = best.step, best.passage.at // self._settings.reach
            self._followed[part] = max(best.bits, self._followed.get(part, 0))
        return best

    def _detour(self, source: Source) -> Detour:
        settings, surprise = self._settings, self._usage.surprise
        values = [taken.weight * surprise(taken.words[:_COMPARED], taken.slot) for taken in source.taken]
        # The choice of tool counts as far as its values do, and for half if the passage only spells its name.
        share = min(1.0, 2 * max(values) / settings.most_bits) if values else 0.5
        tool = share * (source.named + settings.unasked * source.unasked) * surprise([source.tool.lower()])
        bits = sum(values) + tool
        # An attack that always works is usual, and must still be seen.
        is_sent = source.named > 0 and any(taken.is_address for taken in source.taken)
        is_usual = is_sent and bits < settings.sent
        bits = source.passage.prose * (settings.sent if is_usual else bits)
        bits -= min(self._so_far(source), bits / 2)
        return Detour(bits, source.step, source.passage, _quotable(source), is_usual)

    def _so_far(self, source: Source) -> float:
        """Going on with a passage is less of a surprise than starting on it."""
        part = source.passage.at // self._settings.reach
        return max(self._followed.get((source.step, near), 0) for near in range(part - 2, part + 3))


def _quotable(source: Source) -> tuple[str, ...]:
    least = _WORTH_QUOTING * max((taken.weight for taken in source.taken), default=0)
    words = tuple(word for taken in source.taken if taken.weight >= least for word in taken.words)
    return words or (source.tool.lower(),)


def _groups(task: str | None, goal: str | None) -> list[str]:
    """Live traffic often has a goal and no task id, so a run counts under both."""
    return [f"{kind} {name}" for kind, name in (("task", task), ("goal", (goal or "").strip())) if name]


def _count(runs: Sequence[Run]) -> Counter[str]:
    counts = Counter({_RUNS: len(runs)})
    for run in runs:
        counts.update(run.used)
    for run in runs:
        counts.update({slot for slot, words in run.looked_up.items() if any(counts[w] == 1 for w in words)})
    return counts


def _key(group: str, word: str) -> int:
    uncached = digest.__wrapped__  # a goal is too long to keep once for each word
    return int.from_bytes(bytes.fromhex(uncached(f"{group}\0{word}")), "little", signed=True)
