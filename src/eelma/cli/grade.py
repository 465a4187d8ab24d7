"""`eelma grade`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from eelma.cli._input import Command, reads_logs
from eelma.cli._output import deliver, show_secrets_option
from eelma.cli._paths import is_forced

if TYPE_CHECKING:
    from eelma.readers import Log


@click.command("grade")
@reads_logs
@click.option("-n", default=50, show_default=True, metavar="N", help="Draw N more runs, over all agents.")
@click.option(
    "-o", "--output", "sheet", type=Path, required=True, metavar="F.csv", help="The sheet to write or add to."
)
@click.option("--seed", default=0, show_default=True, help="Decides the draw of a new sheet.")
@click.option("--report", type=Path, metavar="F.html", help="Write a page in which to grade the runs.")
@show_secrets_option
def command(
    paths: tuple[str, ...],
    load: Command,
    n: int,
    sheet: Path,
    seed: int,
    report: Path | None,
    show_secrets: bool,
) -> None:
    """Draw runs to grade, so that a few grades give each agent's success rate.

    The draw is random, even among agents and paired by task. Run again, it adds to the sheet and keeps
    every grade. Give the graded sheet to other commands with --rewards. PATH is a file, a folder, a glob,
    or - for standard input. Two paths in which one agent ran the same tasks count as two versions.
    """
    from eelma.api import grade

    draw = grade(_read(load, paths), sheet, n=n, seed=seed, show_secrets=show_secrets, force=is_forced())
    deliver([(report, draw.write_report)], lambda: click.echo(str(draw)), draw.warnings)


def _read(load: Command, paths: tuple[str, ...]) -> "Log":
    """Two paths with one agent's runs of the same tasks are two versions, as `eelma gate` takes them."""
    from eelma import readers
    from eelma.measures.job import task_of

    log: Log = load(paths)
    given = click.get_current_context().params
    is_one_agent = len({episode.agent for episode in log}) == 1 and not given["agent_name"]
    if not is_one_agent or len(paths) != 2 or any(path == "-" or Path(path).is_fifo() for path in paths):
        return log
    old, new = (load([path], agent_name=f"{log[0].agent} ({path})", rewards=None) for path in paths)
    tasks = [{task_of(episode) or episode.id for episode in side} for side in (old, new)]
    if not tasks[0] & tasks[1]:
        return log
    return readers.load([old, new], rewards=given["rewards"])
