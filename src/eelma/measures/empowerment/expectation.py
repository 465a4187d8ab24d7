"""What influence to expect at an observation, before the action or the future is known."""

import numpy as np
import torch
from torch import Tensor

from eelma.measures.empowerment.base import Values
from eelma.measures.empowerment.layers import HIDDEN, AgentGate, Block, Linear, Reader, Sizes
from eelma.measures.empowerment.representation import Inputs
from eelma.measures.empowerment.training import Critic
from eelma.text.sample import Ints, Sample

# Steps without an action count this much, as steps without influence. So an observation that only ever
# ends an episode leaves no options, and one that merely can end it is all but unchanged.
_UNSCORED = 0.02


class Expectation(Critic):
    """A regression of influence on the situation: at the chosen horizon, and at one step."""

    means: Tensor  # [agent, 2]
    _targets: Tensor
    _weights: Tensor

    def __init__(self, sizes: Sizes, random: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(sizes.agents, 2))
        self.reader, self.block = Reader(sizes, random), Block(random)
        self.out = Linear(HIDDEN, 2, random, 0)
        self.agent_gate = AgentGate(sizes, random)
        self.register_buffer("_targets", torch.zeros(0), persistent=False)
        self.register_buffer("_weights", torch.zeros(0), persistent=False)

    def aim(self, sample: Sample, influence: Values, one_step: Values) -> None:
        self._targets = torch.zeros(len(sample.action), 2)
        self._targets[sample.scored] = torch.from_numpy(np.stack([influence, one_step], 1)).float()
        self._weights = torch.where(torch.from_numpy(sample.action) >= 0, 1, _UNSCORED)
        agent = sample.agent[sample.episode[sample.scored]]
        for number in np.unique(agent):
            self.means[number] = self._targets[sample.scored[agent == number]].mean(0)

    def forward(self, inputs: Inputs, at: Ints) -> Tensor:
        hidden = self.block(self.reader.present(inputs, at))
        learned: Tensor = self.out(self.agent_gate(hidden, inputs, at))
        return learned + inputs.agent(at) @ self.means

    def loss(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        rows = inputs.tensor(at)
        return (self.forward(inputs, at) - self._targets[rows]).square().sum(-1) * self._weights[rows]
