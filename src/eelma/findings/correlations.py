"""Whether bits go with reward across agents, and whether simpler measures do as well."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eelma.digests import digest_of
from eelma.episode import Episode
from eelma.errors import Notice
from eelma.findings import tables
from eelma.findings.records import Correlation
from eelma.lazy import by_text
from eelma.measures import RANKERS
from eelma.measures.base import Findings, Ranking
from eelma.measures.job import Job, Notes
from eelma.stats.arrays import Floats, Ints, mean_ranks
from eelma.stats.rewards import rewards
from eelma.steps import ParsedEpisode

CONTRADICTED = "rewards-contradict"  # the code of the warning
FEWEST = 5  # with four agents, even a perfect order comes up by chance once in twelve

_DIFFERENT = 0.25  # of the rewards' range: two runs that are closer count as equally good
_SHARED_TASKS = 5  # that two agents have rewards for, if only those are to count
_FEWEST_PAIRS, _MOST_RUNS = 20, 300  # pairs of runs in all, and runs of one task that are paired


def success(episode: Episode) -> float | None:
    """What the log calls success, or else the reward."""
    stated = episode.metadata.get("success")
    return float(stated) if isinstance(stated, bool) else episode.total_reward()


def correlate(job: Job, found: Mapping[str, Findings]) -> Iterator[Correlation]:
    """Each measure and each baseline, over the agents that have both a value and rewards."""
    succeeded = np.array(list(map(success, job.episodes)), float)
    discounted = np.array([episode.discounted_reward(job.settings.gamma) for episode in job.episodes], float)
    found = {
        name: own for name, own in found.items() if name not in RANKERS or not RANKERS[name].reads_rewards
    }
    by_agent = {
        name: np.array([agent.value for agent in findings.ranking.agents], float)
        for name, findings in found.items()
        if findings.ranking and findings.ranking.ranked
    }
    if not by_agent or np.isnan(succeeded).all():
        return
    lengths = np.diff(job.starts).astype(float)
    failed = tables.failures(job)
    by_run = tables.episode_values(job, found)
    by_run |= {"few_steps": -lengths, "few_failed_calls": -failed}
    others = {name: tables.by_agent(job, values) for name, values in by_run.items() if name not in by_agent}
    others |= {"episode_length": tables.by_agent(job, lengths), **_entropies(job)}
    rated = ~np.isnan(list(by_agent.values())).all(0)
    by_agent |= {name: np.where(rated, values, np.nan) for name, values in others.items()}
    for outcome, earned in (("success", succeeded), ("discounted_reward", discounted)):
        for measure, values in by_agent.items():
            columns = np.stack([values, tables.by_agent(job, earned)])
            link = spearman(measure, outcome, *columns[:, ~np.isnan(columns).any(0)].tolist())
            within = outcome == "success" and measure in by_run
            yield replace(link, runs=_concordance(job, by_run[measure], earned)) if within else link


@by_text
def _digest(text: str) -> int:
    return digest_of([text])


def _note(number: int, episode: ParsedEpisode) -> Ints:
    """[scored step, 2]: digests of its observation and its action."""
    digests = [(_digest(step.step.observation), _digest(step.action.text)) for step in episode.scored]
    return np.array(digests, np.int64).reshape(-1, 2)


TEXTS = Notes(_note)


def _entropies(job: Job) -> dict[str, Floats]:
    """Of each agent's distinct texts. Among too few agents no correlation is shown, so any value will do."""
    entropies = np.zeros((2, len(job.agents)))
    if len(job.agents) >= FEWEST:
        notes = TEXTS.of(job)
        for agent in range(len(job.agents)):
            own = np.concatenate([notes[number] for number in np.flatnonzero(job.agent == agent)])
            entropies[:, agent] = list(map(_entropy, own.T))
    return {"observation_entropy": entropies[0], "action_entropy": entropies[1]}


def _entropy(digests: Ints) -> float:
    shares = np.unique(digests, return_counts=True)[1] / max(len(digests), 1)
    return float(-shares @ np.log(shares))


