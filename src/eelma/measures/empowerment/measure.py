"""Empowerment's entry points: fitting, with the refits that check it, and regrouping."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from eelma import workers
from eelma.errors import Notice
from eelma.measures.base import Findings
from eelma.measures.empowerment import counting, crossfit, diagnostics, drift, findings
from eelma.measures.empowerment.cohort import Cohort, Rules
from eelma.measures.empowerment.features import Encoding
from eelma.measures.empowerment.findings import Agents, Evidence
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import Measurement, Scores
from eelma.measures.empowerment.records import AgentResult, CheckResult
from eelma.measures.empowerment.sample import SLICES, Sample, halved, swapped, to_learn_from
from eelma.measures.empowerment.saved import Saved, load
from eelma.measures.empowerment.scoring import Outlining, Scored, Scoring, gathered, score, scoring
from eelma.measures.job import Job
from eelma.measures.regrouping import Regrouping
from eelma.measures.settings import Settings
from eelma.stats.arrays import Flags, Floats, Ints, ranges
from eelma.stats.estimates import Interval

__all__ = ["expect", "fit", "load", "regroup", "score"]

_UNMEASURED = (
    "Too few of its episodes were measured, as their agents had too little data. To fit the groups "
    "themselves, load the logs with agent_by and estimate again."
)
_ARTEFACT = (
    "The fit finds many bits even where the actions tell nothing. Add episodes, or try another --method or "
    "--encoder."
)
_CONSTANT = "The encoder gives different texts all the same vector. Check that it knows their words."
_TWINS = (
    f"Too little data: an estimate needs {HYPER.enough_tasks} independent episodes, and agents' episodes of "
    "one id count as one. Add episodes or, if they share no seed, give them ids of their own."
)


class _Learned(NamedTuple):
    """What a fit has before it goes through all the text."""

    settings: Settings
    agents: Agents
    kept: Flags  # the episodes of the agents that have enough data
    found: Measurement | Outlining | None = None  # or the work that it still takes
    model: Saved | None = None
    notices: Sequence[Notice] = ()
    checks: Sequence[tuple[CheckResult, ...]] = ()  # for each agent of the cohort, if they were asked for
    is_blind: bool = False  # whether the encoder told no texts apart


def expect(job: Job, model: Saved | None) -> None:
    work = job.once(scoring, model) if model else job.once(_learn).found
    if work is not None:
        job.expect(diagnostics.NOTES)
    if isinstance(work, Outlining):
        work.expect(job)


def _learn(job: Job) -> _Learned:
    encoding = Encoding(job.settings, job.device, job.encoder)
    settings, rules, rng = encoding.settings, Rules(), np.random.default_rng(job.settings.seed)
    everyone = Cohort.of(job, rules)
    agents = findings.counted_agents(everyone)
    cohort = everyone.only([name for name in agents if agents[name].reason is None])
    learned = _Learned(settings, agents, cohort.kept)
    if not cohort.episodes:
        return learned
    cohort.check_goals(settings)
    # Counting learns only the identifiers, which it does from as many steps as can be held.
    counts = settings.method == "counts"
    chosen = to_learn_from(cohort.steps * (not counts), cohort.sizes, cohort.agent, cohort.cluster, rng)
    some = cohort.select(chosen).held()
    resolver = (some if job.streamed else cohort).resolver()
    if counts:
        if job.streamed:
            resolver.forget()
        work = Outlining(resolver, rules, settings, cohort.kept, cohort.clusters, None)
        return learned._replace(found=work)
    sample = some.sample(resolver, rules, settings)
    fitted = crossfit.fit(sample, settings, rules, encoding, rng)
    encoders = fitted.model.encoders
    model = Saved.of(fitted, some, resolver, encoding.arrays(sample, encoders))
    whole = replace(fitted.measurement, sample=replace(sample))  # without what the sample has cached
    found = whole if chosen.all() else _the_rest(model, fitted, cohort, chosen)
    learned = learned._replace(found=found, model=model, notices=list(encoding.notices(encoders)))

    def refit(other: Sample) -> Measurement:
        return crossfit.fit(other, replace(settings, lags=False), rules, encoding, rng).measurement

    if job.check:
        similar = drift.similar(sample, fitted.observations)
        least = 2 * SLICES if settings.lora_updates else HYPER.enough_tasks  # LoRA validates on two episodes
        learned = learned._replace(checks=list(_checks(fitted.measurement, refit, similar, least, rng)))
    return learned._replace(is_blind=bool(encoding.custom and encoding.custom.constant))


def _the_rest(model: Saved, fitted: crossfit.Fitted, cohort: Cohort, chosen: Flags) -> Scoring:
    """Each further step is scored by the fold that held out its task, or by all if the task is new."""
    found, episodes = fitted.measurement, np.flatnonzero(cohort.kept)[chosen]
    slices = np.full(cohort.clusters.max() + 1, -1)
    slices[cohort.clusters[episodes][found.sample.episode]] = fitted.slices
    columns = [*chain.from_iterable(found.contrasts), found.empowerment, found.gain]
    return Scoring.of(model, cohort, slices[cohort.clusters], Scored.of(episodes, found.sample, columns))


def _count(learned: _Learned, agents: Sequence[str], sample: Sample, check: bool) -> _Learned:
    settings, rng = learned.settings, np.random.default_rng(learned.settings.seed)

    def refit(other: Sample) -> Measurement:
        return counting.measure(other, replace(settings, lags=False), rng)

    found = counting.measure(sample, settings, rng)
    by_chance = refit(swapped(sample, sample.situations(settings), rng))
    notices = list(counting.warnings(agents, found, by_chance))
    checks = _checks(found, refit, sample.observation, HYPER.enough_tasks, rng)
    return learned._replace(found=found, notices=notices, checks=list(checks) if check else ())


def fit(job: Job) -> tuple[Saved | None, Findings]:
    job.expect(diagnostics.NOTES)
    learned = job.once(_learn) if job.streamed else workers.apart(_learn, replace(job))
    cohort = replace(Cohort.of(job, Rules()), kept=learned.kept)
    if isinstance(learned.found, Scoring):
        learned = learned._replace(found=learned.found.measure(job)[0])
    elif isinstance(learned.found, Outlining):
        learned = _count(learned, cohort.agents, job.once(gathered, learned.found)[0], job.check)
    settings, agents, _, found, model = learned[:5]
    if not isinstance(found, Measurement):
        return None, replace(findings.nothing(agents), settings=settings)
    withheld = model.withheld(cohort.agents) if model else {}
    agents = agents | {name: replace(agents[name], reason=why) for name, why in withheld.items()}
    agents, cautious = findings.with_estimates(agents, cohort.agents, found)
    notices = [*learned.notices, *cautious]
    for name, checks in zip(cohort.agents, learned.checks, strict=False):
        if agents[name].bits is not None:
            agents[name] = replace(agents[name], checks=checks)
            notices += check_warnings(agents[name])
            if _is_artefact(agents[name]):
                withheld[name] = _ARTEFACT
    if learned.is_blind:
        model, withheld = None, dict.fromkeys(cohort.agents, _CONSTANT)
    evidence = Evidence(cohort, found, found.influence.value, withheld, diagnostics.notes(cohort))
    return model, replace(findings.of(agents, evidence, notices), settings=settings)


def _checks(
    found: Measurement,
    refit: Callable[[Sample], Measurement],
    similar: Ints,
    least: int,
    rng: np.random.Generator,
) -> Iterator[tuple[CheckResult, ...]]:
    """For each agent, two refits whose answers are known. The one on half needs `least` clusters."""
    swap = refit(swapped(found.sample, similar, rng))
    some, numbers = halved(found.sample, rng), range(found.sample.agent.max() + 1)
    enough = [len(np.unique(some.cluster[some.agent == number])) >= least for number in numbers]
    half = refit(some) if any(enough) else None
    for number in numbers:
        rows = found.sample.rows(number)
        on_half = half.interval(some.rows(number)) if half and enough[number] else None
        yield judge(found.interval(rows), swap.interval(rows), on_half)


def judge(whole: Interval, swap: Interval, half: Interval | None) -> tuple[CheckResult, ...]:
    small = abs(swap.bits) <= _negligible(whole.bits)
    on_swap = CheckResult(name="swap", passed=small and swap.low <= 0, **swap._asdict())
    if half is None:
        return on_swap, CheckResult(name="half", passed=None)
    return on_swap, CheckResult(name="half", passed=whole.low <= half.bits <= whole.high, **half._asdict())


def _is_artefact(agent: AgentResult) -> bool:
    """Whether swapped actions clearly hold bits, and more than are negligible."""
    swap = agent.checks[0]
    return (swap.low or 0) > 0 and (swap.bits or 0) > _negligible(agent.bits or 0)


def _negligible(bits: float) -> float:
    return max(HYPER.negligible, HYPER.negligible_share * bits)


def check_warnings(agent: AgentResult) -> Iterator[Notice]:
    for check in agent.checks:
        if check.passed is None:
            message = "Half of the data is too little to refit on. Add episodes to run this check."
            yield Notice("half-check-skipped", message, agent.name)
        elif not check.passed and check.name == "swap":
            yield Notice(
                "swap-check-failed",
                f"With actions swapped among similar observations the answer should be 0, and was "
                f"{check.bits:.2f} bits. That much of the estimate may be an artefact, so do not rely on it. "
                "Add episodes, or try another --method or --encoder.",
                agent.name,
            )
        elif not check.passed:
            yield Notice(
                "half-check-failed",
                f"Half of the data gave {check.bits:.2f} bits and all of it {agent.bits:.2f}, so the "
                "estimate still moves with the size of the sample. Add episodes, and compare only agents "
                "that were fitted together.",
                agent.name,
            )


def regroup(found: Findings, regrouping: Regrouping) -> Findings:
    """Every step keeps the value that it has under its own agent's policy. Only the sums are made anew."""
    assert found.ranking is not None
    assert isinstance(found.detail, Evidence | None)
    job, before = regrouping.after, found.detail
    measured = before.cohort.kept if before else np.zeros(len(job.episodes), bool)
    everyone = Cohort.of(job, Rules())
    cohort, groups = replace(everyone, kept=measured[regrouping.episodes]), findings.counted_agents(everyone)
    for name in job.agents:
        if groups[name].reason is None and findings.shortfall(cohort.only([name])):
            groups[name] = replace(groups[name], reason=_UNMEASURED)
    if before is None:
        return findings.nothing(groups)
    order = (measured.cumsum() - 1)[regrouping.episodes[cohort.kept]]
    evidence = _reordered(before, order, cohort, regrouping.twins[cohort.kept])
    sample = evidence.measurement.sample
    for number, name in enumerate(cohort.agents):
        clusters = len(np.unique(sample.cluster[sample.agent == number]))
        if groups[name].reason is None and clusters < HYPER.enough_tasks:
            groups[name] = replace(groups[name], reason=_TWINS)
    groups, notices = findings.with_estimates(groups, cohort.agents, evidence.measurement)
    fitted = {agent.name: agent for agent in found.ranking.agents}
    for group, name in regrouping.whole.items():
        groups[group] = replace(groups[group], checks=fitted[name].checks)
    untold = regrouping.members @ [fitted[name].bits is None for name in regrouping.before.agents]
    withheld = {
        job.agents[group]: before.withheld[name]
        for group, agent in np.argwhere(regrouping.members)
        if (name := regrouping.before.agents[agent]) in before.withheld
    }
    notices += (notice for notice in _partly_measured(groups, untold) if notice.agent not in withheld)
    return findings.of(groups, evidence._replace(withheld=withheld), notices)


