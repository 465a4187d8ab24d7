"""From a measurement to what is reported: each agent's bits or why there are none, and what to doubt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from eelma.encoders.tokens import MASK
from eelma.errors import Notice
from eelma.measures.base import Findings, Ranking, Table
from eelma.measures.empowerment import MEASURE
from eelma.measures.empowerment.cohort import Cohort
from eelma.measures.empowerment.diagnostics import Diagnosis, Note, share_table
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import Measurement, trials
from eelma.measures.empowerment.records import AgentResult, LagResult
from eelma.stats.arrays import Floats, Ints
from eelma.stats.comparisons import Difference

Agents = dict[str, AgentResult]  # by name, in the order of the job


class Evidence(NamedTuple):
    """A measurement beside the episodes that it was made on."""

    cohort: Cohort
    measurement: Measurement
    influence: Floats  # as reported for each row
    withheld: Mapping[str, str]  # the agents whose bits are known to be unsound, each with why
    notes: Sequence[Note]  # for each episode

    def between(self, first: str, second: str, pairs: int = 1) -> Difference:
        names = self.cohort.agents
        return self.measurement.agents.difference(names.index(first), names.index(second), pairs)


def counted_agents(cohort: Cohort) -> Agents:
    """Each agent's counts and rewards, with a reason if it has too little data for an estimate."""
    job, agents = cohort.job, {}
    for number, name in enumerate(job.agents):
        own = job.agent == number
        rewards = [r for episode in compress(job.episodes, own) if (r := episode.total_reward()) is not None]
        agents[name] = AgentResult(
            name=name,
            episodes=int(own.sum()),
            steps=int(np.diff(job.starts)[own].sum()),
            mean_reward=fmean(rewards) if rewards else None,
            reason=shortfall(cohort.only([name])),
        )
    return agents


def shortfall(cohort: Cohort) -> str | None:
    """What these episodes lack for an estimate and how much is needed, or None."""
    episodes, steps = cohort.kept.sum(), cohort.steps.sum()
    tasks = len(np.unique(cohort.clusters[cohort.kept]))
    if episodes < HYPER.enough_episodes or steps < HYPER.enough_steps:
        return (
            f"Too little data: an estimate needs at least {HYPER.enough_episodes} episodes and "
            f"{HYPER.enough_steps} scored steps, and there are {episodes} and {steps}. A narrow "
            "interval usually takes 200 episodes or more."
        )
    if tasks < HYPER.enough_tasks:
        return (
            f"Too few tasks: an estimate needs at least {HYPER.enough_tasks}, and these {episodes:,} "
            f"episodes come from {tasks}. Add tasks or, for an answer about these tasks alone, use "
            "--split-by episode."
        )
    return None


def with_estimates(agents: Agents, names: Sequence[str], found: Measurement) -> tuple[Agents, list[Notice]]:
    """`names` are those of the sample's agents. One that has a reason already gets no estimate."""
    finished, notices, estimated = dict(agents), list[Notice](), {}
    for number, name in enumerate(names):
        rows = found.sample.rows(number)
        if reason := agents[name].reason or _only_values(found, rows) or _found_nothing(found, rows):
            finished[name] = replace(agents[name], reason=reason)
            continue
        interval, ceiling = found.interval(rows), found.ceiling
        reached = interval.bits + (found.foretold or 0)
        by_lag = {lag: found.interval(rows, scores) for lag, scores in found.by_lag.items()}
        finished[name] = replace(
            agents[name],
            **interval._asdict(),
            converged=found.converged,
            ceiling=ceiling,
            near_ceiling=ceiling is not None and reached > HYPER.near_ceiling * ceiling > 0,
            lags=tuple(LagResult(lag=lag, **own._asdict()) for lag, own in by_lag.items()),
        )
        notices += _about_agent(finished[name], found, rows)
        estimated[name] = rows
    if found.ceiling is None:
        return finished, notices
    growing = [name for name, rows in estimated.items() if found.calibration.may_grow(found, rows)]
    return finished, [*_about_fit([finished[name] for name in estimated], growing, found), *notices]


def nothing(agents: Agents) -> Findings:
    reason = next((agent.reason for agent in agents.values()), "There are no episodes.")
    return Findings(reason=reason, ranking=Ranking.of(list(agents.values()), None, None))


def of(agents: Agents, evidence: Evidence, warnings: Sequence[Notice]) -> Findings:
    cohort, found, influence, withheld, notes = evidence
    scores = [
        replace(agent, bits=None, low=None, high=None, near_ceiling=None, lags=(), reason=withheld[name])
        if name in withheld and agent.bits is not None
        else agent
        for name, agent in agents.items()
    ]
    job, ranking = cohort.job, Ranking.of(scores, evidence.between, found.ceiling)
    columns = np.full((len(MEASURE.step_columns), job.starts[-1]), np.nan)
    columns[:, cohort.kept[job.episode]] = influence, found.empowerment, found.gain
    diagnosis = Diagnosis(cohort, found, ranking, notes)
    misleading = diagnosis.misleading()
    shares = {agent.name: diagnosis.shares(agent.name) for agent in ranking.ranked}
    return Findings(
        reason=None if ranking.ranked else ranking.agents[0].reason,
        ranking=ranking,
        between=evidence.between,
        method=_method(ranking),
        episodes=job.mean(columns[0]),
        steps=dict(zip(MEASURE.step_columns, columns, strict=True)),
        warnings=warnings,
        cautions=[*_unequal_counts(ranking), *(Notice(d.code, d.message, d.agent) for d in misleading)],
        keys={
            "comparisons": ranking.comparisons,
            "diagnostics": misleading,
            "breakdown": tuple(share for own in shares.values() for share in own),
        },
        tables=[*_checks(ranking.agents), *(share_table(name, own) for name, own in shares.items())],
        answers=[diagnosis.answer(misleading)] if ranking.ranked else [],
        detail=evidence,
    )


