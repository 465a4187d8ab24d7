"""Reading many files, of which some may be damaged or no logs at all."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from eelma import progress, spool, workers
from eelma.errors import EelmaError, counted, listed
from eelma.files import is_among, is_same, to_be_replaced
from eelma.readers import plugins
from eelma.readers.dispatch import read_file
from eelma.readers.draft import Draft, Piece
from eelma.readers.files.file import Empty, LogFile, Unrecognised
from eelma.readers.notes import Notes
from eelma.readers.options import Options
from eelma.readers.paths import Entry, entries, is_side_file
from eelma.readers.swe_bench import holds_report
from eelma.readers.values import Malformed

STDIN = "<stdin>"
_STDINS = STDIN, "/dev/stdin"
_SIDE_FILE = "a side file"
_BATCH_BYTES, _BYTES_PER_FILE = 8 << 20, 32 << 10  # a file costs this much beyond its size

_Batch = list[tuple[Entry, int | None]]  # each file with its size
_How = tuple[Options, Sequence[Any]]  # with the plug-ins
_Outcome = tuple[list[Draft | Piece], Notes, set[Path]] | EelmaError  # the paths are the file's parts


def read_paths(
    given: list[str], notes: Notes, besides: object = None
) -> tuple[list[Draft | Piece], dict[str, Path]]:
    """What the files hold, and the path of each by its name. `besides` is a path that holds no log."""
    files = entries(path for path in given if path != "-")
    if isinstance(besides, str | os.PathLike):
        other = os.path.realpath(besides)
        files = [entry for entry in files if entry.named or os.path.realpath(entry.path) != other]
    for output in to_be_replaced(earlier=True):
        files = [entry for entry in files if not is_same(entry.path, output)]
    if "-" in given:
        files.append(Entry(STDIN, Path(), True))
    read: dict[Entry, tuple[list[Draft | Piece], Notes]] = {}
    failed: dict[Entry, EelmaError | None] = {}  # None for a side file
    used: dict[Entry, set[Path]] = {}
    sized = [(entry, _size(entry)) for entry in files]
    with progress.task("Reading logs", sum(map(_cost, sized))) as advance:
        for entry, outcome in zip(files, _outcomes(sized, notes, advance), strict=True):
            if isinstance(outcome, EelmaError):
                failed[entry] = None if len(files) > 1 and _is_side(entry, outcome) else outcome
            else:
                read[entry], used[entry] = outcome[:2], outcome[2]

    for output in to_be_replaced(earlier=False):
        if is_among(output, (path for paths in used.values() for path in paths)):
            raise EelmaError(f"{output} is part of a log that is being read. Give the output another name.")
    parts = _parts(files, {entry: paths for entry, paths in used.items() if paths})
    found = []
    for entry, (items, file_notes) in read.items():
        if entry not in parts:
            found += items
            notes.absorb(file_notes)
    _account_for({entry: error for entry, error in failed.items() if entry not in parts}, bool(found), notes)
    return found, {entry.name: entry.path for entry, size in sized if size or not _is_stream(entry)}


def _is_side(entry: Entry, error: EelmaError) -> bool:
    """The output of tests may have lines of JSON in it, and is no damaged log for that."""
    if isinstance(error, Unrecognised):
        return is_side_file(entry.path) or holds_report(entry.path)
    if entry.named or not is_side_file(entry.path):
        return False
    with suppress(OSError, Malformed):
        return LogFile(entry.name, entry.path, Notes()).head().lstrip()[:1] != b"{"
    return False


def _outcomes(files: _Batch, notes: Notes, advance: progress.Advance) -> Iterator[_Outcome]:
    """A batch that a cluster's worker cannot see, or that is too large to send back, is read here."""
    how = notes.options, plugins.installed(notes)
    batches = [files[span] for span in workers.batches(map(_cost, files), _BATCH_BYTES)]
    remote = workers.spread(_read_if_there, how, batches) if workers.current() else repeat(None)
    for batch, found in zip(batches, remote, strict=False):
        if found is None:
            yield from _read(how, batch, notes.keep, advance)
            continue
        outcomes, drafts = found
        for draft in drafts:
            notes.keep(draft)
        advance(sum(map(_cost, batch)))
        yield from outcomes


def _read_if_there(how: _How, batch: _Batch) -> tuple[list[_Outcome], list[Draft]] | None:
    """Also the drafts that the readers would have had kept."""
    if not all(size is not None and size <= spool.MOST_HELD and _size(e) == size for e, size in batch):
        return None
    drafts: list[Draft] = []
    return list(_read(how, batch, drafts.append, lambda _: None)), drafts


