"""A fitted estimator: the representation and the critics of every fold, and the scores that they give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eelma.measures.empowerment.action_contrast import Hindsight, Policy
from eelma.measures.empowerment.base import Question, Scores, Values, numbered
from eelma.measures.empowerment.expectation import Expectation
from eelma.measures.empowerment.folds import FOLDS, HELD_OUT, TRAINING, Folds
from eelma.measures.empowerment.future_contrast import RIVALS, Futures
from eelma.measures.empowerment.lags import Lags
from eelma.measures.empowerment.representation import Inputs, Representation
from eelma.text.encoders.base import Encoder
from eelma.text.sample import Ints

Contrast = Hindsight | Futures

_ROWS = 1024  # scored in one pass
_STEPS = 20_000  # whose futures are listed at a time
# A larger log-ratio comes from a text unlike any that the critic has seen, and not from evidence.
_MOST_NATS = 9 * np.log(2)


@dataclass(frozen=True)
class Model:
    question: Question
    encoders: Sequence[Encoder]  # one, or one for each fold
    representation: Representation
    policy: Policy
    contrast: Contrast
    by_lag: dict[int, Contrast]
    expectation: Expectation

    @property
    def ceiling(self) -> float:
        """Either contrast is capped by the log of the number of its candidates."""
        kinds = self.representation.kinds.centres.shape[1]
        return float(np.log2(RIVALS + 1 if isinstance(self.contrast, Futures) else kinds))

    @property
    def capped(self) -> bool:
        """If each action is a candidate of its own, the true value cannot pass the ceiling either."""
        return isinstance(self.contrast, Futures) or self.representation.kinds.merged

    def options(self, inputs: Inputs) -> tuple[Values, Values]:
        """The empowerment and the gain of each scored step."""
        scored = inputs.sample.scored
        _, first, situation = np.unique(self.question.situations(inputs.sample), True, True)
        expected = in_passes(lambda at: self.expectation(inputs, at), first).mean(0)[situation]
        return expected[scored, 0], expected[scored + 1, 1] - expected[scored, 1]


@torch.no_grad()
def in_passes(function: Callable[..., Tensor], *positions: Ints) -> Values:
    """Apply a critic of every fold to every row: [fold, row, ...]."""
    passes = [
        function(*(np.tile(at[start : start + _ROWS], (FOLDS, 1)) for at in positions))
        for start in range(0, len(positions[0]), _ROWS)
    ]
    return torch.cat(passes, 1).double().numpy()


def influence(contrast: Contrast, inputs: Inputs, lags: Lags) -> Values:
    """[fold, scored step]: the log-ratio in bits, averaged over all of the step's futures."""
    sample = inputs.sample
    move = numbered(inputs.question.situations(sample), sample.action)
    parts = []
    for start in range(0, len(sample.scored), _STEPS):
        steps = sample.scored[start : start + _STEPS]
        row, future, chance = lags.futures(sample, steps)
        _, first, case = np.unique(numbered(move[steps[row]], sample.observation[future]), True, True)
        nats = in_passes(lambda *at: contrast.log_ratio(inputs, *at), steps[row[first]], future[first])
        nats = nats.clip(-_MOST_NATS, _MOST_NATS)
        parts.append(np.stack([np.bincount(row, chance * fold[case]) for fold in nats]))
    return np.asarray(np.concatenate(parts, 1) / np.log(2))


def cross_fitted(values: Values, folds: Folds, positions: Ints) -> Scores:
    """Held-out scores run low and training scores run high. For a well-stopped fit, by the same amount."""
    low, high = (np.average(values, 0, folds.mask(role, positions)) for role in (HELD_OUT, TRAINING))
    return Scores((low + high) / 2, low, high)
