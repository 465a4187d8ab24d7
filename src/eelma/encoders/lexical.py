"""The lexical encoder: counts of hashed word sequences and word pairs. It needs no model.

Sequences keep the order that tells "x=1, y=2" from "x=2, y=1". Pairs within a clause tie a word to
another however the clause is put: "rod A holds disk 1" and "disk 1 is on rod A" share the pair (A, 1).
Saved estimators store these hashes, so changing a feature needs a new version of their format.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eelma import workers
from eelma.encoders import tokens
from eelma.encoders.characters import Characters, Spans, chunks, tally
from eelma.encoders.hashes import Batch, Hashes, count_all, count_some
from eelma.stats.arrays import Flags, Ints

Passage = str | tuple[str, str]  # words to be read, or two lines that count only as a pair

_LONGEST_SEQUENCE = 6
_PAIR_REACH = 12
_SHORT_LINES, _SHORT_CHARACTERS = 40, 1500  # a shorter text is read as one passage, across its lines
_DRAWING, _WORD = 80, 4  # a line of at most so many characters, without so many letters in a row
_CLAUSE_ENDS = "\n.!?;|{}。；"

_SHORT_TOKEN = 32

_reverse = itemgetter(slice(None, None, -1))
_PRIME = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Bags:
    """Texts as sums of passages. Their features are far too many to hold, and are counted when asked for.

    Long pages share most of their lines, so each distinct passage is read once.
    """

    passages: sparse.csr_array  # [text, passage]
    wording: list[Passage]
    _latest: dict[bytes, sparse.csr_array] = field(default_factory=dict, init=False)

    @cached_property
    def _sizes(self) -> Ints:
        return np.array(
            [len(passage) if isinstance(passage, str) else 0 for passage in self.wording], np.int64
        )

    @property
    def characters(self) -> int:
        return int(self._sizes.sum())

    def every_feature(self, texts: NDArray[np.int64]) -> tuple[Hashes, sparse.csc_array]:
        """The features of some texts in increasing order, and their counts in those texts' passages."""
        held = np.unique(self.passages[np.unique(texts)].indices).astype(np.int32)
        found = (
            batch
            for span in chunks(self._sizes[held])
            for batch in _features([self.wording[number] for number in held[span].tolist()], held[span])
        )
        return count_all(found, len(self.wording))

    def common_lines(self, texts: NDArray[np.int64], least: float, most: int) -> Hashes:
        """The features of whole lines that long texts hold, and lack, in at least so many of these uses."""
        long = np.diff(self.passages.indptr) > 1
        holds = self.passages.copy()
        holds.sum_duplicates()
        uses = (np.bincount(texts, minlength=len(long)) * long) @ holds.sign()
        rarer = np.minimum(uses, len(texts) - uses)
        lines = (self.wording[n] for n in np.argsort(-rarer, kind="stable")[: np.sum(rarer >= least)])
        return np.unique(_exact([line for line in lines if isinstance(line, str)][:most]))

    def columns(self, features: Hashes) -> sparse.csr_array:
        """[text, feature]: the counts of these features, which are in increasing order."""
        if (key := features.tobytes()) not in self._latest:
            pieces = [self.wording[span] for span in chunks(self._sizes)]
            counts = workers.spread(_counted, features, pieces, threads=len(pieces) > 2)
            self._latest.clear()
            self._latest[key] = self.passages @ sparse.vstack(list(counts), "csr")
        return self._latest[key]


class LexicalEncoder:
    def encode(self, texts: Sequence[str]) -> Bags:
        wording, passages = tally(map(_passages, texts))
        return Bags(passages, wording)


def _counted(features: Hashes, passages: list[Passage]) -> sparse.csr_array:
    return count_some(_features(passages, np.arange(len(passages))), len(passages), features)


def _passages(text: str) -> Sequence[Passage]:
    """A short text is one passage. A long one is its lines, and each line together with the next."""
    lines = text.split("\n")
    if len(lines) == 1 or (len(lines) <= _SHORT_LINES and len(text) <= _SHORT_CHARACTERS):
        return [text]
    return [*lines, *pairwise(lines)]


