"""The steps of large logs, which wait compressed in a temporary file and are read back when they are needed.

The file has no name, only this user can read it, and it goes with the last steps that are in it.
"""

import gc
import marshal
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, starmap
from typing import Any

from eelma.episode import Call, Episode, Flaws, Outline, Source, Step, StoredSteps
from eelma.errors import EelmaError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_HELD = 32 << 20  # the size, as `Episode.size` counts it, of logs that are held in memory whole

_Place = tuple[int, int]  # the start and the length

_PLAIN = {str, int, float, bool, type(None), bytes, list, tuple, dict}
_DEEPEST = 1000  # levels of nesting, which is within what marshal takes


class Spool:
    def __init__(self) -> None:
        self._file: Any = None
        self._lock = threading.Lock()
        self.recent = lru_cache(8)(lambda start, length: _unpacked(self.read(start, length)))

    def keep(self, steps: Sequence[Step], flaws: Flaws | None = None) -> Sequence[Step]:
        """Steps that hold objects of a program's own, which no JSON does, stay in memory."""
        rows = list(map(_row, steps))
        if not _is_plain(rows):
            return steps
        return SpooledSteps(self, self.put(rows), Outline.of(steps, flaws))

    def put(self, value: Any) -> _Place:
        data = zstd.compress(marshal.dumps(value), 1)
        try:
            with self._lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0, prefix="eelma-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                place = self._file.seek(0, os.SEEK_END), len(data)
                while data:
                    data = data[self._file.write(data) :]
        except OSError as error:
            raise NoRoom(
                f"Cannot keep the logs' text in {tempfile.tempdir or 'a temporary file'}: {error.strerror}. "
                "Set TMPDIR to a folder with room for a third of the logs."
            ) from error
        return place

    def read(self, start: int, length: int) -> bytes:
        if hasattr(os, "pread"):  # processes that were forked share the file's position
            return os.pread(self._file.fileno(), length, start)
        with self._lock:
            self._file.seek(start)
            return bytes(self._file.read(length))


class NoRoom(EelmaError):
    """No fault of the file that was being read."""


class SpooledSteps(StoredSteps):
    """A copy of them is an ordinary list, and so is what reaches another process."""

    __slots__ = ("_place", "_spool", "outline")

    def __init__(self, spool: Spool, place: _Place, outline: Outline) -> None:
        self._spool, self._place, self.outline = spool, place, outline

    def __getitem__(self, index: Any) -> Any:
        return self._spool.recent(*self._place)[index]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._spool.recent(*self._place))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._spool.read(*self._place),)


class Shelf:
    """Lists of JSON values, by key. Each time that they are too many to hold, they move to a spool."""

    def __init__(self) -> None:
        self._spool, self._size = Spool(), 0
        self._held: dict[Hashable, list[bytes]] = {}
        self._places: dict[Hashable, list[_Place]] = {}

    def add(self, key: Hashable, value: Any) -> None:
        self._held.setdefault(key, []).append(data := marshal.dumps(value))
        self._size += len(data)
        if self._size > MOST_HELD:
            for each, values in self._held.items():
                self._places.setdefault(each, []).append(self._spool.put(values))
            self._held, self._size = {}, 0

    def __iter__(self) -> Iterator[tuple[Any, list[Any]]]:
        for key in self._places | self._held:
            stored = (_value(self._spool.read(*place)) for place in self._places.get(key, ()))
            yield key, list(map(marshal.loads, chain(*stored, self._held.get(key, ()))))


def size_if_spooled(episodes: Sequence[Episode]) -> int:
    """Their size, or 0 if all are in memory, which spares going through their steps."""
    return sum(map(Episode.size, episodes)) if any(isinstance(e.steps, StoredSteps) for e in episodes) else 0


def amended(old: Sequence[Step], new: Sequence[Step]) -> Sequence[Step]:
    """Steps with the text of the old ones and other flags or rewards, kept as those were."""
    return old._spool.keep(new, old.outline.flaws) if isinstance(old, SpooledSteps) else new


def _row(step: Step) -> tuple[Any, ...]:
    source = step.source and (step.source.file, step.source.position)
    calls = [(c.name, c.arguments, c.id, c.failed, c.text) for c in step.calls] if step.calls else ()
    return step.observation, step.action, step.reasoning, step.failed, step.reward, source, calls


def _is_plain(level: list[Any]) -> bool:
    """marshal refuses most other types, but would turn a NumPy number into bytes."""
    for _ in range(_DEEPEST):
        if not _PLAIN.issuperset(map(type, level)):
            return False
        if not (level := gc.get_referents(*level)):
            return True
    return False


def _value(data: bytes) -> Any:
    return marshal.loads(zstd.decompress(data))


def _unpacked(data: bytes) -> list[Step]:
    rows = _value(data)
    return [
        Step(
            observation,
            action,
            reasoning=reasoning,
            failed=failed,
            reward=reward,
            source=source and Source(*source),
            calls=calls and tuple(starmap(Call, calls)),
        )
        for observation, action, reasoning, failed, reward, source, calls in rows
    ]
