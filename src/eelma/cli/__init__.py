"""The `eelma` command. Each subcommand is a module here that defines `command`.

These modules import the rest of eelma inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from eelma import masking, progress
from eelma._version import __version__
from eelma.cli import _ending
from eelma.cli._paths import checked

_COMMANDS: tuple[str, ...] = (
    "estimate",
    "score",
    "compare",
    "gate",
    "grade",
    "review",
    "show",
    "convert",
    "watch",
    "demo",
    "study",
)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A log is many objects and few cycles. Python's usual search for those takes a tenth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000, *usual[1:])
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # which leaves all objects old, so that no search of them is due at once
        gc.set_threshold(*usual)


atexit.register(gc.freeze)  # which spares the last such search


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with _ending.tolerant_streams(), _seldom_collecting():
            return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _ending.exit_codes():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(masking.applied(masking.Masker()))  # which learns of each log that is read
        with _ending.exit_codes(), _ending.cleaning_up_on_signals(), progress.shown():
            return super().invoke(ctx)


@click.group(
    "eelma",
    cls=_Commands,
    commands={name: checked(import_module(f"eelma.cli.{name}").command) for name in _COMMANDS},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="eelma")
def main() -> None:
    """Measure an agent's control from its logs: rank agents, and find the runs and steps to read."""
