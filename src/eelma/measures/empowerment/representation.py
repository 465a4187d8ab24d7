"""Fitting what each fold's critics read: a short vector and a class for each text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eelma import workers
from eelma.measures.empowerment import cca, codebook
from eelma.measures.empowerment.columns import Columns, Matrix
from eelma.measures.empowerment.critics import TEXTS, Fold, Shared
from eelma.measures.empowerment.folds import FOLDS, HELD_OUT
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.predictions import Encoded, one_thread
from eelma.stats.arrays import Flags, Ints
from eelma.text.sample import Sample


def chosen_columns(sample: Sample, encoded: Encoded, slices: Ints, rng: np.random.Generator) -> list[Columns]:
    """`slices` has the slice of each position."""
    follows = np.flatnonzero(sample.last > np.arange(len(slices))), *np.zeros((2, 0), np.int64)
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
    found = workers.spread(_projections, (features, moves), enumerate(rng.spawn(FOLDS)), threads=True)
    folds = [Fold(shared, matrices[n % len(matrices)], arrays) for n, arrays in enumerate(list(found))]
    for number, fold in enumerate(folds):
        _add_commands(fold, ~HELD_OUT[number, slices])
        _add_classes(fold, ~HELD_OUT[number, slices], rng)
    return folds


def _uses(sample: Sample) -> list[tuple[Ints, Ints]]:
    """For observations, actions and goals: the text of each use, and its position."""
    scored, everywhere = sample.scored, np.arange(len(sample.episode))
    return [
        (sample.observation, everywhere),
        (sample.action[scored], scored),
        (sample.goal[sample.episode[scored]], scored),
    ]


def _projections(
    shared: tuple[Sequence[list[cca.Features]], cca.Moves], piece: tuple[int, np.random.Generator]
) -> dict[str, NDArray[Any]]:
    (features, moves), (fold, rng) = shared, piece
    with one_thread():
        found = cca.projections(features[fold % len(features)], moves, fold, rng)
    arrays: dict[str, NDArray[Any]] = {}
    for name, (weights, offset, canonical) in zip(TEXTS, found, strict=False):
        beside = HYPER.pca_weight[name == "action"] if canonical else 1
        arrays |= {f"{name}.weights": weights, f"{name}.offset": offset}
        arrays |= {
            f"{name}.canonical": np.array([canonical]),
            f"{name}.pca_weight": np.array([beside], np.float32),
        }
    return arrays


def _add_commands(fold: Fold, training: Flags) -> None:
    """An action's first word often names a tool, and kinds that follow it carry over to new tasks.

    It may as well be small talk. So each word weighs as much as the canonical components explain of it.
    """
    sample, canonical = fold.shared.sample, int(fold.arrays["action.canonical"].item())
    actions = sample.action[sample.scored[training[sample.scored]]]
    held = fold.shared.held["command"][actions]
    commands = np.argsort(-held.sum(0), kind="stable")[: min(HYPER.kinds, np.count_nonzero(held.sum(0)))]
    named, components = (
        m - m.mean(0) for m in (held[:, commands].toarray(), fold.vectors["action"][actions, :canonical])
    )
    explained = components @ np.linalg.lstsq(components, named, rcond=1e-4)[0]
    share = (explained**2).sum(0) / ((named**2).sum(0) + 1e-6)
    fold.arrays |= {"action.commands": commands, "action.command_weights": HYPER.command_weight * share}
    fold.add_commands()


def _add_classes(fold: Fold, training: Flags, rng: np.random.Generator) -> None:
    shared, sample = fold.shared, fold.shared.sample
    scored, agents = sample.scored[training[sample.scored]], len(shared.mixtures)
    steps = np.bincount(shared.agent[scored], minlength=agents)
    fold.arrays["agents.share"] = (steps / steps.sum()).astype(np.float32)

    def add(name: str, items: Ints, most: int, most_exact: int) -> int:
        uses = np.bincount(items, minlength=len(fold.vectors[name]))
        centres, kernel = codebook.fit(fold.vectors[name], uses, most, most_exact, rng)
        fold.arrays |= {f"{name}.centres": centres, f"{name}.kernel": kernel}
        if name in shared.held and (name == "action" or shared.method == "futures"):
            fold.arrays[f"{name}.profiles"] = codebook.profiles(
                shared.held[name], fold.classes(name), uses, len(centres)
            )
        return len(centres)

    cells = (
        HYPER.table_cells // add("action", sample.action[scored], HYPER.kinds, HYPER.most_classes) // agents
    )
    side = int(cells**0.5)
    situations = (shared.situation if shared.context else sample.observation)[scored]
    other = max(side, cells // add("situation", situations, side, 3 * side // 2))
    add("observation", sample.observation[training], other, 3 * other // 2)
    if shared.context:
        add("context", situations, side, side)
