"""The steps of large logs, which wait compressed in a temporary file and are read back when they are needed.

The file has no name, only this user can read it, and it goes when the process ends.
"""

import marshal
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from eelma.episode import Call, Outline, Source, Step, StoredSteps
from eelma.errors import EelmaError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_HELD = 32 << 20  # the size, as `Episode.size` counts it, of logs that are held in memory whole


class Spool:
    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(prefix="eelma-"), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, steps: Sequence[Step]) -> "SpooledSteps":
        data = _packed(steps)
        try:
            with self._lock:
                start = self._file.seek(0, 2)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise EelmaError(
                f"Cannot keep the logs' text in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a "
                "folder with room for a fifth of the logs."
            ) from error
        return SpooledSteps(self, start, len(data), Outline.of(steps))

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


class SpooledSteps(StoredSteps):
    """They reach another process as an ordinary list."""

    __slots__ = ("_place", "_spool", "outline")

    def __init__(self, spool: Spool, start: int, length: int, outline: Outline) -> None:
        self._spool, self._place, self.outline = spool, (start, length), outline

    def __getitem__(self, index: Any) -> Any:
        return _recent(self._spool, *self._place)[index]

    def __iter__(self) -> Iterator[Step]:
        return iter(_recent(self._spool, *self._place))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._spool.read(*self._place),)


@lru_cache(maxsize=8)
def _recent(spool: Spool, start: int, length: int) -> list[Step]:
    return _unpacked(spool.read(start, length))


def _packed(steps: Sequence[Step]) -> bytes:
    rows = [
        (
            step.observation,
            step.action,
            step.reasoning,
            step.failed,
            step.reward,
            step.source and (step.source.file, step.source.position),
            [(call.name, call.arguments, call.id, call.failed, call.text) for call in step.calls],
        )
        for step in steps
    ]
    return zstd.compress(marshal.dumps(rows), 1)


def _unpacked(data: bytes) -> list[Step]:
    return [
        Step(
            observation,
            action,
            reasoning=reasoning,
            failed=failed,
            reward=reward,
            source=source and Source(*source),
            calls=[Call(*call) for call in calls] or (),
        )
        for observation, action, reasoning, failed, reward, source, calls in marshal.loads(
            zstd.decompress(data)
        )
    ]
