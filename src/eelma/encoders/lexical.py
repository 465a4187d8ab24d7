"""The lexical encoder: counts of hashed word sequences and word pairs. It needs no model.

Sequences keep the order that tells "x=1, y=2" from "x=2, y=1". Pairs within a clause tie a word to
another however the clause is put: "rod A holds disk 1" and "disk 1 is on rod A" share the pair (A, 1).
Saved estimators store these hashes, so changing a feature needs a new version of their format.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eelma import workers
from eelma.encoders import checksums, tokens
from eelma.encoders.characters import CHUNK, Characters, Spans, chunks, ones, tally
from eelma.encoders.hashes import Batch, Hashes, count_all, count_some
from eelma.stats.arrays import Flags, Ints, occurring, summing

_Piece = tuple[NDArray[Any], Hashes, list[str]]  # the arguments of `_features`

_LONGEST_SEQUENCE = 6
_PAIR_REACH = 12
_SHORT_LINES, _SHORT_CHARACTERS = 40, 1500  # a shorter text is read as one passage, across its lines
_DRAWING, _WORD = 80, 4  # a line of at most so many characters, without so many letters in a row
_CLAUSE_ENDS = "\n.!?;|{}。；"
_PRIME = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Bags:
    """Texts as sums of passages. Their features are far too many to hold, and are counted when asked for.

    Long pages share most of their lines, so each distinct passage is read once.
    """

    passages: sparse.csr_array  # [text, passage]: those with a wording, then the pairs
    wording: list[str]
    pairs: tuple[Ints, Ints]  # of neighbouring lines, each of which counts only as a whole
    _latest: dict[bytes, sparse.csr_array] = field(default_factory=dict, init=False)

    @cached_property
    def _sizes(self) -> Ints:
        return np.fromiter(map(len, self.wording), np.int64)

    @cached_property
    def _whole(self) -> Hashes:
        """The feature that each passage has as a whole."""
        hashes, lengths = checksums.exact(self.wording)
        return np.append(hashes, checksums.of_pairs(hashes, lengths, *self.pairs))

    @property
    def characters(self) -> int:
        return int(self._sizes.sum())

    def _pieces(self, numbers: NDArray[Any]) -> Iterator[_Piece]:
        """These passages, which are in increasing order. The pairs go with the last piece."""
        worded = numbers[numbers < len(self.wording)]
        for span in chunks(self._sizes[worded]):
            own = numbers[span.start :] if span.stop == len(worded) else worded[span]
            yield own, self._whole[own], [self.wording[number] for number in worded[span].tolist()]

    def every_feature(self, texts: NDArray[np.int64]) -> tuple[Hashes, sparse.csc_array]:
        """The features of some texts in increasing order, and their counts in those texts' passages."""
        held = occurring(self.passages[occurring(texts)].indices).astype(np.int32)
        found = (batch for piece in self._pieces(held) for batch in _features(*piece))
        return count_all(found, self.passages.shape[1])

    def common_lines(self, texts: NDArray[np.int64], least: float, most: int) -> Hashes:
        """The features of whole lines that long texts hold, and lack, in at least so many of these uses."""
        long = np.diff(self.passages.indptr) > 1
        holds = self.passages.copy()
        holds.sum_duplicates()
        uses = (np.bincount(texts, minlength=len(long)) * long) @ holds.sign()
        rarer = np.minimum(uses, len(texts) - uses)
        common = np.argsort(-rarer, kind="stable")[: np.sum(rarer >= least)]
        return np.unique(self._whole[common[common < len(self.wording)][:most]])

    def columns(self, features: Hashes) -> sparse.csr_array:
        """[text, feature]: the counts of these features, which are in increasing order."""
        if features.tobytes() not in self._latest:
            nothing = sparse.csc_array((self.passages.shape[1], len(features)), dtype=np.float32)
            self.count(features, nothing, np.zeros(0, np.int64))
        return self._latest[features.tobytes()]

    def count(self, features: Hashes, known: sparse.csc_array, read: Ints) -> None:
        """Get their `columns` ready. `known` is [passage, feature], and has the counts of those `read`."""
        waiting = np.delete(np.arange(self.passages.shape[1]), read)
        threads = self.characters > 2 * CHUNK
        found = workers.spread(_counted, features, self._pieces(waiting), threads=threads)
        counts = summing(waiting, known.shape[0]).tocsr() @ sparse.vstack(list(found), "csr") + known
        self._latest.clear()
        self._latest[features.tobytes()] = counts = self.passages @ counts
        counts.sum_duplicates()  # SciPy would later sort them in place, though others share the indices


class LexicalEncoder:
    def encode(self, texts: Sequence[str]) -> Bags:
        wording, held = tally(map(_passages, texts))
        second = np.delete(np.arange(held.nnz), held.indptr[:-1])
        both = held.indices[second - 1].astype(np.int64) << 32 | held.indices[second]
        pairs, pair = np.unique(both, return_inverse=True)
        paired = ones(pair, held.indptr - np.arange(len(texts) + 1), len(pairs))
        return Bags(sparse.hstack([held, paired], "csr"), wording, np.divmod(pairs, 1 << 32))


