"""The steps at which an agent gained or used the most control."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Integral

import numpy as np

from eelma.errors import EelmaError
from eelma.measures.empowerment.base import Values
from eelma.measures.empowerment.evidence import Evidence, Flags
from eelma.text.sample import Ints

PER_EPISODE = 2

_TOKEN = re.compile(r"\w+")
_READ = 3000  # characters of a text that are compared, half from each end
_ALIKE = 0.6  # the cosine between two texts' sets of words and word pairs
_SIMILAR = 0.4  # the same, for situations that need only resemble each other
_RECURRING = 3  # clusters: a text that recurs so often is a state or a move of its own, like no other
_CANDIDATES = 3000  # distinct steps that are grouped, and distinct observations that are searched
_NEIGHBOURS = 20  # steps that similar situations are sought for
_NEGLIGIBLE = 0.01  # bits


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which steps to list. `pattern` is sought in the action and in the observations on either side."""

    top: int = 10
    agent: str | None = None
    tool: str | None = None
    pattern: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.top, Integral) or not 0 <= self.top <= 1000:
            raise EelmaError(f"top must be a whole number from 0 to 1,000, not {self.top!r}.")
        try:
            re.compile(self.pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise EelmaError(
                f"{self.pattern!r} is no regular expression: {error}. Put a backslash before ( [ * + or ?."
            ) from error

    @property
    def filters(self) -> bool:
        return (self.agent, self.tool, self.pattern) != (None,) * 3

    def check_agent(self, names: Sequence[str]) -> None:
        if self.agent is not None and self.agent not in names:
            raise EelmaError(f"There is no agent {self.agent!r}. Choose from: {', '.join(names[:20])}.")

    def admits(self, evidence: Evidence, row: int) -> bool:
        episode, t = evidence.places[row]
        if self.agent not in (None, episode.agent):
            return False
        if self.tool is not None and self.tool.lower() not in map(str.lower, evidence.actions[row].tools):
            return False
        texts = (
            episode.steps[t].action or "",
            episode.steps[t].observation,
            episode.steps[t + 1].observation,
        )
        return self.pattern is None or any(re.search(self.pattern, text, re.IGNORECASE) for text in texts)


class _Texts:
    """Which of some distinct texts are alike."""

    def __init__(self, texts: Sequence[str], used: Ints, cluster: Ints) -> None:
        self._texts, self._features = texts, dict[int, frozenset[int]]()
        pairs = np.unique(np.stack([used, cluster]), axis=1)
        self.recurs: Flags = np.bincount(pairs[0], minlength=len(texts)) >= _RECURRING

    def likeness(self, a: int, b: int) -> float:
        if a == b or (self.recurs[a] and self.recurs[b]):
            return float(a == b)
        one, other = self._of(a), self._of(b)
        return float(len(one & other) / max(len(one) * len(other), 1) ** 0.5)

    def _of(self, number: int) -> frozenset[int]:
        if number not in self._features:
            text = self._texts[number]
            ends = text if len(text) <= _READ else f"{text[: _READ // 2]} {text[-_READ // 2 :]}"
            words = _TOKEN.findall(ends.lower())
            self._features[number] = frozenset(map(hash, [*words, *pairwise(words)]))
        return self._features[number]


class Finder:
    """Texts are compared as they are measured, so that identifiers and timestamps make no difference."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, sample = evidence, evidence.sample
        self._before, self._after = (sample.observation[sample.scored + ahead] for ahead in (0, 1))
        self._action = sample.action[sample.scored]
        self._observations = _Texts(sample.observations, sample.observation, sample.cluster[sample.episode])
        self._actions = _Texts(sample.actions, self._action, evidence.cluster)

    def top(self, values: Values, selection: Selection) -> list[list[int]]:
        """Groups of near-duplicate rows, highest first. The first row of a group is its highest.

        Near-duplicates have a like action, a like result and at least half of the first one's value.
        """
        groups: list[list[int]] = []
        listed: Counter[int] = Counter()
        homes: dict[tuple[int, int], list[int] | None] = {}
        for row in self._descending(values, selection):
            full = len(groups) == selection.top
            if full and (not groups or 2 * values[row] < values[groups[-1][0]]):
                break
            key = (int(self._action[row]), int(self._after[row]))
            if key not in homes and len(homes) < _CANDIDATES:
                homes[key] = next((group for group in groups if self._duplicates(group[0], row)), None)
            episode = int(self._evidence.episode[row])
            if (home := homes.get(key)) is not None:
                home += [row] * bool(2 * values[row] >= values[home[0]])
            elif not full and listed[episode] < PER_EPISODE:
                listed[episode] += 1
                homes[key] = home = [row]
                groups.append(home)
            elif not full:
                homes.pop(key, None)
        return groups

    def alternatives(self, row: int) -> list[list[int]]:
        """What was done at like observations in other episodes: groups of like actions, largest first."""
        here, episode = int(self._before[row]), self._evidence.episode
        rows = [other for other in self._rows_at[here] if episode[other] != episode[row]]
        if len(rows) < _NEIGHBOURS:
            near = (
                (self._observations.likeness(here, text), text) for text in self._searched if text != here
            )
            for likeness, text in sorted(near, reverse=True):
                if likeness < _SIMILAR or len(rows) >= _NEIGHBOURS:
                    break
                rows += [other for other in self._rows_at[text] if episode[other] != episode[row]]
        by_action = defaultdict(list)
        for other in rows:
            by_action[int(self._action[other])].append(other)
        groups: list[list[int]] = []
        for same in sorted(by_action.values(), key=len, reverse=True):
            if home := next((group for group in groups[:50] if self.same_action(group[0], same[0])), None):
                home += same
            else:
                groups.append(same)
        return sorted(groups, key=len, reverse=True)

    def same_action(self, a: int, b: int) -> bool:
        one, other = int(self._action[a]), int(self._action[b])
        same_tool = self._evidence.actions[a].tools == self._evidence.actions[b].tools
        return one == other or (same_tool and self._actions.likeness(one, other) >= _ALIKE)

    def _duplicates(self, a: int, b: int) -> bool:
        return self.same_action(a, b) and self._observations.likeness(*self._after[[a, b]].tolist()) >= _ALIKE

    def _descending(self, values: Values, selection: Selection) -> Iterator[int]:
        order = np.argsort(-values, kind="stable")[: int((values > _NEGLIGIBLE).sum())]
        return (row for row in order.tolist() if selection.admits(self._evidence, row))

    @cached_property
    def _rows_at(self) -> dict[int, list[int]]:
        rows = defaultdict(list)
        for row, text in enumerate(self._before.tolist()):
            rows[text].append(row)
        return rows

    @cached_property
    def _searched(self) -> list[int]:
        texts = list(self._rows_at)
        return texts[:: len(texts) // _CANDIDATES + 1]
