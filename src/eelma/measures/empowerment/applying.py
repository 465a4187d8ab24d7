"""Measuring with a model that is already fitted, a batch of episodes at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eelma import progress, workers
from eelma.measures.empowerment.base import Scores, Values
from eelma.measures.empowerment.folds import HELD_OUT, TRAINING
from eelma.measures.empowerment.lags import Lags
from eelma.measures.empowerment.model import Model, influence
from eelma.measures.empowerment.representation import Encoded, Inputs, encode
from eelma.measures.empowerment.threads import one_thread
from eelma.text.encoders.lexical import LexicalEncoder
from eelma.text.sample import Ints, Sample

_STEPS = 16_000  # in a batch


class Applied(NamedTuple):
    """The last axis of each is the scored step."""

    influence: Values  # [contrast, fold, step]: at the horizon, then at each fixed lag
    empowerment: Values
    gain: Values
    extra: Values


@dataclass(frozen=True)
class Applying:
    model: Model
    agents: Values  # [agent of the sample, agent that was fitted]: the weight of each
    extra: Callable[[Model, Inputs], Values] | None = None  # a further value for each step

    def __call__(self, sample: Sample) -> Applied:
        spans = list(workers.batches(np.bincount(sample.episode).tolist(), _STEPS))
        # A pretrained encoder stays with its cache, and shares out its own work. The lexical one is lazy.
        batches = ((part, self._encoded(part)) for part in map(sample.span, spans))
        bare = replace(self, model=replace(self.model, encoders=()))
        threads = len(spans) > 1 and isinstance(self.model.encoders[0], LexicalEncoder)
        found = []
        with progress.task("Scoring", len(spans)) as advance, one_thread() if threads else nullcontext():
            for some in workers.spread(Applying._batch, bare, batches, threads=threads):
                found.append(some)
                advance(1)
        return Applied(*(np.concatenate(parts, -1) for parts in zip(*found, strict=True)))

    @contextmanager
    def reading(self, sample: Sample, encoded: Encoded | None = None) -> Iterator[Inputs]:
        """Yields what the critics read."""
        model, encoded = self.model, encoded or self._encoded(sample)
        with one_thread():
            yield model.representation.inputs(sample, model.question, encoded, self.agents.astype(np.float32))

    def _encoded(self, sample: Sample) -> Encoded:
        return encode(sample, self.model.question, self.model.encoders)

    def _batch(self, batch: tuple[Sample, Encoded]) -> Applied:
        model = self.model
        contrasts = [(model.contrast, Lags.geometric(model.question.gamma))]
        contrasts += [(contrast, Lags.fixed(lag)) for lag, contrast in model.by_lag.items()]
        with self.reading(*batch) as inputs:
            values = np.stack([influence(contrast, inputs, lags) for contrast, lags in contrasts])
            extra = self.extra(model, inputs) if self.extra else np.zeros(0)
            return Applied(values, *model.options(inputs), extra)


def bracketed(values: Values, gap: Values, slices: Ints, trained: NDArray[np.bool_]) -> Scores:
    """From the values of every fold, [fold, step].

    `slices` has the slice of each step's cluster, or -1 if the fit never met that cluster. The folds that
    trained on a cluster score it too high, so only the one that held it out gives the lower score. A step
    that was not itself `trained` on has no training score, and takes the `gap` that was measured in the fit.
    """
    low = np.where(slices < 0, values.mean(0), np.average(values, 0, HELD_OUT[:, slices]))
    high = np.where(trained, np.average(values, 0, TRAINING[:, slices]), low + gap)
    return Scores((low + high) / 2, low, high)
