"""What a saved estimator holds for empowerment."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from eelma.measures.base import Part
from eelma.measures.empowerment import large, lora, similarity, storage
from eelma.measures.empowerment.base import question_of
from eelma.measures.empowerment.baseline import Baseline
from eelma.measures.empowerment.cohort import Cohort
from eelma.measures.empowerment.drift import Signs
from eelma.measures.empowerment.folds import FOLDS
from eelma.measures.empowerment.learned import Fitted
from eelma.measures.empowerment.model import Model
from eelma.measures.empowerment.summary import Measured
from eelma.measures.settings import Settings
from eelma.text.encoders.base import Encoder
from eelma.text.encoders.lexical import LexicalEncoder
from eelma.text.encoders.pins import Pins
from eelma.text.encoders.pretrained import PretrainedEncoder
from eelma.text.references import Resolver
from eelma.text.sample import Ints, Sample

_FORMAT = 1
_KNOWN = ("fingerprints", "tasks", "slices")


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


def load(part: Part, settings: Settings, device: str) -> Saved:
    part.check_format(_FORMAT)
    index, tensors = part.description, {name: torch.tensor(array) for name, array in part.arrays.items()}
    agents = [Trained(**agent) for agent in index["agents"]]
    model = storage.restore(
        index["model"],
        tensors,
        method=settings.method,
        question=question_of(settings),
        encoders=_encoders(settings, tensors, device),
        agents=len(agents),
    )
    known = (tensors[name].numpy() for name in _KNOWN)
    resolver, baseline = Resolver.from_json(index["resolver"]), Baseline.from_tensors(tensors)
    return Saved(settings, resolver, model, agents, index["converged"], index["open_ended"], baseline, *known)


def _uses(sample: Sample, goal: bool) -> tuple[list[str], Ints]:
    """The texts that were encoded, and how often each occurs."""
    kinds = [(sample.observations, sample.observation), (sample.actions, sample.action[sample.scored])]
    kinds += [(sample.goals, sample.goal[sample.episode])] if goal else []
    uses = [np.bincount(used, minlength=len(texts)) for texts, used in kinds]
    return [text for texts, _ in kinds for text in texts], np.concatenate(uses)


def _encoders(settings: Settings, tensors: dict[str, Tensor], device: str) -> list[Encoder]:
    if settings.encoder is None or settings.encoder == "lexical":
        return [LexicalEncoder()]
    encoder = PretrainedEncoder(settings.encoder, device=device, revision=settings.encoder_revision)
    if not settings.lora_updates:
        encoder.pins = Pins.from_tensors(tensors)
        return [encoder]
    return [
        lora.restore(encoder, {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)})
        for prefix in (f"lora{fold}." for fold in range(FOLDS))
    ]