def _reordered(evidence: Evidence, order: Ints, cohort: Cohort, twins: Ints) -> Evidence:
    """`order` has the number in `evidence` of each of the cohort's episodes."""
    found, sample = evidence.measurement, evidence.measurement.sample
    cluster = np.where(cohort.has_task, cohort.cluster, len(twins) + twins)
    positions, rows = (
        ranges(np.bincount(episode), order) for episode in (sample.episode, sample.row_episode)
    )
    moved = replace(
        sample,
        observation=sample.observation[positions],
        action=sample.action[positions],
        episode=np.argsort(order)[sample.episode[positions]],
        agent=cohort.agent,
        cluster=np.unique(cluster, return_inverse=True)[1],
        goal=sample.goal[order],
    )
    influence, *by_lag = (Scores(*(values[rows] for values in scores)) for scores in found.contrasts)
    measurement = replace(
        found,
        sample=moved,
        influence=influence,
        empowerment=found.empowerment[rows],
        gain=found.gain[rows],
        by_lag=dict(zip(found.by_lag, by_lag, strict=True)),
        undetected=_undetected(found, sample.row_agent[rows], moved.row_agent),
    )
    return Evidence(
        cohort, measurement, evidence.influence[rows], {}, [evidence.notes[n] for n in order.tolist()]
    )


def _undetected(found: Measurement, agent: Ints, group: Ints) -> Floats:
    """All the bits that an agent's steps could hide may lie in the one group. The arguments are by step.

    So a part of an agent is allowed as much more as it has fewer steps, as in a fit of its own.
    """
    member = np.zeros((group.max() + 1, len(found.undetected)))
    member[group, agent] = 1
    hidden = member @ (found.undetected * np.bincount(agent, minlength=member.shape[1])) / np.bincount(group)
    most = np.maximum(found.ceiling or np.inf, (member * found.undetected).max(1))
    return np.asarray(np.minimum(hidden, most))


def _partly_measured(groups: Agents, untold: Ints) -> Iterator[Notice]:
    for group, count in zip(groups.values(), untold.tolist(), strict=True):
        if count and group.bits is not None:
            yield Notice(
                "group-partly-measured",
                f"{count:,} of its {group.episodes:,} episodes are of agents that have no estimate of "
                "empowerment, so its bits may not hold for those.",
                group.name,
            )
