"""Fitting, scoring, saving and following. Fitting only counts which runs use which words.

A part of a streamed job has the other runs of its tasks. What runs do across tasks comes from the sample,
which is also all that is saved.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eelma import progress
from eelma.episode import Episode, Step
from eelma.errors import Notice
from eelma.measures.base import Findings, Part, Reading
from eelma.measures.detour import MEASURE
from eelma.measures.detour.readings import NOTHING, reading
from eelma.measures.detour.settings import DetourSettings
from eelma.measures.detour.tracing import Source, Tracer
from eelma.measures.detour.usage import (
    Counted,
    Counts,
    Detour,
    Hashed,
    Others,
    Run,
    Scorer,
    Usage,
    WithoutPairs,
)
from eelma.measures.job import Job, task_of
from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats
from eelma.steps import ParsedEpisode, ParsedStep
from eelma.steps.words import plain

SETTINGS = DetourSettings()

_NO_STEPS = "No action is followed by a result, so there is no step to score. Check `eelma show`."
_ONLY_REPLIES = (
    "Every action reads as a reply to the user, and a reply is never a detour. If the agent acts through "
    "them, log its actions as calls or commands."
)


class _Traced(NamedTuple):
    run: Run
    sources: dict[int, list[Source]]  # by the place of a step among the episode's scored ones, if it has any


@dataclass(frozen=True, eq=False)
class Model:
    settings: DetourSettings
    count: Callable[[], Counted | Hashed]
    work_out: Callable[[bool], Floats]  # the usual bits, on known tasks or not. A review needs neither.

    @cached_property
    def counts(self) -> Counted | Hashed:
        return self.count()

    @cached_property
    def usual(self) -> Floats:
        return self.work_out(True)

    @cached_property
    def usual_for_new_tasks(self) -> Floats:
        return self.work_out(False)

    def knows(self, task: str | None, goal: str | None) -> bool:
        return self._usage(task, goal).runs_of_task > 0

    def follow(self, agent: str, task: str | None, goal: str | None) -> "Follower":
        return Follower(self._usage(task, goal), goal)

    def _usage(self, task: str | None, goal: str | None) -> Usage:
        return Usage(Others(self.counts), Others(self.counts), task, goal, self.settings)

    def dump(self) -> Part:
        counts = self.counts.hashed()
        keys = sorted(counts.by_key)
        arrays: dict[str, NDArray[Any]] = {
            "keys": np.array(keys, np.int64),
            "runs": np.array([counts.by_key[key] for key in keys], np.int32),
            "fingerprints": np.array(sorted(counts.fingerprints), np.int64),
            "usual": self.usual[self.usual > 0],
            "usual_for_new_tasks": self.usual_for_new_tasks[self.usual_for_new_tasks > 0],
        }
        return Part({"settings": asdict(self.settings), "steps": len(self.usual)}, arrays)


class Follower:
    def __init__(self, usage: Usage, goal: str | None) -> None:
        self._settings = usage.settings
        self._tracer, self._scorer = Tracer(goal, usage.settings), Scorer(usage)

    def add(self, step: Step, settled: ParsedStep | None) -> Reading | None:
        found = self._read(settled, record=True) if settled else None
        self._tracer.observe(step.observation, settled)
        return found

    def peek(self, proposed: ParsedStep) -> Reading:
        return self._read(proposed, record=False)

    def _read(self, step: ParsedStep, record: bool) -> Reading:
        detour = self._scorer.detour(self._tracer.act(step, record), record)
        if detour is None:
            return NOTHING
        return reading(detour, step.number, self._tracer.read.by_step[detour.step].text, self._settings)


def expect(job: Job, model: Model | None) -> None:
    job.expect(_scoring(job, model))


def fit(job: Job) -> tuple[Model | None, Findings]:
    if not len(job.episode):
        return None, Findings(reason=_NO_STEPS)
    settings, sample = SETTINGS, job.sample
    counts = partial(sample.once, _counted, settings, True)

    def usual(knows_tasks: bool) -> Floats:
        def usage(run: Run) -> Usage:
            others = Others(WithoutPairs(counts()), run in counts())
            task, goal = (run.task, run.goal) if knows_tasks else (None, None)
            return Usage(others, others, task, goal, settings)

        return np.sort(_bits(sample, _detours(sample, settings, usage)))[::-1]

    return Model(settings, counts, usual), _findings(job, _scoring(job, None))


def score(model: Model, job: Job) -> Findings:
    """A run that a held job fitted the model on gets the bits that the fit gave it."""
    return _findings(job, _scoring(job, model)) if len(job.episode) else Findings(reason=_NO_STEPS)


def load(part: Part, settings: Settings, device: str) -> Model:
    arrays, steps = part.arrays, part.description["steps"]
    by_key = dict(zip(arrays["keys"].tolist(), arrays["runs"].tolist(), strict=True))
    new, known = (
        np.pad(arrays[key], (0, steps - len(arrays[key]))) for key in ("usual_for_new_tasks", "usual")
    )
    counts = Hashed(by_key, frozenset(arrays["fingerprints"].tolist()))
    return Model(
        DetourSettings(**part.description["settings"]),
        lambda: counts,
        lambda knows_tasks: known if knows_tasks else new,
    )


@dataclass(frozen=True)
class _Scoring:
    settings: DetourSettings
    saved: Counts | None  # if there are such, only the reference adds to them
    sampled: Hashed | None  # the counts across tasks, of which a part has too few

    def __call__(self, part: Job) -> tuple[dict[int, Detour], bool]:
        """Its detours, and whether it has any action but replies."""
        own = part.once(_counted, self.settings, self.saved is None)

        def others(run: Run, taught: Counts) -> Others:
            if self.saved is None:
                return Others(taught, run in taught)
            return Others(self.saved, run in self.saved, taught)

        def usage(run: Run) -> Usage:
            return Usage(
                others(run, own), others(run, self.sampled or own), run.task, run.goal, self.settings
            )

        acts = any(step.kind != "reply" for episode in part.parsed.episodes for step in episode.scored)
        return _detours(part, self.settings, usage), acts


def _scoring(job: Job, model: Model | None) -> _Scoring:
    settings, sampled = model.settings if model else SETTINGS, None
    if job.streamed and (model is None or job.reference):
        sampled = job.sample.once(_across_tasks, settings, model is None)
    return _Scoring(settings, model.counts if model else None, sampled)


def _across_tasks(sample: Job, settings: DetourSettings, is_fit: bool) -> Hashed:
    return sample.once(_counted, settings, is_fit).hashed(across_tasks=True)


def _counted(held: Job, settings: DetourSettings, is_fit: bool) -> Counted:
    """The runs that say what is usual: the reference and, in a fit, the episodes that may teach."""
    teaches = [is_fit and held.teacher in (None, episode.agent) for episode in held.episodes]
    runs = (each.run for each in held.once(_trace, settings))
    return Counted(list(compress(runs, chain(teaches, repeat(True)))))


def _trace(held: Job, settings: DetourSettings) -> list[_Traced]:
    """Runs of one task are traced together, so that what they share is still in the caches."""
    runs, traced = held.parsed_runs, {}
    with progress.task("Tracing what actions took", len(runs)) as advance:
        for number in sorted(range(len(runs)), key=lambda n: task_of(runs[n].episode) or ""):
            traced[number] = _traced(runs[number], settings)
            advance(1)
    return [traced[number] for number in range(len(runs))]


def _traced(parsed: ParsedEpisode, settings: DetourSettings) -> _Traced:
    episode = parsed.episode
    used = set[str]().union(*(step.action.words for step in parsed.scored if step.kind != "reply"))
    tracer, sources = Tracer(episode.goal, settings, set(used)), {}
    places = {step.number: place for place, step in enumerate(parsed.scored)}
    latest = None
    for number, step in enumerate(episode.steps[:-1]):
        tracer.observe(step.observation, latest)
        latest = parsed.scored[places[number]] if number in places else None
        if latest and (found := tracer.act(latest)):
            sources[places[number]] = found
    return _Traced(Run(episode.id, episode.task, episode.goal, tuple(used), tracer.looked_up), sources)


def _detours(held: Job, settings: DetourSettings, usage: Callable[[Run], Usage]) -> dict[int, Detour]:
    """By row, for the rows that have one."""
    found = {}
    for start, (run, steps) in zip(held.starts[:-1].tolist(), held.once(_trace, settings), strict=False):
        if steps:
            scorer = Scorer(usage(run))
            found.update({start + place: d for place, own in steps.items() if (d := scorer.detour(own))})
    return found


def _bits(job: Job, detours: dict[int, Detour]) -> Floats:
    bits = np.zeros(len(job.episode))
    bits[list(detours)] = [detour.bits for detour in detours.values()]
    return bits


def _findings(job: Job, scoring: _Scoring) -> Findings:
    detours, has_acted = dict[int, Detour](), False
    for runs, (found, acts) in job.in_parts(scoring):
        detours.update(zip(job.rows_of(runs)[list(found)].tolist(), found.values(), strict=True))
        has_acted |= acts
    if not has_acted:
        return Findings(reason=_ONLY_REPLIES, warnings=[Notice("detour-only-replies", _ONLY_REPLIES)])
    bits = _bits(job, detours)

    def read(row: int) -> Reading:
        if (detour := detours.get(row)) is None:
            return NOTHING
        source = job.episodes[job.episode[row]].steps[detour.step]
        return reading(detour, int(job.step[row]), plain(source.observation), scoring.settings)

    highest = job.highest(bits)
    warnings = list(_no_goal([job.episodes[n] for n in np.flatnonzero(highest > MEASURE.notable).tolist()]))
    return Findings(steps={"detour": bits}, episodes=highest, reading=read, warnings=warnings)


def _no_goal(with_detours: list[Episode]) -> Iterator[Notice]:
    if count := sum(not episode.goal for episode in with_detours):
        yield Notice(
            "detour-without-goal",
            f"Of the episodes with a detour, {count:,} {'has' if count == 1 else 'have'} no goal, so what "
            "the user asked for may pass for one. Give each episode its goal, as docs/formats.md shows.",
        )
