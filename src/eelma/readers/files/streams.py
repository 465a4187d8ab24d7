"""Bytes as they were saved to plain UTF-8 lines, in bounded memory."""

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

import zstandard

from eelma.readers import limits
from eelma.readers.values import Malformed

CHUNK = 2**20

_MARKS = (  # UTF-32 first: its little-endian mark begins with that of UTF-16
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Cut(Malformed):
    """A compressed stream ends early, as it does while it is being written."""


class TooLarge(Malformed):
    """Past a limit on size: nothing more is read from the file."""


def too_large(what: str) -> TooLarge:
    limit = f"{limits.RECORD_BYTES / 2**20:g} MiB"
    return TooLarge(f"{what} is larger than the limit of {limit}. Split it, or save one episode per line")


def chunks(raw: IO[bytes]) -> Iterator[bytes]:
    """The content of a seekable file, decompressed if it is gzip or Zstandard."""
    size = raw.seek(0, 2)
    raw.seek(0)
    magic = raw.read(4)
    raw.seek(0)
    if magic[:2] == b"\x1f\x8b":
        return bounded(_gunzipped(raw), size)
    if magic == b"\x28\xb5\x2f\xfd" or (magic[1:] == b"\x2a\x4d\x18" and magic[0] >> 4 == 5):
        return bounded(unzstd(iter(partial(raw.read, CHUNK), b"")), size)
    return iter(partial(raw.read, CHUNK), b"")


def _gunzipped(raw: IO[bytes]) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=raw, mode="rb") as stream:
            yield from iter(partial(stream.read1, CHUNK), b"")
    except EOFError:
        raise Cut("the gzip data ends early. Copy the file again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Malformed(f"the gzip data is damaged ({error}). Copy the file again") from None


def unzstd(compressed: Iterable[bytes]) -> Iterator[bytes]:
    """Decompress every frame. Input goes in by the kilobyte, which cannot grow past 32 MiB."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
    frame = decompressor.decompressobj()
    begun = False
    try:
        for data in (chunk[n : n + 1024] for chunk in compressed for n in range(0, len(chunk), 1024)):
            while data:
                if output := frame.decompress(data):
                    yield output
                data, begun = frame.unused_data, not frame.eof
                if frame.eof:
                    frame = decompressor.decompressobj()
    except zstandard.ZstdError as error:
        raise Malformed(f"the Zstandard data is damaged ({error}). Copy the file again") from None
    if begun:
        raise Cut("the Zstandard data ends early. Copy the file again")


def bounded(content: Iterable[bytes], compressed_size: int) -> Iterator[bytes]:
    total = 0
    for chunk in content:
        total += len(chunk)
        check_expansion(total, compressed_size)
        yield chunk


def check_expansion(size: int, compressed_size: int) -> None:
    if size > max(limits.RECORD_BYTES, limits.EXPANSION * compressed_size):
        raise TooLarge(
            f"it expands past the limit of {limits.EXPANSION} times its size. "
            "If you trust it, decompress it first"
        )


def as_utf8(content: Iterator[bytes]) -> Iterator[bytes]:
    """Drop a byte-order mark, and turn UTF-16 and UTF-32 into UTF-8."""
    head = next(content, b"")
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), None) or _unmarked(head[:64])
    if encoding is None:
        return chain([head.removeprefix(codecs.BOM_UTF8)], content)
    return (text.encode() for text in codecs.iterdecode(chain([head], content), encoding, "replace"))


def _unmarked(head: bytes) -> str | None:
    for zeros, letters, name in ((head[1::2], head[::2], "utf-16-le"), (head[::2], head[1::2], "utf-16-be")):
        if len(zeros) >= 4 and zeros.count(0) > 0.75 * len(zeros) and 0 not in letters:
            return name
    return None


def lines(content: Iterable[bytes], blank: bool = False) -> Iterator[tuple[int, bytes]]:
    """The lines with their numbers; blank ones only if asked. Only the byte 0x0A ends a line."""
    number, size = 1, 0
    parts: list[bytes] = []
    for chunk in content:
        start, newline, rest = chunk.partition(b"\n")
        parts.append(start)
        size += len(start)
        if size > limits.RECORD_BYTES:
            raise too_large(f"line {number}")
        if not newline:
            continue
        line = b"".join(parts)
        middle, newline, last = rest.rpartition(b"\n")
        parts, size = [last], len(last)
        others = middle.split(b"\n") if newline and (blank or not middle.isspace()) else []
        for n, each in enumerate([line, *others], number):
            if blank or (each and not each.isspace()):
                yield n, each
        number += chunk.count(b"\n")
    if (line := b"".join(parts)) and not line.isspace():
        yield number, line


def joined(content: Iterable[bytes], what: str = "it") -> bytes:
    """All of the content, as one record."""
    parts, size = [], 0
    for chunk in content:
        size += len(chunk)
        if size > limits.RECORD_BYTES:
            raise too_large(what)
        parts.append(chunk)
    return b"".join(parts)
