"""What a saved estimator holds for empowerment."""

from dataclasses import dataclass

from eelma.measures.base import Part
from eelma.measures.empowerment import format1
from eelma.measures.empowerment.base import question_of
from eelma.measures.empowerment.baseline import Baseline
from eelma.measures.empowerment.encoding import restored
from eelma.measures.empowerment.predictions import Model
from eelma.measures.settings import Settings
from eelma.stats.arrays import Ints
from eelma.text.references import Resolver


@dataclass(frozen=True)
class Trained:
    """What scoring needs to know of one agent in the training data."""

    name: str
    steps: int
    blind: float
    gaps: list[float]  # training score less held-out score: at the horizon, then at each fixed lag
    signs: list[float]  # the means of the signs of drift


@dataclass(frozen=True)
class Saved:
    part: Part
    settings: Settings
    resolver: Resolver
    model: Model
    agents: list[Trained]
    converged: bool
    open_ended: bool
    baseline: Baseline
    fingerprints: Ints  # of the training episodes,
    tasks: Ints  # of their tasks,
    slices: Ints  # and the slice that each was in

    def dump(self) -> Part:
        return self.part


def load(part: Part, settings: Settings, device: str) -> Saved:
    part.check_format(1)
    index, arrays = part
    return Saved(
        part,
        settings,
        Resolver.from_json(index["resolver"]),
        format1.model(question_of(settings), restored(settings, arrays, device), index["model"], arrays),
        [Trained(**agent) for agent in index["agents"]],
        index["converged"],
        index["open_ended"],
        Baseline.from_arrays(arrays),
        *(arrays[name] for name in ("fingerprints", "tasks", "slices")),
    )
