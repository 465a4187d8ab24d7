"""Empowerment: what an agent's action tells about its future. docs/method.md describes the estimator."""

from eelma.measures.base import Measure

MEASURE = Measure(
    name="empowerment",
    meaning="Empowerment is how much an agent’s actions tell about what happens next, whatever it was asked.",
    module="eelma.measures.empowerment.measure",
    step_columns=("influence", "empowerment", "gain"),
    ranks_agents=True,
    uses_encoder=True,
    alone="that is flailing, with actions that change much and serve no task",
)
