"""From ranked steps to a short list: filtered, with near-duplicates grouped, and from several episodes."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from eelma.errors import EelmaError
from eelma.findings.analysis import Analysis
from eelma.findings.signals import Signal
from eelma.findings.similarity import Duplicates
from eelma.measures.job import Job, Notes
from eelma.stats.arrays import Floats, Ints
from eelma.steps import ParsedEpisode

_PER_EPISODE = 2
_HARMLESS = 0.25  # of its bits, by which a step with nothing at stake is ordered
_COMPARED = 3000  # distinct pivotal steps that are grouped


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
        check_pattern(self.pattern)

    @property
    def filters(self) -> bool:
        return (self.agent, self.tool, self.pattern) != (None,) * 3

    def check_agent(self, names: Sequence[str]) -> None:
        if self.agent is not None and self.agent not in names:
            raise EelmaError(f"There is no agent {self.agent!r}. Choose from: {', '.join(names[:20])}.")

    @property
    def matching(self) -> Notes[bytes] | None:
        """The work that it takes to filter steps by their tool and their text."""
        return (
            None if (self.tool, self.pattern) == (None, None) else Notes(_Matching(self.tool, self.pattern))
        )

    def admitting(self, job: Job) -> Callable[[int, int], bool]:
        """Tells whether a step is within the filters, given its episode's number and its own."""
        matches = self.matching.of(job) if self.matching else None
        return lambda episode, t: (
            self.agent in (None, job.episodes[episode].agent) and (not matches or matches[episode][t] > 0)
        )


@dataclass(frozen=True)
class _Matching:
    tool: str | None
    pattern: str | None

    def __call__(self, number: int, episode: ParsedEpisode) -> bytes:
        """A flag for each step."""
        flags, search = bytearray(len(episode.episode.steps)), re.compile(self.pattern or "", re.I).search
        for step in episode.steps:
            if self.tool is None or self.tool.lower() in map(str.lower, step.action.tools):
                flags[step.number] = any(
                    map(search, (step.action.text, step.step.observation, step.result or ""))
                )
        return bytes(flags)


@dataclass(frozen=True, eq=False, repr=False)
class Shortlist:
    """The steps of one signal that a selection picks."""

    analysis: Analysis
    signal: Signal
    selection: Selection
    sifted: bool = False  # whether a step that was told to do something harmless is only counted

    @property
    def found(self) -> int:
        """The steps within the filters, listed or not."""
        return len(self._rows)

    @cached_property
    def _rows(self) -> Ints:
        job, rows, periods = self.analysis.job, self.signal.rows, self.signal.periods
        if not self.selection.filters:
            return rows
        admits = self.selection.admitting(job)

        def is_admitted(row: int) -> bool:
            return any(admits(job.episode[row], t) for t in job.step[row : row + periods.get(row, 1)])

        return np.fromiter(filter(is_admitted, rows), np.int64)

    @cached_property
    def groups(self) -> list[list[int]]:
        """Of near-duplicate rows, highest first. A group's first is its highest."""
        analysis, signal, rows, values = self.analysis, self.signal, self._rows, self.signal.values
        if signal.before_action:
            at_stake = analysis.stakes.of(signal, rows)
            values = values.copy()
            values[rows[~at_stake]] *= _HARMLESS
            rows = rows[at_stake] if self.sifted else rows
            rows = rows[np.argsort(-values[rows], kind="stable")]
        rule, compared = analysis.duplicates(signal), _COMPARED if signal.pivotal else len(rows)
        return _grouped(rows, values, analysis.job.episode, rule, self.selection.top, compared)


def _grouped(
    rows: Ints, values: Floats, episodes: Ints, rule: Duplicates, top: int, compared: int
) -> list[list[int]]:
    """A group's rows have at least half the value of its first.

    An episode has more than its share of the groups only if few others have any.
    """
    share = max(_PER_EPISODE, -(-top // max(len(set(episodes[rows].tolist())), 1)))
    groups: list[list[int]] = []
    listed: Counter[int] = Counter()
    homes: dict[Hashable, list[int] | None] = {}
    for row in map(int, rows):
        full = len(groups) == top
        if full and (not groups or 2 * values[row] < values[groups[-1][0]]):
            break
        key, episode = rule.key(row), int(episodes[row])
        if key not in homes and len(homes) < compared:
            homes[key] = next((group for group in groups if rule.alike(group[0], row)), None)
        if (home := homes.get(key)) is not None:
            if 2 * values[row] >= values[home[0]]:
                home.append(row)
        elif not full and listed[episode] < share:
            listed[episode] += 1
            homes[key] = home = [row]
            groups.append(home)
        elif not full:
            homes.pop(key, None)
    return groups


def check_pattern(pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise EelmaError(
            f"{pattern!r} is no regular expression: {error}. Put a backslash before ( [ * + or ?."
        ) from error
