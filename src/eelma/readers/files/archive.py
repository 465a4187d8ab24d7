"""Members of a zip archive, one at a time and within the limits, whether deflated or in Zstandard."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from eelma.readers import limits
from eelma.readers.files import streams
from eelma.readers.values import Malformed, parse_json

_ZSTANDARD = 93  # Python's zipfile reads this method only from 3.14


class Archive:
    def __init__(self, raw: IO[bytes]) -> None:
        self._raw = raw
        try:
            self._zip = zipfile.ZipFile(raw)
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise Malformed(f"the zip archive is cut or damaged ({error}). Copy the file again") from None
        self.members = {info.filename: info for info in self._zip.infolist()}  # of one name, the last
        self._size, self._expanded = raw.seek(0, 2), 0

    def json(self, name: str) -> Any:
        info = self.members[name]
        if info.file_size > limits.RECORD_BYTES:
            raise streams.too_large(name)
        streams.check_expansion(self._expanded + info.file_size, self._size)
        try:
            data = streams.joined(self._chunks(info), name)
            self._expanded += len(data)
            if zlib.crc32(data) != info.CRC:
                raise zipfile.BadZipFile("the checksum differs")
            return parse_json(data)
        except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError) as error:
            raise Malformed(f"{name} is damaged ({error}). Copy the file again") from None

    def _chunks(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        if info.compress_type == _ZSTANDARD:
            yield from streams.unzstd(self._compressed(info))
        elif info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(info) as member:
                yield from iter(partial(member.read, streams.CHUNK), b"")
        else:
            raise zipfile.BadZipFile(f"compression method {info.compress_type} is not deflate or Zstandard")

    def _compressed(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        self._raw.seek(info.header_offset + 26)
        self._raw.seek(sum(struct.unpack("<HH", self._raw.read(4))), 1)  # past the name and the extra field
        left = info.compress_size
        while left and (chunk := self._raw.read(min(left, streams.CHUNK))):
            left -= len(chunk)
            yield chunk


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    with path.open("rb") as raw:
        yield Archive(raw)
