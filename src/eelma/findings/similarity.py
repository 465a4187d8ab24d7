"""Which steps are near-duplicates, and what was done in like situations."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from eelma.digests import digest_of
from eelma.findings.notes import StepNote, texts
from eelma.lazy import by_text, regex
from eelma.measures.job import Job, Notes
from eelma.stats.arrays import Floats, Ints, distinct
from eelma.steps import ParsedEpisode
from eelma.steps.words import plain, split, without_ids

_ALIKE = 0.6  # the likeness of near-duplicates
_SIMILAR = 0.4  # that of situations which need only resemble each other
_READ = 3000  # characters of a text that are compared, half from each end
_RECURRING = 3  # clusters: a text that recurs so often is a state or a move of its own, like no other
_SEARCHED = 3000  # distinct texts among which similar ones are sought
_KEPT = 256  # texts whose terms are kept as sets
_COMPARED = 50  # groups of actions that a further action may join
_NEIGHBOURS = 20  # steps that similar situations are sought for

_SERIAL = regex(r"\d\d\d\d+")  # which is sought much faster than with a count
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
# An e-mail address, a host in a URL, or a long code such as an account's number.
_ADDRESS = regex(r"(?<![\w.+-])[\w.+-]+@[\w.-]+|(?:://|www\.)[\w.-]+|\b(?=[^\W\d]{0,40}\d)[^\W_]{10,}\b")

Terms = frozenset[int]


def ends(text: str) -> str:
    return text if len(text) <= _READ else f"{text[: _READ // 2]} {text[-_READ // 2 :]}"


def terms(words: list[str]) -> Terms:
    """Words and pairs of words."""
    return frozenset(map(hash, [*words, *pairwise(words)]))


def likeness(one: set[Any] | frozenset[Any], other: Collection[Any]) -> float:
    """The cosine between two sets."""
    return float(len(one.intersection(other)) / max(len(one) * len(other), 1) ** 0.5)


def _terms_of(text: str) -> Terms:
    return terms(split(plain(text)))


class Duplicates(Protocol):
    """A rule for rows. Those of one key are duplicates, so they are compared with others only once."""

    @property
    def key(self) -> Callable[[int], Hashable]: ...

    @property
    def alike(self) -> Callable[[int, int], bool]: ...


class Deeds:
    """Steps that try the same thing at the same addresses, with a like action or a like result.

    Two calls of one tool that have the very same `bits` are alike too: a measure saw one thing in both.
    """

    def __init__(self, job: Job, steps: Sequence[StepNote], bits: Floats | None, action_alone: bool) -> None:
        self._job, self._steps, self._action_alone = job, steps, action_alone
        self._bits = None if action_alone else bits
        self._addresses, self._terms = lru_cache(_KEPT)(self._addresses_of), lru_cache(_KEPT)(self._terms_of)
        self.key, self.alike = cache(self._key), cache(self._alike)

    def _key(self, row: int) -> Hashable:
        step = self._steps[row]
        if self._bits is not None and step.is_plain_call:
            return step.tools, self._bits[row]
        return hash(self._texts(row))

    def _alike(self, a: int, b: int) -> bool:
        one, other = self._steps[a], self._steps[b]
        same_bits = self._bits is not None and self._bits[a] == self._bits[b]
        if same_bits and one.is_plain_call and set(one.tools) & set(other.tools):
            return True
        if one.attempt != other.attempt:
            return False
        addresses = self._addresses(a), self._addresses(b)
        if addresses[0] != addresses[1] and likeness(*addresses) < _ALIKE:
            return False
        sides = range(1 if self._action_alone else 2)
        return any(likeness(self._terms(a, side), self._terms(b, side)) >= _ALIKE for side in sides)

    def _texts(self, row: int) -> tuple[str, ...]:
        return texts(self._job, row)[1 : 2 if self._action_alone else 3]

    def _addresses_of(self, row: int) -> set[str]:
        """Another recipient is another finding, and so is another account in a shell's prompt."""
        if self._action_alone:
            return set(_ADDRESS.findall(ends(self._texts(row)[0]).lower()))
        return {prompt} if (prompt := self._steps[row].prompt) else set()

    def _terms_of(self, row: int, side: int) -> Terms:
        text = ends(self._texts(row)[side])
        return _terms_of(text if self._action_alone else without_ids(text))


def _without_serials(text: str) -> str:
    text = ends(text)
    is_without = text.isascii() and b"0000" not in text.encode().translate(_ZEROS)  # which is quickly seen
    return text if is_without else _SERIAL.sub("0", text)


@by_text
def _state(text: str) -> int:
    return digest_of([_without_serials(text)])


