"""From the texts of a sample to the short vectors that the critics read, for all folds at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eelma import workers
from eelma.measures.empowerment.base import Question
from eelma.measures.empowerment.columns import Columns
from eelma.measures.empowerment.folds import FOLDS, TRAINING, Folds
from eelma.measures.empowerment.kinds import Kinds
from eelma.measures.empowerment.moments import Floats, Table
from eelma.measures.empowerment.threads import one_thread
from eelma.measures.empowerment.views import Moves, Surroundings, Views
from eelma.text.encoders.base import Encoder, Vectors
from eelma.text.sample import Ints, Sample

_FEATURES = (1536, 768, 512)  # kept for observations, actions and goals
_ACTION_CONTENT = 0.4  # the weight of an action's content view beside its linked view
_LONGEST = 5  # a view's typical length is 1. A text unlike any other must not drive the critics to extremes
_FOLD = np.arange(FOLDS)[:, None]

Encoded = list[list[Vectors]]  # [encoder][observations, actions, goals]; one encoder, or one for each fold


def encode(sample: Sample, question: Question, encoders: Sequence[Encoder]) -> Encoded:
    texts = [sample.observations, sample.actions, *([sample.goals] if question.goal else [])]
    return [[encoder.encode(some) for some in texts] for encoder in encoders]


@dataclass(frozen=True)
class Projection:
    """Takes one kind of text to its linked view followed by its content view."""

    columns: Columns
    weights: Floats  # [fold, feature, direction]
    offset: Floats  # [fold, direction]
    linked: int  # the number of directions in the linked view

    @classmethod
    def stack(cls, columns: Columns, folds: list[Views], content: float) -> Self:
        def padded(parts: list[Floats], least: int) -> Floats:
            width = max(least, *(part.shape[1] for part in parts))
            return np.stack([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])

        linked = padded([fold.linked for fold in folds], 0)
        rest = padded([fold.content * (content if fold.linked.size else 1) for fold in folds], 1)
        weights = np.concatenate([linked, rest], 2).astype(np.float32)
        offset = np.einsum("fi,fij->fj", np.stack([fold.mean for fold in folds]), weights)
        return cls(columns, weights, offset, linked.shape[2])

    def without_content(self) -> Self:
        return replace(self, weights=self.weights[..., : self.linked], offset=self.offset[:, : self.linked])

    def __call__(self, vectors: list[Vectors]) -> Floats:
        matrices = [self.columns.matrix(some) for some in vectors]
        views = np.stack([matrices[f % len(matrices)] @ self.weights[f] for f in range(FOLDS)])
        views -= self.offset[:, None]
        for view in (views[..., : self.linked], views[..., self.linked :]):
            view /= np.maximum(np.linalg.norm(view, axis=2, keepdims=True) / _LONGEST, 1)
        return views


@dataclass(frozen=True)
class Representation:
    projections: list[Projection]  # for observations, actions and, if they are conditioned on, goals
    kinds: Kinds

    @classmethod
    def fit(
        cls,
        sample: Sample,
        encoded: Encoded,
        folds: Folds,
        rng: np.random.Generator,
        seen_by: Columns | None = None,
    ) -> Self:
        """`seen_by` takes the place of the usual choice of features for observations."""
        scored, nothing = sample.scored, np.zeros(0, np.int64)
        followed = np.flatnonzero(sample.last > np.arange(len(sample.last)))
        uses = [
            (sample.observation, folds.slice, followed),
            (sample.action[scored], folds.slice[scored], nothing),
            (sample.goal[sample.episode[scored]], folds.slice[scored], nothing),
        ]
        columns = [
            seen_by if seen_by and i == 0 else Columns.choose(vectors, *uses[i], _FEATURES[i], rng)
            for i, vectors in enumerate(encoded[0])
        ]
        text = sample.observation
        moves = Moves(text[scored], sample.action[scored], text[scored + 1], folds.slice[scored])
        by_encoder = []
        for vectors in encoded:
            seen, done, *aims = (Table(columns[i].matrix(v), *uses[i][:2]) for i, v in enumerate(vectors))
            by_encoder.append((Surroundings(seen, done, moves), aims))
        shared = by_encoder, text[sample.last[scored]]
        found = list(workers.spread(_fold_views, shared, enumerate(rng.spawn(FOLDS)), threads=True))
        projections = [
            Projection.stack(some, [fold[i] for fold in found], _ACTION_CONTENT if i == 1 else 1)
            for i, some in enumerate(columns)
        ]
        training = [sample.action[positions] for positions in folds.split(TRAINING, scored)]
        actions = projections[1]([vectors[1] for vectors in encoded])
        return cls(projections, Kinds.fit(sample.actions, actions, training, rng))

    def without_content(self) -> Self:
        """The same, with observations in their linked view alone."""
        return replace(self, projections=[self.projections[0].without_content(), *self.projections[1:]])

    def inputs(self, sample: Sample, question: Question, encoded: Encoded, agents: Floats) -> "Inputs":
        vectors = [project([some[i] for some in encoded]) for i, project in enumerate(self.projections)]
        return Inputs(
            sample,
            question,
            observations=torch.from_numpy(vectors[0]),
            actions=torch.from_numpy(vectors[1]),
            goals=torch.from_numpy(vectors[2]) if question.goal else None,
            kinds=torch.from_numpy(self.kinds.of(vectors[1])),
            echoes=torch.from_numpy(self.kinds.echoes(sample.observations)),
            agents=torch.from_numpy(agents),
        )


def _fold_views(
    shared: tuple[list[tuple[Surroundings, list[Table]]], Ints], piece: tuple[int, np.random.Generator]
) -> list[Views]:
    (by_encoder, ends), (fold, rng) = shared, piece
    surroundings, aims = by_encoder[fold % len(by_encoder)]
    with one_thread():
        views = surroundings.views(fold, rng)
        return [*views, *(surroundings.goal_views(aim, ends, views, fold, rng) for aim in aims)]


@dataclass(frozen=True)
class Inputs:
    """Look-ups for the critics. Each method takes positions as [fold, row] and gives [fold, row, ...]."""

    sample: Sample
    question: Question
    observations: Tensor  # [fold, text, direction]
    actions: Tensor
    goals: Tensor | None
    kinds: Tensor  # [fold, action]
    echoes: Tensor  # [fold, observation, kind]
    agents: Tensor  # [agent of the sample, agent that was fitted]: the weight of each

    @property
    def device(self) -> torch.device:
        return self.observations.device

    def on(self, device: torch.device) -> Self:
        moved: dict[str, Any] = {k: v.to(device) for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **moved)

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def observation(self, at: Ints) -> Tensor:
        return self._rows(self.observations, self.sample.observation[at])

    def echo(self, at: Ints) -> Tensor:
        return self._rows(self.echoes, self.sample.observation[at])

    def action(self, at: Ints) -> Tensor:
        return self._rows(self.actions, self.sample.action[at])

    def kind(self, at: Ints) -> Tensor:
        return self._rows(self.kinds[..., None], self.sample.action[at])[..., 0]

    def agent(self, at: Ints) -> Tensor:
        return self.agents[self.tensor(self.sample.agent[self.sample.episode[at]])]

    def context(self, at: Ints) -> Tensor | None:
        """Whatever is conditioned on beside the observation. Steps before the first are zeros."""
        parts = [
            self._rows(table, text[at]) * self.tensor(text[at] >= 0)[..., None]
            for table, text in self._context
        ]
        return torch.cat(parts, -1) if parts else None

    @cached_property
    def _context(self) -> list[tuple[Tensor, Ints]]:
        sample = self.sample
        parts = [] if self.goals is None else [(self.goals, sample.goal[sample.episode])]
        for back in range(1, self.question.history + 1):
            parts.append((self.observations, sample.earlier(sample.observation, back)))
            parts.append((self.actions, sample.earlier(sample.action, back)))
        return parts

    def _rows(self, table: Tensor, text: Ints) -> Tensor:
        flat = self.tensor((np.maximum(text, 0) + _FOLD * table.shape[1]).ravel())
        return table.flatten(0, 1).index_select(0, flat).view(*text.shape, -1)
