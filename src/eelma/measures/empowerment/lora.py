"""Tuning a pretrained encoder with LoRA under the paper's two InfoNCE losses.

It is tuned anew for each fold, so that held-out steps are held out from the encoder too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eelma import progress, workers
from eelma.encoders.adapted import AdaptedEncoder
from eelma.encoders.pretrained import PretrainedEncoder
from eelma.errors import EelmaError
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.networks import Heads, Triples, fit_heads
from eelma.measures.empowerment.sample import TRAINING, VALIDATION, Lags, Sample
from eelma.measures.settings import Settings
from eelma.stats.arrays import Arrays, Ints

_LEAST_UPDATES_PER_CHECK = 10


@dataclass(frozen=True, slots=True)
class Tuned:
    """A tuned encoder. The losses are in nats, from 0 at chance, and lower is better."""

    _encoder: AdaptedEncoder = field(repr=False)
    loss_before: float  # the best validation loss of the heads on the frozen encoder
    loss_after: float  # the same once tuned; if no update helped, it is equal and the encoder is unchanged

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Vectors of the same form as the base encoder's. The heads serve only to train it."""
        return self._encoder.encode(texts)

    def arrays(self) -> Arrays:
        """All that `restore` needs apart from the base encoder."""
        weights = {name: tensor.numpy() for name, tensor in self._encoder.tensors().items()}
        return {"losses": np.array([self.loss_before, self.loss_after]), **weights}


def restore(encoder: PretrainedEncoder, arrays: Arrays) -> Tuned:
    """The `Tuned` whose arrays these are. `encoder` must have the revision that it was tuned from."""
    adapted = AdaptedEncoder(encoder.network)
    adapted.load({name: torch.tensor(array) for name, array in arrays.items() if "lora_" in name})
    return Tuned(adapted, *arrays["losses"].tolist())


def tune(
    encoder: PretrainedEncoder,
    observations: Sequence[str],
    actions: Sequence[str],
    train: Triples,
    validation: Triples,
    *,
    seed: int,
    updates: int,
) -> Tuned:
    """Train LoRA weights for `updates` batches, and keep those with the lowest validation loss.

    The loss to beat is that of the same heads fitted on the frozen encoder. Tuning starts the heads afresh,
    because fitted ones have learned the wording of the training rows and pass on little else.
    """
    if min(len(np.unique(rows.episode)) for rows in (train, validation)) < 2:
        raise EelmaError(
            "LoRA tuning needs at least 2 episodes to train on and 2 to validate on. "
            "Add episodes, or leave the encoder untuned."
        )
    random = np.random.default_rng(seed)
    seed = int(random.integers(2**63))
    adapted = AdaptedEncoder(encoder.network, seed)
    texts = [*observations, *actions]
    train, validation = (replace(r, action=r.action + len(observations)) for r in (train, validation))
    validation = validation[random.permutation(len(validation))[: HYPER.validation_rows]]
    checked, checked_rows = validation.compact()

    def on_device(vectors: NDArray[np.float32]) -> Tensor:
        return torch.from_numpy(vectors).to(encoder.device)

    frozen = on_device(encoder.encode(texts))
    with progress.task("Tuning the encoder", updates) as advance, torch.enable_grad():
        heads = Heads(frozen[train.compact()[0]], seed)
        batches = (rows.among(frozen) for rows in train.batches(HYPER.lora_batch, random))
        before = lowest = fit_heads(heads, batches, frozen, validation).loss(frozen, validation)
        best = adapted.tensors()
        lora = list(adapted.parameters.values())
        optimiser = torch.optim.AdamW(
            [{"params": lora, "lr": HYPER.lora_rate}, {"params": heads.parameters(), "lr": HYPER.rate}]
        )
        interval = max(_LEAST_UPDATES_PER_CHECK, math.ceil(updates / HYPER.most_checks))
        for update, batch in zip(
            range(1, updates + 1), train.batches(HYPER.lora_batch, random), strict=False
        ):
            used, rows = batch.compact()
            optimiser.zero_grad()
            heads(adapted.differentiable([texts[i] for i in used]), rows).backward()
            torch.nn.utils.clip_grad_norm_(lora, 1.0)
            optimiser.step()
            if update % interval == 0 or update == updates:
                loss = heads.loss(on_device(adapted.encode([texts[i] for i in checked])), checked_rows)
                if loss < lowest:
                    best, lowest = adapted.tensors(), loss
            advance(1)
    optimiser.zero_grad()
    adapted.load(best)
    return Tuned(adapted, before, lowest)


def tune_folds(
    encoder: PretrainedEncoder, settings: Settings, sample: Sample, slices: Ints, rng: np.random.Generator
) -> list[Tuned]:
    lags = Lags.geometric(settings.gamma)

    def triples(positions: Ints) -> Triples:
        at = np.tile(positions, min(HYPER.futures_per_step, len(lags.steps)))
        future = sample.observation[lags.draw(sample, at, rng)]
        return Triples(sample.observation[at], sample.action[at], future, sample.episode[at])

    scored = sample.scored
    splits = zip(TRAINING[:, slices[scored]], VALIDATION[:, slices[scored]], strict=True)
    pieces = (
        (triples(scored[training]), triples(scored[stopping]), int(rng.integers(2**62)))
        for training, stopping in splits
    )
    shared = encoder, sample.observations, sample.actions, settings.lora_updates
    tuned = workers.spread(_tuned, shared, pieces, gpu=encoder.device.type == "cuda")
    return [restore(encoder, arrays) for arrays in tuned]


def _tuned(
    shared: tuple[PretrainedEncoder, list[str], list[str], int], piece: tuple[Triples, Triples, int]
) -> Arrays:
    (encoder, observations, actions, updates), (training, stopping, seed) = shared, piece
    return tune(encoder, observations, actions, training, stopping, seed=seed, updates=updates).arrays()
