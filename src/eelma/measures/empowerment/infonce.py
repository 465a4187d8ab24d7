"""EELMA, the paper's estimator (Song, Gore and Kleiman-Weiner, arXiv 2509.22504).

    E = I(a ; o* | o) = I(o, a ; o*) − I(o ; o*)

1. Draw triples of an observation o, its action a, and the observation o* a geometric number of steps later.
2. Embed each text with a pretrained encoder, which `lora.py` may tune first, and project it with an MLP.
3. Train φ(o), φ(o, a) and ψ(o*) together under two InfoNCE objectives, one for each term. Each has to pick a
   row's own future from among those of other episodes. The networks and objectives are in `networks.py`.
4. At the optimum, φ(x)·ψ(o*) is log p(o* | x) / p(o*), but for an offset that depends on x. Take that off.
5. The difference of the two log-ratios is log p(o* | o, a) / p(o* | o). Its mean over a step's futures is the
   step's influence, and its means over an action, a state and an agent are their empowerment.

docs/empowerment.md lists where this departs from the paper, and why.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor

from eelma import progress, workers
from eelma.encoders.devices import choose_device, one_core
from eelma.measures.empowerment.critics import Fold, Shared
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.networks import Batch, Heads, Triples, fit_heads
from eelma.measures.empowerment.sample import TRAINING, VALIDATION, Lags
from eelma.stats.arrays import Arrays, Floats, Ints, Singles, distinct, numbered, pieces, under

_ROWS = 2048  # whose scores of all rivals are held at a time


@dataclass(frozen=True)
class Embedded:
    """A sample as one fold's networks read it."""

    shared: Shared
    vectors: Singles  # of the observations, then of the actions, each kind in columns of its own
    contexts: Singles | None  # for each situation: its goal and history, if they are conditioned on

    @classmethod
    def of(cls, fold: Fold) -> Self:
        vectors = block_diag(fold.vectors["observation"], fold.vectors["action"]).astype(np.float32)
        return cls(fold.shared, vectors, fold.vectors.get("context"))

    def triples(self, at: Ints, future: Ints) -> Triples:
        """Of these positions and their futures. The agent is conditioned on too, since all share one fit."""
        shared, sample = self.shared, self.shared.sample
        context = shared.mixtures[shared.agent[at]]
        if self.contexts is not None:
            context = np.hstack([context, self.contexts[shared.situation[at]]], dtype=np.float32)
        action = len(sample.observations) + sample.action[at]
        return Triples(
            sample.observation[at], action, sample.observation[future], sample.episode[at], context
        )

    def drawn(self, steps: Ints, lags: Lags, size: int, rng: np.random.Generator) -> Triples:
        """Step 1: so many of these steps, with as few repeats as may be, and a future for each."""
        at = np.resize(rng.choice(steps, min(size, len(steps)), replace=False), size)
        return self.triples(at, lags.draw(self.shared.sample, at, rng))

    def blur(self) -> Singles:
        """For each text, the deviation of the noise that keeps it from being learned by heart.

        Noise acts as a prior (Bishop, 1995), so its variance falls as more tasks hold the text, and as the
        sample grows.
        """
        sample = self.shared.sample
        text = np.r_[sample.observation, len(sample.observations) + sample.action[sample.scored]]
        first, _ = distinct(numbered(text, np.r_[sample.cluster[sample.episode], sample.row_cluster]))
        tasks = np.bincount(text[first], minlength=len(self.vectors)).clip(1)
        share = min(1, HYPER.blurred_tasks / len(np.unique(sample.cluster)))
        return np.asarray(np.sqrt(share / tasks), np.float32)

    def heads(self, seed: int) -> Heads:
        sample, extra = self.shared.sample, 0 if self.contexts is None else self.contexts.shape[1]
        some = sample.observation[:: len(sample.observation) // _ROWS + 1]
        return Heads(torch.from_numpy(self.vectors[some]), seed, self.shared.mixtures.shape[1] + extra)


def train(
    folds: Sequence[Fold],
    slices: Ints,
    gamma: float,
    lags: Sequence[int | None],
    device: str,
    rng: np.random.Generator,
) -> None:
    """Give each fold its networks for each lag, where None is the geometric one. `slices` is by position."""
    scored, place = folds[0].shared.sample.scored, choose_device(device)
    roles = zip(folds, TRAINING[:, slices[scored]], VALIDATION[:, slices[scored]], strict=True)
    work = ((Embedded.of(fold), scored[own], scored[held], rng.spawn(1)[0]) for fold, own, held in roles)
    with one_core(), progress.task("Training the networks", len(folds)) as advance:
        found = workers.spread(_trained, (gamma, lags, place), work, threads=True, gpu=place.type == "cuda")
        for fold, arrays in zip(folds, found, strict=True):
            fold.arrays |= arrays
            advance(1)


def _trained(
    shared: tuple[float, Sequence[int | None], torch.device],
    piece: tuple[Embedded, Ints, Ints, np.random.Generator],
) -> Arrays:
    """Steps 2 and 3, in one fold. The networks for each further lag start from those of the one before."""
    (gamma, lags, device), (embedded, training, validation, rng) = shared, piece
    vectors = torch.from_numpy(embedded.vectors).to(device)
    heads, arrays = embedded.heads(int(rng.integers(2**63))).to(device), dict[str, Singles]()
    blur = float(heads.spread) * embedded.blur()

    def batches(ahead: Lags) -> Iterator[Batch]:
        while True:
            used, rows = embedded.drawn(training, ahead, HYPER.batch, rng).compact()
            noise = blur[used, None] * rng.standard_normal((len(used), vectors.shape[1]), np.float32)
            yield vectors[used] + torch.from_numpy(noise).to(device), rows

    for lag in lags:
        ahead = Lags.of(gamma, lag)
        some = islice(batches(ahead), None if lag is None else HYPER.further_updates)
        heads = fit_heads(heads, some, vectors, embedded.drawn(validation, ahead, HYPER.checked_rows, rng))
        # Evenly spaced among the sorted futures of all steps, so that each text has nearly its true share.
        futures = np.sort(
            embedded.shared.sample.observation[ahead.draw(embedded.shared.sample, training, rng)]
        )
        rivals = futures[np.linspace(0, len(futures) - 1, HYPER.rivals).astype(int)]
        rivals, counts = np.unique(rivals, return_counts=True)
        found = heads.state_dict() | {
            "rivals": heads.psi(heads.project(vectors[rivals])).detach(),
            "shares": torch.tensor(counts / counts.sum()).float(),
            "batch": torch.tensor([HYPER.batch]),
        }
        arrays |= {f"infonce{lag or ''}.{name}": value.cpu().numpy() for name, value in found.items()}
    return arrays


@torch.no_grad()
def log_ratios(fold: Fold, lag: int | None, at: Ints, future: Ints) -> Singles:
    """Step 4. [2, pair]: log p(o* | o) / p(o*) and log p(o* | o, a) / p(o*), in nats.

    The offset of a row is the log of its mean exponentiated score over futures from the fold's training
    episodes. These rivals are saved, so a step's value never depends on what else is scored with it.
    """
    weights = {
        name: torch.tensor(value) for name, value in under(f"infonce{lag or ''}.", fold.arrays).items()
    }
    rivals, shares, batch = map(weights.pop, ("rivals", "shares", "batch"))
    embedded, shared = Embedded.of(fold), fold.shared
    heads = embedded.heads(0)
    heads.load_state_dict(weights)
    projected = heads.project(torch.from_numpy(embedded.vectors))
    first, move = distinct(numbered(shared.agent[at], shared.situation[at], shared.sample.action[at]))
    rows = embedded.triples(at[first], future[first])
    phi = heads.conditions(projected[rows.observation], projected[rows.action], rows.context)
    psi: Tensor = heads.psi(projected)
    offsets = torch.cat([(some @ rivals.T + shares.log()).logsumexp(-1) for some in phi.split(_ROWS, 1)], 1)
    pairs = pieces(np.c_[move, shared.sample.observation[future]], 8 * _ROWS)
    scores = torch.cat([(phi[:, some[:, 0]] * psi[some[:, 1]]).sum(-1) for some in pairs], 1)
    # A batch has one true future among so many, and so teaches nothing about any larger ratio.
    return np.asarray((scores - offsets[:, move]).clamp(max=batch.log()).numpy())


def log_ratio(fold: Fold, lag: int | None, at: Ints, future: Ints) -> Singles:
    """Step 5: log p(o* | o, a) / p(o* | o), in nats."""
    without, with_action = log_ratios(fold, lag, at, future)
    return np.asarray(with_action - without)


def foretold(fold: Fold, at: Ints, gamma: float, rng: np.random.Generator) -> float:
    """I(o; o*) in bits, at some held-out positions. It takes up so much of the ceiling."""
    future = Lags.geometric(gamma).draw(fold.shared.sample, at, rng)
    return float(log_ratios(fold, None, at, future)[0].mean() / np.log(2))


def shortfall(folds: Sequence[Fold], gamma: float, rng: np.random.Generator) -> Floats:
    """[fold, scored step]: the bits that the contrast over actions finds and the networks do not.

    A difference of two lower bounds is no bound, and the networks cannot tell what they have yet to learn.
    So the interval allows for this.
    """
    sample = folds[0].shared.sample
    pairs = sample.scored, Lags.geometric(gamma).draw(sample, sample.scored, rng)
    nats = [fold.log_ratio(None, *pairs, "actions") - log_ratio(fold, None, *pairs) for fold in folds]
    return np.asarray(np.array(nats) / np.log(2))
