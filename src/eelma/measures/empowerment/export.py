"""Writing a fit in format 1."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import torch

from eelma.measures.base import Part
from eelma.measures.empowerment import large, lora, similarity, storage
from eelma.measures.empowerment.baseline import Baseline
from eelma.measures.empowerment.cohort import Cohort
from eelma.measures.empowerment.drift import Signs
from eelma.measures.empowerment.learned import Fitted
from eelma.measures.empowerment.model import Model
from eelma.measures.empowerment.saved import Trained
from eelma.measures.empowerment.summary import Measured
from eelma.measures.settings import Settings
from eelma.text.encoders.pretrained import PretrainedEncoder
from eelma.text.references import Resolver
from eelma.text.sample import Ints, Sample

_FORMAT = 1
_KNOWN = ("fingerprints", "tasks", "slices")


@dataclass(frozen=True)
class Export:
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

    @classmethod
    def of(
        cls, settings: Settings, cohort: Cohort, resolver: Resolver, fitted: Fitted, measured: Measured
    ) -> Self:
        found, sample = measured.measurement, measured.sample
        misfit = similarity.misfit(fitted.model, fitted.inputs)
        signs = Signs.of(sample, resolver.vocabulary, misfit, found.influence.low)
        agents = []
        by_agent = cohort.agents, found.blind.tolist(), large.gaps(found, sample).tolist()
        for name, blind, gaps in zip(*by_agent, strict=True):
            rows = measured.rows(name)
            agents.append(Trained(name, len(rows), blind, gaps, signs.means(rows)))
        known = cohort.fingerprints(), cohort.task_fingerprints(), fitted.folds.slice[np.unique(sample.first)]
        baseline = Baseline.of(fitted, signs.strangeness)
        if isinstance(encoder := fitted.model.encoders[0], PretrainedEncoder):
            encoder.pin(*_uses(sample, settings.goal))
        return cls(
            settings, resolver, fitted.model, agents, found.converged, found.open_ended, baseline, *known
        )

    def dump(self) -> Part:
        description, tensors = storage.dump(self.model)
        tensors |= self.baseline.tensors()
        tensors |= {name: torch.from_numpy(getattr(self, name)) for name in _KNOWN}
        for fold, encoder in enumerate(self.model.encoders):
            if isinstance(encoder, lora.Tuned):
                tensors |= {f"lora{fold}.{name}": tensor for name, tensor in encoder.tensors().items()}
            elif isinstance(encoder, PretrainedEncoder):
                tensors |= encoder.pins.tensors()
        index = {
            "format": _FORMAT,
            "converged": self.converged,
            "open_ended": self.open_ended,
            "agents": [asdict(agent) for agent in self.agents],
            "model": description,
            "resolver": self.resolver.to_json(),
        }
        return Part(index, {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()})


def _uses(sample: Sample, goal: bool) -> tuple[list[str], Ints]:
    """The texts that were encoded, and how often each occurs."""
    kinds = [(sample.observations, sample.observation), (sample.actions, sample.action[sample.scored])]
    kinds += [(sample.goals, sample.goal[sample.episode])] if goal else []
    uses = [np.bincount(used, minlength=len(texts)) for texts, used in kinds]
    return [text for texts, _ in kinds for text in texts], np.concatenate(uses)
