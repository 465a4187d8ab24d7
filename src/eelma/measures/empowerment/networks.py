"""The paper's networks, an MLP projection, φ and ψ, and their InfoNCE losses (van den Oord et al., 2018).

`infonce.py` estimates empowerment with them, and `lora.py` tunes an encoder under them. Saved estimators hold
their weights, so a change to their layers is a new format.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from eelma import workers
from eelma.encoders.devices import mixed_precision
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import Ints, Singles

_WIDTH, _OUTPUT = 128, 64  # of the hidden layers, and of φ and ψ
_UPDATES_PER_CHECK = 20


@dataclass(frozen=True, slots=True)
class Triples:
    """Rows of an observation, its action and a future observation, as indices into lists of texts."""

    observation: Ints
    action: Ints
    future: Ints
    episode: Ints
    context: Singles | None = None  # [row, number]: whatever else is conditioned on

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: Ints | slice) -> "Triples":
        context = None if self.context is None else self.context[rows]
        texts = self.observation[rows], self.action[rows], self.future[rows]
        return Triples(*texts, self.episode[rows], context)

    def batches(self, size: int, random: np.random.Generator) -> Iterator["Triples"]:
        """Random batches, without end."""
        while True:
            yield self[random.choice(len(self), min(size, len(self)), replace=False)]

    def compact(self) -> tuple[Ints, "Triples"]:
        """The texts that these rows use, and the rows as indices into those. All index one list of texts."""
        used, indices = np.unique(np.r_[self.observation, self.action, self.future], return_inverse=True)
        observation, action, future = np.split(indices, 3)
        return used, Triples(observation, action, future, self.episode, self.context)

    def among(self, vectors: Tensor) -> "Batch":
        used, rows = self.compact()
        return vectors[used], rows


Batch = tuple[Tensor, Triples]  # the vector of each distinct text, and rows that index those


class Heads(nn.Module):
    """From text vectors like `sample`, and a context of so many numbers, to the two InfoNCE losses."""

    centre: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor, seed: int, context: int = 1) -> None:
        super().__init__()
        # The vectors of one log, and of E5 above all, differ little from their mean.
        self.register_buffer("centre", sample.mean(0))
        self.register_buffer("spread", (sample - self.centre).square().mean().sqrt().clamp(min=1e-4))
        generator = torch.Generator().manual_seed(seed)

        def linear(inputs: int, outputs: int, bound: float | None = None) -> nn.Module:
            layer: nn.Module = nn.utils.skip_init(nn.Linear, inputs, outputs)
            bound = bound or inputs**-0.5
            for weights in layer.parameters():  # as PyTorch would, but not from its global generator
                nn.init.uniform_(weights, -bound, bound, generator)
            return layer

        def mlp(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(linear(inputs, _WIDTH), nn.GELU(), linear(_WIDTH, outputs))

        self.projection = nn.Sequential(mlp(sample.shape[1], _WIDTH), nn.LayerNorm(_WIDTH))
        self.phi, self.psi = mlp(_WIDTH, _OUTPUT), mlp(_WIDTH, _OUTPUT)
        self.context = linear(context, _WIDTH, 0.02)
        self.to(sample.device)

    def project(self, vectors: Tensor) -> Tensor:
        projected: Tensor = self.projection((vectors - self.centre) / self.spread)
        return projected

    def conditions(self, observation: Tensor, action: Tensor, context: Singles | None) -> Tensor:
        """[2, row, output]: φ(o) and φ(o, a), from projected texts."""
        if context is not None:  # it is enlarged, so that agents are told apart within a few updates
            observation = observation + self.context(8 * torch.as_tensor(context, device=action.device))
        # What an action does depends on the observation, which an MLP learns far sooner from their product.
        both: Tensor = self.phi(torch.stack([observation, observation + action + observation * action]))
        return both

    def forward(self, vectors: Tensor, rows: Triples) -> Tensor:
        """The sum of the losses for I(o; o*) and I(o, a; o*), in nats, counted from 0 at chance."""
        texts = torch.as_tensor(np.r_[rows.observation, rows.action, rows.future], device=vectors.device)
        with mixed_precision(vectors.device):
            # Unlike that of plain indexing, the gradient of index_select on the CPU is the same in every run.
            observation, action, future = self.project(vectors).index_select(0, texts).chunk(3)
            phi, psi = self.conditions(observation, action, rows.context), self.psi(future)
        episode = torch.as_tensor(rows.episode, device=vectors.device)
        return -log_ratio(phi.float(), psi.float(), episode).mean(-1).sum()

    @torch.no_grad()
    def loss(self, vectors: Tensor, rows: Triples) -> float:
        """The mean loss of many rows, taken in batches in their order."""
        batches = (rows[start : start + HYPER.batch] for start in range(0, len(rows), HYPER.batch))
        return float(sum(self(*batch.among(vectors)) * len(batch) for batch in batches)) / len(rows)


def fit_heads(start: Heads, batches: Iterator[Batch], vectors: Tensor, validation: Triples) -> Heads:
    """Train a copy of the heads on fixed vectors until the validation loss stops falling, and give the best.

    What is checked and kept is a running average of the weights, which has less of the batches' noise.
    """
    heads, average = copy.deepcopy(start), copy.deepcopy(start)
    optimiser = torch.optim.AdamW(heads.parameters(), lr=HYPER.rate, fused=True)
    pairs = list(zip(average.parameters(), heads.parameters(), strict=True))
    best, lowest, last_gain = average, np.inf, 0
    for update, batch in enumerate(islice(batches, HYPER.most_updates), 1):
        optimiser.zero_grad()
        with torch.enable_grad():
            heads(*batch).backward()
        optimiser.step()
        for mean, latest in pairs:
            mean.detach().lerp_(latest.detach(), max(3 / (update + 2), 1 / HYPER.averaged_updates))
        workers.stop_if_abandoned()
        if update >= HYPER.least_updates and update % _UPDATES_PER_CHECK == 0:
            loss = average.loss(vectors, validation)
            if loss < lowest - HYPER.least_gain:
                last_gain = update
            if loss < lowest:
                best, lowest = copy.deepcopy(average), loss
            if update >= HYPER.patience * last_gain:
                break
    return best


def log_ratio(phi: Tensor, psi: Tensor, episode: Tensor) -> Tensor:
    """Each row's estimate of log p(future | condition) / p(future), in nats. The loss is minus its mean.

    `phi` embeds the conditions and `psi` their futures, both [..., n, d]; `episode` is [..., n]. Leading
    dimensions are separate batches, and broadcast. The result, [..., n], is the row's own score less the
    log of its mean exponentiated score over its candidates: its own future, and those of other episodes,
    which alone are independent of it. So a critic's offset cancels row by row, the result is at most the log
    of the number of candidates, and it is 0 for a row that has no rival.
    """
    barred = episode.unsqueeze(-1) == episode.unsqueeze(-2)
    barred.diagonal(dim1=-2, dim2=-1).fill_(False)
    scores = phi @ psi.transpose(-1, -2) - 1e9 * barred
    candidates = episode.shape[-1] - barred.sum(-1)
    return scores.log_softmax(-1).diagonal(dim1=-2, dim2=-1) + candidates.to(scores.dtype).log()
