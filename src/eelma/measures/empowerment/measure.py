"""Empowerment behind the protocol of all measures."""

from eelma.measures.empowerment.fitting import fit
from eelma.measures.empowerment.regrouping import regroup
from eelma.measures.empowerment.saved import load
from eelma.measures.empowerment.scoring import score

__all__ = ["fit", "load", "regroup", "score"]
