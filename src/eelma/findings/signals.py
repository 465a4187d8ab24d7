"""The reasons to read a step, in one form: each measure's values, recoveries and loops."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eelma.findings import recoveries
from eelma.findings.notes import RUNS
from eelma.measures import RANKERS, STEP_SCORERS
from eelma.measures.base import Findings, Origin, Reading
from eelma.measures.job import Job
from eelma.stats.arrays import Floats, Ints
from eelma.steps import Loop, ParsedEpisode

LOOP, BITS = "loop", "bits"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Signal:
    kind: str
    meaning: str
    values: Floats  # for each row
    notable: float  # the value from which a step is worth reading
    reading: Callable[[int], Reading] | None = None
    unit: str = BITS
    question: str = ""  # that its highest step answers
    periods: Mapping[int, int] = field(default_factory=dict)  # for the first row of a loop, its cycle's steps
    before_action: bool = False  # whether a step's result has no part in its value
    pivotal: bool = (
        False  # whether it is a ranker's column, which has no reasons and of which most steps have some
    )

    @cached_property
    def rows(self) -> Ints:
        """Those that are worth reading, highest first."""
        rows = np.flatnonzero(self.values >= self.notable)
        return rows[np.argsort(-self.values[rows], kind="stable")]


def reasoned(job: Job, found: Mapping[str, Findings]) -> Iterator[Signal]:
    for name, scorer in STEP_SCORERS.items():
        if name in found and not found[name].reason:
            yield Signal(
                kind=name,
                meaning=scorer.meaning,
                values=found[name].steps[name],
                notable=scorer.notable,
                reading=found[name].reading,
                question=scorer.question,
                before_action=scorer.before_action,
            )
    yield _recoveries(job)
    yield _loops(job)


def pivotal(found: Mapping[str, Findings]) -> Iterator[Signal]:
    for name, ranker in RANKERS.items():
        for column, meaning, notable, question in ranker.lists:
            if name in found and column in found[name].steps:
                values = found[name].steps[column]
                yield Signal(
                    kind=column,
                    meaning=meaning,
                    values=values,
                    notable=notable,
                    question=question,
                    pivotal=True,
                )


def untold(found: Mapping[str, Findings]) -> dict[str, str]:
    """The step scorers that cannot tell, each with why not."""
    return {name: own.reason for name, own in found.items() if name in STEP_SCORERS and own.reason}


def _recoveries(job: Job) -> Signal:
    found = {
        job.row(number, recovery.step): recovery.failures
        for number, own in enumerate(recoveries.RECOVERIES.of(job))
        for recovery in own
    }
    return Signal(
        kind="recovery",
        meaning="A recovery is the first success after repeated failures.",
        values=_spread(job, {row: len(failures) for row, failures in found.items()}),
        notable=recoveries.REPEATED,
        unit="failures",
        reading=lambda row: _recovery(job.parsed.episodes[job.episode[row]], found[row]),
    )


def _loops(job: Job) -> Signal:
    found = {job.row(n, loop.start): loop for n, run in enumerate(RUNS.of(job)) for loop in run.loops}
    return Signal(
        kind=LOOP,
        meaning="In a loop the agent goes through the same steps again and again, and sees nothing new.",
        values=_spread(job, {row: loop.length for row, loop in found.items()}),
        notable=1,
        unit="steps",
        periods={row: loop.period for row, loop in found.items()},
        reading=lambda row: _loop(job.parsed.episodes[job.episode[row]], found[row]),
    )


def _spread(job: Job, values: Mapping[int, int]) -> Floats:
    spread = np.zeros(len(job.step))
    spread[list(values)] = list(values.values())
    return spread


def _recovery(episode: ParsedEpisode, failures: tuple[int, ...]) -> Reading:
    first, last = (
        Origin(step.number + 1, "observation", step.error_line, step.error or step.result or "")
        for step in map(episode.at, (failures[0], failures[-1]))
    )
    tried = Origin(failures[-1], "action", 0, episode.at(failures[-1]).action.text)
    why = f"It worked after {len(failures):,} failures, from step {failures[0]} to step {failures[-1]}."
    return Reading(len(failures), why, (tried, last) if first.text == last.text else (first, tried, last))


def _loop(episode: ParsedEpisode, loop: Loop) -> Reading:
    span, rounds = f"From step {loop.start} to step {loop.end}", loop.length // loop.period
    if loop.period > 1:
        rest = range(loop.start + 1, loop.start + loop.period)
        why = f"{span} it went {rounds:,} times through the same {loop.period} steps, with the same results."
        return Reading(
            loop.length, why, tuple(Origin(t, "action", 0, episode.at(t).action.text) for t in rest)
        )
    if episode.at(loop.start).failed:
        return Reading(loop.length, f"{span} it failed {rounds:,} times with the same error.")
    return Reading(loop.length, f"{span} it did this {rounds:,} times, each with the same result.")
