"""Where work runs: in this process, in others beside it or, inside `cluster()`, on Ray.

A stage cuts its work into the same pieces either way, and takes their results in order, so the place does
not change the outcome.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar, cast

from eelma import progress

if TYPE_CHECKING:
    from eelma.workers.remote import Cluster

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as in malloc.h

_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)
_crowded: ContextVar[bool] = ContextVar("crowded", default=False)
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Read, encode and fit on a Ray cluster for the length of the block. It needs the `ray` extra.

    Args:
        address: The head node as "HOST:PORT", or "auto" for the cluster that this machine is a part of.
    """
    from eelma.workers.remote import connected

    with connected(address) as connection:
        token = _cluster.set(connection)
        try:
            yield
        finally:
            _cluster.reset(token)


def current() -> "Cluster | None":
    return _cluster.get()


def spread(
    function: Callable[[Shared, Piece], Result],
    shared: Shared,
    pieces: Iterable[Piece],
    *,
    threads: bool = False,
    processes: bool = False,
    gpu: bool = False,
) -> Iterator[Result]:
    """`function(shared, piece)` for each piece, in order. It may run twice, so it must have no side effect.

    Without a cluster, `threads` runs pieces side by side. That pays only if they release the interpreter.
    `processes` does so for any work, but starting them takes half a second, and all values are pickled.
    On a cluster, `gpu` gives each piece a GPU.
    """
    if connection := current():
        remote = connection.sharing(shared, gpu)
        return _in_order(partial(remote.start, function), pieces, 2 * connection.cpus)
    if processes and usable_cpus() > 1:
        return _in_processes(function, shared, pieces)
    work = partial(function, shared)
    return in_threads(work, pieces) if threads else map(work, pieces)


def _in_processes(
    function: Callable[[Shared, Piece], Result], shared: Shared, pieces: Iterable[Piece]
) -> Iterator[Result]:
    from eelma.workers.local import Local

    local = Local(shared)
    try:
        yield from in_threads(partial(local.run, function), pieces)
    finally:
        local.abandon()


def keep_memory() -> None:
    """For a command that fits. The GNU C library otherwise asks the system anew for most of its arrays."""
    _in_glibc("mallopt", _MMAP_THRESHOLD, 32 << 20)
    _in_glibc("mallopt", _TRIM_THRESHOLD, 128 << 20)
    _in_glibc("mallopt", _ARENA_MAX, 1)  # what one thread frees can then serve another, or be released


def release_memory() -> None:
    """Between stages: that of idle workers, and what the GNU C library keeps of all that has been freed."""
    from eelma.workers.local import end_idle

    end_idle()
    _in_glibc("malloc_trim", 0)


def _in_glibc(function: str, *arguments: int) -> None:
    import ctypes

    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        getattr(libc, function)(*arguments)


def usable_cpus() -> int:
    """Within its affinity, its container's quota and OMP_NUM_THREADS."""
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cpus: int = cpu_count()
    return min(cpus, int(asked)) if asked.isdecimal() and int(asked) else cpus


def in_threads(function: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """Like `map`, with a thread for each CPU."""
    cpus = usable_cpus()
    if cpus == 1:
        yield from map(function, pieces)
        return
    abandoned = Event()
    pool = ThreadPoolExecutor(cpus, initializer=_abandoned.set, initargs=(abandoned,))
    try:
        yield from _in_order(lambda piece: pool.submit(function, piece).result, pieces, cpus + 1)
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def beside(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Do work in a thread for the length of the block. What is yielded waits for its result.

    BLAS keeps to one thread throughout, since the limit is the whole process's and each side sets it.
    """
    from threadpoolctl import threadpool_limits

    abandoned = Event()

    def in_thread() -> Result:
        _abandoned.set(abandoned)
        return work()

    pool, context = ThreadPoolExecutor(1), copy_context()
    token = _crowded.set(True)
    try:
        with threadpool_limits(1, "blas"):
            yield pool.submit(context.run, in_thread).result
    finally:
        abandoned.set()
        _crowded.reset(token)
        pool.shutdown(wait=False)


def apart(function: Callable[[Piece], Result], piece: Piece) -> Result:
    """`function(piece)`. While other work runs `beside` it, it gets a process of its own."""
    if not _crowded.get():
        return function(piece)
    from eelma.workers.local import alone

    with progress.task("Fitting", 1, 0.95) as advance:
        return cast(Result, alone(function, piece, usable_cpus(), advance))


def stop_if_abandoned() -> None:
    """For long work in a thread, which would otherwise run to its end after Ctrl-C."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def batches(sizes: Iterable[float], most: float) -> Iterator[slice]:
    """Runs of neighbouring items. Each ends with the item that brings its total size to `most`."""
    start = end = 0
    total = 0.0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= most:
            yield slice(start, end)
            start, total = end, 0
    if start < end:
        yield slice(start, end)


def _in_order(
    start: Callable[[Any], Callable[[], Result]], pieces: Iterable[Any], ahead: int
) -> Iterator[Result]:
    """Only so many pieces are under way or unclaimed at a time, which bounds memory."""
    waiting: deque[Callable[[], Result]] = deque()
    for piece in pieces:
        waiting.append(start(piece))
        if len(waiting) >= ahead:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()
