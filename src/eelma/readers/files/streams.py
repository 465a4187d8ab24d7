"""Chunks of bytes to lines and whole records, within the limits on size."""

from collections.abc import Iterable, Iterator

from eelma.readers import limits
from eelma.readers.values import Malformed

CHUNK = 2**20
HEAD = 2**16  # enough to recognise a format by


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
