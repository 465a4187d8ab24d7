"""The check of its paths that every command passes before any work: no output may replace an input."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from eelma.errors import EelmaError
from eelma.files import check_folder, check_writable, is_among, is_same

# All by the name of a command's parameter. A new parameter that takes a path belongs in one of these.
LOGS = ("paths", "path", "baseline", "candidate", "reference")
OTHER_INPUTS = ("rewards", "marks", "estimator", "encoder", "file")
# How the file of each output begins, which tells an earlier run's from a file of the user's.
FILES = {
    "report": rb'(?s)<!doctype html>.{,600}<meta name="generator" content="eelma ',
    "steps": rb"agent,episode,step,influence,empowerment,gain,",
    "episodes": rb"agent,episode,task,steering,",
    "alerts": rb'\{"format": \d+, "id": "\w+", "kind": ',
    "output": rb'\{"format":\d+,"agent":',
}
FOLDERS = {
    "save": {"estimator.json": rb'\{"format": \d+, "version": '},
    "state": {"state.sqlite": rb"SQLite format 3"},
    "out": {},  # a study refuses a folder with files that are no study's
    "logs": {},  # the demo refuses to replace lines that it would not write again
}


class _Output(NamedTuple):
    flag: str
    path: Path
    start: bytes | None  # None for a folder

    def is_earlier(self) -> bool:
        """Whether the file is empty, or what this option wrote before."""
        from eelma.readers.values import Malformed
        from eelma.readers.writer import content_of

        try:
            start = next(content_of(self.path), b"")
        except (OSError, Malformed):
            return False
        return not self.path.stat().st_size or bool(self.start and re.match(self.start, start))


def checked_outputs(given: Mapping[str, Any]) -> dict[Path, bool]:
    """The outputs that exist already, and whether each is an earlier run's. `given` are the parameters."""
    outputs = list(_outputs(given))
    for one, other in combinations(outputs, 2):
        if is_same(one.path, other.path):
            raise EelmaError(
                f"{one.flag} and {other.flag} name the same file, {other.path}. Give each a file of its own."
            )
    existing = {}
    for output in outputs:
        if output.flag not in (f"--{name}" for name in FOLDERS):
            check_writable(output.path)
        elif output.start is None:
            check_folder(output.path)
            continue
        if os.path.isfile(output.path):  # noqa: PTH113  (Path.is_file raises for a name that is too long)
            existing[output.path] = output.is_earlier()
        for name in (*LOGS, *OTHER_INPUTS):
            if any(_is_read(output, name, path, existing) for path in _named(given, name)):
                raise refusal(output.path, output.flag, name)
    return existing


def refusal(path: Path, flag: str, name: str = "paths") -> EelmaError:
    what = "one of the logs being read, or is among them" if name in LOGS else f"read for --{name}"
    return EelmaError(f"{path} is {what}. {flag} cannot write to the same file, so give it another name.")


def _named(given: Mapping[str, Any], name: str) -> list[str]:
    value = given.get(name)
    if value is None:
        return ["-"] if name == "path" and name in given else []  # `watch` then reads standard input
    return [os.fspath(each) for each in (value if isinstance(value, tuple) else [value])]


def _outputs(given: Mapping[str, Any]) -> Iterator[_Output]:
    for name, start in FILES.items():
        if given.get(name) is not None:
            yield _Output(f"--{name}", Path(given[name]), start)
    for name, files in FOLDERS.items():
        if given.get(name) is not None:
            yield _Output(f"--{name}", Path(given[name]), None)
            yield from (_Output(f"--{name}", Path(given[name], file), start) for file, start in files.items())


def _is_read(output: _Output, name: str, given: str, existing: Mapping[Path, bool]) -> bool:
    """A file that is named is never replaced. One in a folder or a glob is, if an earlier run wrote it."""
    if given == "-":
        with suppress(OSError, ValueError, AttributeError):  # there may be no file behind standard input
            return output.path.is_file() and os.path.samestat(
                os.fstat(sys.stdin.fileno()), output.path.stat()
            )
        return False
    if any(is_same(output.path, Path(spelling)) for spelling in (given, os.path.expanduser(given))):  # noqa: PTH111
        return not output.path.is_char_device()  # a terminal is both read and written
    if output.path not in existing:
        return False

    from eelma.readers.paths import entries

    try:
        files = [str(entry.path) for entry in entries([given])]
    except EelmaError:
        return False  # the command says what is wrong with its input
    if name == "path":  # `watch` follows a file through its rotations
        files += [str(path) for path in Path(given).parent.iterdir() if _is_rotated(path, Path(given))]
    # A log that `convert` wrote is the input itself, if there is no other.
    replaceable = existing[output.path] and (output.flag != "--output" or len(files) > 1)
    return not replaceable and is_among(output.path, files)


def _is_rotated(path: Path, log: Path) -> bool:
    from eelma.live.tail import ROTATED

    return bool(re.fullmatch(re.escape(log.name) + ROTATED, path.name))
