"""The paper's contrast over futures: φ(o, a)·ψ(o*) − φ(o)·ψ(o*), from two InfoNCE losses trained jointly."""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardswish

from eelma.measures.empowerment import infonce
from eelma.measures.empowerment.folds import FOLDS
from eelma.measures.empowerment.layers import HIDDEN, Block, Linear, Reader, Sizes
from eelma.measures.empowerment.representation import Inputs
from eelma.measures.empowerment.training import Critic
from eelma.text.sample import Ints

RIVALS = 255  # futures from the training steps that each scored future is set against


class Futures(Critic):
    rivals: Tensor  # [fold, rival, direction]

    def __init__(self, sizes: Sizes, random: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("rivals", torch.zeros(FOLDS, RIVALS, sizes.observation))
        self.reader = Reader(sizes, random)
        self.action = Linear(sizes.action, HIDDEN, random, 0)
        self.action_gate = Linear(sizes.action, HIDDEN, random, 0)
        self.phi = torch.nn.Sequential(Linear(HIDDEN, HIDDEN, random), torch.nn.Hardswish(), Block(random))
        self.psi = torch.nn.Sequential(Block(random), Linear(HIDDEN, HIDDEN, random, 0))

    def _conditions(self, inputs: Inputs, at: Ints) -> Tensor:
        """φ(o) and φ(o, a), stacked."""
        now, action = self.reader.present(inputs, at), inputs.action(at)
        acted = now * (1 + self.action_gate(action)) + self.action(action)
        return torch.stack([self.phi(now), self.phi(acted)]) / math.sqrt(HIDDEN)

    def loss(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        psi, episode = (
            self.psi(self.reader.future(inputs, future)),
            inputs.tensor(inputs.sample.episode[at]),
        )
        return -infonce.log_ratio(self._conditions(inputs, at), psi, episode).sum(0)

    def log_ratio(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        """Each critic is fixed only up to an offset for each row, which its log-normaliser takes away."""
        phi = self._conditions(inputs, at)
        own = (phi * self.psi(self.reader.future(inputs, future))).sum(-1)
        rivals = phi @ self.psi(hardswish(self.reader.text(self.rivals))).transpose(1, 2)
        normalised: Tensor = own - torch.logaddexp(own, rivals.logsumexp(-1))
        return normalised[1] - normalised[0]
