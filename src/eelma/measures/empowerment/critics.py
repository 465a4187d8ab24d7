"""The critics, as they score. Saved estimators depend on this file: a change is a new format.

A critic is a classifier that corrects given chances by adding logits, one term after another. The policy
q(a | o) corrects an agent's frequencies by the observation. The contrast q(a | o, o*) corrects the policy by
the future, so the log-ratio of the two is the estimate. With `--method futures` the roles are swapped:
q(o* | o, a) corrects q(o* | o) by the action.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import cycle, repeat
from math import prod
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import scipy.linalg  # noqa: F401  # its thread pool must be loaded before the pools are listed
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import ThreadpoolController

from eelma import progress, workers
from eelma.encoders import Encoder, Vectors
from eelma.encoders.lexical import LexicalEncoder
from eelma.encoders.tokens import Lines
from eelma.measures.empowerment import drift
from eelma.measures.empowerment.codebook import nearest, words_held
from eelma.measures.empowerment.cohort import Rules
from eelma.measures.empowerment.features import Columns, Matrix, Worded, projected
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.logistic import Each, Product, Slope, Term, chances_of
from eelma.measures.empowerment.sample import FOLDS, Lags, Sample, fixed_lags
from eelma.measures.settings import Settings
from eelma.stats.arrays import Arrays, Floats, Ints, Singles, distinct, members, numbered, pieces, under

TEXTS = ("observation", "action", "goal")
_ONE = np.ones((1, 1), np.float32)

ROWS_AT_ONCE = 2048  # of regressors, which are wide
_STEPS, _ROWS = 16_000, 100_000  # steps in a batch, and pairs of a step and a future in one pass
# A larger log-ratio comes from a text unlike any that the critic has seen, and not from evidence.
_MOST_BITS = 9

# [encoder][observations, actions, goals]; one encoder, or one for each fold
Encoded = Sequence[Sequence[Vectors | Worded]]


class Critics(Protocol):
    """One fold's critics, applied to one sample. `at` and `future` are positions in it."""

    observations: Singles  # [text, direction]

    @property
    def kinds(self) -> Ints:
        """For each action."""

    def policy(self, at: Ints) -> NDArray[Any]:
        """[row, kind]: log q(a | o)."""

    def log_ratio(self, lag: int | None, at: Ints, future: Ints) -> NDArray[Any]:
        """In nats, by the contrast for a fixed lag or, for None, for the geometric one."""

    def expected(self, at: Ints) -> NDArray[Any]:
        """[row, 2]: the influence to expect at the geometric lag, and at the next step."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Named arrays and plain JSON."""

    settings: Settings
    rules: Rules
    encoders: Sequence[Encoder]  # one, or one for each fold
    description: Mapping[str, Any]
    arrays: Arrays

    def critics(self, sample: Sample, encoded: Encoded, agents: Floats) -> Sequence[Critics]:
        """For each fold. `agents` is [agent of the sample, agent that was fitted]: the weight of each."""
        weights = self.description.get("vector_weights")
        columns = [
            Columns(self.arrays[f"{name}.features"].view(np.uint64), *own)
            for name, *own in zip(TEXTS, self.description["longest"], weights or repeat(0), strict=False)
        ]
        encoded = with_words(sample, encoded) if weights else encoded
        shared = Shared(sample, self.settings, self.rules, self.description["words"], agents)
        by_fold = zip(range(FOLDS), cycle(matrices(columns, encoded)))
        return [Fold(shared, own, under(f"fold{fold}.", self.arrays)) for fold, own in by_fold]


def matrices(columns: Sequence[Columns], encoded: Encoded) -> list[list[Matrix]]:
    return [[own.matrix(v) for own, v in zip(columns, vectors, strict=True)] for vectors in encoded]