def _hashes(texts: Iterable[str]) -> Hashes:
    """The CRC of each text's bytes, and then that of its bytes in reverse."""
    data = [text.encode("utf-8", "surrogatepass") for text in texts]
    forwards, backwards = (
        np.fromiter(map(zlib.crc32, some), np.uint64) for some in (data, map(_reverse, data))
    )
    return forwards << np.uint64(32) | backwards


def _exact(texts: list[str]) -> Hashes:
    return _hashes(["\0" + text for text in texts])


@cache
def _crc_terms() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """A CRC is the XOR of a term for its length, and one for each byte and the number of bytes after it."""
    by_length = np.array([zlib.crc32(bytes(length)) for length in range(_SHORT_TOKEN + 1)], np.uint32)
    by_byte = [
        [zlib.crc32(bytes([byte]) + bytes(after)) for byte in range(128)] for after in range(_SHORT_TOKEN)
    ]
    return by_length, (np.array(by_byte, np.uint32) ^ by_length[1:, None]).ravel()


def _token_hashes(text: Characters, spans: Spans, inside: Flags) -> Hashes:
    """`_hashes` of the spans, which for short ones in ASCII needs no strings."""
    (by_length, by_byte), points, lengths = _crc_terms(), text.points[inside], spans.ends - spans.starts
    firsts = lengths.cumsum() - lengths
    places = np.arange(len(points)) << 7
    before = places - (firsts << 7).repeat(lengths)
    after = ((lengths - 1) << 7).repeat(lengths) - before
    forwards, backwards = (
        np.bitwise_xor.reduceat(by_byte.take(others + points, mode="clip"), firsts)
        ^ by_length.take(lengths, mode="clip")
        for others in (after, before)
    )
    hashes = forwards.astype(np.uint64) << np.uint64(32) | backwards
    other = lengths > _SHORT_TOKEN
    other[firsts.searchsorted(np.flatnonzero(points > 127), "right") - 1] = True
    words, held = tally([text.texts(spans.only(other))])
    hashes[other] = _hashes(words)[held.indices]
    return hashes


def _features(passages: list[Passage], numbers: NDArray[Any]) -> Iterator[Batch]:
    """Every feature of every passage, beside the number of that passage."""
    whole = [passage if isinstance(passage, str) else "\n".join(passage) for passage in passages]
    yield numbers, _exact(whole)
    read = np.flatnonzero([isinstance(passage, str) for passage in passages])
    texts = [whole[number] for number in read.tolist()]
    lines = np.array([text.count("\n") + 1 for text in texts], np.int64)
    owner, row = numbers[read].repeat(lines), np.arange(lines.sum()) - (lines.cumsum() - lines).repeat(lines)
    text = Characters(texts, tokens.ALPHABET)
    several = np.flatnonzero((lines > 1).repeat(lines))
    yield owner[several], _exact(text.texts(Spans(text.breaks[several] + 1, text.breaks[several + 1])))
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
    return line, _exact(list(map("{} {} {}".format, rows.tolist(), columns.tolist(), characters)))[which]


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
    return line, _token_hashes(text, spans, single | in_words | in_numbers)


def _combinations(owner: NDArray[Any], hashes: Hashes) -> Iterator[Batch]:
    yield owner, hashes
    sequence = hashes
    for reach in range(1, _LONGEST_SEQUENCE):
        sequence = _mix(sequence[:-1]) + hashes[reach:]
        yield owner[reach:], sequence, owner[reach:] == owner[:-reach]
    ends = np.isin(hashes, _hashes(_CLAUSE_ENDS))
    clause = np.cumsum(ends | (np.diff(owner, prepend=-1) != 0), dtype=np.int32)[~ends]
    owner, words = owner[~ends], _mix(_mix(hashes[~ends]))
    for reach in range(1, _PAIR_REACH + 1):
        yield owner[reach:], words[reach:] + words[:-reach], clause[reach:] == clause[:-reach]


def _mix(hashes: Hashes) -> Hashes:
    return (hashes ^ (hashes >> np.uint64(29))) * _PRIME
