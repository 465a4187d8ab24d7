"""From texts to a matrix of features: the encoder, and the choice among its many lexical features.

That choice is made once for all folds. It never looks at how actions and observations go together, so it
cannot make up the dependence that is being measured.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias, cast

import numpy as np
from scipy import sparse

from eelma.encoders import Encoder, Vectors
from eelma.encoders.custom import CustomEncoder, Encode
from eelma.encoders.hashes import Hashes
from eelma.encoders.lexical import Bags, LexicalEncoder
from eelma.encoders.quiet import quiet
from eelma.errors import EelmaError, Notice, require
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.sample import FOLDS, SLICES, Sample
from eelma.measures.settings import Settings
from eelma.stats.arrays import TINY, Arrays, Flags, Floats, Ints, Singles, distinct, occurring, under

if TYPE_CHECKING:
    from eelma.encoders.pretrained import PretrainedEncoder
    from eelma.measures.empowerment.lora import Tuned

Matrix: TypeAlias = sparse.csr_array | Singles

_LEAST_USES, _RUNS, _LONGEST_RUN = 100, 200, 32  # text is read in runs, which must reach every slice
_SKETCH = 48  # random directions in which variances, and the slow part of the text, are measured


class Encoding:
    """The encoders of one fit. A bad name or device is refused here, before long work starts."""

    def __init__(self, settings: Settings, device: str, custom: Encode | None = None) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device.strip().lower()):
            raise EelmaError(f"The device {device!r} is unknown. Choose from: auto, cpu, cuda, cuda:N, mps.")
        _require_networks(settings)
        self.device = device
        self.settings = settings  # with the name and revision that were found
        self.custom = None if custom is None else CustomEncoder(custom)
        self._pretrained = None
        if settings.encoder not in (None, "lexical") and custom is None:
            self._pretrained = found = _pretrained(settings, device)
            self.settings = replace(settings, encoder=found.name, encoder_revision=found.revision)

    @property
    def pretrained(self) -> bool:
        return self._pretrained is not None

    def for_folds(self, sample: Sample, slices: Ints, rng: np.random.Generator) -> Sequence[Encoder]:
        """One for all folds or, with LoRA, one for each. `slices` has the slice of each position."""
        if self._pretrained and self.settings.lora_updates:
            from eelma.measures.empowerment.lora import tune_folds

            return tune_folds(self._pretrained, self.settings, sample, slices, rng)
        return [self._pretrained or self.custom or LexicalEncoder()]

    def arrays(self, sample: Sample, encoders: Sequence[Encoder]) -> Arrays:
        """What `restored` needs: each fold's LoRA weights, or the vectors of the commonest texts."""
        if self._pretrained is None:
            return self.custom.arrays() if self.custom else {}
        if self.settings.lora_updates:
            tuned = enumerate(cast("Sequence[Tuned]", encoders))
            return {f"lora{n}.{k}": v for n, encoder in tuned for k, v in encoder.arrays().items()}
        kinds = [(sample.observations, sample.observation), (sample.actions, sample.action[sample.scored])]
        if self.settings.goal:
            kinds.append((sample.goals, sample.goal[sample.episode]))
        uses = np.concatenate([np.bincount(used, minlength=len(texts)) for texts, used in kinds])
        return self._pretrained.commonest([text for texts, _ in kinds for text in texts], uses)

    def notices(self, encoders: Sequence[Encoder]) -> Iterator[Notice]:
        if source := self._pretrained or self.custom:
            yield from source.notices
        tuned = cast("Sequence[Tuned]", encoders)
        if self.settings.lora_updates and all(each.loss_after >= each.loss_before for each in tuned):
            yield Notice(
                "lora-no-effect",
                "LoRA did not lower held-out loss in any fold, so the encoder was left as it was. "
                "Raise --lora-updates, or leave it out.",
            )


def restored(settings: Settings, device: str, arrays: Arrays) -> Sequence[Encoder]:
    """The encoders of a saved estimator."""
    _require_networks(settings)
    if settings.encoder == "lexical":
        return [LexicalEncoder()]
    if settings.custom_encoder:
        return [CustomEncoder.restored(arrays)]
    encoder = _pretrained(settings, device)
    if settings.lora_updates:
        from eelma.measures.empowerment.lora import restore

        return [restore(encoder, under(f"lora{fold}.", arrays)) for fold in range(FOLDS)]
    encoder.pin(arrays)
    return [encoder]


