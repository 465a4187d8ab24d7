"""Fitting each fold: a short vector and a class for each text, then each critic term by term."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eelma import workers
from eelma.measures.empowerment import cca, codebook
from eelma.measures.empowerment.critics import ROWS_AT_ONCE, TEXTS, Encoded, Fold, Rows, Shared, one_thread
from eelma.measures.empowerment.features import Columns, Matrix
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.logistic import (
    Each,
    Likelihood,
    Path,
    Product,
    Term,
    chances_of,
    cross_validated,
)
from eelma.measures.empowerment.sample import FOLDS, HELD_OUT, Lags, Sample
from eelma.stats.arrays import (
    TINY,
    Flags,
    Floats,
    Ints,
    Singles,
    distinct,
    members,
    numbered,
    pieces,
    summing,
)

Labels = list[tuple[sparse.csr_array, sparse.csr_array]]  # for each fold, [row, class]: training, held out

_WORTH_THREADS = 2000  # steps; with fewer, threads only wait for the interpreter


def chosen_columns(sample: Sample, encoded: Encoded, slices: Ints, rng: np.random.Generator) -> list[Columns]:
    """`slices` has the slice of each position."""
    nowhere = np.zeros(0, np.int64)  # only observations are chosen by the ones that follow them
    follows = np.flatnonzero(sample.last > np.arange(len(slices))), nowhere, nowhere
    return [
        Columns.choose(vectors, text, slices[at], after, most, rng)
        for vectors, (text, at), after, most in zip(
            encoded[0], _uses(sample), follows, HYPER.features, strict=False
        )
    ]


def fitted_folds(
    shared: Shared, matrices: list[list[Matrix]], slices: Ints, rng: np.random.Generator
) -> list[Fold]:
    """`matrices` is [encoder][kind of text]. The folds have no critics yet."""
    sample, cluster = shared.sample, shared.sample.cluster[shared.sample.episode]
    share = HYPER.cca_steps / len(sample.scored)
    read = np.arange(len(slices)) // 64 * share % 1 < share  # in runs, which reach every slice
    at, text = sample.scored[read[sample.scored]], sample.observation
    texts = text[at], sample.action[at], text[at + 1], sample.goal[sample.episode[at]], text[sample.last[at]]
    uses = [(own[read[at]], at[read[at]]) for own, at in _uses(sample)]
    used = [np.unique(own) for own, _ in uses]  # CCA numbers the texts that it reads anew
    used[0] = np.union1d(used[0], [texts[2], texts[4]])
    moves = cca.Moves._make([*map(np.searchsorted, (used[n] for n in (0, 1, 0, 2, 0)), texts), slices[at]])
    features = [
        [
            cca.Features(matrix[some], np.searchsorted(some, own), slices[at], cluster[at])
            for matrix, some, (own, at) in zip(by_text, used, uses, strict=False)
        ]
        for by_text in matrices
    ]
    found = list(workers.spread(_projections, (features, moves), enumerate(rng.spawn(FOLDS)), threads=True))
    del features
    held, rngs = shared.held, rng.spawn(FOLDS)  # both before the threads start

    def with_classes(number: int) -> Fold:
        fold, training = (
            Fold(shared, matrices[number % len(matrices)], found[number]),
            ~HELD_OUT[number, slices],
        )
        _add_commands(fold, held["command"], training)
        _add_classes(fold, training, rngs[number])
        return fold

    return list(_each(sample)(with_classes, range(FOLDS)))


def _each(sample: Sample) -> Each:
    return workers.in_threads if len(sample.scored) > _WORTH_THREADS else map


def _uses(sample: Sample) -> list[tuple[Ints, Ints]]:
    """For observations, actions and goals: the text of each use, and its position."""
    scored, everywhere = sample.scored, np.arange(len(sample.episode))
    return [
        (sample.observation, everywhere),
        (sample.action[scored], scored),
        (sample.goal[sample.row_episode], scored),
    ]


def _projections(
    shared: tuple[Sequence[list[cca.Features]], cca.Moves], piece: tuple[int, np.random.Generator]
) -> dict[str, NDArray[Any]]:
    (features, moves), (fold, rng) = shared, piece
    with one_thread():
        found = cca.projections(features[fold % len(features)], moves, fold, rng)
    arrays: dict[str, NDArray[Any]] = {}
    for name, (weights, offset, canonical) in zip(TEXTS, found, strict=False):
        beside = HYPER.action_pca_weight if name == "action" else HYPER.pca_weight
        arrays |= {
            f"{name}.weights": weights,
            f"{name}.offset": offset,
            f"{name}.canonical": np.array([canonical]),
            f"{name}.pca_weight": np.array([beside if canonical else 1], np.float32),
        }
    return arrays


def _add_commands(fold: Fold, tools: sparse.csr_array, training: Flags) -> None:
    """Kinds of action that follow the tool carry over to new tasks.

    What looks like a tool may be small talk. So each weighs as much as CCA explains of it.
    """
    sample, canonical = fold.shared.sample, int(fold.arrays["action.canonical"].item())
    actions = sample.action[sample.scored[training[sample.scored]]]
    held = tools[actions]
    commands = np.argsort(-held.sum(0), kind="stable")[: min(HYPER.kinds, np.count_nonzero(held.sum(0)))]
    named, components = (
        m - m.mean(0) for m in (held[:, commands].toarray(), fold.vectors["action"][actions, :canonical])
    )
    squares, cross = ((components.T @ some).astype(float) for some in (components, named))
    explained = (cross * np.linalg.lstsq(squares, cross, rcond=1e-6)[0]).sum(0, np.float32)
    share = explained / ((named**2).sum(0) + 1e-6)
    fold.arrays |= {"action.commands": commands, "action.command_weights": HYPER.command_weight * share}
    fold.add_commands()


def _add_classes(fold: Fold, training: Flags, rng: np.random.Generator) -> None:
    shared, sample = fold.shared, fold.shared.sample
    scored, agents = sample.scored[training[sample.scored]], len(shared.mixtures)
    steps = np.bincount(shared.agent[scored], minlength=agents)
    fold.arrays["agents.share"] = (steps / steps.sum()).astype(np.float32)

    def add(name: str, items: Ints, *limits: int) -> int:
        uses = np.bincount(items, minlength=len(fold.vectors[name]))
        centres, kernel = codebook.fit(fold.vectors[name], uses, codebook.Limits(*limits), rng)
        fold.arrays |= {f"{name}.centres": centres, f"{name}.kernel": kernel}
        if name in shared.held and (name == "action" or shared.method == "futures"):
            fold.arrays[f"{name}.profiles"] = codebook.profiles(
                shared.held[name], fold.classes(name), uses, len(centres)
            )
        return len(centres)

    fewest = HYPER.fewest_classes
    kinds = add(
        "action", sample.action[scored], fewest, HYPER.kinds, HYPER.most_classes, HYPER.uses_per_action
    )
    cells = HYPER.table_cells // kinds // agents
    side = int(cells**0.5)
    situations = (shared.situation if shared.context else sample.observation)[scored]
    other = max(side, cells // add("situation", situations, fewest, side, 3 * side // 2))
    enough = max(fewest, min(kinds, other))  # fewer futures could not tell the kinds of action apart
    add("observation", sample.observation[training], enough, other, 3 * other // 2)
    if shared.context:
        add("context", situations, fewest, side, side)


class Trainer:
    """Adds critics to the folds. `held_out` is [fold, position]."""

    def __init__(self, folds: Sequence[Fold], held_out: Flags, rng: np.random.Generator) -> None:
        self._folds, self._held_out, self._rng = folds, held_out, rng
        self._shared, self._sample = folds[0].shared, folds[0].shared.sample
        self.converged, self.each = True, _each(self._sample)

    def policy(self) -> None:
        scored = self._sample.scored
        self._prior("policy", "action", scored, self._sample.action[scored], np.ones(len(scored)))

    def contrast(self, method: str, gamma: float, lag: int | None) -> None:
        sample, shared, (name, prior, labels) = self._sample, self._shared, _critics(method, lag)
        row, future, chance = Lags.of(gamma, lag).futures(sample, sample.scored)
        at = sample.scored[row]
        told, label = sample.observation[future], sample.action[at]
        if method == "futures":
            told, label = label, told
            self._prior(prior, labels, at, label, chance)
        case = numbered(shared.case[at], told)
        if method == "actions":
            # Each case is kept with a chance that grows with its weight, and is weighted to make up for that.
            weight, kinds = np.bincount(case, chance), len(self._folds[0].arrays["action.kernel"])
            if len(weight) * kinds > HYPER.training_cells:
                kept = (weight * HYPER.training_cells / kinds / weight.sum()).clip(max=1)
                drawn = (self._rng.random(len(kept)) < kept)[case]
                at, future, label, chance, case = (
                    v[drawn] for v in (at, future, label, chance / kept[case], case)
                )
        first, case = distinct(case)
        rows = self._folds[0].contrast_rows(name, labels, at[first], future[first])
        before = list(self.each(lambda fold: fold.prior(prior, labels, at[first]), self._folds))
        self._classify(rows, before, self._labels(labels, at, case, label, chance))

    def claims(self, method: str, gamma: float, lag: int | None) -> Floats:
        """[fold, scored step]: the bits that a contrast expects to score, which is the fall in entropy."""
        scored, (name, prior, labels) = self._sample.scored, _critics(method, lag)
        at = np.tile(scored, draws := -(-HYPER.claim_rows // len(scored)) if method == "actions" else 1)
        future = Lags.of(gamma, lag).draw(self._sample, at, self._rng)

        def of_fold(fold: Fold) -> Singles:
            before = fold.prior(prior, labels, at)
            after = fold.corrected(fold.contrast_rows(name, labels, at, future), before)
            return np.asarray((after * np.log(after + TINY) - np.exp(before) * before).sum(1))

        claims = np.array(list(self.each(of_fold, self._folds)), float) / np.log(2)
        return np.asarray(claims.reshape(len(claims), draws, -1).mean(1))

    def _prior(self, name: str, labels: str, at: Ints, label: Ints, weight: Floats) -> None:
        shared = self._shared
        first, case = distinct(shared.case[at])
        rows = self._folds[0].prior_rows(name, labels, at[first])
        counts = self._labels(labels, at, case, label, weight)
        for fold, (training, _) in zip(self._folds, counts, strict=True):
            own = (summing(rows.agent, len(shared.mixtures)) @ training).toarray()
            pooled = own.sum(0) + 0.1
            own += HYPER.prior_steps * pooled / pooled.sum()
            fold.arrays[f"{name}.frequencies"] = np.log(own / own.sum(1, keepdims=True))
        self._classify(rows, [fold.arrays[f"{name}.frequencies"][rows.agent] for fold in self._folds], counts)

    def _labels(self, labels: str, at: Ints, case: Ints, label: Ints, weight: Floats) -> Labels:
        def counted(fold: Fold, some: Flags) -> sparse.csr_array:
            places = case[some], fold.classes(labels)[label[some]]
            shape = case.max() + 1, len(fold.arrays[f"{labels}.kernel"])
            return sparse.csr_array((weight[some].astype(np.float32), places), shape=shape)

        roles = zip(self._folds, self._held_out[:, at], strict=True)
        return [(counted(fold, ~held), counted(fold, held)) for fold, held in roles]

    def _classify(self, rows: Rows, before: list[Singles], labels: Labels) -> None:
        folds, numbers = self._folds, range(len(self._folds))
        logits = [np.zeros_like(own) for own in before]
        stages = [fold.terms(rows, own) for fold, own in zip(folds, logits, strict=True)]

        def path(number: int, name: str, term: Term) -> Path:
            fold, (seen, held) = folds[number], labels[number]
            chances = chances_of(before[number] + logits[number])
            chances += TINY
            if name == "pair" and rows.given:
                learned = f"{rows.name}.pair"
                _learn_features(fold, learned, Likelihood(term, chances, seen), fold.pair(rows, ""))
                term = fold.pair(rows, learned)
            return Path(term, chances, seen, held, rows.agent)

        def add(stage: tuple[tuple[str, Term], ...]) -> None:
            name, agents = stage[0][0], len(self._shared.mixtures)
            paths = list(self.each(lambda number: path(number, *stage[number]), numbers))
            patient = name == "pair" and rows.given is not None
            weights, converged = cross_validated(paths, agents, name == "agent", self.each, patient)
            self.converged &= converged
            for fold, done, own, found in zip(folds, paths, logits, weights, strict=True):
                fold.arrays[f"{rows.name}.{name}.weights"] = found
                own += done.term.table(found).take(done.term.cell, 0)

        for stage in zip(*stages, strict=True):
            add(stage)

    def expectation(self, targets: Floats) -> None:
        """A ridge regression of `targets`, [scored step, 2], on the situation: pooled, then by agent."""
        sample, agent, agents = self._sample, self._shared.agent, len(self._shared.mixtures)
        by_agent = summing(agent[sample.scored], agents)
        means = by_agent @ targets / by_agent.sum(1).clip(1)[:, None]
        residual = -means[agent]
        residual[sample.scored] += targets
        first, case, numbers = self._shared.first, self._shared.case, range(len(self._folds))
        weight, values = np.where(sample.action >= 0, 1, HYPER.unscored), np.c_[residual, np.ones(len(case))]
        roles = np.stack([~self._held_out, self._held_out], 1) * weight
        # [fold, training or held out, case]: the weighted sums of the two targets, and of the weights
        sums = np.array([[summing(case, len(first), w) @ values for w in own] for own in roles], np.float32)
        cases = members(agent[first], agents)

        def pooled(number: int) -> tuple[Singles, Singles]:
            return _ridges(self._folds[number].regressors, first, sums[number])

        def by_themselves(number: int) -> list[tuple[Singles, Singles]]:
            fold, left = self._folds[number], sums[number]
            left[..., :2] -= left[..., 2:] * fold.regressed(first, common[number])
            return [_ridges(fold.own_regressors, first[rows], left[:, rows]) for rows in cases]

        common = _best(self.each(pooled, numbers))
        own = list(map(_best, zip(*self.each(by_themselves, numbers), strict=True)))
        for number, fold in enumerate(self._folds):
            fold.arrays |= {"expected.means": means.astype(np.float32), "expected.weights": common[number]}
            fold.arrays["expected.agent.weights"] = np.stack([weights[number] for weights in own])


def _critics(method: str, lag: int | None) -> tuple[str, str, str]:
    """The names of a contrast and of the critic that it corrects, and the kind of text that both predict."""
    if method == "futures":
        return f"futures{lag or ''}", f"dynamics{lag or ''}", "observation"
    return f"actions{lag or ''}", "policy", "action"


def _learn_features(fold: Fold, name: str, likelihood: Likelihood, term: Product) -> None:
    """From a first fit, give each side of a table the directions that it used, as a low-rank prior would.

    Without this, the prior wastes its width on directions that hold only noise, and the estimate runs high.
    """
    weights = likelihood.restored(likelihood.solve(1.0, slack=HYPER.first_slack)[0])[0]
    for axis, side in enumerate(("left", "right", "classes")):
        features = getattr(term, side)
        unfolded = np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1)
        use, directions = np.linalg.eigh(unfolded @ unfolded.T)
        used = (use := (use + TINY) / (use[-1] + TINY)) > HYPER.least_use
        learned = features @ (directions[:, used] * np.sqrt(use[used]))[:, ::-1]
        learned *= np.linalg.norm(features) / np.linalg.norm(learned)
        fold.arrays[f"{name}.{side}"] = learned.astype(np.float32)


def _ridges(regressors: Callable[[Ints], Singles], at: Ints, sums: Singles) -> tuple[Singles, Singles]:
    """For each ridge, the weights [regressor, target], and what they gain on the held-out rows."""
    (training, held), width = sums, regressors(at[:0]).shape[1]
    square, cross = np.zeros((width, width)), np.zeros((width, 2))
    for rows in pieces(np.flatnonzero(training[:, 2]), ROWS_AT_ONCE):
        x = regressors(at[rows])
        cross += x.T @ training[rows, :2]
        x *= np.sqrt(training[rows, 2:])
        square += x.T @ x
    spread, axes = np.linalg.eigh(square)
    ridges = np.array([np.inf, *HYPER.ridges])[:, None, None]
    path = (axes @ (axes.T @ cross / (spread.clip(0)[:, None] + ridges))).astype(np.float32)
    rows = np.flatnonzero(held[:, 2])
    fitted = regressors(at[rows]) @ path
    return path, (fitted * (2 * held[rows, :2] - held[rows, 2:] * fitted)).sum(1)


def _best(by_fold: Iterable[tuple[Singles, Singles]]) -> list[Singles]:
    """Each fold's weights, with the ridge that does best on the steps that the other folds held out."""
    paths, gains = zip(*by_fold, strict=True)
    best = (np.sum(gains, 0, float) - gains).argmax(1)
    return [path[own, :, [0, 1]].T.copy() for path, own in zip(paths, best, strict=True)]
