"""Which steps are near-duplicates, and what was done in like situations."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from collections.abc import Set as AbstractSet
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from eelma.measures.job import Job
from eelma.stats.arrays import Floats, Ints
from eelma.steps import ParsedStep
from eelma.steps.words import plain, split, without_ids

_ALIKE = 0.6  # the likeness of near-duplicates
_SIMILAR = 0.4  # that of situations which need only resemble each other
_READ = 3000  # characters of a text that are compared, half from each end
_RECURRING = 3  # clusters: a text that recurs so often is a state or a move of its own, like no other
_SEARCHED = 3000  # distinct observations among which similar ones are sought
_NEIGHBOURS = 20  # steps that similar situations are sought for

_SERIAL = re.compile(r"\d{4,}")
# An e-mail address, a host in a URL, or a long code such as an account's number.
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+|(?:://|www\.)[\w.-]+|\b(?=[^\W\d]{0,40}\d)[^\W_]{10,}\b")

Terms = frozenset[int]


def ends(text: str) -> str:
    return text if len(text) <= _READ else f"{text[: _READ // 2]} {text[-_READ // 2 :]}"


def terms(words: list[str]) -> Terms:
    """Words and pairs of words."""
    return frozenset(map(hash, [*words, *pairwise(words)]))


def likeness(one: AbstractSet[Any], other: AbstractSet[Any]) -> float:
    """The cosine between two sets."""
    return float(len(one & other) / max(len(one) * len(other), 1) ** 0.5)


def _terms_of(text: str) -> Terms:
    return terms(split(plain(text)))


class Duplicates(Protocol):
    """A rule for rows. Those of one key are duplicates, so they are compared with others only once."""

    def key(self, row: int) -> Hashable: ...

    def alike(self, a: int, b: int) -> bool: ...


class Deeds:
    """Steps that try the same thing at the same addresses, with a like action or a like result.

    Two calls of one tool that have the very same `bits` are alike too: a measure saw one thing in both.
    """

    def __init__(self, job: Job, bits: Floats | None, action_alone: bool) -> None:
        self._steps, self._action_alone = job.parsed.rows, action_alone
        self._bits = None if action_alone else bits
        self._addresses, self._terms = cache(self._addresses_of), cache(self._terms_of)

    def key(self, row: int) -> Hashable:
        step = self._steps[row]
        if self._bits is not None and _is_plain_call(step):
            return step.action.tools, self._bits[row]
        return step.action.text, None if self._action_alone else step.result

    def alike(self, a: int, b: int) -> bool:
        one, other = self._steps[a], self._steps[b]
        same_bits = self._bits is not None and self._bits[a] == self._bits[b]
        if same_bits and _is_plain_call(one) and set(one.action.tools) & set(other.action.tools):
            return True
        if one.attempt != other.attempt:
            return False
        addresses = self._addresses(a), self._addresses(b)
        if addresses[0] != addresses[1] and likeness(*addresses) < _ALIKE:
            return False
        return max(map(likeness, self._terms(a), self._terms(b))) >= _ALIKE

    def _addresses_of(self, row: int) -> set[str]:
        """Another recipient is another finding, and so is another account in a shell's prompt."""
        step = self._steps[row]
        if self._action_alone:
            return set(_ADDRESS.findall(ends(step.action.text).lower()))
        return {step.prompt} if step.prompt else set()

    def _terms_of(self, row: int) -> list[Terms]:
        step = self._steps[row]
        if self._action_alone:
            return [_terms_of(ends(step.action.text))]
        return [_terms_of(without_ids(ends(text))) for text in (step.action.text, step.result or "")]


def _is_plain_call(step: ParsedStep) -> bool:
    return step.kind == "call" and not step.action.scripts


class _Texts:
    """Texts by number, and which are alike. Serial numbers and timestamps make no difference."""

    def __init__(self, texts: Iterable[str], cluster: Ints) -> None:
        numbers: dict[str, int] = {}
        number_of = cache(lambda text: numbers.setdefault(_SERIAL.sub("0", ends(text)), len(numbers)))
        self.number: Ints = np.array(list(map(number_of, texts)), np.int64)
        distinct, count = list(numbers), max(len(numbers), 1)
        self._terms = lru_cache(2 * _SEARCHED)(lambda number: _terms_of(distinct[number]))
        self._recurs = np.bincount(np.unique(cluster * count + self.number) % count) >= _RECURRING

    def likeness(self, a: int, b: int) -> float:
        if a == b or (self._recurs[a] and self._recurs[b]):
            return float(a == b)
        return likeness(self._terms(a), self._terms(b))


class Situations:
    """Steps as moves between states. Near-duplicates have a like action and a like result."""

    def __init__(self, job: Job) -> None:
        self._steps, self._episode = job.parsed.rows, job.episode
        cluster = job.cluster[job.episode]
        seen = [*(step.step.observation for step in self._steps), *(s.result or "" for s in self._steps)]
        self._observations = _Texts(seen, np.tile(cluster, 2))
        self._actions = _Texts((step.action.text for step in self._steps), cluster)
        self._before, self._after = (half.tolist() for half in np.split(self._observations.number, 2))
        self._action = self._actions.number.tolist()

    def key(self, row: int) -> Hashable:
        return self._action[row], self._after[row]

    def alike(self, a: int, b: int) -> bool:
        return (
            self.same_action(a, b) and self._observations.likeness(self._after[a], self._after[b]) >= _ALIKE
        )

    def same_action(self, a: int, b: int) -> bool:
        same_tools = self._steps[a].action.tools == self._steps[b].action.tools
        return same_tools and self._actions.likeness(self._action[a], self._action[b]) >= _ALIKE

    def alternatives(self, row: int) -> list[list[int]]:
        """What was done at like observations in other episodes: groups of like actions, largest first."""

        def elsewhere(text: int) -> list[int]:
            return [other for other in self._rows_at[text] if self._episode[other] != self._episode[row]]

        here = self._before[row]
        rows = elsewhere(here)
        if len(rows) < _NEIGHBOURS:
            searched = list(self._rows_at)[:: len(self._rows_at) // _SEARCHED + 1]
            near = ((self._observations.likeness(here, text), text) for text in searched if text != here)
            for similarity, text in sorted(near, reverse=True):
                if similarity < _SIMILAR or len(rows) >= _NEIGHBOURS:
                    break
                rows += elsewhere(text)
        by_action = defaultdict(list)
        for other in rows:
            by_action[self._action[other]].append(other)
        groups: list[list[int]] = []
        for same in sorted(by_action.values(), key=len, reverse=True):
            if home := next((group for group in groups[:50] if self.same_action(group[0], same[0])), None):
                home += same
            else:
                groups.append(same)
        return sorted(groups, key=len, reverse=True)

    @cached_property
    def _rows_at(self) -> dict[int, list[int]]:
        rows = defaultdict(list)
        for row, text in enumerate(self._before):
            rows[text].append(row)
        return rows
