"""Whether bits go with reward across agents, and whether simpler measures do as well."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np
from scipy.stats import entropy, spearmanr

from eelma.analysis.records import Correlation
from eelma.episode import Episode
from eelma.measures.empowerment.evidence import Evidence
from eelma.measures.empowerment.records import AgentResult

FEWEST = 5  # with four agents, even a perfect order comes up by chance once in twelve


def success(episode: Episode) -> float | None:
    """What the log calls success, or else the reward."""
    stated = episode.metadata.get("success")
    return float(stated) if isinstance(stated, bool) else episode.total_reward()


def correlate(
    evidence: Evidence, agents: Sequence[AgentResult], runs: Mapping[str, Sequence[Episode]]
) -> Iterator[Correlation]:
    """Over those agents that have both an estimate and rewards. Nothing if there are none."""
    rated = [agent for agent in agents if agent.bits is not None and agent.mean_reward is not None]
    if not rated:
        return
    sample = evidence.sample
    positions = [sample.scored[evidence.rows(agent.name)] for agent in rated]
    outcomes = {
        "success": [fmean(s for s in map(success, runs[agent.name]) if s is not None) for agent in rated],
        "discounted_reward": [agent.mean_discounted_reward or 0 for agent in rated],
    }
    measures = {
        "empowerment": [agent.bits or 0 for agent in rated],
        "episode_length": [agent.steps / agent.episodes for agent in rated],
        "observation_entropy": [entropy(np.bincount(sample.observation[at]), base=2) for at in positions],
        "action_entropy": [entropy(np.bincount(sample.action[at]), base=2) for at in positions],
    }
    for outcome, earned in outcomes.items():
        for measure, values in measures.items():
            yield spearman(measure, outcome, values, earned)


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
    rho = float(spearmanr(*columns).statistic)
    nearly = 1 - 6 / (n * (n * n - 1))  # half a swap from a perfect order, whose interval would have no width
    centre = float(np.clip(rho, -nearly, nearly))
    margin = 1.96 * np.sqrt((1 + centre**2 / 2) / (n - 3))
    low, high = np.tanh(np.arctanh(centre) + np.array([-margin, margin])).tolist()
    return Correlation(
        measure=measure, outcome=outcome, agents=n, rho=rho, low=min(low, rho), high=max(high, rho)
    )