def contradictions(
    job: Job, rankings: Mapping[str, Ranking[Any]], correlations: Sequence[Correlation]
) -> Iterator[tuple[str, Notice]]:
    """Where agents that a measure tells apart clearly earn the other way round: pair by pair, or overall."""
    links = {found.measure: found for found in correlations if found.outcome == "success"}
    for name, ranking in rankings.items():
        clear = [(pair.first, pair.second) for pair in ranking.comparisons if not pair.tie]
        if not clear or name not in links:
            continue
        if reversed_pairs := list(_earning_less(job, clear)):
            _, first, second = min(reversed_pairs, key=lambda pair: pair[0])
            less, more = _mean_rewards(job, first, second)
            evidence = f"{first} scores above {second}, but earns less: {less:z.2f} against {more:z.2f}."
            if len(clear) > 1:
                evidence += f" They reverse {len(reversed_pairs):,} of its {len(clear):,} clear differences."
        elif (links[name].high or 0) < 0:
            evidence = f"Agents with more of it earn less, at a rank correlation of {links[name].rho:.2f}."
        else:
            continue
        message = f"The log’s rewards contradict the ranking by {name}. {evidence} Go by the rewards."
        yield name, Notice(CONTRADICTED, message)


def _earned(job: Job) -> Floats:
    reward = rewards(job.episodes)
    return np.array(list(map(success, job.episodes)), float) if np.isnan(reward).all() else reward


def _earning_less(job: Job, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[float, str, str]]:
    """The pairs whose first agent clearly earns less, after the difference. All hold together, at 95%."""
    from eelma.stats.clustered import Means, margin  # SciPy is slow to import, and a review has no use for it

    reward = _earned(job)
    graded = ~np.isnan(reward)
    if not graded.any() or not (spread := float(np.ptp(reward[graded]))):
        return
    agents, side = np.unique(job.agent[graded], return_inverse=True)
    numbers = {job.agents[agent]: number for number, agent in enumerate(agents)}
    earned = Means(reward[graded] / spread, side, job.cluster[graded])
    for first, second in (pair for pair in pairs if pair[0] in numbers and pair[1] in numbers):
        a, b = numbers[first], numbers[second]
        if (shared := int(earned.clusters[a, b])) >= _SHARED_TASKS:
            gap, error = earned.on_shared(a, b)
            half = margin(error, shared, len(pairs))
        else:
            gap, half = earned.difference(a, b), earned.margin(a, b, len(pairs))
        if gap + half < 0:
            yield gap, first, second


def _mean_rewards(job: Job, *names: str) -> list[float]:
    """Of two agents, on the tasks that they share if those are enough."""
    reward = _earned(job)
    own = [~np.isnan(reward) & (job.agent == job.agents.index(name)) for name in names]
    shared = np.intersect1d(job.cluster[own[0]], job.cluster[own[1]])
    kept = np.isin(job.cluster, shared) | (len(shared) < _SHARED_TASKS)
    return [float(reward[runs & kept].mean()) for runs in own]


def _concordance(job: Job, values: Floats, earned: Floats) -> float | None:
    """Of two runs of one task whose rewards differ, how often the better has the higher value."""
    tasks: dict[int, list[int]] = defaultdict(list)
    for number in np.flatnonzero(~np.isnan(values + earned)).tolist():
        tasks[int(job.task[number])].append(number)
    gap, pairs, won = _DIFFERENT * (np.nanmax(earned) - np.nanmin(earned)), 0, 0.0
    for numbers in (numbers for task, numbers in tasks.items() if task >= 0 and len(numbers) > 1):
        some = numbers[:: len(numbers) // _MOST_RUNS + 1]
        better = earned[some, None] > earned[some] + gap
        pairs, won = pairs + better.sum(), won + np.sign(values[some, None] - values[some])[better].sum()
    return float(won / pairs / 2 + 0.5) if pairs >= _FEWEST_PAIRS else None


def spearman(measure: str, outcome: str, values: Sequence[float], earned: Sequence[float]) -> Correlation:
    """The interval is Fisher's, with the variance of Bonett and Wright (2000)."""
    n, reason = len(values), None
    columns = np.round([values, earned], 12)
    if n < FEWEST:
        reason = f"That takes at least {FEWEST} agents with an estimate and rewards, and these logs have {n}."
    elif not np.ptp(columns, axis=1).all():
        reason = f"Every agent has the same {(measure if np.ptp(columns[1]) else outcome).replace('_', ' ')}."
    if reason:
        return Correlation(measure=measure, outcome=outcome, agents=n, reason=reason)
    rho = float(np.corrcoef(list(map(mean_ranks, columns)))[0, 1])
    nearly = 1 - 6 / (n * (n * n - 1))  # half a swap from a perfect order, whose interval would have no width
    centre = float(np.clip(rho, -nearly, nearly))
    margin = 1.96 * np.sqrt((1 + centre**2 / 2) / (n - 3))
    low, high = np.tanh(np.arctanh(centre) + np.array([-margin, margin])).tolist()
    return Correlation(
        measure=measure, outcome=outcome, agents=n, rho=rho, low=min(low, rho), high=max(high, rho)
    )