class Shared:
    """What the folds have in common. A *situation* is all that is conditioned on, but for the agent."""

    def __init__(
        self, sample: Sample, settings: Settings, rules: Rules, words: list[str], agents: Floats
    ) -> None:
        self.sample, self.method, self.words, self._rules = sample, settings.method, words, rules
        mixtures, which = np.unique(agents[::-1], axis=0, return_inverse=True)
        self.mixtures = mixtures[::-1].astype(np.float32)  # [distinct agent, agent that was fitted]
        self.agent = (len(mixtures) - 1 - which.ravel()[::-1])[sample.agent[sample.episode]]  # by position
        context = [("goal", sample.goal[sample.episode])] if settings.goal else []
        for back in range(1, settings.history + 1):
            context += [(name, sample.earlier(getattr(sample, name), back)) for name in TEXTS[:2]]
        texts = numbered(sample.observation, *(text for _, text in context))
        first, self.situation = distinct(texts)
        self.observation, self.context = sample.observation[first], [(n, t[first]) for n, t in context]
        self.first, self.case = distinct(numbered(self.agent, self.situation))  # a situation of one agent

    @cached_property
    def held(self) -> dict[str, sparse.csr_array]:
        texts = self.sample.lines | {"command": Lines(list(map(self._rules.tool, self.sample.actions)))}
        return {name: words_held(lines, self.words) for name, lines in texts.items()}


class Rows(NamedTuple):
    """What a classifier reads. It is `given` one thing, and learns what being `told` another adds."""

    name: str
    labels: str  # the kind of text whose class it predicts
    agent: Ints
    given: tuple[str, Ints] | None  # a kind of item, and the item of each row
    told: tuple[str, Ints]


