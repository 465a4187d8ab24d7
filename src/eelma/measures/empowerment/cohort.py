"""The episodes that are measured, and their texts as they are measured."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from eelma import progress, workers
from eelma.digests import fingerprint
from eelma.episode import Episode
from eelma.errors import EelmaError
from eelma.measures.empowerment.references import Resolver
from eelma.measures.empowerment.sample import Sample, Texts, laid_out
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.measures.tasks import numbered
from eelma.stats.arrays import Flags, Ints
from eelma.steps import ParsedEpisode, ParsedStep, parse_action

FAILED = "(failed)"

_BATCH_CHARACTERS = 1_000_000  # on a cluster

_Piece = tuple[Episode, Collection[int]]  # with the numbers of its steps that are collapsed


class Rules:
    """What a model takes from the rest of eelma. Its scores need these very rules, so its part names them."""

    name = "steps-1"
    scores_drifted = False  # whether an agent gets bits for episodes that are unlike the training data

    def failed(self, step: ParsedStep) -> bool:
        return step.failed

    def tool(self, action: str) -> str:
        return parse_action(action).program

    def clusters(self, job: Job) -> Ints:
        return job.cluster


class Measuring:
    """Prepares one episode a step at a time."""

    def __init__(self, resolver: Resolver) -> None:
        self._memory = resolver.follow()
        self._observation = ""

    def add(self, observation: str, action: str | None, failed: bool) -> tuple[str | None, str]:
        """An action, if there was one, and the observation that followed. One that `failed` did nothing."""
        if failed:
            return FAILED, self._observation
        done = None if action is None else self._memory.act(action)
        seen = self._memory.observe(observation)
        self._observation = observation if seen == observation else seen  # no second copy
        return done, self._observation


def measured(episode: Episode, resolver: Resolver, failed: Collection[int] = ()) -> Texts:
    measuring, observations, actions = Measuring(resolver), [], []
    for number, step in enumerate(episode.steps):
        before = episode.steps[number - 1].action if number else None
        action, observation = measuring.add(step.observation, before, number - 1 in failed)
        observations.append(observation)
        actions.append(action)
    return observations, [*actions[1:], None], resolver.goals[episode.goal or ""]


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Some of a job's episodes, each with a scored step. Agents and clusters are numbered anew."""

    job: Job
    kept: Flags  # for each of the job's episodes,
    clusters: Ints  # as are these

    @classmethod
    def of(cls, job: Job, rules: Rules) -> Self:
        return cls(job, np.diff(job.starts) > 0, rules.clusters(job))

    def only(self, agents: Sequence[str]) -> Self:
        return replace(self, kept=self.kept & np.isin(self.job.agents, agents)[self.job.agent])

    def select(self, chosen: Flags) -> Self:
        kept = self.kept.copy()
        kept[self.kept] = chosen
        return replace(self, kept=kept)

    @cached_property
    def episodes(self) -> list[Episode]:
        return list(compress(self.job.episodes, self.kept))

    @cached_property
    def parsed(self) -> list[ParsedEpisode]:
        return list(compress(self.job.parsed.episodes, self.kept))

    @cached_property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(episode.agent for episode in self.episodes))

    @cached_property
    def agent(self) -> Ints:
        return numbered(episode.agent for episode in self.episodes)

    @cached_property
    def cluster(self) -> Ints:
        return numbered(self.clusters[self.kept].tolist())

    @property
    def steps(self) -> Ints:
        """The scored ones of each episode."""
        return np.diff(self.job.starts)[self.kept]

    @property
    def sizes(self) -> Ints:
        return self.job.sizes[: len(self.kept)][self.kept]

    @cached_property
    def has_task(self) -> Flags:
        """False where an episode is a cluster of its own."""
        return np.array([e.task is not None and self.job.settings.split_by == "task" for e in self.episodes])

    def held(self) -> Self:
        """The same episodes, with their text in memory."""
        if not self.job.streamed:
            return self
        return type(self)(
            self.job.select(np.flatnonzero(self.kept)), self.kept[self.kept], self.clusters[self.kept]
        )

    def resolver(self) -> Resolver:
        groups: dict[int, list[Episode]] = {}
        for episode, number in zip(self.episodes, self.cluster.tolist(), strict=True):
            groups.setdefault(number, []).append(episode)
        return Resolver.fit(list(groups.values()))

    def check_goals(self, settings: Settings) -> None:
        if settings.goal and not any(episode.goal for episode in self.episodes):
            raise EelmaError(
                "The goal is to be conditioned on, but no episode has one. "
                "Add goals to the logs, or fit without --goal."
            )

    def sample(self, resolver: Resolver, rules: Rules, settings: Settings) -> Sample:
        pieces: list[_Piece] = [(episode, ()) for episode in self.episodes]
        if settings.collapse_failed:
            pieces = [(e.episode, {s.number for s in e.scored if rules.failed(s)}) for e in self.parsed]
        spans = workers.batches(self.sizes, _BATCH_CHARACTERS) if workers.current() else [slice(None)]

        def texts(advance: progress.Advance) -> Iterator[Texts]:
            for some in workers.spread(_all_measured, resolver, (pieces[span] for span in spans)):
                yield from some
                advance(len(some))
            resolver.forget()

        with progress.task("Preparing text", len(pieces)) as advance:
            return laid_out(texts(advance), self.agent, self.cluster)

    def fingerprints(self) -> Ints:
        """A number for each episode, by which a saved estimator knows its own training data."""
        contents = ((e.id, [(step.observation, step.action) for step in e.steps]) for e in self.episodes)
        return np.fromiter(map(fingerprint, contents), np.int64)

    def task_fingerprints(self) -> Ints:
        """The same for each episode's task, or 0 without one."""
        return np.where(self.has_task, [fingerprint(episode.task) for episode in self.episodes], 0)


def _all_measured(resolver: Resolver, pieces: Sequence[_Piece]) -> list[Texts]:
    steps = [step for episode, failed in pieces for step in _as_seen(episode, failed)]
    resolver.read_ahead((episode.goal for episode, _ in pieces), steps)
    return [measured(episode, resolver, failed) for episode, failed in pieces]


def _as_seen(episode: Episode, failed: Collection[int]) -> Iterator[tuple[str, str | None]]:
    """Each step's action, with the observation that stands when it is taken."""
    observation = ""
    for number, step in enumerate(episode.steps):
        if number - 1 not in failed:
            observation = step.observation
        yield observation, step.action
