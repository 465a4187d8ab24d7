"""Training a critic on all folds at once, and stopping when held-out loss says so."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from eelma import workers
from eelma.measures.empowerment.folds import STOPPING, TRAINING, Folds
from eelma.measures.empowerment.lags import Lags
from eelma.measures.empowerment.representation import Inputs
from eelma.stats.clustered import standard_error
from eelma.text.encoders.devices import mixed_precision
from eelma.text.sample import Ints

_RATE, _WARM_UP = 0.01, 20
_DECAY, _MOST_DECAY = 0.15, 5.0
_FIRM_DECAY = 5000  # over the number of steps: a prior that counts for less as there is more data
_AVERAGED = 0.02  # the weights that count are a running average, with this much of each new step
_FIRST_CHECK, _GROWTH = 8, 1.4  # checks come at ever longer intervals
_LEAST_UPDATES = 200  # what matters only in combination shows nothing at first
_PATIENT_UPDATES = 400
_CHECKED_ROWS = 6144
_SETTLED, _SETTLED_SHARE = (
    0.001,
    0.007,
)  # a check that improves less, in nats plus a share of the gain, is idle
_NEARLY_BEST = 0.94
_SIGNIFICANT = 2.0


class Critic(nn.Module, ABC):
    """A model that starts out neutral: before training it adds nothing to what is known without it."""

    @abstractmethod
    def loss(self, inputs: Inputs, at: Ints, future: Ints) -> Tensor:
        """[fold, row]"""

    def on(self, device: torch.device) -> Self:
        """A copy on that device."""
        return copy.deepcopy(self).to(device)


@dataclass(frozen=True)
class Recipe:
    batch: int
    most_updates: int
    sceptical: bool = False  # for a contrast, whose gain is the estimate itself


@dataclass(frozen=True)
class Outcome:
    loss: float  # the lowest, on the steps held out for stopping
    converged: bool
    proven: bool  # whether the gain is more than chance could give


class Draws:
    """Steps of each fold, each with one of its futures."""

    def __init__(self, inputs: Inputs, folds: Folds, positions: Ints, lags: Lags, seed: int) -> None:
        self.inputs, self._lags, self._rng = inputs, lags, np.random.default_rng(seed)
        self._training = folds.split(TRAINING, positions)
        stopping = folds.split(STOPPING, positions)
        self.steps = min(map(len, self._training))
        rows = min(_CHECKED_ROWS, max(map(len, stopping)) * min(len(lags.steps), 8))
        self.stopping = self._with_futures(
            [np.resize(self._rng.permutation(some), rows) for some in stopping]
        )

    def error(self, values: Tensor) -> float:
        """The standard error of a mean over the steps held out for stopping."""
        sample = self.inputs.sample
        return standard_error(
            values.double().numpy().ravel(), sample.cluster[sample.episode[self.stopping[0]]].ravel()
        )

    def training(self, rows: int) -> tuple[Ints, Ints]:
        return self._with_futures([some[self._rng.integers(len(some), size=rows)] for some in self._training])

    def _with_futures(self, positions: list[Ints]) -> tuple[Ints, Ints]:
        at = np.stack(positions)
        return at, self._lags.draw(self.inputs.sample, at, self._rng)

    @torch.no_grad()
    def held_out_loss(self, critic: Critic) -> Tensor:
        parts = zip(
            *(np.array_split(some, max(1, some.shape[1] // 512), 1) for some in self.stopping), strict=True
        )
        return torch.cat([critic.loss(self.inputs, *part) for part in parts], 1).cpu()


def train(critic: Critic, draws: Draws, recipe: Recipe, firm: bool, proven: bool = False) -> Outcome:
    """Train in place. All folds stop together, which pools their evidence on when to stop.

    A contrast keeps the last check that held-out loss cannot tell from the best. Stopping early leaves
    structure unlearned, which lowers both the held-out and the training score, while stopping late moves
    them apart evenly. It stays neutral unless some check gained more than chance could give, or
    it is already `proven` that there is something to find.

    The work is done on the device of the draws. Updates use its mixed precision, and checks do not.
    """
    device = draws.inputs.device
    live, averaged = critic.on(device), critic.on(device)
    weights, averages = list(live.parameters()), list(averaged.parameters())
    decay = float(np.clip(_FIRM_DECAY / draws.steps if firm else 0, _DECAY, _MOST_DECAY))
    optimiser = torch.optim.AdamW(weights, _RATE, betas=(0.9, 0.99), weight_decay=decay, fused=True)
    rows = int(np.clip(draws.steps // 8, 128, recipe.batch))
    neutral = draws.held_out_loss(averaged)
    kept = copy.deepcopy(critic.state_dict())
    best, idle, update, check = 0.0, 0, 0, _FIRST_CHECK
    late = False
    while update < recipe.most_updates and (
        idle < 2 or update < (_PATIENT_UPDATES if late else _LEAST_UPDATES)
    ):
        with torch.enable_grad():
            for _ in range(min(check, recipe.most_updates) - update):
                workers.stop_if_abandoned()
                optimiser.param_groups[0]["lr"] = _RATE * min(1, (update + 1) / _WARM_UP)
                optimiser.zero_grad()
                with mixed_precision(device):
                    loss = live.loss(draws.inputs, *draws.training(rows)).mean(1).sum()
                loss.backward()
                optimiser.step()
                update += 1
                for average, weight in zip(averages, weights, strict=True):
                    average.detach().lerp_(weight.detach(), max(_AVERAGED, 4 / (update + 3)))
        check = round(update * _GROWTH)
        gains = neutral - draws.held_out_loss(averaged)
        gain, error = float(gains.mean()), draws.error(gains)
        idle = 0 if gain > best + _SETTLED + _SETTLED_SHARE * best else idle + 1
        best = max(best, gain)
        proven |= gain > _SIGNIFICANT * error
        late = recipe.sceptical and proven and gain > max(0, min(_NEARLY_BEST * best, best - error))
        if late or (proven and update <= _FIRST_CHECK) or (gain == best and not recipe.sceptical):
            kept = {name: value.cpu().clone() for name, value in averaged.state_dict().items()}
    critic.load_state_dict(kept)
    return Outcome(float(neutral.mean()) - (best if proven or not recipe.sceptical else 0), idle > 0, proven)
