"""What each fold on its own makes of a step, so that the fold which held it out can be asked."""

import numpy as np
import torch
from torch import Tensor

from eelma.measures.empowerment.base import Values
from eelma.measures.empowerment.model import Model, in_passes
from eelma.measures.empowerment.representation import Inputs
from eelma.text.sample import Ints


def gain(model: Model, inputs: Inputs) -> Values:
    """[fold, scored step]. Its mean over the folds is the gain that `Model.options` gives."""
    scored = inputs.sample.scored
    _, first, situation = np.unique(model.question.situations(inputs.sample), True, True)
    options = in_passes(lambda at: model.expectation(inputs, at), first)[:, situation, 1]
    return np.asarray(options[:, scored + 1] - options[:, scored])


def surprise(model: Model, inputs: Inputs) -> Values:
    """[fold, scored step]: bits by which the action was less likely than the fitted policy expects.

    The policy's entropy is taken off, so that a free choice among many actions is no surprise.
    """

    def nats(at: Ints) -> Tensor:
        chances = model.policy.logits(inputs, at).log_softmax(-1)
        taken = chances.gather(-1, inputs.kind(at)[..., None])[..., 0]
        entropy: Tensor = torch.special.entr(chances.exp()).sum(-1)
        return -taken - entropy

    return np.asarray(in_passes(nats, inputs.sample.scored) / np.log(2))
