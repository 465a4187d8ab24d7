"""Steering behind the protocol of all measures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from eelma.errors import Notice
from eelma.measures.base import Findings
from eelma.measures.job import Job
from eelma.measures.steering import copies, groups, summary
from eelma.measures.steering.design import MORE_RUNS, CannotTell, Design, plan
from eelma.measures.steering.model import Model, load, with_beyond
from eelma.measures.steering.runs import Run, is_dialogue
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.summary import Scored, regroup
from eelma.measures.steering.survey import Survey
from eelma.stats.arrays import Floats

__all__ = ["expect", "fit", "load", "regroup", "score"]

DEFAULTS = SteeringSettings()


def _survey(job: Job, model: Model | None) -> Survey:
    if model:
        return Survey.of(job, model.settings)
    dialogue = is_dialogue(job.sample.parsed_runs, DEFAULTS)
    settings = replace(DEFAULTS, gamma=job.settings.gamma, seed=job.settings.seed, dialogue=dialogue)
    return Survey.of(job, settings)


def expect(job: Job, model: Model | None) -> None:
    if model and not job.reference:
        job.expect(job.once(_survey, model), model.scoring)
    else:
        job.expect(job.once(_survey, None))


def fit(job: Job) -> tuple[Model | None, Findings]:
    survey, measured = job.once(_survey, None), len(job.episodes)
    notes, settings = survey.notes(job), survey.settings
    try:
        design = plan(notes, job.task_with_reference, measured, settings)
    except CannotTell as error:
        return None, summary.cannot_tell(job, str(error))
    settings = replace(settings, draws_lags=design.peers == "other tasks")
    fits = groups.fit_all(job, notes.runs, design, settings)
    if not any(each.members.min() < measured for each in fits):
        reason = "Each agent ran one task alone. Run every agent on several tasks."
        return None, summary.cannot_tell(job, reason)
    values = np.full((len(job.runs), 4), np.nan)
    for each in fits:
        values[each.members] = _values(each)
    narrowed = np.average([each.narrowed for each in fits], weights=[len(each.members) for each in fits])
    settings = replace(settings, narrowed=float(narrowed))
    kind, by_episode = fits[0].kind, design.peers == "many trials"
    scored = Scored(values, design.task, design.original, design.foreign, kind, by_episode, settings)
    alone, notices = (np.isnan(values[:, 0]) & ~design.foreign)[:measured], []
    if alone.any():
        text = (
            f"There is no other run to compare with {alone.sum():,} of the {measured:,} episodes. They show "
            f"a steering of 0, and are left out of their agents' bits. {MORE_RUNS}"
        )
        notices.append(Notice("tasks-without-peers", text))
    notices += _about_copies(notes.runs, design, measured)
    found = summary.findings(job, scored, notices)
    model = Model.of(notes, fits, scored)
    return model, replace(found, episodes=np.where(alone, 0, values[:measured, 0]), sources=design.source)


def score(model: Model, job: Job) -> Findings:
    """Episodes of the fit keep the bits that they had when held out. A reference makes for a new fit."""
    if job.reference:
        return fit(job)[1]
    notes = job.once(_survey, model).notes(job)
    foreign = model.foreign(notes)
    values = np.where(foreign[:, None], np.nan, model.values(job))
    unknown, notices = int((np.isnan(values[:, 0]) & ~foreign).sum()), []
    advice = "Give other runs of those tasks with --reference, or fit anew."
    if np.isnan(values).all():
        reason = f"The estimator knows none of these tasks. {advice}" if unknown else summary.OWN_TOOLS
        return summary.cannot_tell(job, reason)
    if unknown:
        text = (
            f"The estimator does not know the tasks of {unknown:,} episodes, which get no steering. {advice}"
        )
        notices.append(Notice("unknown-tasks", text))
    task = np.where(job.task < 0, job.task.max() + 1, job.task)
    original, training_bits = copies.find(notes, model.settings)[1], float(model.known[:, 0].mean())
    scored = Scored(
        values, task, original, foreign, model.kind, model.by_episode, model.settings, training_bits
    )
    return summary.findings(job, scored, notices)


def _values(fit: groups.Fit) -> Floats:
    """As in `Scored`. The nearer the bits are to a group's ceiling, the more may lie beyond it too.

    A group that was cut to be held may be small, and there the bits may still grow in step with the ceiling.
    With twice the goals to learn from, what they lack of the ceiling may halve as well.
    """
    bits, ceiling = fit.held_out.bits, max(fit.held_out.ceiling.mean(), 1e-9)
    filled, most = np.clip(bits.mean() / ceiling, 0, 1), ((bits + fit.missed) / ceiling).clip(0, 1)
    unseen = (fit.beyond - fit.narrowed) * filled**2 + fit.narrowed * most
    if fit.kind == "goals":
        unseen += (1 - 2**-fit.narrowed) * (1 - most) * (ceiling + fit.narrowed)
    return with_beyond(fit.held_out, fit.missed + unseen, fit.beyond)


def _about_copies(runs: Sequence[Run], design: Design, measured: int) -> Iterator[Notice]:
    names: dict[int, dict[str, None]] = defaultdict(dict)
    for run, source in zip(runs, design.source.tolist(), strict=True):
        names[source][run.agent] = None
    for source, (first, *others) in names.items():
        own = design.source == source
        repeats = int((own & (design.original != np.arange(len(runs)))).sum())
        if copied := ", ".join(others):
            text = f"Its runs are nearly the same as those of {copied}, so steering counts them once."
            yield Notice("copied-runs", text, first)
        elif repeats and own[:measured].any():
            text = f"Of its {own.sum():,} runs, {repeats:,} only repeat others, so steering counts them once."
            yield Notice("copied-runs", text, first)
