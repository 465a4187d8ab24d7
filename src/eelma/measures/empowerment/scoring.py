"""Scoring all of a job with a model, a part at a time. Only numbers come back from a part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from eelma import progress, spool, workers
from eelma.digests import fingerprint
from eelma.encoders.custom import CustomEncoder
from eelma.encoders.lexical import LexicalEncoder
from eelma.encoders.tokens import MASK
from eelma.errors import Notice
from eelma.measures.base import Findings
from eelma.measures.empowerment import diagnostics, drift, findings
from eelma.measures.empowerment.cohort import Cohort, Rules
from eelma.measures.empowerment.critics import predict
from eelma.measures.empowerment.drift import Signs
from eelma.measures.empowerment.intervals import Measurement, Scores, bracketed
from eelma.measures.empowerment.references import Resolver
from eelma.measures.empowerment.sample import HELD_OUT, Sample, fixed_lags
from eelma.measures.empowerment.saved import Saved
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.stats.arrays import Flags, Floats, Ints, ranges

_DRIFTED = (
    "These episodes are unlike those that the estimator was fitted on, so its bits do not hold for them. "
    "Run `eelma estimate` on them."
)


class Scored(NamedTuple):
    """Of one part. Each text is given as its `_keys`."""

    episodes: Ints  # their numbers in the job
    observation: Ints  # for each position
    action: Ints  # for each row
    goal: Ints  # for each episode
    columns: Sequence[Floats]  # each for each row

    @classmethod
    def of(cls, episodes: Ints, sample: Sample, columns: Sequence[Floats]) -> Self:
        observation, goal = _keys(sample.observations)[sample.observation], _keys(sample.goals)[sample.goal]
        return cls(episodes, observation, _keys(sample.actions)[sample.action[sample.scored]], goal, columns)


@dataclass(frozen=True, eq=False, repr=False)
class Outlining:
    """The work that tells which of the measured texts are equal."""

    resolver: Resolver
    rules: Rules
    settings: Settings
    kept: Flags  # as in a `Cohort`
    clusters: Ints
    learned: Scored | None  # the episodes that the fit has scored already; None where there was no fit

    @cached_property
    def waiting(self) -> Flags:
        return self.kept & ~np.isin(np.arange(len(self.kept)), self.learned.episodes if self.learned else ())

    def __call__(self, part: Job) -> Scored | None:
        numbers = part.numbers[: len(part.episodes)]
        cohort = Cohort(part, self.waiting[numbers], self.clusters[numbers])
        if not cohort.episodes:
            return None
        sample, episodes = cohort.sample(self.resolver, self.rules, self.settings), numbers[cohort.kept]
        return Scored.of(episodes, sample, self.columns(cohort, sample, episodes))

    def columns(self, cohort: Cohort, sample: Sample, episodes: Ints) -> Sequence[Floats]:
        return ()

    @property
    def travels(self) -> bool:
        """Whether it can be done in another process."""
        return True

    def expect(self, job: Job) -> None:
        if job.streamed and self.travels:
            job.expect(self)


@dataclass(frozen=True, eq=False, repr=False)
class Scoring(Outlining):
    """A step's values never depend on whether its episode or its task was in the training data.

    An agent's bits do: such episodes are scored fold by fold, since the folds that trained on them run high.
    """

    saved: Saved
    slices: Ints  # for each episode, the slice that its task was in during the fit, or -1

    @classmethod
    def of(cls, saved: Saved, cohort: Cohort, slices: Ints, learned: Scored | None = None) -> Self:
        reading = saved.resolver, saved.model.rules, saved.settings
        return cls(*reading, cohort.kept, cohort.clusters, learned, saved, slices)

    @property
    def travels(self) -> bool:
        """A user's function cannot, and a pretrained encoder stays with its cache."""
        return isinstance(self.saved.model.encoders[0], LexicalEncoder)

    def columns(self, cohort: Cohort, sample: Sample, episodes: Ints) -> Sequence[Floats]:
        """Each contrast's `Scores`, empowerment and gain. For new logs, also what to report, and drift."""
        saved, mixture = self.saved, self.saved.mixture(cohort.agents)
        own = np.full(len(sample.scored), -1)
        if not self.learned:
            own = saved.slices("fingerprints", cohort.fingerprints())[sample.row_episode]
        slices = np.where(own < 0, self.slices[episodes][sample.row_episode], own)
        roles = HELD_OUT[:, slices] & (slices >= 0), saved.calibration.trained[:, slices] & (own >= 0)
        gaps, most = saved.usual(mixture, "gaps")[sample.row_agent].T, saved.model.description["most_excess"]
        applied = predict(saved.model, sample, mixture, misfit=not self.learned)
        columns: list[Floats] = []
        credits = (mixture @ saved.credits)[sample.row_agent].T
        for values, gap, credit in zip(applied.influence, gaps, credits, strict=True):
            columns += bracketed(values, *roles, gap, most, credit)
        columns += [applied.empowerment.mean(0), applied.gain.mean(0)]
        if not self.learned:
            # New episodes are held out from every fold, so they run low by half the gap that training showed.
            as_new = applied.influence[0].mean(0) + gaps[0] / 2
            columns += [as_new, drift.strangeness(sample, self.resolver.vocabulary), applied.misfit[0]]
        return columns

    def measure(self, job: Job) -> tuple[Measurement, list[Floats]]:
        """Also the columns that follow the gain."""
        (sample, columns), saved = job.once(gathered, self), self.saved
        rest, model = iter(columns), saved.model.description
        influence, *by_lag = (Scores(next(rest), next(rest), next(rest)) for _ in saved.agents[0].gaps)
        found = Measurement(
            sample,
            influence,
            next(rest),
            next(rest),
            dict(zip(fixed_lags(saved.settings), by_lag, strict=True)),
            saved.usual(saved.mixture(Cohort(job, self.kept, self.clusters).agents), "undetected"),
            saved.part.description["converged"],
            model["ceiling"],
            model["capped"],
            saved.calibration,
            model.get("foretold"),
            model["most_excess"],
        )
        return found, list(rest)


