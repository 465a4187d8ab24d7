"""One log file, with the files that belong to it."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from eelma.episode import Source
from eelma.errors import EelmaError
from eelma.readers import limits
from eelma.readers.files import streams
from eelma.readers.notes import Notes
from eelma.readers.values import Malformed, parse_json

T = TypeVar("T")

SEE_FORMATS = "docs/formats.md lists the formats, and --field names fields that are spelled otherwise"


class Unrecognised(EelmaError):
    """A file that is no log in any known format, as against a log with a fault."""

    def __init__(self, name: str, reason: str, remedy: str = SEE_FORMATS) -> None:
        super().__init__(f"{name}: {reason}. {remedy}.")
        self.reason = reason
        self._arguments = name, reason, remedy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


class Empty(Unrecognised):
    """A file with nothing in it, as a run that crashed may leave."""


@dataclass(slots=True)
class LogFile:
    """`path` is None for data in memory. `alone` means that it has no folder: a pipe, for one."""

    name: str
    path: Path | None
    notes: Notes
    alone: bool = False
    is_session: bool = False  # of a coding assistant, which goes on writing after a crash in mid-line
    used: set[Path] = field(default_factory=set)  # the other files that are a part of this one
    cache: dict[tuple[Path | None, str], Any] = field(default_factory=dict)  # shared by the files of a batch
    on_read: Callable[[int], None] | None = None  # is told how far into the file the reading has got
    _size: int = 0  # on the disk
    _small: list[bytes] | None = None  # all of the content, if `head` has seen it
    _head: bytes = b""
    _encoding: str | None = None

    @property
    def source(self) -> Source:
        return Source(self.name, "")

    def chunks(self) -> Iterator[bytes]:
        """The content, decompressed."""
        if self.path is not None:
            with self.path.open("rb") as raw:
                self._size = os.fstat(raw.fileno()).st_size
                for chunk in streams.decompressed(raw, self._size):
                    if self.on_read:
                        self.on_read(raw.tell())
                    yield chunk

    def utf8(self) -> Iterator[bytes]:
        if self._small is not None:
            return iter(self._small)
        return streams.as_utf8(self.chunks(), self._warn_of_guess)

    def _warn_of_guess(self, name: str) -> None:
        if name != self._encoding:
            message = f"it is not UTF-8, and is read as {name}. If it looks wrong, save it as UTF-8."
            self.notes.warn("encoding", message, self.name)
        self._encoding = name

    def limited(self, records: Iterable[T]) -> Iterator[T]:
        """The records, unless compression has packed far more of them into the file than a log holds."""
        size = (self._size or self.path.stat().st_size) if self.path else math.inf
        most = max(limits.RECORDS, limits.RECORDS_PER_BYTE * size)
        for count, record in enumerate(records):
            if count == most:
                raise streams.TooLarge(
                    f"it holds more records than the limit of {most:,} for a compressed file of its size. "
                    "If you trust it, decompress it first"
                )
            yield record

    def head(self, size: int = streams.HEAD) -> bytes:
        """The start of the content, to recognise it by."""
        if len(self._head) >= size:
            return self._head
        head, chunks = b"", []
        try:
            for chunk in self.utf8():
                head += chunk[:size]
                chunks.append(chunk)
                if len(head) >= size and sum(map(len, chunks)) != self._size:  # or else the end is at hand
                    break
            else:
                self._small = chunks
        except streams.Cut:
            if not head:
                raise
        self._head = head
        return head

    def text(self) -> str:
        text = streams.joined(self.utf8()).decode()
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def json(self) -> Any:
        try:
            return parse_json(streams.joined(self.utf8()))
        except ValueError as error:
            raise Malformed(f"{self.name} is not valid JSON ({error}). Mend or remove it") from None

    def seekable(self) -> Path:
        """The path, for a format that is not read from start to end."""
        if self.path is not None:
            with self.path.open("rb") as raw:
                if raw.read(2) in (b"PK", b"PA"):
                    return self.path
        raise Malformed("an archive or a Parquet file is compressed already. Decompress the outer layer")

    def folders(self) -> list[str]:
        """The names of the folders around the file, the nearest first."""
        return [] if self.path is None or self.alone else [*self.path.parts[-2:0:-1], ""]

    def neighbours(self) -> list[str]:
        return [] if self.path is None or self.alone else sorted(os.listdir(self.path.parent))  # noqa: PTH208

    def claim_folder(self, up: int = 0) -> None:
        """Declare that everything in the folder belongs to this file's episode, and is no log of its own."""
        if self.path is not None and not self.alone:
            self.used |= {
                Path(os.path.realpath(Path(folder, name)))
                for folder, _, names in os.walk(self.path.parents[up])
                for name in names
            }

    def once_per_folder(self, key: str, compute: Callable[[], T]) -> T:
        place = self.path and self.path.parent, key
        if place not in self.cache:
            self.cache[place] = compute()
        result: T = self.cache[place]
        return result

    def beside(self, name: str, up: int = 0) -> "LogFile | None":
        """The file of that name in this file's folder, or in the one `up` levels above.

        None if there is none, or if the name or a link leads out of that folder.
        """
        if self.path is None or self.alone or up >= len(self.path.parents):
            return None
        folder = self.path.parents[up]
        try:
            for path in (folder / (name + ending) for ending in ("", *streams.ENDINGS)):
                if path.resolve().is_relative_to(folder.resolve()) and path.is_file():
                    self.used.add(path.resolve())
                    label = Path(self.name).parent.joinpath(*[".."] * up, path.relative_to(folder))
                    return LogFile(str(label), path, self.notes, used=self.used)
        except (OSError, ValueError, RuntimeError):  # a name that no file can have, or a loop of links
            pass
        return None

    def json_beside(self, name: str, up: int = 0) -> Any:
        """The content of a side file. None if it is missing or, with a warning, damaged."""

        def content() -> Any:
            side = self.beside(name, up)
            try:
                return side.json() if side and side.head().strip() else None
            except (Malformed, OSError):
                self.notes.lose(
                    "bad-side-file",
                    "a side file that is not valid JSON",
                    side.source if side else self.source,
                )
                return None

        return self.once_per_folder("../" * up + name, content)
