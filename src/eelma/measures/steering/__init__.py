"""Steering: what the place where an agent ends up tells about its task. docs/steering.md describes it."""

from eelma.measures.base import Measure

MEASURE = Measure(
    name="steering",
    meaning="Steering is how much the place where an agent ends up tells about the task that it was given.",
    module="eelma.measures.steering.measure",
    keys=("steering",),
    ranks_agents=True,
    scores_episodes=True,
    uses_reference=True,
)
