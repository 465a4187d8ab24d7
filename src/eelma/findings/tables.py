"""The three tables: one record for each agent, for each episode and for each scored step."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from eelma.findings.records import EPISODE_COLUMNS, AgentResult, EpisodeResult, StepResult
from eelma.measures import RANKERS, STEP_SCORERS
from eelma.measures.base import Findings
from eelma.measures.job import Job, group_means
from eelma.stats.arrays import Floats
from eelma.stats.rewards import rewards
from eelma.steps import ParsedEpisode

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
    return np.array([sum(step.failed for step in episode.scored) for episode in job.parsed.episodes], float)


def looping(episode: ParsedEpisode) -> set[int]:
    """The numbers of the steps that are part of a loop."""
    return {t for loop in episode.loops for t in range(loop.start, loop.end + 1)}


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
        "steps_in_loops": totals([len(looping(episode)) for episode in job.parsed.episodes]),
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
            source=episode.steps[0].source if episode.steps else None,
            metadata=episode.metadata,
            **values,
        )


def steps(job: Job, found: Mapping[str, Findings]) -> Iterator[StepResult]:
    rows = _rows({column: _listed(own) for column, own in step_values(found).items()}, len(job.step))
    for episode, parsed in zip(job.episodes, job.parsed.episodes, strict=True):
        stuck = looping(parsed)
        for step in parsed.scored:
            yield StepResult(
                agent=episode.agent,
                episode=episode.id or "",
                step=step.number,
                task=episode.task,
                kind=step.kind,
                tool=step.tool,
                failed=step.failed,
                in_loop=step.number in stuck,
                observation=step.step.observation,
                action=step.action.text,
                source=step.step.source,
                **next(rows),
            )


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
