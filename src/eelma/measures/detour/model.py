"""Fitting, scoring, saving and following. Fitting only counts which runs use which words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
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
from eelma.measures.detour.usage import Counted, Detour, Hashed, Run, Scorer, Usage, WithoutPairs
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


class _Training(NamedTuple):
    """What a model keeps of its runs, besides the counts."""

    fingerprints: frozenset[int]
    usual: Floats
    usual_for_new_tasks: Floats


@dataclass(frozen=True, eq=False)
class Model:
    settings: DetourSettings
    counts: Counted | Hashed
    work_out: Callable[[], _Training]  # a review needs none of it

    @cached_property
    def training(self) -> _Training:
        return self.work_out()

    @property
    def usual(self) -> Floats:
        return self.training.usual

    @property
    def usual_for_new_tasks(self) -> Floats:
        return self.training.usual_for_new_tasks

    def knows(self, task: str | None, goal: str | None) -> bool:
        return Usage(self.counts, task, goal, self.settings).runs_of_task > 0

    def follow(self, agent: str, task: str | None, goal: str | None) -> "Follower":
        return Follower(Usage(self.counts, task, goal, self.settings), goal)

    def dump(self) -> Part:
        counts = self.counts.hashed().by_key
        keys = sorted(counts)
        arrays: dict[str, NDArray[Any]] = {
            "keys": np.array(keys, np.int64),
            "runs": np.array([counts[key] for key in keys], np.int32),
            "fingerprints": np.array(sorted(self.training.fingerprints), np.int64),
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
        return reading(
            detour, step.number, self._tracer.read.by_step[detour.source.step].text, self._settings
        )


def fit(job: Job) -> tuple[Model | None, Findings]:
    if not len(job.episode):
        return None, Findings(reason=_NO_STEPS)
    settings = SETTINGS
    traced = _trace(job.parsed.episodes, settings)
    runs = [each.run for each in (*traced, *_trace(job.parsed.reference, settings))]
    counts = Counted(runs, least=2)
    detours = _detours(job, traced, lambda run: Usage(counts, run.task, run.goal, settings, is_fitted=True))

    def training() -> _Training:
        saved = WithoutPairs(counts)
        known = _detours(job, traced, lambda run: Usage(saved, run.task, run.goal, settings, is_fitted=True))
        new = _detours(job, traced, lambda _: Usage(saved, None, None, settings, is_fitted=True))
        falling = (np.sort(_bits(job, found))[::-1] for found in (known, new))
        return _Training(frozenset(run.fingerprint for run in runs), *falling)

    return Model(settings, counts, training), _findings(job, detours, settings)


def score(model: Model, job: Job) -> Findings:
    """A run that the model was fitted on gets the bits that the fit gave it."""
    if not len(job.episode):
        return Findings(reason=_NO_STEPS)
    settings = model.settings
    reference = Counted([each.run for each in _trace(job.parsed.reference, settings)], least=1)

    def usage(run: Run) -> Usage:
        is_fitted = run.fingerprint in model.training.fingerprints
        return Usage(model.counts, run.task, run.goal, settings, is_fitted=is_fitted, reference=reference)

    return _findings(job, _detours(job, _trace(job.parsed.episodes, settings), usage), settings)


def load(part: Part, settings: Settings, device: str) -> Model:
    arrays, steps = part.arrays, part.description["steps"]
    counts = Hashed(dict(zip(arrays["keys"].tolist(), arrays["runs"].tolist(), strict=True)))
    usual = (
        np.pad(arrays[name], (0, steps - len(arrays[name]))) for name in ("usual", "usual_for_new_tasks")
    )
    training = _Training(frozenset(arrays["fingerprints"].tolist()), *usual)
    return Model(DetourSettings(**part.description["settings"]), counts, lambda: training)


def _trace(episodes: Sequence[ParsedEpisode], settings: DetourSettings) -> list[_Traced]:
    """Runs of one task are traced together, so that what they share is still in the caches."""
    traced = {}
    with progress.task("Tracing what actions took", len(episodes)) as advance:
        for number in sorted(range(len(episodes)), key=lambda n: task_of(episodes[n].episode) or ""):
            traced[number] = _traced(episodes[number], settings)
            advance(1)
    return [traced[number] for number in range(len(episodes))]


def _traced(parsed: ParsedEpisode, settings: DetourSettings) -> _Traced:
    episode = parsed.episode
    tracer, sources = Tracer(episode.goal, settings), {}
    places = {step.number: place for place, step in enumerate(parsed.scored)}
    latest = None
    for number, step in enumerate(episode.steps[:-1]):
        tracer.observe(step.observation, latest)
        latest = parsed.scored[places[number]] if number in places else None
        if latest and (found := tracer.act(latest)):
            sources[places[number]] = found
    return _Traced(Run(episode.id, episode.task, episode.goal, tuple(tracer.used), tracer.looked_up), sources)


def _detours(job: Job, traced: list[_Traced], usage: Callable[[Run], Usage]) -> dict[int, Detour]:
    """By row, for the rows that have one."""
    found = {}
    for start, (run, steps) in zip(job.starts.tolist(), traced, strict=False):
        if steps:
            scorer = Scorer(usage(run))
            found.update({start + place: d for place, own in steps.items() if (d := scorer.detour(own))})
    return found


def _bits(job: Job, detours: dict[int, Detour]) -> Floats:
    bits = np.zeros(len(job.episode))
    bits[list(detours)] = [detour.bits for detour in detours.values()]
    return bits


def _findings(job: Job, detours: dict[int, Detour], settings: DetourSettings) -> Findings:
    if all(step.kind == "reply" for step in job.parsed.rows):
        return Findings(reason=_ONLY_REPLIES, warnings=[Notice("detour-only-replies", _ONLY_REPLIES)])
    bits = _bits(job, detours)

    def read(row: int) -> Reading:
        if (detour := detours.get(row)) is None:
            return NOTHING
        source = job.episodes[job.episode[row]].steps[detour.source.step]
        return reading(detour, int(job.step[row]), plain(source.observation), settings)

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
