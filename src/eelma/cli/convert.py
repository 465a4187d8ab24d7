"""`eelma convert`."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eelma import progress
from eelma.cli._ending import tell
from eelma.cli._input import reads_logs, with_progress
from eelma.cli._output import warn
from eelma.cli._paths import is_forced, not_ours, refusal
from eelma.episode import Episode
from eelma.errors import EelmaError
from eelma.files import is_among

if TYPE_CHECKING:
    from eelma.readers import Log

# The options with which two conversions of the same inputs can differ, by the fact that they set.
_SET_BY = {"agent": ("agent_name", "agent_by", "fields"), "reward": ("rewards", "scorer", "fields")}


@click.command("convert")
@reads_logs
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    callback=lambda _context, _option, name: None if name in (None, "-") else Path(name),
    help="Where to write; .gz, .zst, .bz2 and .xz compress.  [default: standard output]",
)
def command(paths: tuple[str, ...], load: Callable[[Any], "Log"], output: Path | None) -> None:
    """Write logs of any format as eelma's own JSON Lines.

    PATH is a file, a folder, a glob, or - for standard input.
    """
    from eelma.readers import to_line, write
    from eelma.render.episodes import totals

    log = with_progress(load, paths)
    warn(log.warnings)
    if output:
        _keep_other_episodes(output, paths, log)
    elif sys.stdout is None:
        raise EelmaError("Standard output is closed. Name a file with -o.")
    is_free = bool(output) or not sys.stdout.isatty()
    with progress.shown(is_free), progress.task("Writing", len(log), 0.5) as advance:
        episodes = _counted(log, advance)
        if output:
            write(episodes, output)
        else:
            sys.stdout.buffer.writelines(to_line(episode).encode() + b"\n" for episode in episodes)
            sys.stdout.buffer.flush()
    tell(f"Wrote {totals(log)} to {output or 'standard output'}.")


def _counted(log: "Log", advance: progress.Advance) -> Iterator[Episode]:
    for episode in log:
        yield episode
        advance(1)


def _keep_other_episodes(output: Path, paths: tuple[str, ...], log: "Log") -> None:
    """A log looks the same whoever wrote it. Only its episodes show that it came from these inputs."""
    from eelma.readers.paths import entries
    from eelma.readers.writer import would_lose

    given = click.get_current_context().params
    changing = [fact for fact, options in _SET_BY.items() if any(given[name] for name in options)]
    if not output.is_file() or not would_lose(log, output, changing):
        return
    if is_among(output, (entry.path for path in paths if path != "-" for entry in entries([path]))):
        raise refusal(output, "--output")
    if not is_forced():
        raise not_ours(output, "it holds episodes that are not in these inputs")
