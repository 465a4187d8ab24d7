"""A file's bytes to text, lines and whole records, within the limits on size.

xopen does not fit for compressed files: it trusts a file's name over its content, and of a file that is
still being written it loses the whole last read, with the complete records in it.
"""

import bz2
import codecs
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedIOBase, BufferedReader, BufferedWriter
from itertools import chain
from typing import Any

from eelma.lazy import regex
from eelma.readers import limits
from eelma.readers.values import Malformed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 2**20
HEAD = 2**16  # enough to recognise a format by
# Unicode, and the code pages in which Windows and spreadsheets save text.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (*range(1250, 1257), 874, 932, 949, 950)),
    *("gb18030", "koi8_r"),
)
_SAMPLE = 2**12  # short, so that a stray byte later in a UTF-8 file costs one character
_PLAUSIBLE = 0.01  # the confidence in a few accents is several times this
_NOT_ASCII = regex(rb"[^\x01-\x7f]")

ENDINGS = (".gz", ".zst", ".bz2", ".xz")
DAMAGED = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)

_LONG_WINDOWS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long` writes
open_zstandard: Callable[[Any], BufferedIOBase] = partial(zstd.open, options=_LONG_WINDOWS)
_FORMATS: dict[str, tuple[bytes, Callable[[BufferedReader], BufferedIOBase]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY|\x17rE)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "Zstandard": (rb"\x28\xb5\x2f\xfd|[P-_]\x2aM\x18", open_zstandard),
}
_MAGIC = regex(b"|".join(b"(?P<%b>%b)" % (name.encode(), magic) for name, (magic, _) in _FORMATS.items()))


class Cut(Malformed):
    """A compressed stream ends early, as it does while it is being written."""


class TooLarge(Malformed):
    """Past a limit on size: nothing more is read from the file."""


def too_large(what: str) -> TooLarge:
    limit = f"{limits.RECORD_BYTES / 2**20:g} MiB"
    return TooLarge(f"{what} is larger than the limit of {limit}. Split it, or save one episode per line")


def check_expansion(size: int, compressed_size: int) -> None:
    if size > max(limits.RECORD_BYTES, limits.EXPANSION * compressed_size):
        raise TooLarge(
            f"it expands past the limit of {limits.EXPANSION} times its size. "
            "If you trust it, decompress it first"
        )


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
        number += 1 + len(others) if others else chunk.count(b"\n")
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


def decompressed(raw: BufferedReader, size: int) -> Iterator[bytes]:
    """The content of a file of `size` bytes. Little is decompressed at first, as it may be enough."""
    name = found.lastgroup if (found := _MAGIC.match(raw.peek(8))) else None
    total = 0
    try:
        with _FORMATS[name][1](raw) if name else raw as stream:
            while chunk := stream.read1(CHUNK if total else HEAD) if name else raw.read(CHUNK):
                total += len(chunk)
                if name:
                    check_expansion(total, size)
                yield chunk
    except EOFError:
        raise Cut(f"the {name} data ends early. Copy the file again") from None
    except DAMAGED as error:
        if getattr(error, "errno", None):  # a fault of the disk
            raise
        raise Malformed(f"the {name} data is damaged ({error}). Copy the file again") from None


def compressing(raw: BufferedWriter, ending: str) -> BufferedIOBase:
    """A stream that writes to `raw` as a file with this ending is compressed, the same bytes every time."""
    if ending == ".gz":
        return gzip.GzipFile("", "wb", 6, raw, mtime=0)
    opener: Any = {".zst": zstd.open, ".bz2": bz2.open, ".xz": lzma.open}.get(ending)
    return opener(raw, "wb") if opener else raw


def as_utf8(content: Iterator[bytes], on_guess: Callable[[str], None]) -> Iterator[bytes]:
    """ASCII is the same in every encoding, so chardet is shown where anything else begins."""
    for chunk in content:
        if chunk.isascii() and b"\0" not in chunk:
            yield chunk
            continue
        import chardet

        start = max(next(_NOT_ASCII.finditer(chunk)).start() - 64, 0)
        guess = chardet.detect(chunk[start:], max_bytes=_SAMPLE, include_encodings=_ENCODINGS)
        encoding = guess["encoding"] or "utf-8"
        is_western = encoding == "Windows-1252" and guess["confidence"] > _PLAUSIBLE
        if not (is_western or encoding.lower().startswith("utf")):
            on_guess(encoding)
        yield from map(str.encode, codecs.iterdecode(chain([chunk], content), encoding, "replace"))
