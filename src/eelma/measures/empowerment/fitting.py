"""Fitting empowerment: from episodes to findings, and to a model that can be saved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from eelma.errors import Notice, require
from eelma.measures.base import Findings, Job
from eelma.measures.empowerment import cautions, checks, similarity, sufficiency, summary
from eelma.measures.empowerment.base import Estimator, question_of
from eelma.measures.empowerment.cohort import Cohort
from eelma.measures.empowerment.counting import Counting
from eelma.measures.empowerment.export import Export
from eelma.measures.empowerment.findings import findings
from eelma.measures.empowerment.folds import SLICES
from eelma.measures.empowerment.lags import Lags
from eelma.measures.empowerment.learned import Learned
from eelma.measures.empowerment.lora import Tuned
from eelma.measures.empowerment.records import AgentResult
from eelma.measures.empowerment.summary import Measured
from eelma.measures.empowerment.tuning import tune_folds
from eelma.measures.settings import Settings
from eelma.text.encoders.base import Encoder
from eelma.text.encoders.devices import choose_device
from eelma.text.encoders.lexical import LexicalEncoder
from eelma.text.encoders.pretrained import PretrainedEncoder
from eelma.text.encoders.quiet import quiet
from eelma.text.sample import Ints, Sample, fit_resolver


def fit(job: Job) -> tuple[Export | None, Findings]:
    trainer, log, settings = choose_device(job.device), job.episodes, job.settings
    pretrained = None
    if settings.lora_updates:
        with quiet():
            require("peft", "lora", "LoRA tuning")
    if settings.encoder is not None and settings.encoder != "lexical":
        pretrained = PretrainedEncoder(settings.encoder, device=job.device)
        settings = replace(settings, encoder=pretrained.name, encoder_revision=pretrained.revision)
    agents = summary.counted_agents(log, settings)
    cohort = Cohort.of(log, settings.split_by).only([name for name in agents if agents[name].reason is None])
    notices, measured, saved = list[Notice](), None, None
    if cohort.episodes:
        if settings.goal:
            cohort.require_goals()
        resolver = fit_resolver(cohort.episodes, cohort.cluster)
        sample, question = cohort.sample(resolver, settings.collapse_failed), question_of(settings)
        estimator, rng = _estimator(settings, pretrained, trainer), np.random.default_rng(settings.seed)
        if isinstance(estimator, Learned):
            fitted = estimator.fit(sample, question, rng)
            measured = Measured(cohort.agents, sample, fitted.measure(sample))
            learned = Measured(cohort.agents, fitted.inputs.sample, fitted.measurement)
            saved = Export.of(settings, cohort.select(fitted.chosen), resolver, fitted, learned)
            notices += _about_tuning(fitted.model.encoders)
        else:
            learned = measured = Measured(cohort.agents, sample, estimator.measure(sample, question, rng))
            notices += _about_counting(measured, estimator, settings)
        agents, cautious = summary.with_estimates(agents, measured)
        notices += cautious
        if job.check:
            similar = similarity.similar(fitted.inputs) if saved else sample.observation
            agents = _checked(agents, learned, estimator, settings, similar, rng)
            notices += [notice for agent in agents.values() for notice in checks.warnings(agent)]
    notices += pretrained.notices if pretrained else ()
    evidence = measured.evidence(cohort) if measured else None
    return saved, replace(findings(job, agents, evidence, notices), settings=settings)


def _estimator(settings: Settings, pretrained: PretrainedEncoder | None, device: torch.device) -> Estimator:
    if settings.method == "counts":
        return Counting()
    if pretrained and settings.lora_updates:
        tune = partial(tune_folds, pretrained, Lags.geometric(settings.gamma), settings.lora_updates)
        return Learned(settings.method, tune, device)
    return Learned(settings.method, lambda *_: [pretrained or LexicalEncoder()], device)


def _about_counting(measured: Measured, estimator: Estimator, settings: Settings) -> Iterator[Notice]:
    """Counting is cheap and often runs high, so what it finds in swapped actions is always measured."""
    sample, question, rng = measured.sample, question_of(settings), np.random.default_rng(settings.seed)
    swapped = checks.swapped(sample, question.situations(sample), rng)
    by_chance = estimator.measure(swapped, replace(question, lags=()), rng).influence.value
    for name in measured.agents:
        rows, found = measured.rows(name), measured.interval(name)
        yield from cautions.about_counting(name, sample, sample.scored[rows], found, by_chance[rows].mean())


def _about_tuning(encoders: Sequence[Encoder]) -> Iterator[Notice]:
    if all(isinstance(encoder, Tuned) and encoder.loss_after >= encoder.loss_before for encoder in encoders):
        yield Notice(
            "lora-no-effect",
            "LoRA did not lower held-out loss in any fold, so the encoder was left as it was. "
            "Raise --lora-updates, or leave it out.",
        )


def _checked(
    agents: dict[str, AgentResult],
    measured: Measured,
    estimator: Estimator,
    settings: Settings,
    similar: Ints,
    rng: np.random.Generator,
) -> dict[str, AgentResult]:
    question = replace(question_of(settings), lags=())

    def refit(sample: Sample) -> Measured:
        return Measured(measured.agents, sample, estimator.measure(sample, question, rng))

    swap = refit(checks.swapped(measured.sample, similar, rng))
    some = checks.halved(measured.sample, rng)
    least = 2 * SLICES if settings.lora_updates else sufficiency.TASKS  # LoRA stops by two episodes or more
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
