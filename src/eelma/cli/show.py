"""`eelma show`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from eelma.cli._input import reads_logs, with_progress
from eelma.cli._options import GroupedCommand
from eelma.cli._output import show_secrets_option, warn
from eelma.errors import EelmaError

if TYPE_CHECKING:
    from eelma.readers import Log


@click.command("show", cls=GroupedCommand)
@reads_logs
@click.option("--agent", metavar="NAME", help="Show an episode of this agent.")
@click.option("--episode", metavar="ID", help="Show the episode with this id.")
@click.option("--full", is_flag=True, help="Show every step and all of its text, with the reasoning.")
@show_secrets_option
def command(
    paths: tuple[str, ...],
    load: Callable[[Any], "Log"],
    agent: str | None,
    episode: str | None,
    full: bool,
    show_secrets: bool,
) -> None:
    """Show what was read and what was skipped, and one episode step by step.

    PATH is a file, a folder, a glob, or - for standard input.
    """
    from eelma import spool
    from eelma.errors import listed
    from eelma.readers.log import accounts
    from eelma.render.episodes import overview, transcript
    from eelma.render.text import one_line
    from eelma.steps import parse_among

    log = with_progress(load, paths)
    warn(log.warnings)
    of_agent = [each for each in log if agent in (None, each.agent)]
    if not of_agent:
        names = listed(dict.fromkeys(each.agent for each in log), 20)
        raise EelmaError(f"There is no agent {agent!r}. Choose from: {names}.")
    matching = [each for each in of_agent if episode in (None, each.id)]
    if not matching:
        raise EelmaError(f"There is no episode {episode!r}. Choose from: {listed(e.id for e in of_agent)}.")
    click.echo(overview(log))
    click.echo()
    for line in accounts(log):
        click.echo(one_line(line, 700))
    click.echo()
    shown = next((each for each in matching if each.scored()), matching[0])
    stride = 1 + spool.size_if_spooled(log) // (spool.MOST_HELD + 1)
    others = [each for each in log[::stride] if each is not shown]
    click.echo(transcript(parse_among(shown, others), full=full))
