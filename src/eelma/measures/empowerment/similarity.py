"""Groups of similar observations, and how well the policy foresees the actions in each."""

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics import pairwise_distances_argmin

from eelma.measures.empowerment.base import Values, numbered
from eelma.measures.empowerment.kinds import group
from eelma.measures.empowerment.model import Model, in_passes
from eelma.measures.empowerment.representation import Inputs
from eelma.measures.empowerment.threads import one_thread
from eelma.text.sample import Ints

_STEPS_PER_GROUP, _MOST_GROUPS = 30, 256
_BORROWED = 4  # steps' worth of the policy's own forecast that a group's frequencies are mixed with


def similar(inputs: Inputs) -> Ints:
    """For each position, the number of its group."""
    vectors, text = inputs.observations[0].numpy(), inputs.sample.observation
    uses = np.bincount(text, minlength=len(vectors))
    size = int(np.clip(len(inputs.sample.scored) // _STEPS_PER_GROUP, 1, _MOST_GROUPS))
    with one_thread():
        centres = group(vectors[uses > 0], uses[uses > 0], size, np.random.default_rng(0))
        return np.asarray(pairwise_distances_argmin(vectors, centres), np.int64)[text]


def misfit(model: Model, inputs: Inputs) -> Values:
    """For each scored step, bits gained by correcting the policy with what other clusters did in its group.

    The mean is at most about 0 while the agent behaves as it did in training.
    """
    sample = inputs.sample
    scored, episode = sample.scored, sample.episode[sample.scored]
    forecast = softmax(in_passes(lambda at: model.policy.logits(inputs, at)[:1], scored)[0], 1)
    kind = inputs.kinds[0].numpy()[sample.action[scored]]
    rows, taken = np.arange(len(scored)), np.eye(forecast.shape[1])[kind]
    groups = numbered(sample.agent[episode], similar(inputs)[scored])

    def elsewhere(values: Values) -> Values:
        totals = [
            (sparse.csr_array((np.ones(len(rows)), (cell, rows))) @ values)[cell]
            for cell in (groups, numbered(groups, sample.cluster[episode]))
        ]
        return np.asarray(totals[0] - totals[1])

    corrected = forecast * (elsewhere(taken) + _BORROWED) / (elsewhere(forecast) + _BORROWED)
    return np.asarray(
        np.log2((corrected[rows, kind] / corrected.sum(1) + 1e-9) / (forecast[rows, kind] + 1e-9))
    )
