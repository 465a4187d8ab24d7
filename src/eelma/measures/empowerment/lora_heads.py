"""The paper's heads, which give LoRA tuning its loss: an MLP projection, φ and ψ."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from eelma.measures.empowerment.infonce import log_ratio

RATE = 1e-3

_BATCH = 64
_WIDTH, _OUTPUT = 128, 32
_MOST_UPDATES, _UPDATES_PER_CHECK, _PATIENCE = 2000, 10, 10

Indices = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Triples:
    """Rows of an observation, its action and a future observation, as indices into lists of texts."""

    observation: Indices
    action: Indices
    future: Indices
    episode: Indices

    def __post_init__(self) -> None:
        if not len(self.observation) == len(self.action) == len(self.future) == len(self.episode):
            raise ValueError("The four arrays of Triples must have the same length.")

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: Indices | slice) -> "Triples":
        return Triples(self.observation[rows], self.action[rows], self.future[rows], self.episode[rows])

    def batches(self, random: np.random.Generator) -> Iterator["Triples"]:
        """Random batches, without end."""
        while True:
            yield self[random.choice(len(self), min(_BATCH, len(self)), replace=False)]

    def compact(self) -> tuple[Indices, "Triples"]:
        """The texts that these rows use, and the rows as indices into those. All index one list of texts."""
        used, indices = np.unique(np.r_[self.observation, self.action, self.future], return_inverse=True)
        observation, action, future = np.split(indices, 3)
        return used, Triples(observation, action, future, self.episode)


def _mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, outputs))


class Heads(nn.Module):
    """From text vectors like `sample` to the two InfoNCE losses."""

    centre: Tensor

    def __init__(self, sample: Tensor, seed: int) -> None:
        super().__init__()
        # The vectors of one log, and of E5 above all, differ little from their mean.
        self.register_buffer("centre", sample.mean(0))
        self.spread = max(float((sample - self.centre).square().mean().sqrt()), 1e-4)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.projection = nn.Sequential(_mlp(sample.shape[1], _WIDTH), nn.LayerNorm(_WIDTH))
            self.phi = _mlp(2 * _WIDTH, _OUTPUT)
            self.psi = _mlp(_WIDTH, _OUTPUT)
        self.to(sample.device)

    def forward(self, vectors: Tensor, rows: Triples) -> Tensor:
        """The sum of the losses for I(o; o*) and I(o, a; o*), in nats, counted from 0 at chance."""

        def tensor(indices: Indices) -> Tensor:
            return torch.as_tensor(indices, device=vectors.device)

        # Unlike that of plain indexing, the gradient of index_select on the CPU is the same in every run.
        chosen = vectors.index_select(0, tensor(np.r_[rows.observation, rows.action, rows.future]))
        observation, action, future = self.projection((chosen - self.centre) / self.spread).chunk(3)
        conditions = [torch.cat([observation, given], -1) for given in (torch.zeros_like(action), action)]
        ratios = log_ratio(self.phi(torch.stack(conditions)), self.psi(future), tensor(rows.episode))
        return -ratios.mean(-1).sum()

    @torch.no_grad()
    def loss(self, vectors: Tensor, rows: Triples) -> float:
        """The mean loss of many rows, taken in batches in their order."""
        batches = (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
        return sum(float(self(vectors, batch)) * len(batch) for batch in batches) / len(rows)


def fit_heads(vectors: Tensor, train: Triples, validation: Triples, seed: int) -> Heads:
    """Train heads on fixed vectors until the validation loss stops falling, and return the best."""
    heads = Heads(vectors[train.compact()[0]], seed)
    optimiser = torch.optim.AdamW(heads.parameters(), lr=RATE)
    best, lowest, best_update = copy.deepcopy(heads), heads.loss(vectors, validation), 0
    for update, batch in enumerate(train.batches(np.random.default_rng(seed)), 1):
        optimiser.zero_grad()
        heads(vectors, batch).backward()
        optimiser.step()
        if update % _UPDATES_PER_CHECK == 0 and (loss := heads.loss(vectors, validation)) < lowest:
            best, lowest, best_update = copy.deepcopy(heads), loss, update
        if update == min(_MOST_UPDATES, best_update + _PATIENCE * _UPDATES_PER_CHECK):
            break
    return best
