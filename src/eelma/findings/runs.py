"""The runs to read first: those that score lowest, where other runs of their task score well."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eelma.endings import why_lost
from eelma.episode import Episode
from eelma.findings.parting import parting
from eelma.measures.job import Job
from eelma.stats import rewards
from eelma.stats.arrays import Floats

_SHORTFALL = 0.5  # a run is listed if it has less than this share of a typical run's bits,
_CLEARLY = 0.5  # and is at least so many bits below it


class Side(NamedTuple):
    """A run, and the step at which it parts from the one beside it. A run by itself has its last action."""

    episode: Episode
    bits: float | None
    step: int


class Listed(NamedTuple):
    """A run to read, and perhaps another beside it. The rest is as in `RunPair`, and not yet masked."""

    sides: tuple[Side, ...]
    chance: float | None = None
    rank: int | None = None
    reasons: Sequence[str] = ()


def side_by_side(job: Job, numbers: tuple[int, ...], bits: Floats | None) -> tuple[Side, ...]:
    """One run or two, by their numbers among the job's episodes and then its reference."""
    parsed, count = job.parsed, len(job.episodes)
    runs = [parsed.episodes[n] if n < count else parsed.reference[n - count] for n in numbers]
    steps = parting(*runs) if len(runs) == 2 else [max((step.number for step in runs[0].steps), default=0)]
    return tuple(
        Side(run.episode, _known(bits, number), step)
        for run, number, step in zip(runs, numbers, steps, strict=True)
    )


def _known(bits: Floats | None, number: int) -> float | None:
    return None if bits is None or number >= len(bits) or np.isnan(bits[number]) else float(bits[number])


def lowest(job: Job, values: Floats, top: int) -> Iterator[tuple[int, ...]]:
    """Up to `top` runs of each agent, the furthest below first, each with a typical run of its task.

    `values` are those of the job's episodes and then of its reference. A typical run is a middling one of
    the task's higher half, and scores above this one. Where all runs of a task score low, none stands out.
    Where no task was run twice, each agent's lowest runs are listed alone.
    """
    runs = defaultdict(list)
    for number in np.argsort(values, kind="stable")[: int((~np.isnan(values)).sum())].tolist():
        runs[int(job.task_with_reference[number])].append(number)
    shared = any(len(numbers) > 1 for numbers in runs.values())
    overall, found = float(np.nanmedian(values)) if runs else 0, []
    for numbers in runs.values():
        for place, number in enumerate(numbers):
            typical = max((place + len(numbers)) // 2, 3 * len(numbers) // 4)
            usual = float(values[numbers[typical]]) if shared else overall
            if number < len(job.episodes) and usual - values[number] >= max(
                _CLEARLY, (1 - _SHORTFALL) * usual
            ):
                peers = float(values[numbers[len(numbers) // 2]]) if shared else usual
                found.append((values[number] - (peers + usual) / 2, number, numbers, place, typical))
    listed: Counter[str] = Counter()
    failed = known_to_have_failed(job)
    for _, number, numbers, place, typical in sorted(found, key=lambda each: each[:2]):
        listed[job.episodes[number].agent] += 1
        if listed[job.episodes[number].agent] <= top:
            higher = [*numbers[typical:], *reversed(numbers[place + 1 : typical])] if shared else []
            examples = (n for n in higher if n not in failed and values[n] > values[number])
            beside = next(examples, None)
            yield (number,) if beside is None else (number, beside)


def known_to_have_failed(job: Job) -> set[int]:
    """A run that fell short of the full reward, or was lost, is no example of what to do instead."""
    episodes = [*job.episodes, *job.reference]
    lost = {number for number, episode in enumerate(episodes) if why_lost(episode)}
    return lost | set(np.flatnonzero(rewards.failed(rewards.rewards(episodes))).tolist())
