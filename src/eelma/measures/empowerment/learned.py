"""The learned estimators: fitting a model to a sample by cross-fitting, and measuring with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from eelma import progress, workers
from eelma.measures.empowerment import large
from eelma.measures.empowerment.action_contrast import Hindsight, Policy
from eelma.measures.empowerment.base import Measurement, Question, Scores, Values
from eelma.measures.empowerment.blindness import blind_spots
from eelma.measures.empowerment.columns import Columns
from eelma.measures.empowerment.expectation import Expectation
from eelma.measures.empowerment.folds import Folds
from eelma.measures.empowerment.future_contrast import RIVALS, Futures
from eelma.measures.empowerment.lags import Lags
from eelma.measures.empowerment.layers import Sizes
from eelma.measures.empowerment.model import Contrast, Model, cross_fitted, in_passes, influence
from eelma.measures.empowerment.representation import Inputs, Representation, encode
from eelma.measures.empowerment.threads import one_thread
from eelma.measures.empowerment.training import Critic, Draws, Outcome, Recipe, train
from eelma.text.encoders.base import Encoder
from eelma.text.sample import Ints, Sample

Encoders = Callable[[Sample, Folds, np.random.Generator], Sequence[Encoder]]

_POLICY = Recipe(batch=256, most_updates=1300)
_NEXT_STEP = Recipe(batch=256, most_updates=450, sceptical=True)
_HINDSIGHT = Recipe(batch=512, most_updates=1700, sceptical=True)
_FUTURES = Recipe(batch=128, most_updates=2500)
_EXPECTATION = Recipe(batch=512, most_updates=350)
_FAINT_STEPS = 1500  # with fewer, a faint result is no estimate, and the answer is that the data cannot tell
_FEW_TEXTS = 128  # with no more distinct observations, wording cannot hide the state
_WORTH_CONTENT = 0.05  # nats by which the content of varied text must lower held-out loss to be kept


@dataclass(frozen=True)
class Fitted:
    """A model, with the part of a sample that it learned from: the whole, unless the sample is large."""

    model: Model
    measurement: Measurement
    inputs: Inputs
    folds: Folds
    chosen: NDArray[np.bool_]  # for each episode of the sample

    def measure(self, sample: Sample) -> Measurement:
        """Of the whole sample."""
        return large.extended(self.model, self.measurement, self.folds, sample, self.chosen)


@dataclass(frozen=True)
class Learned:
    method: str
    encoders: Encoders
    device: torch.device  # where the critics train. They always score on the CPU

    def measure(self, sample: Sample, question: Question, rng: np.random.Generator) -> Measurement:
        return self.fit(sample, question, rng).measure(sample)

    def fit(self, sample: Sample, question: Question, rng: np.random.Generator) -> Fitted:
        chosen = large.to_learn_from(sample, rng)
        sample = sample.select(chosen)
        folds = Folds.deal(sample, rng)
        encoders = self.encoders(sample, folds, rng)
        encoded = encode(sample, question, encoders)
        agents = np.eye(sample.agent.max() + 1, dtype=np.float32)
        further = sorted({*question.lags} - {1})

        def begun(seen_by: Columns | None) -> _Bench:
            representation = Representation.fit(sample, encoded, folds, rng, seen_by)
            inputs = representation.inputs(sample, question, encoded, agents)
            return _best_bench(representation, inputs, folds, int(rng.integers(2**62)), self.device)

        with progress.task("Fitting", 4 + len(further)) as advance, one_thread():
            bench = begun(None)
            if not bench.found and (lines := Columns.of_common_lines(encoded[0][0], sample.observation)):
                bench = again if (again := begun(lines)).found else bench
            advance(1)
            reuse = self.method == "actions"
            by_lag = {1: bench.next_step if reuse else bench.contrast(self.method, Lags.fixed(1))[0]}
            curve = {1: bench.scores(by_lag[1], Lags.fixed(1))}
            advance(1)
            horizon = Lags.geometric(question.gamma)
            contrast, outcome = bench.contrast(self.method, horizon, bench.horizon_is_proven)
            scores = bench.scores(contrast, horizon)
            advance(1)
            expectation = bench.expectation(scores, curve[1])
            for lag in further:  # last, so that their random draws change no other value
                by_lag[lag] = bench.contrast(self.method, Lags.fixed(lag))[0]
                curve[lag] = bench.scores(by_lag[lag], Lags.fixed(lag))
                advance(1)
            asked = {lag: by_lag[lag] for lag in question.lags}
            model = Model(
                question, encoders, bench.representation, bench.policy, contrast, asked, expectation
            )
            empowerment, gain = model.options(bench.inputs)
            blind = blind_spots(sample, scores, curve[1], bench.surprise(), _varied(sample), bench.firm)
        measurement = Measurement(
            scores,
            empowerment,
            gain,
            by_lag={lag: curve[lag] for lag in question.lags},
            converged=outcome.converged and (bench.policy_outcome.converged or self.method == "futures"),
            ceiling=model.ceiling,
            capped=model.capped,
            blind=blind,
            open_ended=bench.firm,
        )
        return Fitted(model, measurement, bench.inputs, folds, chosen)


class _Bench:
    """Trains critics on one view of the observations. It begins with the policy and the next step."""

    def __init__(
        self,
        folds: Folds,
        seed: int,
        device: torch.device,
        representation: Representation,
        inputs: Inputs,
        firm: bool,
    ) -> None:
        self.representation, self.inputs, self._folds, self._seed = representation, inputs, folds, seed
        self.firm, self._on_device = firm, inputs.on(device)
        self._random = torch.Generator().manual_seed(seed)
        self._sizes = Sizes.of(representation, inputs.question.history, inputs.agents.shape[1])
        self.policy = Policy(self._sizes, representation.kinds, self._random)
        self.policy.count_habits(inputs, folds)
        self.policy_outcome = self._train(self.policy, Lags.fixed(1), _POLICY)
        self.next_step = Hindsight(self._sizes, representation.kinds, self.policy, self._random)
        outcome = self._train(self.next_step, Lags.fixed(1), _NEXT_STEP)
        self.loss = self.policy_outcome.loss + outcome.loss
        self.found = outcome.proven
        # The next step is a part of the future, so what shows there is in the future too, however faintly.
        self.horizon_is_proven = outcome.proven and len(inputs.sample.scored) >= _FAINT_STEPS

    def contrast(self, method: str, lags: Lags, proven: bool = False) -> tuple[Contrast, Outcome]:
        if method == "actions":
            hindsight = Hindsight(self._sizes, self.representation.kinds, self.policy, self._random)
            hindsight.start_from(self.next_step)
            return hindsight, self._train(hindsight, lags, _HINDSIGHT, proven)
        futures = Futures(self._sizes, self._random)
        futures.rivals.copy_(self.inputs.observation(self._draws(lags).training(RIVALS)[1]))
        return futures, self._train(futures, lags, _FUTURES)

    def scores(self, contrast: Contrast, lags: Lags) -> Scores:
        return cross_fitted(influence(contrast, self.inputs, lags), self._folds, self.inputs.sample.scored)

    def surprise(self) -> Values:
        """The held-out bits of each scored step's action, given its situation alone."""
        scored = self.inputs.sample.scored
        nats = in_passes(lambda at: self.policy.loss(self.inputs, at, at), scored)
        return cross_fitted(nats / np.log(2), self._folds, scored).low

    def expectation(self, horizon: Scores, next_step: Scores) -> Expectation:
        expectation = Expectation(self._sizes, self._random)
        expectation.aim(self.inputs.sample, horizon.value, next_step.value)
        train(
            expectation,
            self._draws(Lags.fixed(1), np.arange(len(self.inputs.sample.action))),
            _EXPECTATION,
            self.firm,
        )
        return expectation

    def _train(self, critic: Critic, lags: Lags, recipe: Recipe, proven: bool = False) -> Outcome:
        return train(critic, self._draws(lags), recipe, self.firm, proven)

    def _draws(self, lags: Lags, positions: Ints | None = None) -> Draws:
        positions = self.inputs.sample.scored if positions is None else positions
        return Draws(self._on_device, self._folds, positions, lags, self._seed)


def _varied(sample: Sample) -> bool:
    return len(np.unique(sample.observation)) > _FEW_TEXTS


def _best_bench(
    representation: Representation, inputs: Inputs, folds: Folds, seed: int, device: torch.device
) -> _Bench:
    """Choose by held-out loss whether observations are read in the linked view alone.

    That suits a few states in many wordings: given the wording too, a contrast learns it by heart before it
    has learned the states, and runs low. Open-ended text needs its content, and a firm hand against that.
    """
    bench = partial(_Bench, folds, seed, device)
    varied, linked = _varied(inputs.sample), representation.projections[0].linked
    whole = representation, inputs, varied
    if not varied and not 0 < 2 * linked < len(inputs.sample.observations):  # there is little to leave out
        return bench(*whole)
    if linked:
        inputs = replace(inputs, observations=inputs.observations[..., :linked].contiguous())
        representation = representation.without_content()
    each = workers.in_threads if device.type == "cpu" else map  # MPS is not safe from two threads
    broad, close = each(lambda how: bench(*how), [whole, (representation, inputs, False)])
    return broad if broad.loss < close.loss - (_WORTH_CONTENT if varied else 0) else close