def _masked(texts: list[str], used: Ints) -> float:
    return float(np.array([MASK in text for text in texts])[used].mean())


def _alike_but_for_values(texts: list[str], used: Ints) -> bool:
    commonest = np.bincount(used).argmax()
    return bool(np.mean(used == commonest) >= HYPER.nearly_all) and MASK in texts[commonest]


def _only_values(found: Measurement, rows: Ints) -> str | None:
    """Why these steps cannot be measured, or None. With one-off values masked, nothing may be left."""
    sample, at = found.sample, found.sample.scored[rows]
    actions, results = (sample.actions, sample.action[at]), (sample.observations, sample.observation[at + 1])
    if _alike_but_for_values(*results):
        what = "results of the actions differ only in values that hardly ever recur"
    elif _alike_but_for_values(*actions) and _masked(*results) >= HYPER.nearly_all:
        what = "actions differ only in values that hardly ever recur, and their results hold such values too"
    else:
        return None
    return (
        f"The {what}, so nothing can be learned from them. Add episodes until the values recur or, if they "
        "are measurements, round them."
    )


def _found_nothing(found: Measurement, rows: Ints) -> str | None:
    """Why a score of 0 would say nothing here, or None. What repeats hide only widens the interval."""
    hidden = found.undetected[found.sample.row_agent[rows[0]]]
    is_enough = hidden <= HYPER.hidden * trials(found.sample, rows)
    if found.ceiling is None or is_enough or not found.calibration.found_nothing(found, rows):
        return None
    return (
        f"Too little data: no information was found, but {len(rows):,} steps of this kind could hide "
        f"{hidden:.1f} bits. Try at least {max(2 * len(rows), 1500):,} steps, and leave out of the "
        "observations any text that changes by itself."
    )


def _about_agent(agent: AgentResult, found: Measurement, rows: Ints) -> Iterator[Notice]:
    if agent.near_ceiling and found.foretold is not None:
        yield Notice(
            "near-ceiling",
            f"{agent.bits:z.2f} bits, with the {found.foretold:z.2f} that the observation alone tells, is "
            f"near log₂ of the batch size, {agent.ceiling:.0f} bits, which InfoNCE cannot pass. Read it as a "
            "lower bound, and compare it with the default method.",
            agent.name,
        )
    elif agent.near_ceiling and found.capped:
        yield Notice(
            "near-ceiling",
            f"{agent.bits:.2f} bits is near the ceiling of {agent.ceiling:.2f} that the number of candidates "
            "sets. Read it as a lower bound. More episodes raise the ceiling, if the texts then recur.",
            agent.name,
        )
    sample = found.sample
    if (share := _masked(sample.actions, sample.action[sample.scored[rows]])) >= HYPER.many:
        yield Notice(
            "one-off-values",
            f"{share:.0%} of the actions hold a value that neither recurs nor refers to anything seen. "
            "Actions that differ only in such values count as the same. If those values matter, add "
            "episodes until they recur.",
            agent.name,
        )


def _about_fit(agents: Sequence[AgentResult], growing: Sequence[str], found: Measurement) -> Iterator[Notice]:
    """`agents` are those with an estimate."""
    if any((agent.low or 0) > 0 for agent in agents) and not found.gain.any():
        yield Notice(
            "gain-not-learned",
            "No difference between observations held up on held-out steps, so every step has the same "
            "empowerment and a gain of 0. That does not show that no step gained control. Add episodes, or "
            "rank steps by influence.",
        )
    if not found.converged:
        yield Notice(
            "not-converged",
            "A regression reached its limit of iterations before it converged, so the estimate may be too "
            "low. Fit unlike environments apart, and compare the answer at another --seed.",
        )
    if growing:
        whom = f"For {len(growing)} of the {len(agents)} agents, much" if len(growing) > 1 else "Much"
        yield Notice(
            "still-growing",
            f"{whom} of what the fit learned does not yet carry over to new tasks, so the bits may still "
            "grow with the sample. Compare only agents that were fitted together. --check refits on half of "
            "the data to see.",
            growing[0] if len(growing) == 1 else None,
        )


def _method(ranking: Ranking[AgentResult]) -> str:
    if ranking.ceiling is None:
        return "Exact texts were counted, with no training."
    near = ", ".join(agent.name for agent in ranking.ranked if agent.near_ceiling)
    return f"Near the ceiling: {near}." if near else ""


def _checks(agents: Sequence[AgentResult]) -> Iterator[Table]:
    verdicts = {True: "passed", False: "FAILED", None: "not run"}
    rows = [
        (agent.name, check.name, "-" if check.bits is None else f"{check.bits:z.3f}", verdicts[check.passed])
        for agent in agents
        for check in agent.checks
    ]
    if rows:
        yield Table("Checks of the fit", [("agent", "check", "bits", "verdict"), *rows], brief=True)


def _unequal_counts(ranking: Ranking[AgentResult]) -> Iterator[Notice]:
    steps = [agent.steps for agent in ranking.ranked]
    if ranking.ceiling is None and steps and max(steps) > HYPER.unequal * min(steps):
        yield Notice(
            "unequal-counts",
            f"The agents have from {min(steps):,} to {max(steps):,} steps. Counting is biased by the size "
            "of the sample, by more than its intervals allow for, so the differences between them may be "
            "wrong. Use the default method.",
        )