def _keys(texts: list[str]) -> Ints:
    """A number that stands for each text in any process. It is odd where the text holds a mask."""
    return np.array([fingerprint(text) & ~1 | (MASK in text) for text in texts], np.int64)


def _stand_ins(keys: Ints) -> tuple[list[str], Ints]:
    distinct, numbers = np.unique(keys, return_inverse=True)
    return np.array(["", MASK], object)[distinct & 1].tolist(), numbers.astype(np.int32)


def _parts(job: Job, work: Outlining) -> Iterator[Scored | None]:
    if not job.streamed:  # the work itself makes use of a cluster
        yield work(job)
    elif work.travels:
        parts = job.in_parts(work)
        while parts:  # or the job would keep a second copy of all values
            yield parts.pop()[1]
    else:
        numbers = np.flatnonzero(work.waiting)
        with progress.task("Scoring", len(numbers)) as advance:
            for span in workers.batches(job.sizes[numbers], spool.MOST_HELD / 4):
                yield work(job.select(numbers[span]))
                advance(len(numbers[span]))


def gathered(job: Job, work: Outlining) -> tuple[Sample, list[Floats]]:
    """All episodes, where each text is only a mask if it holds one, or else empty. Call it `once`."""
    cohort = Cohort(job, work.kept, work.clusters)
    lengths, rows = np.array([len(e.steps) for e in cohort.episodes]), cohort.steps
    observation, action, goal = (np.zeros(size, np.int64) for size in (lengths.sum(), rows.sum(), len(rows)))
    place, columns = cohort.kept.cumsum() - 1, list[Floats]()
    for part in filter(None, chain([work.learned], _parts(job, work))):
        own = place[part.episodes]
        at, columns = ranges(rows, own), columns or [np.empty(len(action)) for _ in part.columns]
        observation[ranges(lengths, own)], action[at], goal[own] = part.observation, part.action, part.goal
        for column, values in zip(columns, part.columns, strict=True):
            column[at] = values
    (observations, observation), (actions, done), (goals, goal) = map(_stand_ins, (observation, action, goal))
    action = np.full(len(observation), -1, done.dtype)
    action[(lengths.cumsum() - lengths).repeat(rows) + job.step[cohort.kept[job.episode]]] = done
    episode = np.repeat(np.arange(len(lengths)), lengths)
    texts = observations, actions, goals
    return Sample(*texts, observation, action, episode, cohort.agent, cohort.cluster, goal), columns


def scoring(job: Job, saved: Saved) -> Scoring:
    """The work of `score`."""
    cohort, slices = Cohort.of(job, saved.model.rules), np.full(len(job.episodes), -1)
    if cohort.episodes:
        cohort.check_goals(saved.settings)
        slices[cohort.kept] = saved.slices("tasks", cohort.task_fingerprints())
    return Scoring.of(saved, cohort, slices)


def score(saved: Saved, job: Job) -> Findings:
    work = job.once(scoring, saved)
    cohort, model = Cohort(job, work.kept, work.clusters), saved.model
    agents = findings.counted_agents(cohort)
    if not cohort.episodes:
        return findings.nothing(agents)
    custom = [encoder for encoder in model.encoders if isinstance(encoder, CustomEncoder)]
    for encoder in custom:
        encoder.attach(job.encoder)
    found, (as_new, strangeness, misfit) = work.measure(job)
    signs = Signs(strangeness, misfit, found.influence.low)
    notices = [*_unlike(saved, cohort, found.sample, signs), *(n for each in custom for n in each.notices)]
    withheld = saved.withheld(cohort.agents)
    agents |= {name: replace(agents[name], reason=why) for name, why in withheld.items()}
    agents, cautious = findings.with_estimates(agents, cohort.agents, found)
    drifted = [notice.agent or "" for notice in notices if notice.code == "unlike-training"]
    withheld |= {} if model.rules.scores_drifted else dict.fromkeys(drifted, _DRIFTED)
    evidence = findings.Evidence(cohort, found, as_new, withheld, diagnostics.notes(cohort))
    return findings.of(agents, evidence, [*notices, *cautious])


def _unlike(saved: Saved, cohort: Cohort, sample: Sample, signs: Signs) -> Iterator[Notice]:
    usual = saved.usual(saved.mixture(cohort.agents), "signs")
    for number, name in enumerate(cohort.agents):
        yield from saved.unknown(name)
        yield from drift.warnings(name, signs, sample.rows(number), sample.row_cluster, usual[number])
