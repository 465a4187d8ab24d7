"""Listed steps and runs as records, with excerpts of their texts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eelma.findings import tables
from eelma.findings.analysis import Analysis
from eelma.findings.records import Alternative, NotableStep, Place, Quote, Run, RunPair
from eelma.findings.runs import Listed, Side
from eelma.findings.signals import BITS, Signal
from eelma.measures.base import Reading
from eelma.measures.job import Job
from eelma.render.quoting import Change, Quoter
from eelma.render.sections import At

OTHERS = 20  # near-duplicates of a step that are named

_STEP, _GOAL, _RUN, _BRIEF = 1000, 500, 400, 160  # characters of a text
_ALTERNATIVES = 4


def at(job: Job, row: int) -> At:
    return job.episodes[job.episode[row]], int(job.step[row])


def step(analysis: Analysis, signal: Signal, group: Sequence[int], brief: bool = False) -> NotableStep:
    """The first row of a group of near-duplicates. A `brief` one has no alternatives."""
    job, row = analysis.job, group[0]
    (episode, t), value = at(job, row), float(signal.values[row])
    quoter = Quoter(episode)
    reading = quoter.reading(t, signal.reading(row)) if signal.reading else Reading(value)
    change = quoter.change(t) if signal.pivotal else Change()
    origins = (
        Quote(
            step=origin.step,
            side=origin.side,
            line=origin.line + 1,
            text=origin.text,
            values=origin.values,
            source=episode.steps[origin.step].source,
        )
        for origin in reading.origins
    )
    others = (at(job, other) for other in group[1 : 1 + OTHERS])
    cycle = job.step[row : row + signal.periods.get(row, 0)].tolist()
    return NotableStep(
        kind=signal.kind,
        agent=episode.agent,
        episode=episode.id or "",
        step=t,
        bits=value if signal.unit == BITS else None,
        count=None if signal.unit == BITS else int(value),
        reason=reading.why,
        origins=tuple(origins),
        duplicates=len(group) - 1,
        others=tuple(Place(other.agent, other.id or "", number) for other, number in others),
        tool=quoter.tool(t, analysis.rows[row].tool),
        goal=episode.goal and quoter.text(episode.goal, _STEP),
        observation=quoter.observation(t, _STEP),
        action=quoter.action(t, _STEP),
        next_observation=quoter.observation(t + 1, _STEP),
        source=episode.steps[t].source,
        added=change.added,
        removed=change.removed,
        alternatives=tuple(_alternatives(analysis, signal, row)) if signal.pivotal and not brief else (),
        length=int(value) if cycle else None,
        actions=tuple(quoter.action(number, _BRIEF) for number in cycle),
        **_means(analysis, [row]),
    )


def _means(analysis: Analysis, rows: Sequence[int]) -> dict[str, Any]:
    """By column of the steps, for those that have a value in some of these rows."""
    columns = {name: values[list(rows)] for name, values in tables.step_values(analysis.found).items()}
    return {name: float(np.nanmean(own)) for name, own in columns.items() if not np.isnan(own).all()}


def _alternatives(analysis: Analysis, signal: Signal, row: int) -> Iterator[Alternative]:
    """The commonest, and the one that is like the step's own action."""
    situations = analysis.situations
    groups = situations.alternatives(row)
    own = next((rows for rows in groups if situations.same_action(row, rows[0])), None)
    for number, rows in enumerate(groups):
        known = signal.values[rows][~np.isnan(signal.values[rows])]
        if len(known) and (number < _ALTERNATIVES or rows is own):
            episode, t = at(analysis.job, rows[0])
            yield Alternative(
                action=Quoter(episode).action(t, _BRIEF),
                steps=len(rows),
                share=len(rows) / sum(map(len, groups)),
                bits=float(known.mean()),
                same=situations.same_action(row, rows[0]),
                **_means(analysis, rows),
            )


def run_pair(sides: Sequence[Side]) -> RunPair:
    episode, (run, *beside) = sides[0].episode, map(_run, sides)
    goal = Quoter(episode).text(episode.goal, _GOAL)
    return RunPair(task=episode.task, goal=goal, run=run, beside=beside[0] if beside else None)


def listed_run(listed: Listed) -> RunPair:
    quoter = Quoter(listed.sides[0].episode)
    reasons = tuple(quoter.text(reason, _RUN) for reason in listed.reasons)
    return replace(run_pair(listed.sides), chance=listed.chance, rank=listed.rank, reasons=reasons)


def _run(side: Side) -> Run:
    episode, t, quoter = side.episode, side.step, Quoter(side.episode)
    return Run(
        agent=episode.agent,
        episode=episode.id or "",
        bits=side.bits,
        reward=episode.total_reward(),
        step=t,
        action=quoter.action(t, _RUN) if episode.steps else "",
        result=quoter.observation(t + 1, _RUN) if t + 1 < len(episode.steps) else "",
        source=episode.steps[t].source if episode.steps else None,
    )