def _require_networks(settings: Settings) -> None:
    if settings.method == "infonce":
        with quiet():
            require("torch", "pretrained", "The method 'infonce'")


def _pretrained(settings: Settings, device: str) -> "PretrainedEncoder":
    with quiet():
        if settings.lora_updates:
            require("peft", "lora", "LoRA tuning")
        require("torch", "pretrained", "A pretrained encoder")
    from eelma.encoders.pretrained import PretrainedEncoder

    return PretrainedEncoder(str(settings.encoder), device=device, revision=settings.encoder_revision)


class Worded(NamedTuple):
    """A pretrained model's vectors know synonyms. Only the words tell which value goes with which name."""

    words: Bags
    vectors: Singles


@dataclass(frozen=True)
class Columns:
    features: Hashes
    longest: float  # 0 for no limit
    weight: float = 0  # of the vectors that stand beside the words

    @classmethod
    def choose(
        cls,
        vectors: Vectors | Worded,
        text: Ints,
        slices: Ints,
        follows: Ints,
        most: int,
        rng: np.random.Generator,
    ) -> Self:
        """`text` and `slices` describe each use of a text. Use i + 1 follows use i for i in `follows`."""
        if isinstance(vectors, Worded):
            chosen = cls.choose(vectors.words, text, slices, follows, most, rng)
            words, beside = (
                _variance(some, text) for some in (chosen.matrix(vectors.words), vectors.vectors)
            )
            return replace(
                chosen, weight=(HYPER.pretrained_variance * max(words, 1) / (beside + 1e-6)) ** 0.5
            )
        if not isinstance(vectors, Bags):
            return cls(np.zeros(0, np.uint64), 0)
        most = min(most, max(HYPER.fewest_features, len(text) // 2))
        read = _spread_out(len(text), HYPER.feature_characters / max(vectors.characters, 1))
        features, counts = vectors.every_feature(text[read])
        follows = (np.cumsum(read) - 1)[follows[read[follows] & read[follows + 1]]]
        texts, own = np.unique(text[read], return_inverse=True)
        held = occurring((passages := vectors.passages[texts]).indices)
        best = _informative(passages[:, held], counts[held], own, slices[read], follows, most, rng)
        vectors.count(features[best], known=counts[:, best], read=held)
        return cls._bounded(features[best], vectors, text)

    @classmethod
    def of_common_lines(cls, vectors: Vectors | Worded, text: Ints) -> Self | None:
        """Only the lines that many long pages share, since text that changes by itself can drown them."""
        vectors = vectors.words if isinstance(vectors, Worded) else vectors
        if not isinstance(vectors, Bags):
            return None
        features = vectors.common_lines(
            text, max(HYPER.common_uses, HYPER.common_share * len(text)), HYPER.fewest_features
        )
        return cls._bounded(features, vectors, text) if len(features) else None

    @classmethod
    def _bounded(cls, features: Hashes, vectors: Bags, text: Ints) -> Self:
        lengths = _lengths(cls(features, 0).matrix(vectors))[text]
        return cls(features, HYPER.longest * float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0)

    def matrix(self, vectors: Vectors | Worded) -> Matrix:
        if isinstance(vectors, Worded):
            beside = sparse.csr_array(self.weight * vectors.vectors)
            return sparse.hstack([self.matrix(vectors.words), beside], "csr")
        if not isinstance(vectors, Bags):
            return vectors
        counts = vectors.columns(self.features)
        logs = sparse.csr_array((counts.data + 1, counts.indices, counts.indptr), counts.shape)
        np.log2(logs.data, out=logs.data)
        if self.longest:
            shrink = self.longest / np.maximum(_lengths(logs), self.longest)
            logs.data *= shrink.repeat(np.diff(logs.indptr))
        return logs


def projected(matrix: Matrix, weights: Singles, offset: Singles, canonical: int) -> Singles:
    """So many canonical components, then the principal ones. Each of the two has a typical length of 1.

    Neither may be longer than 5, so that a text unlike any other cannot drive the critics to extremes.
    """
    vectors: Singles = matrix @ weights - offset
    for part in (vectors[:, :canonical], vectors[:, canonical:]):
        part /= np.maximum(np.linalg.norm(part, axis=1, keepdims=True) / 5, 1)
    return vectors


def _variance(matrix: Matrix, text: Ints) -> float:
    """Over these uses of the texts, summed over the features."""
    share = np.bincount(text, minlength=matrix.shape[0]) / len(text)
    return max(float(share @ (matrix * matrix).sum(1) - ((share @ matrix) ** 2).sum()), 0)


def _lengths(counts: sparse.csr_array) -> Singles:
    squares = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
    return np.asarray(np.sqrt(squares.sum(1)), np.float32)


def _spread_out(uses: int, share: float) -> Flags:
    """That share of the uses, in short runs from all over the sample."""
    share = max(share, _LEAST_USES / uses)
    run = int(np.clip(uses * share // _RUNS, 2, _LONGEST_RUN))
    return np.asarray(np.arange(uses) // run * share % 1 < share)


def _informative(
    passages: sparse.csr_array,
    counts: sparse.csc_array,
    text: Ints,
    slices: Ints,
    follows: Ints,
    most: int,
    rng: np.random.Generator,
) -> Ints:
    texts, bits = passages.shape[0], 1 << np.arange(SLICES, dtype=np.uint16)
    in_slice = sparse.csr_array((np.ones(len(text), np.float32), (slices, text)), shape=(SLICES, texts))
    by_passage = bits @ ((in_slice @ passages).toarray() > 0)  # a bit for each slice that holds it
    by_feature = np.bitwise_or.reduceat(by_passage[counts.indices], counts.indptr[:-1])
    spread = np.array([number.bit_count() for number in range(1 << SLICES)], np.uint8)[by_feature]
    kept = np.flatnonzero(spread >= HYPER.feature_slices)
    share = np.bincount(text, minlength=texts) / len(text)
    kept, deviation = _distinct(passages, counts, kept, share, rng)
    if len(kept) <= most:
        return kept
    # Half are those that go with the neighbouring steps. The rest are those that vary most.
    rank = np.argsort(np.argsort(-deviation, kind="stable"))
    if len(follows):
        scaled = counts[:, kept] @ sparse.diags_array(1 / deviation.astype(np.float32))
        score = _persistence(passages, sparse.csr_array(scaled), text, follows, rng)
        rank = np.minimum(rank, np.argsort(np.argsort(-score, kind="stable")))
    return kept[np.sort(np.argsort(rank, kind="stable")[:most])]


def _distinct(
    passages: sparse.csr_array, counts: sparse.csc_array, kept: Ints, share: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Drop constant features, and all but one of those that always come together. Also their deviations."""
    probes = rng.standard_normal((len(share), _SKETCH)) * np.sqrt(share)[:, None]
    probes -= share[:, None] * probes.sum(0)
    few = counts[:, kept].T @ (passages.T @ probes[:, :3])  # which is enough to tell them apart
    varying = np.flatnonzero((length := np.sqrt(np.einsum("ij,ij->i", few, few))) > 1e-7)
    fingerprint = np.round(few[varying, :2] / length[varying, None], 7) @ [1, 1j]
    kept = kept[varying[np.sort(distinct(fingerprint)[0])]]
    sketch = counts[:, kept].T @ (passages.T @ probes)
    return kept, np.sqrt(np.einsum("ij,ij->i", sketch, sketch) / _SKETCH)


def _persistence(
    passages: sparse.csr_array, counts: sparse.csr_array, text: Ints, follows: Ints, rng: np.random.Generator
) -> Singles:
    """How well each feature correlates with the slow part of the text one step earlier or later."""
    size = passages.shape[0]
    ahead = sparse.csr_array(
        (np.ones(len(follows), np.float32), (text[follows], text[follows + 1])), shape=(size, size)
    )
    beside = ahead + ahead.T
    weight = beside.sum(1)

    def against_neighbours(directions: Singles) -> Singles:
        values = passages @ (counts @ directions)
        values -= weight @ values / weight.sum()
        spread, axes = np.linalg.eigh(values.T @ (weight[:, None] * values))
        values = values @ (axes / np.sqrt(np.maximum(spread, 1e-6 * spread[-1] + TINY)))
        return np.asarray(counts.T @ (passages.T @ _centred(beside @ values, weight)), np.float32)

    found = rng.standard_normal((counts.shape[1], _SKETCH), np.float32)
    for _ in range(4):
        found = against_neighbours(found)
    return np.asarray((found**2).sum(1))


def _centred(sums: Singles, weight: Singles) -> Singles:
    return np.asarray(sums - np.outer(weight / weight.sum(), sums.sum(0)))
