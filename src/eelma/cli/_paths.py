"""The check of its paths that every command passes before any work.

No output may replace an input. Without --force, it replaces only what the same option wrote.
"""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import click

from eelma.errors import EelmaError
from eelma.files import about_to_replace, check_folder, check_writable, is_among, is_same
from eelma.lazy import regex

_Test = Callable[[bytes], object]  # of a file's beginning


def _columns(names: str) -> _Test:
    """A table that has these columns, in any order, and none that a user has added."""

    def test(start: bytes) -> bool:
        from eelma.findings.records import EpisodeResult
        from eelma.render.tables import COLUMNS

        own = {
            *COLUMNS,
            *(field.name for field in fields(EpisodeResult)),
            "provisional",
            "trace_id",
            "span_id",
        }
        return (
            set(names.split()) <= set(start.partition(b"\n")[0].decode("latin-1").strip().split(",")) <= own
        )

    return test


def _keys(names: str) -> _Test:
    """A JSON object that has a numbered format and these keys, in any order."""
    wanted = [rb'"format": ?\d', *(b'"%s":' % name for name in names.encode().split())]
    return lambda start: start.startswith(b"{") and all(re.search(key, start) for key in wanted)


_REPORT = regex(rb'(?s)<!doctype html>.{,600}<meta name="generator" content="eelma ').match

# All by the name of a command's parameter. A new parameter that takes a path belongs in one of these.
LOGS = ("paths", "path", "baseline", "candidate", "reference")
OTHER_INPUTS = ("rewards", "marks", "estimator", "encoder", "file")
# What tells the file of an earlier run from a file of the user's.
FILES: dict[str, _Test] = {
    "report": _REPORT,
    "steps": _columns("agent episode step failed observation action file position format"),
    "episodes": _columns("agent episode task source metadata format"),
    "sheet": regex(rb"(?i)eelma.?key").search,  # `grade` adds to it
    "alerts": regex(rb'\{"format": \d+, "id": "\w+", "kind": ').match,
    "output": regex(rb'\{"format": ?\d+, ?"agent":').match,  # `convert` then compares the episodes
}
FOLDERS: dict[str, dict[str, _Test]] = {
    "save": {"estimator.json": _keys("version settings")},
    "state": {"state.sqlite": regex(rb"SQLite format 3").match},
    "out": {"report.html": _REPORT, "result.json": _keys("eelma")},  # a study checks its logs itself
    "logs": {},  # the demo compares the episodes
}


class _Output(NamedTuple):
    flag: str
    path: Path
    is_ours: _Test | None  # None for a folder
    in_folder: bool = False

    def is_earlier(self) -> bool:
        """Whether the file is empty, or what this option wrote before."""
        from eelma.readers.values import Malformed
        from eelma.readers.writer import content_of

        try:
            start = next(content_of(self.path), b"")
        except (OSError, Malformed):
            return False
        return not self.path.stat().st_size or bool(self.is_ours and self.is_ours(start))


def checked(command: click.Command) -> click.Command:
    """The command, behind the check of its paths. One that has an output gains --force."""
    run: Any = command.callback
    flags = {
        str(option.name): max(option.opts, key=len)
        for option in command.params
        if option.name in FILES or option.name in FOLDERS
    }
    if flags:
        about = "Let an output replace a file that it did not write. An input is never replaced."
        command.params.append(click.Option(["--force"], is_flag=True, help=about))

    @functools.wraps(run)
    def callback(force: bool = False, **given: Any) -> Any:
        with about_to_replace(_existing(list(_outputs(flags, given)), given, force)):
            return run(**given)

    command.callback = callback
    return command


def _existing(outputs: list[_Output], given: Mapping[str, Any], force: bool) -> dict[Path, bool]:
    """The outputs that exist already, and whether each is an earlier run's. `given` are the parameters."""
    for one, other in combinations(outputs, 2):
        if is_same(one.path, other.path):
            raise EelmaError(
                f"{one.flag} and {other.flag} name the same file, {other.path}. Give each a file of its own."
            )
    existing = {}
    for output in outputs:
        if output.is_ours is None:
            check_folder(output.path)
            continue
        if not output.in_folder:
            check_writable(output.path)
        if os.path.isfile(output.path):  # noqa: PTH113  (Path.is_file raises for a name that is too long)
            existing[output.path] = output.is_earlier()
        for name in (*LOGS, *OTHER_INPUTS):
            if any(_is_read(output, name, path, existing) for path in _named(given, name)):
                raise refusal(output.path, output.flag, name)
    for output in outputs:
        if not force and not existing.get(output.path, True):
            raise not_ours(output.path, f"{output.flag} did not write it")
    return existing


def is_forced() -> bool:
    return bool(click.get_current_context().params["force"])


def not_ours(path: Path, reason: str) -> EelmaError:
    return EelmaError(f"{path} exists, and {reason}. Write to another place, or add --force.")


def refusal(path: Path, flag: str, name: str = "paths") -> EelmaError:
    what = "one of the logs being read, or is among them" if name in LOGS else f"read for --{name}"
    return EelmaError(f"{path} is {what}. {flag} cannot write to the same file, so give it another name.")


def _named(given: Mapping[str, Any], name: str) -> list[str]:
    value = given.get(name)
    if value is None:
        return ["-"] if name == "path" and name in given else []  # `watch` then reads standard input
    return [os.fspath(each) for each in (value if isinstance(value, tuple) else [value])]


def _outputs(flags: Mapping[str, str], given: Mapping[str, Any]) -> Iterator[_Output]:
    for name, flag in flags.items():
        if given[name] is not None:
            yield _Output(flag, Path(given[name]), FILES.get(name))
            for file, is_ours in FOLDERS.get(name, {}).items():
                yield _Output(flag, Path(given[name], file), is_ours, in_folder=True)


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