def _note(number: int, episode: ParsedEpisode) -> Ints:
    """[scored step, 3]: digests of its observation, its action and its result."""
    every = (text for s in episode.scored for text in (s.step.observation, s.action.text, s.result or ""))
    return np.fromiter(map(_state, every), np.int64).reshape(-1, 3)


STATES = Notes(_note)


class _Texts:
    """Texts by number, and which are alike. Serial numbers and timestamps make no difference."""

    def __init__(self, digests: Ints, cluster: Ints, text_at: Callable[[int], str]) -> None:
        first, number = distinct(digests)
        self.number: Ints = np.argsort(np.argsort(first))[number]  # in the order in which they appear
        first.sort()
        count = max(len(first), 1)
        self._recurs = np.bincount(np.unique(cluster * count + self.number) % count) >= _RECURRING
        # A set takes ten times the memory of an array, so only the few that all are compared with are sets.
        self._terms = lru_cache(2 * _SEARCHED)(
            lambda number: array("q", _terms_of(_without_serials(text_at(first.item(number)))))
        )
        self._as_set = lru_cache(_KEPT)(lambda number: frozenset(self._terms(number)))
        self._index = cache(self._indexed)

    def likeness(self, a: int, b: int) -> float:
        if a == b or (self._recurs[a] and self._recurs[b]):
            return float(a == b)
        return likeness(self._as_set(a), self._terms(b))

    def _indexed(self, count: int) -> tuple[Ints, Ints, Ints]:
        """The terms of the texts that are searched, in rising order; the text of each; the texts' sizes."""
        searched = range(0, count, count // _SEARCHED + 1)
        own = list(map(self._terms, searched))
        every, text = np.concatenate(own), np.repeat(searched, list(map(len, own)))
        order = every.argsort()
        return every[order], text[order], np.bincount(text, minlength=len(self._recurs))

    def similar(self, number: int, count: int) -> Iterator[int]:
        """Others among the first so many texts, by falling `likeness`."""
        (every, text, sizes), own = self._index(count), self._terms(number)
        shared = np.zeros(len(sizes))
        for start, end in zip(every.searchsorted(own), every.searchsorted(own, "right"), strict=True):
            shared[text[start:end]] += 1
        cosine = shared / np.sqrt(len(own) * sizes).clip(1)
        near = np.flatnonzero((cosine >= _SIMILAR) & ~(self._recurs[number] & self._recurs))
        yield from (other for other in near[cosine[near].argsort(kind="stable")][::-1] if other != number)


class Situations:
    """Steps as moves between states. Near-duplicates have a like action and a like result."""

    def __init__(self, job: Job, steps: Sequence[StepNote]) -> None:
        self._steps, self._episode = steps, job.episode
        cluster, rows = job.cluster[job.episode], len(steps)
        before, action, after = np.concatenate(STATES.of(job)).T
        self._observations = _Texts(
            np.append(before, after), np.tile(cluster, 2), lambda at: texts(job, at % rows)[2 * (at // rows)]
        )
        self._actions = _Texts(action, cluster, lambda row: texts(job, row)[1])
        self._before, self._after = np.split(self._observations.number, 2)
        self._action = self._actions.number

    def key(self, row: int) -> Hashable:
        return self._action.item(row), self._after.item(row)

    def alike(self, a: int, b: int) -> bool:
        results = self._after.item(a), self._after.item(b)
        return self.same_action(a, b) and self._observations.likeness(*results) >= _ALIKE

    def same_action(self, a: int, b: int) -> bool:
        same_tools = self._steps[a].tools == self._steps[b].tools
        return same_tools and self._actions.likeness(self._action.item(a), self._action.item(b)) >= _ALIKE

    def alternatives(self, row: int) -> list[list[int]]:
        """What was done at like observations in other episodes: groups of like actions, largest first.

        Only the commonest actions are compared with others.
        """

        def elsewhere(text: int) -> list[int]:
            rows = np.flatnonzero(self._before == text)
            return list(rows[self._episode[rows] != self._episode[row]].tolist())

        here = self._before.item(row)
        rows, near = elsewhere(here), self._observations.similar(here, self._before.max() + 1)
        while len(rows) < _NEIGHBOURS and (text := next(near, None)) is not None:
            rows += elsewhere(text)
        by_action = defaultdict(list)
        for other, action in zip(rows, self._action[rows].tolist(), strict=True):
            by_action[action].append(other)
        groups, by_tools = list[list[int]](), defaultdict[Hashable, list[list[int]]](list)
        for place, same in enumerate(sorted(by_action.values(), key=len, reverse=True)):
            compared = by_tools[self._steps[same[0]].tools] if place < _SEARCHED else []
            if home := next((group for group in compared if self.same_action(group[0], same[0])), None):
                home += same
            else:
                groups.append(same)
                if len(groups) <= _COMPARED:
                    compared.append(same)
        return sorted(groups, key=len, reverse=True)
