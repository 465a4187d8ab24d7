"""The `eelma` command. Each subcommand is a module here that defines `command`.

These modules import the rest of eelma inside their functions, so that `--help` answers at once.
"""

from importlib import import_module
from typing import Any

import click

from eelma import progress
from eelma._version import __version__
from eelma.errors import EelmaError
from eelma.report.text import printable

_COMMANDS: tuple[str, ...] = (
    "estimate",
    "score",
    "gate",
    "review",
    "show",
    "convert",
    "watch",
    "demo",
    "study",
)


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.shown():
                return super().invoke(ctx)
        except EelmaError as error:
            raise _BadInput(printable(str(error))) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(
    "eelma",
    cls=_Commands,
    commands={name: import_module(f"eelma.cli.{name}").command for name in _COMMANDS},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="eelma")
def main() -> None:
    """Estimate how many bits an agent's actions tell about its future, from its text logs."""
