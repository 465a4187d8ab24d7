"""Running functions in other processes of this machine. Values travel as pickles through pipes, unsaved.

The usual pools do not fit a library that is run among agents' files. They fork a process that has threads, or
run the user's script again, or import modules from the working folder.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from eelma import progress
from eelma.errors import EelmaError
from eelma.workers import keep_memory

_IDLE_SECONDS = 20  # after which a worker ends, and gives its memory back
_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    "from eelma.workers.local import serve; serve()"
)

_lock = threading.Lock()
_idle: dict["_Worker", threading.Timer] = {}


class _Foreign(Exception):
    """A piece holds objects of the program's own, as in an episode's metadata, which no worker can have."""


class Local:
    """Runs pieces of one stage, each in a worker that gets the shared value once."""

    def __init__(self, shared: Any) -> None:
        self._key, self._shared = uuid.uuid4().hex, pickle.dumps(shared, pickle.HIGHEST_PROTOCOL)
        self._busy: set[_Worker] = set()
        self._value, self._in_turn = shared, threading.Lock()

    def run(self, function: Callable[[Any, Any], Any], piece: Any) -> Any:
        """`function(shared, piece)`. Each thread that calls this keeps one worker busy."""
        with suppress(_Foreign):
            return self._in_worker(_travelling(pickle.dumps, (function, piece), pickle.HIGHEST_PROTOCOL))
        with self._in_turn:
            return function(self._value, piece)

    def _in_worker(self, work: bytes) -> Any:
        worker = _borrow()
        self._busy.add(worker)
        try:
            result, error = worker.ask(None if worker.key == self._key else self._shared, work)
        except BaseException:
            worker.end()
            raise
        worker.key = None if error else self._key
        try:
            self._busy.remove(worker)
        except KeyError:  # `abandon` took it first, and kills it
            worker.end()
        else:
            _give_back(worker)
        if error:
            raise error
        return result

    def abandon(self) -> None:
        """End the pieces that are still under way."""
        with suppress(KeyError):
            while True:
                self._busy.pop().process.kill()


def alone(function: Callable[[Any], Any], piece: Any, cpus: int, advance: progress.Advance) -> Any:
    """`function(piece)` in a new worker, which may use so many CPUs."""
    worker = _Worker(cpus)
    try:
        work = _travelling(pickle.dumps, (_fitting, (function, piece)), pickle.HIGHEST_PROTOCOL)
        result, error = worker.ask(None, work, advance)
    except _Foreign as foreign:
        result, error = None, foreign
    finally:
        worker.end()
    if isinstance(error, _Foreign):
        return function(piece)
    if error:
        raise error
    return result


def _fitting(_: None, work: tuple[Callable[[Any], Any], Any]) -> Any:
    function, piece = work
    keep_memory()
    return function(piece)


class _Worker:
    def __init__(self, cpus: int = 1) -> None:
        self.key: str | None = None  # of the shared value that it holds
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_LIMITS, "1") | {"OMP_NUM_THREADS": str(cpus)},
        )

    def ask(
        self, shared: bytes | None, work: bytes, advance: progress.Advance = lambda _: None
    ) -> tuple[Any, Exception | None]:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((shared, work), self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            while isinstance(answer := pickle.load(self.process.stdout), float):
                advance(answer)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise EelmaError(
                "A worker process was stopped, perhaps for want of memory. Set OMP_NUM_THREADS to a small "
                "number, to use fewer of them."
            ) from None
        return cast(tuple[Any, Exception | None], answer)

    def end(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:  # closes its pipes, and waits for it
            pass


def _travelling(convert: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except Exception:  # an object's own code may raise anything
        raise _Foreign from None


def _borrow() -> _Worker:
    with _lock:
        if _idle:
            worker, timer = _idle.popitem()
            timer.cancel()
            return worker
    return _Worker()


def _give_back(worker: _Worker) -> None:
    timer = threading.Timer(_IDLE_SECONDS, _end_if_idle, [worker])
    timer.daemon = True
    with _lock:
        _idle[worker] = timer
    timer.start()


def _end_if_idle(worker: _Worker) -> None:
    with _lock:
        if _idle.pop(worker, None):
            worker.end()


@atexit.register
def end_idle() -> None:
    for worker in list(_idle):
        _end_if_idle(worker)


if hasattr(os, "register_at_fork"):  # a forked child must not talk to its parent's workers
    os.register_at_fork(after_in_child=_idle.clear)


def serve() -> None:
    """A worker's whole life. It ends when its input does, so it never outlives its parent for long."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # where stray prints do no harm
    gc.set_threshold(100_000)  # a log is many objects and few cycles
    shared = None

    def send(message: object) -> None:
        answers.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        answers.flush()

    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), answers:
        while True:
            anew, work = pickle.load(sys.stdin.buffer)
            try:
                shared = shared if anew is None else pickle.loads(anew)
                function, piece = _travelling(pickle.loads, work)
                with progress.relayed(lambda share: send(float(share))):
                    send((function(shared, piece), None))
            except Exception as error:
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
                send((None, error))
