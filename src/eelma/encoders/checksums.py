"""The lexical encoder's hash of a text: the CRC of its bytes, and then that of its bytes in reverse.

A CRC is linear, so the hashes of many short texts, or of joined ones, can be looked up in tables.
"""

import zlib
from collections.abc import Iterable
from functools import cache
from operator import itemgetter

import numpy as np

from eelma.encoders.characters import Characters, Spans, tally
from eelma.encoders.hashes import Hashes
from eelma.stats.arrays import Flags, Ints

_SHORT = 32  # characters

_HALF = np.uint64(32)
_reverse = itemgetter(slice(None, None, -1))


def of_texts(texts: Iterable[str]) -> Hashes:
    return _of_bytes([text.encode("utf-8", "surrogatepass") for text in texts])


def _of_bytes(data: list[bytes]) -> Hashes:
    forwards, backwards = (
        np.fromiter(map(zlib.crc32, some), np.uint64) for some in (data, map(_reverse, data))
    )
    return forwards << _HALF | backwards


def exact(texts: Iterable[str]) -> tuple[Hashes, Ints]:
    """The hash of each text after a zero byte, which tells it from a token. Also each text's bytes."""
    data = [("\0" + text).encode("utf-8", "surrogatepass") for text in texts]
    return _of_bytes(data), np.fromiter(map(len, data), np.int64) - 1


def of_pairs(hashes: Hashes, lengths: Ints, first: Ints, second: Ints) -> Hashes:
    """From `exact` of some lines, that of each first one joined to its second by a line break."""
    forwards, backwards = hashes >> _HALF, hashes << _HALF >> _HALF
    line_break = np.uint64(zlib.crc32(b"\0") ^ zlib.crc32(b"\n"))  # in place of the second's zero byte
    ahead = _shifted(_shifted_by(0, forwards[first]) ^ line_break, lengths[second]) ^ forwards[second]
    behind = _shifted(backwards[second] ^ line_break, lengths[first] + 1) ^ backwards[first]
    return ahead << _HALF | behind


def _shifted(crcs: Hashes, lengths: Ints) -> Hashes:
    """What each CRC adds to that of a longer text, in which so many bytes follow. In place."""
    for power in range(int(lengths.max(initial=0)).bit_length()):
        some = np.flatnonzero(lengths & 1 << power != 0)
        crcs[some] = _shifted_by(power, crcs[some])
    return crcs


def _shifted_by(power: int, crcs: Hashes) -> Hashes:
    (one, two, three, four), crc = _shifts(power), crcs.view(np.int64)
    return np.asarray(one[crc & 255] ^ two[crc >> 8 & 255] ^ three[crc >> 16 & 255] ^ four[crc >> 24])


@cache
def _shifts(power: int) -> Hashes:
    """[byte of a CRC, its value]: what it becomes in 2**power more bytes."""
    if power:
        return _shifted_by(power - 1, _shifts(power - 1))
    shifted = [[zlib.crc32(b"\0", value << 8 * byte) for value in range(256)] for byte in range(4)]
    return np.array(shifted, np.uint64) ^ np.uint64(zlib.crc32(b"\0"))


def of_spans(text: Characters, spans: Spans, inside: Flags) -> Hashes:
    """For short spans in ASCII this needs no strings."""
    points, lengths = text.points[inside], spans.ends - spans.starts
    firsts = lengths.cumsum() - lengths
    terms = (lengths * _SHORT - firsts << 7).repeat(lengths)
    terms += np.arange(0, len(points) << 7, 128)
    terms += points
    hashes: Hashes = np.bitwise_xor.reduceat(_terms().take(terms, mode="clip"), firsts)
    other = lengths > _SHORT
    other[firsts.searchsorted(np.flatnonzero(points > 127), "right") - 1] = True
    words, held = tally([text.texts(spans.only(other))])
    hashes[other] = of_texts(words)[held.indices]
    return hashes


@cache
def _terms() -> Hashes:
    """[length, place, byte]: the hash of a short text is the XOR of one of these for each of its bytes."""
    zeros = np.array([zlib.crc32(bytes(length)) for length in range(_SHORT + 1)], np.uint64)
    crcs = [[zlib.crc32(bytes([byte]) + bytes(after)) for byte in range(128)] for after in range(_SHORT)]
    by_after = np.array(crcs, np.uint64) ^ zeros[1:, None]
    terms = by_after[np.arange(_SHORT + 1)[:, None] - 1 - np.arange(_SHORT)] << _HALF | by_after
    terms[:, 0] ^= (zeros << _HALF | zeros)[:, None]
    return np.asarray(terms)