class Fold:
    """One fold's critics on one sample. A fit fills in `arrays` as it goes; a saved model has them all."""

    def __init__(self, shared: Shared, matrices: Sequence[Matrix], arrays: dict[str, NDArray[Any]]) -> None:
        self.shared, self.arrays, self._classes = shared, arrays, dict[str, Ints]()
        self.vectors: dict[str, Singles] = {}
        self._overlaps: dict[tuple[str, str], Singles] = {}
        short = {}
        for name, matrix in zip(TEXTS, matrices, strict=False):
            canonical = int(arrays[f"{name}.canonical"].item())
            vectors = projected(matrix, arrays[f"{name}.weights"], arrays[f"{name}.offset"], canonical)
            vectors[:, canonical:] *= arrays[f"{name}.pca_weight"]
            width = min(32, 128 // max(len(shared.context), 1))
            short[name] = np.hstack([vectors[:, :canonical][:, :width], vectors[:, canonical:][:, :width]])
            self.vectors[name] = vectors
        self.observations = self.vectors["observation"]
        if "action.commands" in arrays:
            self.add_commands()
        self.vectors["situation"] = self.observations
        if shared.context:  # steps before the first are zeros
            parts = [short[name][text] * (text[:, None] >= 0) for name, text in shared.context]
            self.vectors["context"] = np.hstack(parts) / len(parts) ** 0.5
            self.vectors["situation"] = np.hstack(
                [self.observations[shared.observation], self.vectors["context"]]
            )

    def add_commands(self) -> None:
        """Lengthen each action's vector by one entry for each of some tools."""
        commands = self.shared.held["command"][:, self.arrays["action.commands"]].toarray()
        self.vectors["action"] = np.hstack(
            [self.vectors["action"], commands * self.arrays["action.command_weights"]]
        )

    def classes(self, name: str) -> Ints:
        """The class of each item of this kind."""
        if name not in self._classes:
            self._classes[name] = nearest(self.arrays[f"{name}.centres"], self.vectors[name])
        return self._classes[name]

    @property
    def kinds(self) -> Ints:
        return self.classes("action")

    def prior_rows(self, name: str, labels: str, at: Ints) -> Rows:
        shared = self.shared
        context = ("context", shared.situation[at]) if shared.context else None
        return Rows(name, labels, shared.agent[at], context, ("observation", shared.sample.observation[at]))

    def contrast_rows(self, name: str, labels: str, at: Ints, future: Ints) -> Rows:
        shared, sample = self.shared, self.shared.sample
        told = (
            ("observation", sample.observation[future])
            if labels == "action"
            else ("action", sample.action[at])
        )
        situation = shared.situation if shared.context else sample.observation
        return Rows(name, labels, shared.agent[at], ("situation", situation[at]), told)

    def terms(self, rows: Rows, logits: Singles) -> Iterator[tuple[str, Term]]:
        """A classifier's terms, the most general first. The caller adds each to `logits` before the next."""
        (told, item), classes = rows.told, self.arrays[f"{rows.labels}.kernel"]
        # "The action names something on this page" is learned once, and not anew for each name.
        overlap = self._overlap(told, rows.labels)
        yield "overlap", Slope(item, overlap, 8 * _ONE, np.zeros(len(overlap), np.int64))
        yield "linear", Product(item, _ONE, self.vectors[told], classes)
        if rows.given and rows.given[0] == "context":
            yield "context", Product(rows.given[1], _ONE, self.vectors["context"], classes)
        yield "pair", self.pair(rows, f"{rows.name}.pair")
        mixtures = self.shared.mixtures
        if mixtures.shape[1] > 1:  # agents tend to heed the same things in different measure,
            deviations = (mixtures - self.arrays["agents.share"]) / 4
            centred = logits - logits.mean(1, keepdims=True)
            yield "scale", Slope(np.arange(len(item)), centred, deviations, rows.agent)
            pair = self.pair(rows, f"{rows.name}.pair")  # and each has ways of its own
            sides = pair.left, pair.right, pair.classes  # the features that matter most come first
            widths = self._widths(rows, [side.shape[1] for side in sides])
            left, right, classes = (side[:, :width] for side, width in zip(sides, widths, strict=True))
            yield "agent", Product(rows.agent * pair.cells + pair.cell, left, right, classes, len(mixtures))

    def _overlap(self, told: str, labels: str) -> Singles:
        if (told, labels) not in self._overlaps:
            self._overlaps[told, labels] = self.shared.held[told] @ self.arrays[f"{labels}.profiles"]
        return self._overlaps[told, labels]

    def _widths(self, rows: Rows, widths: list[int]) -> Sequence[int]:
        """How many of each side's features an agent has weights for. The more agents, the fewer."""
        if (weights := self.arrays.get(f"{rows.name}.agent.weights")) is not None:
            return weights.shape[1:]
        if rows.given:
            widths[:2] = (min(width, 32) for width in widths[:2])
        while prod(widths) > max(HYPER.agent_weights // len(self.shared.mixtures), 8):
            widths[widths.index(max(widths))] -= 1
        return widths

    def pair(self, rows: Rows, learned: str) -> Product:
        """A table with a cell for each two classes. Its features are the kernels, or any `learned` ones."""
        names = rows.given[0] if rows.given else None, rows.told[0], rows.labels
        left, right, classes = (
            self.arrays.get(f"{learned}.{side}", self.arrays[f"{name}.kernel"] if name else _ONE)
            for side, name in zip(("left", "right", "classes"), names, strict=True)
        )
        given = self.classes(rows.given[0])[rows.given[1]] if rows.given else 0
        return Product(given * len(right) + self.classes(rows.told[0])[rows.told[1]], left, right, classes)

    def corrected(self, rows: Rows, before: Singles) -> Singles:
        """[row, class]: chances, from the logs of those `before`."""
        logits = np.zeros_like(before)
        for name, term in self.terms(rows, logits):
            weights = self.arrays[f"{rows.name}.{name}.weights"]
            logits += term.table(self._mixed(weights) if name == "agent" else weights).take(term.cell, 0)
        logits += before
        return chances_of(logits)

    def prior(self, name: str, labels: str, at: Ints) -> Singles:
        """[row, class]: log chances."""
        if name == "policy":
            return self.policy(at)
        first, row = distinct(self.shared.case[at])
        return self._prior(name, labels, at[first])[row]

    def _prior(self, name: str, labels: str, at: Ints) -> Singles:
        rows = self.prior_rows(name, labels, at)
        return _log(self.corrected(rows, self._mixed(self.arrays[f"{name}.frequencies"])[rows.agent]))

    @cached_property
    def _policy(self) -> Singles:
        return self._prior("policy", "action", self.shared.first)

    def policy(self, at: Ints) -> Singles:
        return self._policy.take(self.shared.case[at], 0)

    def log_ratio(self, lag: int | None, at: Ints, future: Ints, method: str | None = None) -> Singles:
        sample, method = self.shared.sample, method or self.shared.method
        if method == "infonce":
            from eelma.measures.empowerment import infonce  # it imports PyTorch

            return infonce.log_ratio(self, lag, at, future)
        if method == "actions":
            before, label = self.policy(at), self.kinds[sample.action[at]]
            after = self.corrected(self.contrast_rows(f"actions{lag or ''}", "action", at, future), before)
            taken = np.arange(len(at)), label
            return np.asarray(_log(after[taken]) - before[taken])
        at, row = np.unique(at, return_inverse=True)
        before = self.prior(f"dynamics{lag or ''}", "observation", at)
        after = self.corrected(self.contrast_rows(f"futures{lag or ''}", "observation", at, at), before)
        return np.asarray(
            (_log(after) - before)[row, self.classes("observation")[sample.observation[future]]]
        )

    def own_regressors(self, at: Ints) -> Singles:
        """What the expected influence is linear in, for each agent by itself."""
        text = self.shared.sample.observation[at]
        return np.asarray(self.arrays["observation.kernel"].take(self.classes("observation")[text], 0))

    def regressors(self, at: Ints) -> Singles:
        """The same for all agents."""
        context = [self.vectors["context"][self.shared.situation[at]]] if self.shared.context else []
        return np.hstack(
            [self.own_regressors(at), self.observations[self.shared.sample.observation[at]], *context]
        )

    def regressed(self, at: Ints, weights: Singles) -> Singles:
        return np.concatenate([self.regressors(some) @ weights for some in pieces(at, ROWS_AT_ONCE)])

    def expected(self, at: Ints) -> Singles:
        own, agent = self.own_regressors(at), self.shared.agent[at]
        values = self.regressed(at, self.arrays["expected.weights"])
        values += self._mixed(self.arrays["expected.means"])[agent]
        by_agent = self._mixed(self.arrays["expected.agent.weights"])
        for rows, weights in zip(members(agent, len(by_agent)), by_agent, strict=True):
            values[rows] += own[rows] @ weights
        return np.asarray(values)

    def _mixed(self, by_agent: Singles) -> Singles:
        return np.asarray(np.tensordot(self.shared.mixtures, by_agent, 1))


def _log(chances: Singles) -> Singles:
    return np.asarray(np.log(chances + np.float32(1e-37)))


class Predictions(NamedTuple):
    """The last two axes of each are the fold and the scored step."""

    influence: Floats  # [contrast, ...]: at the geometric lag, then at each fixed lag
    empowerment: Floats
    gain: Floats
    surprise: Floats  # bits by which the action was less likely than the policy's entropy foretells
    misfit: Floats  # as `drift.misfit` gives it, by the first fold alone


def encode(sample: Sample, settings: Settings, encoders: Sequence[Encoder]) -> Encoded:
    texts = [sample.observations, sample.actions, *([sample.goals] if settings.goal else [])]
    return [[encoder.encode(some) for some in texts] for encoder in encoders]


def with_words(sample: Sample, encoded: Encoded) -> Encoded:
    """A pretrained encoder's vectors, each beside its text's lexical features."""
    texts = [sample.observations, sample.actions, sample.goals][: len(encoded[0])]
    words = list(map(LexicalEncoder().encode, texts))
    return [list(map(Worded, words, cast("Sequence[Singles]", vectors))) for vectors in encoded]


def predict(model: Model, sample: Sample, agents: Floats, misfit: bool = False) -> Predictions:
    """A batch of episodes at a time, on threads or on a cluster."""
    spans = list(workers.batches(np.bincount(sample.episode).tolist(), _STEPS))
    # A pretrained encoder stays with its cache, and shares out its own work. The lexical one is lazy.
    batches = ((part, encode(part, model.settings, model.encoders)) for part in map(sample.span, spans))
    shared = replace(model, encoders=()), agents, misfit
    if len(spans) == 1 and not workers.current():
        return _batch(shared, next(batches))
    found, threads = [], isinstance(model.encoders[0], LexicalEncoder)
    with progress.task("Scoring", len(spans)) as advance, one_thread(threads):
        for some in workers.spread(_batch, shared, batches, threads=threads):
            found.append(some)
            advance(1)
    return Predictions(*(np.concatenate(parts, -1) for parts in zip(*found, strict=True)))


def _batch(shared: tuple[Model, Floats, bool], batch: tuple[Sample, Encoded]) -> Predictions:
    (model, agents, misfit), (sample, encoded) = shared, batch
    with one_thread():
        folds = model.critics(sample, encoded, agents)
        values = [
            influence(folds, sample, model.settings, lag) for lag in (None, *fixed_lags(model.settings))
        ]
        return with_signals(np.stack(values), folds, sample, model.settings, misfit)


def influence(
    folds: Sequence[Critics], sample: Sample, settings: Settings, lag: int | None, each: Each = map
) -> Floats:
    """[fold, scored step]: the log-ratio in bits, averaged over all of the step's futures."""
    lags, move = Lags.of(settings.gamma, lag), numbered(sample.situations(settings), sample.action)

    def of_steps(steps: Ints) -> Floats:
        row, future, chance = lags.futures(sample, steps)
        first, case = distinct(move[steps[row]] * len(sample.observations) + sample.observation[future])
        passes = [(steps[row[some]], future[some]) for some in pieces(first, _ROWS)]

        def of_fold(fold: Critics) -> Floats:
            bits = np.concatenate([fold.log_ratio(lag, *at) for at in passes]) / np.log(2)
            return np.asarray(np.bincount(row, chance * bits.clip(-_MOST_BITS, _MOST_BITS)[case]), float)

        return np.array(list(each(of_fold, folds)))

    return np.concatenate(list(map(of_steps, pieces(sample.scored, _STEPS))), 1)


def with_signals(
    values: Floats, folds: Sequence[Critics], sample: Sample, settings: Settings, misfit: bool
) -> Predictions:
    """`values` is the influence, to which this adds what is known of a step without its future."""
    scored = sample.scored
    first, situation = distinct(sample.situations(settings))
    expected = np.array([fold.expected(first)[situation] for fold in folds], float)
    surprise, misfits = [], np.zeros((1, 0))
    for fold in folds:
        log_chances, kind = fold.policy(scored), fold.kinds[sample.action[scored]]
        chances = np.exp(log_chances)
        surprise.append((chances * log_chances).sum(1) - log_chances[np.arange(len(kind)), kind])
        if misfit and fold is folds[0]:
            misfits = drift.misfit(sample, fold.observations, chances, kind)[None]
    gain = expected[:, scored + 1, 1] - expected[:, scored, 1]
    return Predictions(values, expected[:, scored, 0], gain, np.array(surprise, float) / np.log(2), misfits)


def one_thread(wanted: bool = True) -> AbstractContextManager[object]:
    """One thread for each piece of arithmetic. More would gain little, and make the last bits vary."""
    limit: AbstractContextManager[object] = _pools().limit(limits=1 if wanted else None, user_api="blas")
    return limit


_pools = cache(ThreadpoolController)  # looking for the pools is slow
