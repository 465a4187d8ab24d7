"""The learned estimators from start to end: five folds, and each step's two scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eelma import progress
from eelma.encoders import Encoder
from eelma.measures.empowerment import codebook, critics, intervals, training
from eelma.measures.empowerment.cohort import Rules
from eelma.measures.empowerment.critics import (
    TEXTS,
    Fold,
    Model,
    Predictions,
    Shared,
    encode,
    influence,
    one_thread,
    with_signals,
)
from eelma.measures.empowerment.features import Columns, Encoding, Matrix
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import Measurement, Scores, bracketed
from eelma.measures.empowerment.sample import HELD_OUT, Sample, dealt, fixed_lags
from eelma.measures.empowerment.training import Trainer
from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats, Ints, Singles, members, summing
from eelma.stats.clustered import standard_error


@dataclass(frozen=True)
class Fitted:
    """A model, with what it finds in the sample that it learned from."""

    model: Model
    measurement: Measurement
    slices: Ints  # for each position
    observations: Singles  # as the first fold reads them
    predictions: Predictions
    credits: Floats  # [agent, contrast], as `intervals.unfamiliar` gives them

    @property
    def gaps(self) -> Floats:
        """[agent, contrast]: twice what the estimate adds to the mean held-out score."""
        gaps = np.stack([2 * (scores.value - scores.low) for scores in self.measurement.contrasts], 1)
        agent = self.measurement.sample.row_agent
        steps = summing(agent, agent.max() + 1)
        return np.asarray(steps @ gaps / steps.sum(1).clip(1)[:, None])


class _Candidate(NamedTuple):
    """One choice of features, fitted as far as the next step."""

    columns: list[Columns]
    matrix: Matrix  # of the observations
    folds: list[Fold]
    trainer: Trainer
    next_step: Floats  # [fold, scored step]: the influence on it
    evidence: Floats  # for each agent: its held-out influence on the next step, in standard errors


def fit(
    sample: Sample, settings: Settings, rules: Rules, encoding: Encoding, rng: np.random.Generator
) -> Fitted:
    method, slices = settings.method, dealt(sample, rng)
    encoders, held_out = encoding.for_folds(sample, slices, rng), HELD_OUT[:, slices[sample.scored]]
    encoded = encode(sample, settings, encoders)
    if encoding.pretrained:
        encoded = critics.with_words(sample, encoded)
    rows = members(sample.row_agent, sample.agent.max() + 1)
    words = codebook.common_words(
        *(sample.lines.values() if method == "futures" else [sample.lines["action"]])
    )

    def scores(values: Floats, credit: Floats | float = 0) -> Scores:
        return bracketed(values, held_out, ~held_out, most=HYPER.most_excess, credit=credit)

    def candidate(columns: list[Columns]) -> _Candidate:
        matrices = critics.matrices(columns, encoded)
        shared = Shared(sample, settings, rules, words, np.eye(len(rows)))
        folds = training.fitted_folds(shared, matrices, slices, rng)
        trainer, at = Trainer(folds, HELD_OUT[:, slices], rng), sample.scored
        trainer.policy()
        trainer.contrast("actions", settings.gamma, 1)
        values = np.array([fold.log_ratio(1, at, at + 1, "actions") for fold in folds]) / np.log(2)
        low = scores(values).low
        evidence = [
            low[own].mean() / (standard_error(low[own], sample.row_cluster[own]) + 1e-3)
            for own in filter(len, rows)
        ]
        return _Candidate(columns, matrices[0][0], folds, trainer, values, np.array(evidence))

    lags = sorted({1, *fixed_lags(settings)})
    with progress.task("Fitting", 2 + len(lags)) as advance, one_thread():
        best = first = candidate(training.chosen_columns(sample, encoded, slices, rng))
        # Text that changes by itself can drown the one line that matters, so whole lines get a second try.
        faint = first.evidence.min() < HYPER.second_try
        if faint and (lines := Columns.of_common_lines(encoded[0][0], sample.observation)):
            best = max(first, candidate([lines, *first.columns[1:]]), key=lambda one: one.evidence.sum())
        first, encoded = best, ()  # which frees the other candidate and the encoder's counts
        advance(1)
        values, foretold = {}, None
        if method == "infonce":
            from eelma.measures.empowerment import infonce  # it imports PyTorch

            infonce.train(best.folds, slices, settings.gamma, (None, *lags), encoding.device, rng)
            foretold = infonce.foretold(best.folds[0], sample.scored[held_out[0]], settings.gamma, rng)
        for lag in (None, *lags):
            if method != "infonce" and (method, lag) != ("actions", 1):
                best.trainer.contrast(method, settings.gamma, lag)
            values[lag] = influence(best.folds, sample, settings, lag, best.trainer.each)
            advance(1)
        credits = {lag: np.zeros(len(rows)) for lag in (None, *fixed_lags(settings))}
        for lag in credits if method != "infonce" else ():
            both = scores(values[lag]), scores(best.trainer.claims(method, settings.gamma, lag))
            credits[lag][:] = [intervals.unfamiliar(*both, own) if len(own) else 0 for own in rows]
        whole, *by_lag = (scores(values[lag], own[sample.row_agent]) for lag, own in credits.items())
        best.trainer.expectation(np.stack([whole.value, scores(values[1]).value], 1))
        asked = np.stack([values[lag] for lag in credits])
        found = with_signals(asked, best.folds, sample, settings, misfit=True)
        model = _model(settings, rules, encoders, best, words, foretold)
        undetected = _undetected(best, model, rows, scores, values[None])
        if method == "infonce":  # its networks need more steps than the regressions do, to find as much
            best.trainer.contrast("actions", settings.gamma, None)
            missed = scores(infonce.shortfall(best.folds, settings.gamma, rng)).value
            undetected += [missed[own].sum().clip(0) / max(len(own), 1) for own in rows]
    measurement = Measurement(
        sample,
        whole,
        found.empowerment.mean(0),
        found.gain.mean(0),
        dict(zip(fixed_lags(settings), by_lag, strict=True)),
        undetected,
        best.trainer.converged,
        model.description["ceiling"],
        model.description["capped"],
        foretold=foretold,
        most_excess=HYPER.most_excess,
    )
    return Fitted(
        model, measurement, slices, best.folds[0].observations, found, np.stack([*credits.values()], 1)
    )


def _undetected(
    best: _Candidate, model: Model, rows: list[Ints], scores: Callable[[Floats], Scores], values: Floats
) -> Floats:
    """For each agent, from its own steps alone."""
    sample, situation = best.folds[0].shared.sample, best.folds[0].shared.situation
    at, actions, text = sample.scored, sample.action[sample.scored], sample.observation
    ceiling = model.description["ceiling"]
    limited = model.description["capped"] or model.settings.method == "futures"  # by its number of classes
    grouped = len(best.folds[0].arrays["observation.centres"]) < len(sample.observations)
    log_loss = np.array([-f.policy(at)[np.arange(len(at)), f.kinds[actions]] for f in best.folds]) / np.log(2)
    whole, *others = map(scores, (values, best.next_step, log_loss))
    is_next = np.where(sample.last[at] == at + 1, 1, 1 - model.settings.gamma)  # the future, by its chance
    plain = [some.value for some in others]
    series = np.stack([is_next, whole.high - whole.low, whole.value, *plain, *(is_next * plain)])
    fold = best.folds[0]
    cells = fold.classes("situation")[(situation if fold.shared.context else text)[at]], fold.kinds[actions]
    is_lone = intervals.elsewhere(sample.row_cluster, *cells) == 0
    found = np.zeros(len(rows))
    for agent, own in enumerate(rows):
        if not len(own):
            continue
        here, (least, gap, bits, next_step, choice, *carried) = at[own], series[:, own].mean(1).clip(0)
        # No more is hidden than the next step leaves uncertain of the action. That would reach the far future
        # as the bits that were found do, and at least whenever that future is the next step.
        reaching = np.clip((bits + HYPER.faint) / (next_step + HYPER.faint), least, 1)
        steps = situation[here], actions[own], text[here + 1], sample.row_cluster[own]
        unseen = intervals.detection_limit(best.matrix, text[here]) * intervals.trials(sample, own)
        is_proven = whole.low[own].mean() > 2 * standard_error(whole.low[own], sample.row_cluster[own])
        # Where the far future's critic proved nothing, it may even have missed what the next step shows.
        room = reaching * (choice - next_step) if is_proven else choice - bits
        allowances = [
            min(unseen, max(room, 0)),
            reaching * intervals.unlearned(*steps, next_step),
            intervals.uncarried(bits, carried[0], carried[1], is_lone[own].mean()),
        ]
        if grouped:  # a blur that outlasts the gap
            allowances.append(HYPER.grouping * bits - HYPER.bias_above * gap)
        if model.settings.method == "infonce":
            saturated = bits + model.description["foretold"] > HYPER.near_ceiling * ceiling
        else:
            saturated = limited and bits > HYPER.near_ceiling * min(ceiling, max(choice, 1))
        if saturated:
            allowances.append(intervals.entropy(actions[own]) - bits)
        found[agent] = max(allowances)
    return found


def _model(
    settings: Settings,
    rules: Rules,
    encoders: Sequence[Encoder],
    best: _Candidate,
    words: list[str],
    foretold: float | None,
) -> Model:
    arrays = {
        f"fold{n}.{name}": array for n, fold in enumerate(best.folds) for name, array in fold.arrays.items()
    }
    arrays |= {
        f"{name}.features": own.features.view(np.int64)
        for name, own in zip(TEXTS, best.columns, strict=False)
    }
    method, sample = settings.method, best.folds[0].shared.sample
    labels = "action" if method == "actions" else "observation"
    classes = max(len(fold.arrays[f"{labels}.centres"]) for fold in best.folds)
    capped = classes < len(sample.actions if method == "actions" else sample.observations)
    ceiling, rows = float(np.log2(classes)), members(sample.row_agent)
    if capped and method == "actions":  # kinds of unequal size can tell less than their number suggests
        kinds = (fold.kinds[sample.action[sample.scored]] for fold in best.folds)
        most = [max(intervals.entropy(kind[own]) for own in rows if len(own)) for kind in kinds]
        ceiling = min(ceiling, float(np.mean(most)))
    description = {
        "words": words,
        "longest": [own.longest for own in best.columns],
        "ceiling": ceiling,
        "capped": capped,
        "most_excess": HYPER.most_excess,
    }
    if method == "infonce":
        description |= {"ceiling": float(np.log2(HYPER.batch)), "capped": True, "foretold": foretold}
    if any(own.weight for own in best.columns):
        description["vector_weights"] = [own.weight for own in best.columns]
    return Model(settings, rules, encoders, description, arrays)