def _read(
    how: _How, batch: _Batch, keep: Callable[[Draft], None], advance: progress.Advance
) -> Iterator[_Outcome]:
    (options, readers), cache = how, dict[Any, Any]()
    for entry, size in batch:
        reach = _Reach(advance, size or 0)
        try:
            with _opened(entry, size, Notes(options, keep)) as file:
                file.cache, file.on_read = cache, reach
                yield read_file(file, readers), file.notes, file.used
        except spool.NoRoom:
            raise
        except EelmaError as error:
            if not entry.named:  # there may be thousands, whose frames hold the files' text
                error.__traceback__ = error.__cause__ = error.__context__ = None
            yield error
        advance(_cost((entry, size)) - reach.done)


@dataclass(slots=True)
class _Reach:
    """Progress through a file, whose start is read several times."""

    advance: progress.Advance
    size: int
    done: int = 0

    def __call__(self, position: int) -> None:
        if self.done < position <= self.size:
            self.advance(position - self.done)
            self.done = position


def _cost(file: tuple[Entry, int | None]) -> int:
    return (file[1] or 0) + _BYTES_PER_FILE


def _size(entry: Entry) -> int | None:
    """None for what is no ordinary file."""
    with suppress(OSError):
        if entry.name not in _STDINS and stat.S_ISREG((status := entry.path.stat()).st_mode):
            return status.st_size
    return None


def _parts(files: list[Entry], used: dict[Entry, set[Path]]) -> set[Entry]:
    """The files that were read as a part of another, such as continuations. Of a cycle, one stays."""
    by_path = {Path(os.path.realpath(entry.path)): entry for entry in files} if used else {}
    wholes: set[Entry] = set()
    parts: set[Entry] = set()
    for entry in sorted(used, key=lambda entry: (-len(used[entry]), len(entry.name))):
        if entry not in parts:
            wholes.add(entry)
            parts |= {by_path[path] for path in used[entry] if path in by_path} - wholes
    return parts


def _account_for(failed: dict[Entry, EelmaError | None], any_read: bool, notes: Notes) -> None:
    errors = {entry: error for entry, error in failed.items() if error is not None}
    # The damaged logs first: they are what the user has to hear about.
    ranked = sorted(errors, key=lambda entry: isinstance(errors[entry], Unrecognised))
    for entry in ranked:
        if notes.options.strict or (entry.named and not notes.options.skip_bad):
            raise errors[entry]
    if failed and not any_read:
        if len(errors) == 1:
            raise errors[ranked[0]]
        reasons = [str(errors[entry]) for entry in ranked[:5]] or [
            f"There are only side files: {listed(entry.name for entry in failed)}. Name the logs themselves."
        ]
        raise EelmaError(
            "\n  ".join([f"None of the {counted(len(failed), 'file')} could be read.", *reasons])
        )
    unrelated = []
    for entry, error in failed.items():
        if error is None:
            notes.skip("file", _SIDE_FILE, entry.name, cause="aside")
        elif isinstance(error, Unrecognised):
            is_lost = isinstance(error, Empty)
            notes.skip("file", error.reason, entry.name, cause="lost" if is_lost else "aside")
            unrelated.append(entry.name)
        else:
            notes.skip("file", str(error), entry.name, cause="aside" if holds_report(entry.path) else "lost")
            notes.warn("bad-file", f"Skipped a file. {error}")
    if unrelated:
        message = f"Skipped {counted(len(unrelated), 'file')} with no log in it: {listed(unrelated, 8)}."
        notes.warn("skipped-files", message)


def _is_stream(entry: Entry) -> bool:
    return entry.name in _STDINS or entry.path.is_fifo() or entry.path.is_char_device()


@contextmanager
def _opened(entry: Entry, size: int | None, notes: Notes) -> Iterator[LogFile]:
    """A pipe is first copied to disk, because recognising a format reads the start twice."""
    if size or not _is_stream(entry):
        yield LogFile(entry.name, entry.path, notes)
        return
    if entry.name == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise EelmaError("Nothing is piped to standard input. Pipe a log in, or name a file in place of '-'.")
    if entry.name not in _STDINS and entry.path.is_char_device():
        raise EelmaError(f"{entry.name} is a device. Name a file or a folder.")
    with tempfile.TemporaryDirectory(prefix="eelma-") as folder:
        copy = Path(folder, "stdin")
        try:
            with copy.open("wb") as target:
                if entry.name == STDIN:
                    shutil.copyfileobj(sys.stdin.buffer, target)
                else:
                    with entry.path.open("rb") as pipe:
                        shutil.copyfileobj(pipe, target)
        except OSError as error:
            raise EelmaError(
                f"Cannot read {entry.name}: {error.strerror}. Save it to a file first."
            ) from error
        yield LogFile(entry.name, copy, notes, alone=True)
