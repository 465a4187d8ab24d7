"""Compressed files, known by their first bytes.

xopen does not fit: it trusts a file's name over its content, and of a gzip or Zstandard file that is still
being written it loses the whole last read, with the complete records in it.
"""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedIOBase, BufferedReader, BufferedWriter
from typing import Any

from eelma.readers.files.streams import CHUNK, HEAD, Cut, check_expansion
from eelma.readers.values import Malformed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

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
_MAGIC = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), magic) for name, (magic, _) in _FORMATS.items())
)


def decompressed(raw: BufferedReader, size: int) -> Iterator[bytes]:
    """The content of a file of `size` bytes. The first chunk is small, as it may be all that is wanted."""
    name = found.lastgroup if (found := _MAGIC.match(raw.peek(8))) else None
    total = 0
    try:
        with _FORMATS[name][1](raw) if name else raw as stream:
            while chunk := stream.read1(CHUNK if total else HEAD):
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
