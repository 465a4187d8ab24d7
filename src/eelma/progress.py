"""One bar for all of a command's work, with the time left. It is drawn only inside `shown()`.

Each stage and task takes a share of what is left of the stage around it. The shares are rough guesses of
cost, so the time left is rough too.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

Advance = Callable[[float], None]

_QUIET_SECONDS = 15  # where no bar can be drawn, a line of text is written this often
_SURE_SECONDS = 3  # of work, after which the time left is given
_READING = 0.1  # the share of a task that comes before any stage, as reading the logs does


class _Bar:
    def __init__(self) -> None:
        self.done, self.description = 0.0, ""
        self._began = self._written = time.monotonic()
        self._drawn: Any = None

    @contextmanager
    def drawn(self) -> Iterator[None]:
        """Between such blocks the terminal is free for results."""
        if self._drawn is not None or not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        text = TextColumn("{task.description}", markup=False)
        self._drawn = Progress(
            BarColumn(), text, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        try:
            with self._drawn:
                self._drawn.add_task(self._text(), total=1, completed=self.done)
                yield
        finally:
            self._drawn = None

    def move(self, done: float) -> None:
        self.done = max(self.done, done)
        if self._drawn is not None:
            self._drawn.update(0, completed=self.done, description=self._text())
        elif time.monotonic() - self._written >= _QUIET_SECONDS:
            self._written = time.monotonic()
            with suppress(OSError):  # the work goes on if nobody reads of it
                print(self._text(), file=sys.stderr)

    def begin_again(self) -> None:
        self.done, self._began = 0.0, time.monotonic()

    def _text(self) -> str:
        text, spent = f"{self.description}: {self.done:.0%}", time.monotonic() - self._began
        if spent < _SURE_SECONDS or not 0 < self.done < 1:
            return text
        left = spent * (1 - self.done) / self.done
        return f"{text}, about {left:.0f} s left" if left < 90 else f"{text}, about {left / 60:.0f} min left"


class _Relay(_Bar):
    """Stands in for the bar in another process, and sends each advance to it."""

    def __init__(self, send: Advance) -> None:
        super().__init__()
        self._send = send

    @contextmanager
    def drawn(self) -> Iterator[None]:
        yield

    def move(self, done: float) -> None:
        if done > self.done:
            self._send(done - self.done)
            self.done = done


class _Stage(NamedTuple):
    bar: _Bar | None  # None where nothing is drawn
    end: float = 1
    usual: float = _READING  # the share of a task that states none


_stage: ContextVar[_Stage | None] = ContextVar("stage", default=None)


@contextmanager
def _within(stage: _Stage) -> Iterator[None]:
    token = _stage.set(stage)
    try:
        yield
    finally:
        _stage.reset(token)


@contextmanager
def shown(enabled: bool = True) -> Iterator[None]:
    """Draw the progress of the block on standard error, unless an outer block says not to."""
    with _within((_stage.get() or _Stage(_Bar())) if enabled and sys.stderr else _Stage(None)):
        yield


def relayed(send: Advance) -> AbstractContextManager[None]:
    """Send the progress of the block, as shares of the whole, to a `task` of one unit."""
    return _within(_Stage(_Relay(send), usual=0.5))


@contextmanager
def stage(description: str, share: float | None = None, usual: float = 0.5) -> Iterator[_Stage]:
    """A part of the work. A task in it takes the `usual` share of what is left, unless it states its own."""
    outer = _stage.get() or _Stage(None)
    if (bar := outer.bar) is None:
        yield outer
        return
    if bar.done >= 1:  # more work, as in a study of many fits
        bar.begin_again()
    end = outer.end - (1 - (outer.usual if share is None else share)) * (outer.end - bar.done)
    before, bar.description = bar.description, description
    own = _Stage(bar, end, usual)
    with bar.drawn(), _within(own):
        bar.move(bar.done)
        yield own
        bar.move(end)
    bar.description = before


@contextmanager
def task(description: str, total: float | None = None, share: float | None = None) -> Iterator[Advance]:
    """A piece of work of `total` units. Yields a function that takes the units just done.

    The tasks inside it are not drawn.
    """
    with stage(description, share) as (bar, end, _), shown(False):
        unit = (end - bar.done) / total if bar and total else 0
        yield (lambda units: bar.move(min(bar.done + units * unit, end))) if bar else (lambda _: None)
