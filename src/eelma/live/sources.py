"""What every source of steps does, and the two simplest: a pipe, and a finished log in any format."""

import io
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Queue
from typing import Protocol

from eelma.episode import Episode
from eelma.errors import EelmaError
from eelma.live.ledger import Entry, Ledger
from eelma.live.lines import LONGEST, Lines, Origin, record_in
from eelma.readers.chat.spans import holds_spans
from eelma.readers.formats import own
from eelma.readers.paths import entries
from eelma.readers.values import first

_CHUNK = 1 << 16
_CHUNKS = 16  # read ahead; beyond them, the writer is made to wait
_EPISODES = 200
# gzip, Zstandard, zip, Parquet, UTF-16, and a JSON document over many lines
_NO_LINES = re.compile(rb"\x1f\x8b|\x28\xb5\x2f\xfd|PK\x03|PAR1|\xff\xfe|\xfe\xff|\s*[\[{]\r?\n")


class Source(Protocol):
    exhausted: bool

    def pull(self) -> bool:
        """Hand on a bounded amount of what has arrived, without waiting. False if nothing had."""

    def close(self) -> None: ...


class Pipe:
    """Standard input, or a named pipe."""

    def __init__(self, path: Path | None, lines: Lines, wake: threading.Event) -> None:
        if path is None and (sys.stdin is None or sys.stdin.isatty()):
            raise EelmaError("Nothing is piped to standard input. Name a file or a folder, or give --listen.")
        self._lines, self._origin = lines, Origin("<stdin>" if path is None else str(path))
        self._chunks: Queue[bytes] = Queue(_CHUNKS)
        self._line, self._number, self._skipping = bytearray(), 1, False
        self.exhausted = False
        threading.Thread(target=self._read, args=(path, wake), daemon=True).start()

    def _read(self, path: Path | None, wake: threading.Event) -> None:
        read: Callable[[int], bytes]
        with suppress(OSError, ValueError):
            try:  # unbuffered, because Python cannot exit while a thread holds the lock of sys.stdin
                read = partial(os.read, sys.stdin.fileno() if path is None else os.open(path, os.O_RDONLY))
            except io.UnsupportedOperation:
                read = sys.stdin.buffer.read
            while chunk := read(_CHUNK):
                self._chunks.put(chunk)
                wake.set()
        self._chunks.put(b"")
        wake.set()

    def pull(self) -> bool:
        chunks = [self._chunks.get() for _ in range(self._chunks.qsize())]
        self.exhausted = b"" in chunks
        *ends, rest = b"".join(chunks).split(b"\n") + [b""] * self.exhausted
        for end in ends:
            self._extend(end)
            self._lines.take(bytes(self._line), self._origin, self._number)
            self._line, self._number, self._skipping = bytearray(), self._number + 1, False
        self._extend(rest)
        return bool(chunks)

    def _extend(self, part: bytes) -> None:
        if not self._skipping:
            self._line += part
        if len(self._line) > LONGEST:
            self._lines.too_long(self._origin, self._number)
            self._line, self._skipping = bytearray(), True

    def close(self) -> None:
        pass


class Loaded:
    """Episodes that have been read whole."""

    def __init__(self, episodes: Iterable[Episode], ledger: Ledger) -> None:
        self._episodes, self._ledger = iter(episodes), ledger
        self.exhausted = False

    def pull(self) -> bool:
        some = list(islice(self._episodes, _EPISODES))
        for e in some:
            self._ledger.add_whole(e.id or "", e.agent, e.task, e.goal, list(map(Entry, e.steps)))
        self.exhausted = not some
        return bool(some)

    def close(self) -> None:
        pass


def check_followable(path: Path) -> None:
    """Refuse at once a file in which no line could ever be read."""
    if not path.exists() or path.is_dir():
        return
    try:
        if path.is_file():
            with path.open("rb") as file:
                if not _NO_LINES.match(file.read(64)):
                    return
    except OSError as error:
        raise EelmaError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
    raise EelmaError(f"{path} is not plain JSON Lines, so it cannot be followed. Replay it with --once.")


def streams_alike(path: Path, logs: Iterable[Path], outputs: Iterable[Path]) -> bool:
    """Whether reading these `logs` line by line gives the episodes and names that loading `path` would."""
    ignored = [output.resolve() for output in outputs]
    found = (entry.path.resolve() for entry in entries([str(path)]))
    files = {file for file in found if not any(map(file.is_relative_to, ignored))}
    return files <= {log.resolve() for log in logs} and all(map(_is_named, files))


def _is_named(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            line = file.readline(LONGEST)
    except OSError:
        return False
    value = record_in(line)
    named = first(value, "episode") is not None and first(value, "agent", "model") is not None
    return holds_spans(value) or (own.recognises(value) and named) or not path.stat().st_size
