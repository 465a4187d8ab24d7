"""Empowerment: what an agent's action tells about its future. docs/empowerment.md describes the estimator."""

from eelma.measures.base import Ranker, StepList
from eelma.measures.empowerment.records import Diagnostic, Share
from eelma.stats.comparisons import Comparison

MEASURE = Ranker(
    name="empowerment",
    meaning="Empowerment is how much an agent’s actions tell about what happens next, whatever it was asked.",
    module="eelma.measures.empowerment.measure",
    step_columns=("influence", "empowerment", "gain"),
    lists=(
        StepList("gain", "After a gain, the agent had more options.", 0.01, "Where was control gained?"),
        StepList("influence", "An action has influence if it foretold what happened later.", 0.01),
    ),
    agent_columns={
        **dict.fromkeys(["bits", "low", "high", "rank", "worst_rank"]),
        "reason": "Empowerment was not among the measures.",
        **dict.fromkeys(["converged", "ceiling", "near_ceiling"]),
        **dict.fromkeys(["lags", "checks"], ()),
    },
    records={"comparisons": Comparison, "diagnostics": Diagnostic, "breakdown": Share},
    leads="has the most empowerment",
    episode_meaning="The mean influence of its steps, in bits",
    effort=8,
    uses_encoder=True,
    alerts=("gain", "loop", "drift"),
    live="eelma.measures.empowerment.following",
    alone="that is flailing, with actions that change much and serve no task",
)
