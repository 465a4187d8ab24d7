"""`eelma convert`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eelma.cli._input import reads_logs
from eelma.cli._output import warn
from eelma.errors import EelmaError
from eelma.files import check_writable, is_among
from eelma.report.text import printable

if TYPE_CHECKING:
    from eelma.readers import Log


@click.command("convert")
@reads_logs
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    default="-",
    help="Where to write; .gz, .zst, .bz2 and .xz compress.  [default: standard output]",
)
def command(paths: tuple[str, ...], load: Callable[[Any], "Log"], output: str) -> None:
    """Write logs of any format as eelma's own JSON Lines.

    PATH is a file, a folder, a glob, or - for standard input.
    """
    from eelma.readers import to_line, write
    from eelma.report.episodes import totals

    target = None if output == "-" else Path(output)
    if target:
        check_writable(target)
        _spare_inputs(target, paths)
    log = load(paths)
    warn(log.warnings)
    if target:
        _spare_inputs(target, {step.source.file for e in log for step in e.steps[:1] if step.source})
        write(log, target)
    else:
        sys.stdout.buffer.writelines(to_line(episode).encode() + b"\n" for episode in log)
        sys.stdout.buffer.flush()
    click.echo(printable(f"Wrote {totals(log)} to {target or 'standard output'}."), err=True)


def _spare_inputs(target: Path, inputs: Any) -> None:
    if is_among(target, inputs):
        raise EelmaError(f"{target} is one of the logs being read. Write to another file or folder.")