def _counted(features: Hashes, piece: _Piece) -> sparse.csr_array:
    numbers, whole, texts = piece
    return count_some(_features(np.arange(len(numbers)), whole, texts), len(numbers), features)


def _passages(text: str) -> list[str]:
    """A short text is one passage. A long one is its lines."""
    is_short = len(text) <= _SHORT_CHARACTERS and text.count("\n") < _SHORT_LINES
    return [text] if is_short else text.split("\n")


def _features(numbers: NDArray[Any], whole: Hashes, texts: list[str]) -> Iterator[Batch]:
    """Every feature of every passage, beside the number of that passage. The first ones have `texts`."""
    yield numbers, whole
    lines = np.array([text.count("\n") + 1 for text in texts], np.int64)
    owner = numbers[: len(texts)].repeat(lines)
    row = np.arange(lines.sum()) - (lines.cumsum() - lines).repeat(lines)
    text = Characters(texts, tokens.ALPHABET)
    several = np.flatnonzero((lines > 1).repeat(lines))
    spans = Spans(text.breaks[several] + 1, text.breaks[several + 1])
    yield owner[several], checksums.exact(text.texts(spans))[0]
    line, hashes = _drawn(text, row)
    yield owner[line], hashes
    line, hashes = _tokens(Characters(list(map(str.lower, texts)), tokens.ALPHABET), row == 0)
    yield from _combinations(owner[line], hashes)


def _drawn(text: Characters, row: Ints) -> tuple[Ints, Hashes]:
    """Where a line is a drawing, each character in its place. `row` counts the lines within a passage."""
    letters, lines = Spans.of(text.are(tokens.LETTER)), Spans(text.breaks[:-1] + 1, text.breaks[1:])
    words = letters.starts[letters.ends - letters.starts >= _WORD].searchsorted(text.breaks)
    drawings = lines.only((np.diff(words) == 0) & (lines.ends - lines.starts <= _DRAWING))
    at = np.flatnonzero(text.inside(drawings) & (text.points != ord(" ")))
    line = text.line(at)
    cell = row[line] * _DRAWING + at - lines.starts[line]
    distinct, which = np.unique(cell << 21 | text.points[at], return_inverse=True)
    rows, columns = np.divmod(distinct >> 21, _DRAWING)
    characters = map(chr, (distinct & (1 << 21) - 1).tolist())
    hashes, _ = checksums.exact(map("{} {} {}".format, rows.tolist(), columns.tolist(), characters))
    return line, hashes[which]


def _tokens(text: Characters, opens: Flags) -> tuple[Ints, Hashes]:
    """The line and the hash of each token. `opens` marks the lines that begin a passage.

    A token is a word, a negative number, a stop before white space, or any other character that is not
    silent. In scripts without spaces, each character is a token.
    """
    wordy, minus, stops = text.are(tokens.WORDY), text.find("-"), np.flatnonzero(text.are(tokens.STOP))
    minus = minus[text.are(tokens.DECIMAL, minus + 1) & ~wordy[minus - 1]]
    digits = Spans.of(text.are(tokens.DECIMAL))
    numbers = Spans(minus, digits.ends[digits.starts.searchsorted(minus)])
    in_numbers = text.inside(numbers)
    in_words = wordy & ~text.are(tokens.IDEOGRAPH) & ~in_numbers
    single = ~(in_words | in_numbers | text.are(tokens.SILENT))
    single[stops] |= text.are(tokens.SPACE, stops + 1)
    single[text.breaks] = np.append(~opens, False)
    words = Spans.of(in_words)
    starts, lasts = single.copy(), single.copy()
    starts[words.starts] = starts[minus] = lasts[words.ends - 1] = lasts[numbers.ends - 1] = True
    spans = Spans(np.flatnonzero(starts), np.flatnonzero(lasts) + 1)
    line = np.arange(len(opens)).repeat(np.diff(spans.starts.searchsorted(text.breaks)))
    return line, checksums.of_spans(text, spans, single | in_words | in_numbers)


def _combinations(owner: NDArray[Any], hashes: Hashes) -> Iterator[Batch]:
    yield owner, hashes
    sequence = hashes
    for reach in range(1, _LONGEST_SEQUENCE):
        sequence = _mix(sequence[:-1]) + hashes[reach:]
        yield owner[reach:], sequence, owner[reach:] == owner[:-reach]
    ends = np.isin(hashes, checksums.of_texts(_CLAUSE_ENDS))
    clause = np.cumsum(ends | (np.diff(owner, prepend=-1) != 0), dtype=np.int32)[~ends]
    owner, words = owner[~ends], _mix(_mix(hashes[~ends]))
    for reach in range(1, _PAIR_REACH + 1):
        yield owner[reach:], words[reach:] + words[:-reach], clause[reach:] == clause[:-reach]


def _mix(hashes: Hashes) -> Hashes:
    return (hashes ^ (hashes >> np.uint64(29))) * _PRIME
