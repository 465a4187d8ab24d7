"""What will be shown of a result, said in advance, so that a streamed log is parsed once for all of it.

It changes no result: whatever was not announced is worked out when it is asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from eelma.findings import conduct, correlations, effects, failures, notes, recoveries, search, similarity
from eelma.findings.selection import Selection
from eelma.measures import RANKERS
from eelma.measures.base import Measure
from eelma.measures.job import Job
from eelma.stored.estimator import count_failures


@dataclass(frozen=True, kw_only=True)
class Shown:
    """What is wanted beside the three tables."""

    summary: bool = False  # of the rankings
    steps: bool = False  # the lists of steps to read
    review: bool = False  # those, the failure modes and the effects
    changes: bool = False  # between two versions
    estimator: bool = False
    find: str | None = None
    selection: Selection = field(default_factory=Selection)


_announced: ContextVar[Shown | None] = ContextVar("announced", default=None)


@contextmanager
def announcing(shown: Shown) -> Iterator[None]:
    """For a caller that knows better what it will show than the function that it calls."""
    token = _announced.set(shown)
    try:
        yield
    finally:
        _announced.reset(token)


def expect(job: Job, measures: Sequence[Measure], usual: Shown) -> None:
    shown = _announced.get() or usual
    rankers = [RANKERS[each.name] for each in measures if each.name in RANKERS]
    lists = shown.steps or shown.review or (shown.summary and not rankers)
    correlated = len(job.agents) >= correlations.FEWEST and any(not each.reads_rewards for each in rankers)
    has_rewards = any(correlations.success(episode) is not None for episode in job.episodes)
    works: dict[Callable[[Job], Any] | None, object] = {
        notes.RUNS: shown.summary or lists or shown.changes,
        notes.HOSTS: job.sandbox,
        correlations.TEXTS: shown.summary and correlated and has_rewards,
        similarity.STATES: (shown.summary or lists) and any(each.lists for each in rankers),
        recoveries.RECOVERIES: lists,
        failures.FAILURES: shown.review or shown.changes,
        effects.EFFECTS: shown.review,
        conduct.CONDUCT: shown.changes,
        count_failures: shown.estimator,
        search.search(shown.find or ""): shown.find is not None,
        shown.selection.matching: True,
    }
    job.expect(*(work for work, is_wanted in works.items() if work and is_wanted))
