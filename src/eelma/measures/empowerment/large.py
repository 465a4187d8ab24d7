"""Large samples: the model learns from a random part, and then scores the rest.

The critics are small and their training is capped, so more steps would cost time and memory and teach them
little. Every step still counts in the estimate, and narrows its interval.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eelma.measures.empowerment.applying import Applying, bracketed
from eelma.measures.empowerment.base import Measurement, Scores, Values
from eelma.measures.empowerment.folds import SLICES, Folds
from eelma.measures.empowerment.model import Model
from eelma.text.sample import Ints, Sample

_STEPS = 64_000  # learned from, and shared evenly among the agents that have more than their share
_LEAST_STEPS, _LEAST_EPISODES = 3_000, 200  # but no agent is cut down to less than either
_MISFIT = 100  # bits, over an agent's steps in the part: the model's error, which scoring more cannot shrink


def to_learn_from(sample: Sample, rng: np.random.Generator) -> NDArray[np.bool_]:
    """For each episode, whether it is in the part."""
    steps = np.bincount(sample.episode[sample.scored], minlength=len(sample.agent))
    chosen = np.ones(len(steps), bool)
    if steps.sum() <= _STEPS:
        return chosen
    totals = np.sort(np.bincount(sample.agent, steps))
    share = ((_STEPS - np.cumsum(totals) + totals) / np.arange(len(totals), 0, -1)).max()
    for agent in np.unique(sample.agent):
        own = rng.permutation(np.flatnonzero(sample.agent == agent))
        keep = np.cumsum(steps[own]) - steps[own] < max(share, _LEAST_STEPS)
        keep[:_LEAST_EPISODES] = True
        # However uneven the clusters are, there must be enough of them to fill every slice.
        keep[np.sort(np.unique(sample.cluster[own], return_index=True)[1])[: 2 * SLICES]] = True
        chosen[own] = keep
    return chosen


def gaps(measurement: Measurement, sample: Sample) -> Values:
    """[agent, contrast]: the mean training score less the mean held-out score."""
    agent = sample.agent[sample.episode[sample.scored]]
    totals = [np.bincount(agent, s.high - s.low, sample.agent.max() + 1) for s in measurement.contrasts]
    return np.asarray((totals / np.maximum(np.bincount(agent, minlength=len(totals[0])), 1)).T)


def extended(
    model: Model, found: Measurement, folds: Folds, sample: Sample, chosen: NDArray[np.bool_]
) -> Measurement:
    """The measurement of a whole sample, given that of its chosen episodes."""
    if chosen.all():
        return found
    part, rest = sample.select(chosen), sample.select(~chosen)
    slices: Ints = np.full(sample.cluster.max() + 1, -1)
    slices[part.cluster[part.episode]] = folds.slice
    episode, inside = rest.episode[rest.scored], chosen[sample.episode[sample.scored]]
    applied = Applying(model, np.eye(sample.agent.max() + 1))(rest)

    off = _MISFIT / np.bincount(part.agent[part.episode[part.scored]])[rest.agent[episode]]

    def joined(own: Values, others: Values) -> Values:
        values = np.empty(len(inside))
        values[inside], values[~inside] = own, others
        return values

    scores = []
    for own, values, gap in zip(found.contrasts, applied.influence, gaps(found, part).T, strict=True):
        new = bracketed(values, gap[rest.agent[episode]], slices[rest.cluster[episode]], np.zeros(1, bool))
        scores.append(
            Scores(
                joined(own.value, new.value), joined(own.low, new.low - off), joined(own.high, new.high + off)
            )
        )
    return replace(
        found,
        influence=scores[0],
        by_lag=dict(zip(found.by_lag, scores[1:], strict=True)),
        empowerment=joined(found.empowerment, applied.empowerment),
        gain=joined(found.gain, applied.gain),
    )
