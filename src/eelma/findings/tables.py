"""The three tables: one record for each agent, for each episode and for each scored step."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import eq
from typing import Any

import numpy as np

from eelma.episode import source_of
from eelma.errors import counted
from eelma.findings.notes import RUNS
from eelma.findings.records import EPISODE_COLUMNS, AgentResult, EpisodeResult, StepResult
from eelma.measures import RANKERS, STEP_SCORERS
from eelma.measures.base import Findings
from eelma.measures.job import Job, group_means
from eelma.stats.arrays import Floats
from eelma.stats.rewards import rewards

_DEEPEST = 8  # levels of the metadata that are opened


def step_values(found: Mapping[str, Findings]) -> dict[str, Floats]:
    """By column."""
    return {column: values for findings in found.values() for column, values in findings.steps.items()}


def episode_values(job: Job, found: Mapping[str, Findings]) -> dict[str, Floats]:
    """By measure."""
    values = {}
    for name, findings in found.items():
        if findings.episodes is not None:
            values[name] = findings.episodes
        elif name in STEP_SCORERS and findings.steps:
            values[name] = job.highest(findings.steps[name])
    return values


def failures(job: Job) -> Floats:
    """Each episode's number of failed steps."""
    return np.array([run.failures for run in RUNS.of(job)], float)


def by_agent(job: Job, values: Floats) -> Floats:
    """The mean over each agent's episodes."""
    return group_means(values, job.agent, len(job.agents))


def agents(job: Job, found: Mapping[str, Findings]) -> Iterator[AgentResult]:
    def totals(values: Any) -> list[int]:
        return [int(total) for total in np.bincount(job.agent, values, len(job.agents))]

    earned = rewards(job.episodes)
    discounted = np.array([episode.discounted_reward(job.settings.gamma) for episode in job.episodes], float)
    columns: dict[str, Sequence[Any]] = {
        "name": job.agents,
        "episodes": totals(np.ones(len(job.episodes))),
        "steps": totals(np.diff(job.starts)),
        "graded": totals(~np.isnan(earned)),
        "mean_reward": _listed(by_agent(job, earned)),
        "mean_discounted_reward": _listed(by_agent(job, discounted)),
        "steps_in_loops": totals([len(run.looping) for run in RUNS.of(job)]),
    }
    for name, findings in found.items():
        if findings.ranking:
            for column in RANKERS[name].agent_columns:
                columns[column] = [getattr(score, column) for score in findings.ranking.agents]
    return (AgentResult(**row) for row in _rows(columns, len(job.agents)))


def episodes(job: Job, found: Mapping[str, Findings]) -> Iterator[EpisodeResult]:
    columns = {EPISODE_COLUMNS[name]: _listed(own) for name, own in episode_values(job, found).items()}
    rows = _rows(columns, len(job.episodes))
    reasons = next((own.reasons for own in found.values() if own.reasons), lambda _: ())
    for number, (episode, failed, values) in enumerate(zip(job.episodes, failures(job), rows, strict=True)):
        yield EpisodeResult(
            agent=episode.agent,
            episode=episode.id or "",
            task=episode.task,
            reward=episode.total_reward(),
            length=len(episode.scored()),
            failures=int(failed),
            reasons="; ".join(reasons(number)),
            source=source_of(episode.steps),
            metadata=episode.metadata,
            **values,
        )


class Steps(Sequence[StepResult]):
    """A record for each scored step. An episode's are made when one of them is asked for."""

    def __init__(self, job: Job, found: Mapping[str, Findings]) -> None:
        self._job, self._values, self._runs = job, step_values(found), RUNS.of(job)
        self._recent: dict[int, list[StepResult]] = {}

    def __len__(self) -> int:
        return len(self._job.step)

    def __getitem__(self, index: Any) -> Any:
        row = range(len(self))[index]
        if isinstance(row, range):
            return tuple(map(self.__getitem__, row))
        number = int(self._job.episode[row])
        if (own := self._recent.get(number)) is None:
            own = self.of_episode(number)
            self._recent = {number: own}
        return own[row - self._job.starts[number]]

    def __iter__(self) -> Iterator[StepResult]:
        return (step for number in range(len(self._runs)) for step in self.of_episode(number))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Steps | tuple) and len(self) == len(other) and all(map(eq, self, other))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'scored step')}>"

    def of_episode(self, number: int) -> list[StepResult]:
        job, run = self._job, self._runs[number]
        episode, own, stuck = job.episodes[number], slice(*job.starts[number : number + 2]), run.looping
        steps = list(episode.steps)
        rows = _rows({name: _listed(values[own]) for name, values in self._values.items()}, len(run.scored))
        return [
            StepResult(
                agent=episode.agent,
                episode=episode.id or "",
                step=t,
                task=episode.task,
                kind=note.kind,
                tool=note.tool,
                failed=note.failed,
                in_loop=t in stuck,
                observation=steps[t].observation,
                action=steps[t].action or "",
                source=steps[t].source,
                **values,
            )
            for t, note, values in zip(job.step[own].tolist(), run.scored, rows, strict=True)
        ]


def _listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _rows(columns: Mapping[str, Sequence[Any]], count: int) -> Iterator[dict[str, Any]]:
    return ({name: values[row] for name, values in columns.items()} for row in range(count))


def metadata_columns(metadata: Sequence[Mapping[str, Any]], most: int) -> dict[str, list[Any]]:
    """The commonest keys, in the order in which they appear, with None where an episode lacks one."""
    rows = [dict(_flat(own, "", 1)) for own in metadata]
    counts = Counter(key for row in rows for key in row)
    kept = {key for key, _ in counts.most_common(most)}
    return {key: [row.get(key) for row in rows] for key in counts if key in kept}


def _flat(metadata: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """A nested key is joined to those above it by dots."""
    for key, value in metadata.items():
        if isinstance(value, Mapping) and depth < _DEEPEST:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        elif value is not None:
            yield f"{prefix}{key}", value
