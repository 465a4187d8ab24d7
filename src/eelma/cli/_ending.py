"""How a command ends. No failure may exit with the code of a verdict. docs/reference.md lists the codes."""

import errno
import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import click

from eelma import masking, progress
from eelma._version import __version__
from eelma.episode import StoredSteps
from eelma.errors import EelmaError
from eelma.render.text import printable

BAD_INPUT = 2
UNEXPECTED = 70  # EX_SOFTWARE in sysexits.h
_SIGNALLED = 128  # plus the signal's number, as a shell reports it
_SIGPIPE = 13
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Terminated(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, which removes drafts and temporary copies. It holds the signal's number."""


def tell(line: str) -> None:
    """Print on standard error. If nobody can read it there, the work still goes on."""
    with suppress(OSError):
        click.echo(printable(line), err=True)


def reported(error: BaseException) -> int:
    """Say what went wrong, and return its exit code."""
    if isinstance(error, KeyboardInterrupt):
        tell("Interrupted.")
        return _SIGNALLED + int(error.args[0] if isinstance(error, _Terminated) else signal.SIGINT)
    if isinstance(error, BrokenPipeError):
        return _SIGNALLED + _SIGPIPE
    if isinstance(error, click.ClickException):
        with suppress(OSError):
            error.show()
        return BAD_INPUT
    if isinstance(error, EelmaError):
        tell(f"Error: {error}")
        return BAD_INPUT
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        tell(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space.")
        return BAD_INPUT
    if isinstance(error, MemoryError):
        tell("Error: eelma ran out of memory. Give it more, or fewer logs at a time.")
    else:
        tell("".join(traceback.format_exception(error)).rstrip())
        tell(f"Error: eelma {__version__} failed unexpectedly. Please report it, with the lines above.")
    return UNEXPECTED


@contextmanager
def exit_codes() -> Iterator[None]:
    """Turn whatever the block raises into a message and a code, where Python and Click would exit 1."""
    try:
        yield
    except click.exceptions.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        raise click.exceptions.Exit(_reported_surely(error)) from error


def _reported_surely(error: BaseException) -> int:
    """Masking a message first searches all the logs. Ctrl-C does not wait for that, and it may fail."""
    if not isinstance(error, KeyboardInterrupt | MemoryError):
        if any(isinstance(episode.steps, StoredSteps) for episode in masking.active().unsearched):
            with masking.applied(masking.Masker()):
                tell("Stopped by an error. It may quote the logs, so they are first searched for secrets.")
        try:
            with progress.shown():
                return reported(error)
        except (EelmaError, KeyboardInterrupt, MemoryError) as in_the_search:
            error = in_the_search
    with masking.applied(masking.Masker()):
        return reported(error)


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Escape what standard output cannot encode, and drop at the end what a stream would not take."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            _flush_or_drop(stream)


def _flush_or_drop(stream: TextIO) -> None:
    """Python would try again as it exits, and change the exit code to 120."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """A second signal kills at once. One that is ignored, as under `nohup`, stays ignored."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise _Terminated(number)

    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
