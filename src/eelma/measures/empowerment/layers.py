"""Building blocks of the critics. Each holds one set of weights per fold, so all folds train as one model."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import hardswish

from eelma.measures.empowerment.folds import FOLDS
from eelma.measures.empowerment.representation import Inputs, Representation
from eelma.text.sample import Ints

HIDDEN = 64


@dataclass(frozen=True)
class Sizes:
    observation: int
    action: int
    context: int
    agents: int

    @classmethod
    def of(cls, representation: Representation, history: int, agents: int) -> "Sizes":
        observation, action, *goal = (projection.offset.shape[1] for projection in representation.projections)
        return cls(observation, action, sum(goal) + history * (observation + action), agents)


class Linear(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, random: torch.Generator, spread: float | None = None
    ) -> None:
        super().__init__()
        spread = inputs**-0.5 if spread is None else spread
        self.weight = nn.Parameter(spread * torch.randn(FOLDS, inputs, outputs, generator=random))
        self.bias = nn.Parameter(torch.zeros(FOLDS, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class Block(nn.Module):
    def __init__(self, random: torch.Generator) -> None:
        super().__init__()
        self.layer = Linear(HIDDEN, HIDDEN, random)

    def forward(self, values: Tensor) -> Tensor:
        return values + hardswish(self.layer(values))


class AgentGate(nn.Module):
    """Scales each feature for each agent, since agents tend to heed the same things in different measure."""

    def __init__(self, sizes: Sizes, random: torch.Generator) -> None:
        super().__init__()
        self.scale = Linear(sizes.agents, HIDDEN, random, 0) if sizes.agents > 1 else None

    def forward(self, hidden: Tensor, inputs: Inputs, at: Ints) -> Tensor:
        return hidden if self.scale is None else hidden * (1 + self.scale(inputs.agent(at)))


class Reader(nn.Module):
    """The projection that all observations share. The present one has its agent and context added."""

    def __init__(self, sizes: Sizes, random: torch.Generator) -> None:
        super().__init__()
        self.text = Linear(sizes.observation, HIDDEN, random, 1.5)  # the views have length 1
        self.agent = Linear(sizes.agents, HIDDEN, random, 0) if sizes.agents > 1 else None
        self.context = Linear(sizes.context, HIDDEN, random, 0.5) if sizes.context else None

    def present(self, inputs: Inputs, at: Ints) -> Tensor:
        values = self.text(inputs.observation(at))
        if self.agent is not None:
            values = values + self.agent(inputs.agent(at))
        if self.context is not None:
            values = values + self.context(inputs.context(at))
        return hardswish(values)

    def future(self, inputs: Inputs, at: Ints) -> Tensor:
        return hardswish(self.text(inputs.observation(at)))
