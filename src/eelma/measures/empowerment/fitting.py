"""Fitting empowerment: from episodes to findings, and to a model that can be saved."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from eelma.errors import Notice
from eelma.measures.base import Findings, Job
from eelma.measures.empowerment import cautions, checks, counting, crossfit, drift, sufficiency, summary
from eelma.measures.empowerment.base import question_of
from eelma.measures.empowerment.cohort import Cohort
from eelma.measures.empowerment.encoding import Encoding
from eelma.measures.empowerment.findings import findings
from eelma.measures.empowerment.folds import SLICES
from eelma.measures.empowerment.records import AgentResult
from eelma.measures.empowerment.saved import Saved, saved
from eelma.measures.empowerment.summary import Measured
from eelma.stats.arrays import Ints
from eelma.text.sample import Sample, fit_resolver

Refit = Callable[[Sample], Measured]


def fit(job: Job) -> tuple[Saved | None, Findings]:
    encoding = Encoding(job.settings, job.device, job.encoder)
    settings, rng = encoding.settings, np.random.default_rng(job.settings.seed)
    agents = summary.counted_agents(job.episodes, settings)
    cohort = Cohort.of(job.episodes, settings.split_by).only([n for n in agents if agents[n].reason is None])
    if not cohort.episodes:
        return None, replace(findings(job, agents, None, []), settings=settings)
    if settings.goal:
        cohort.require_goals()
    resolver = fit_resolver(cohort.episodes, cohort.cluster)
    sample, question = cohort.sample(resolver, settings.collapse_failed), question_of(settings)

    def refit(other: Sample) -> Measured:
        plain = replace(question, lags=())
        if settings.method == "counts":
            return Measured(cohort.agents, other, counting.measure(other, plain, rng))
        again = crossfit.fit(settings.method, encoding.for_folds, other, plain, rng)
        return Measured(cohort.agents, other, again.measure(other))

    if settings.method == "counts":
        learned = measured = Measured(cohort.agents, sample, counting.measure(sample, question, rng))
        fitted, model = None, None
        swapped = checks.swapped(sample, question.situations(sample), rng)
        notices = list(_about_counting(measured, refit(swapped)))
    else:
        fitted = crossfit.fit(settings.method, encoding.for_folds, sample, question, rng)
        measured = Measured(cohort.agents, sample, fitted.measure(sample))
        learned, notices = Measured(cohort.agents, fitted.sample, fitted.measurement), []
        model = saved(fitted, settings, cohort.select(fitted.chosen), resolver, encoding.arrays(fitted))
    agents, cautious = summary.with_estimates(agents, measured)
    notices += cautious
    if job.check:
        similar = drift.similar(fitted.sample, fitted.folds[0].observations) if fitted else sample.observation
        least = 2 * SLICES if settings.lora_updates else sufficiency.TASKS  # LoRA validates on two episodes
        agents = _checked(agents, learned, refit, similar, least, rng)
        notices += [notice for agent in agents.values() for notice in checks.warnings(agent)]
    notices += encoding.notices(fitted)
    return model, replace(findings(job, agents, measured.evidence(cohort), notices), settings=settings)


def _about_counting(measured: Measured, swapped: Measured) -> Iterator[Notice]:
    """Counting is cheap and often runs high, so what it finds in swapped actions is always measured."""
    sample, by_chance = measured.sample, swapped.measurement.influence.value
    for name in measured.agents:
        rows, found = measured.rows(name), measured.interval(name)
        yield from cautions.about_counting(name, sample, sample.scored[rows], found, by_chance[rows].mean())


def _checked(
    agents: dict[str, AgentResult],
    measured: Measured,
    refit: Refit,
    similar: Ints,
    least: int,
    rng: np.random.Generator,
) -> dict[str, AgentResult]:
    """The half check needs `least` clusters."""
    swap = refit(checks.swapped(measured.sample, similar, rng))
    some = checks.halved(measured.sample, rng)
    enough = {
        name: len(np.unique(some.cluster[some.agent == number])) >= least
        for number, name in enumerate(measured.agents)
    }
    half = refit(some) if any(enough.values()) else None
    checked = dict(agents)
    for name in (name for name in measured.agents if agents[name].bits is not None):
        halved = half.interval(name) if half and enough[name] else None
        checked[name] = replace(
            agents[name], checks=checks.judge(measured.interval(name), swap.interval(name), halved)
        )
    return checked
