"""The contrast over actions: log q(a | o, o*) − log q(a | o).

Hindsight is a correction to a finished model of the policy. It starts at nothing and stays there unless
the future helps on held-out steps, so a world that ignores its actions scores 0.
"""

from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, hardswish

from eelma.measures.empowerment.folds import FOLDS, TRAINING, Folds
from eelma.measures.empowerment.kinds import Kinds
from eelma.measures.empowerment.layers import HIDDEN, AgentGate, Block, Linear, Reader, Sizes
from eelma.measures.empowerment.representation import Inputs
from eelma.measures.empowerment.training import Critic
from eelma.text.sample import Ints

_ECHO = 4  # a name that is not on offer must be ruled out, and that takes a large logit
_BORROWED = 20  # steps' worth of the pooled frequencies that each agent's own are mixed with


class _Logits(torch.nn.Module):
    """Scores the kinds of action: by their vectors, so that like kinds learn together, and by their echo."""

    _kinds: Tensor

    def __init__(self, kinds: Kinds, random: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("_kinds", torch.from_numpy(kinds.vectors).transpose(1, 2), persistent=False)
        self.direction = Linear(HIDDEN, self._kinds.shape[1], random, 0)
        self.echo = Linear(HIDDEN, 1, random, 0)

    def forward(self, hidden: Tensor, echo: Tensor) -> Tensor:
        weight, bias = self.direction.weight @ self._kinds, self.direction.bias @ self._kinds
        return torch.addcmul(torch.baddbmm(bias, hidden, weight), self.echo(hidden), echo, value=_ECHO)


def _log_loss(logits: Tensor, kind: Tensor) -> Tensor:
    return cross_entropy(logits.transpose(1, 2), kind, reduction="none")


class Policy(Critic):
    """q(a | o)"""

    habits: Tensor  # [fold, agent, kind]: log frequencies

    def __init__(self, sizes: Sizes, kinds: Kinds, random: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("habits", torch.zeros(FOLDS, sizes.agents, kinds.centres.shape[1]))
        self.reader, self.block, self.out = Reader(sizes, random), Block(random), _Logits(kinds, random)
        # What the policy cannot learn of an agent, hindsight would, and it would pass for information.
        self.agent_gate = AgentGate(sizes, random)

    def count_habits(self, inputs: Inputs, folds: Folds) -> None:
        sample = inputs.sample
        counts = np.zeros(self.habits.shape)
        for fold, at in enumerate(folds.split(TRAINING, sample.scored)):
            np.add.at(
                counts[fold],
                (sample.agent[sample.episode[at]], inputs.kinds[fold].numpy()[sample.action[at]]),
                1,
            )
        pooled = counts.sum(1, keepdims=True) + 0.1
        self.habits.copy_(
            torch.from_numpy(np.log(counts + _BORROWED * pooled / pooled.sum(2, keepdims=True)))
        )

    def logits(self, inputs: Inputs, at: Ints) -> Tensor:
        hidden = self.agent_gate(self.block(self.reader.present(inputs, at)), inputs, at)
        learned: Tensor = self.out(hidden, inputs.echo(at))
        return learned + inputs.agent(at) @ self.habits

    def loss(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        return _log_loss(self.logits(inputs, at), inputs.kind(at))


class Hindsight(Critic):
    """q(a | o, o*)"""

    def __init__(self, sizes: Sizes, kinds: Kinds, policy: Policy, random: torch.Generator) -> None:
        super().__init__()
        self._policy = (policy,)  # wrapped, so that its weights do not count among these
        self.reader, self.block, self.out = Reader(sizes, random), Block(random), _Logits(kinds, random)
        self.now, self.later, self.now_gate, self.later_gate = (
            Linear(HIDDEN, HIDDEN, random) for _ in range(4)
        )
        self.agent_gate = AgentGate(sizes, random)

    def on(self, device: torch.device) -> Self:
        moved = super().on(device)
        moved._policy[0].to(device)
        return moved

    def start_from(self, other: "Hindsight") -> None:
        """Take over what another has learned to look at, and none of its conclusions."""
        learned = {name: value for name, value in other.state_dict().items() if not name.startswith("out.")}
        self.load_state_dict(learned, strict=False)

    def _logits(self, inputs: Inputs, at: Ints, future: Ints) -> tuple[Tensor, Tensor]:
        now, later = self.reader.present(inputs, at), self.reader.future(inputs, future)
        joint = torch.addcmul(
            self.now(now) + self.later(later), self.now_gate(now), self.later_gate(later), value=0.5
        )
        hidden = self.agent_gate(self.block(hardswish(joint)), inputs, at)
        with torch.no_grad():
            before = self._policy[0].logits(inputs, at)
        return before, before + self.out(hidden, inputs.echo(future))

    def loss(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        return _log_loss(self._logits(inputs, at, future)[1], inputs.kind(at))

    def log_ratio(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        before, after = self._logits(inputs, at, future)
        return _log_loss(before, inputs.kind(at)) - _log_loss(after, inputs.kind(at))
