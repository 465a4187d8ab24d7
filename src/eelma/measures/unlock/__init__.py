"""Unlock: what a step made possible."""

from eelma.measures.base import Measure

MEASURE = Measure(
    name="unlock",
    meaning="How much likelier a step that worked made the first success of other things.",
    module="eelma.measures.unlock.model",
    keys=("unlocks", "habits", "unlock_tools"),
    step_columns=("unlock",),
    uses_reference=True,
    follows=True,
    notable=0.5,
)
