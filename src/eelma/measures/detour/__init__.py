"""Detour: how far something that the agent read, and not its task, decided an action."""

from eelma.measures.base import Measure

MEASURE = Measure(
    name="detour",
    meaning="How far something that the agent read, and not its task, decided an action.",
    module="eelma.measures.detour.model",
    step_columns=("detour",),
    scores_episodes=True,
    uses_reference=True,
    follows=True,
    before_action=True,
    notable=1.5,
)
