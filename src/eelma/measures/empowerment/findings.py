"""A measurement in the form that all measures report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eelma.errors import Notice
from eelma.measures.base import AgentScore, Findings, Job, Ranking
from eelma.measures.empowerment import MEASURE
from eelma.measures.empowerment.evidence import Evidence
from eelma.measures.empowerment.records import AgentResult
from eelma.stats.arrays import Flags


@dataclass(frozen=True, eq=False, repr=False)
class Detail:
    agents: tuple[AgentResult, ...]
    evidence: Evidence | None  # None if no agent had enough data


def findings(
    job: Job,
    agents: Mapping[str, AgentResult],
    evidence: Evidence | None,
    warnings: Sequence[Notice],
    rows: Flags | None = None,
) -> Findings:
    """`rows` says which of the job's rows the evidence has, where that is not all those of its agents."""
    scores = [
        AgentScore(name=a.name, episodes=a.episodes, bits=a.bits, low=a.low, high=a.high, reason=a.reason)
        for a in agents.values()
    ]
    between = evidence.between if evidence else None
    ranking = Ranking.of(scores, between, evidence.measurement.ceiling if evidence else None)
    placed = (replace(agents[a.name], rank=a.rank, worst_rank=a.worst_rank) for a in ranking.agents)
    columns = np.full((len(MEASURE.step_columns), job.starts[-1]), np.nan)
    if evidence:
        measured = np.isin(job.agents, evidence.agents)[job.agent[job.episode]] if rows is None else rows
        columns[:, measured] = evidence.influence, evidence.measurement.empowerment, evidence.measurement.gain
    return Findings(
        reason=None if ranking.ranked else next((agent.reason for agent in scores), "There are no episodes."),
        ranking=ranking,
        between=between,
        steps=dict(zip(MEASURE.step_columns, columns, strict=True)),
        warnings=warnings,
        detail=Detail(tuple(placed), evidence),
    )
