"""What every command writes and prints in the same way."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path

import click

from eelma import masking
from eelma.cli._ending import reported, tell
from eelma.errors import Notice
from eelma.render.text import warning

_LONG = 200  # entries of a list, and pieces of text that are printed together
_one_line = json.JSONEncoder(allow_nan=False).encode


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        tell(warning(notice))


def echo_json(content: Mapping[str, object]) -> None:
    """A long list has an entry on each line. So has an iterator, which is printed as it is made."""
    pieces = chain(_json_pieces(content, "\n"), "\n")
    while text := "".join(islice(pieces, _LONG)):
        click.echo(text, nl=False)


def _json_pieces(value: object, margin: str) -> Iterator[str]:
    if isinstance(value, Mapping) and value:
        for place, (key, item) in enumerate(value.items()):
            yield f"{',' if place else '{'}{margin}  {_one_line(str(key))}: "
            yield from _json_pieces(item, f"{margin}  ")
        yield margin + "}"
    elif isinstance(value, Iterator) or (isinstance(value, list) and len(value) > _LONG):
        yield "["
        yield from (f"{',' if n else ''}{margin}  {_one_line(entry)}" for n, entry in enumerate(value))
        yield margin + "]"
    else:
        yield json.dumps(value, indent=2, allow_nan=False).replace("\n", margin)


def deliver(
    files: Iterable[tuple[Path | None, Callable[[Path], object]]],
    show: Callable[[], object],
    warnings: Iterable[Notice] = (),
) -> None:
    """Write each file that was asked for, and then print. One failure spares the others.

    A reader that leaves early, as `head` does, is no failure, so the command's own exit code stands.
    """
    failures = []
    writes: list[Callable[[], object]] = [partial(write, path) for path, write in files if path is not None]
    for job in (*writes, show):
        try:
            job()
        except BrokenPipeError:
            pass
        except Exception as error:
            failures.append(error)
    warn(warnings)
    if failures:
        raise click.exceptions.Exit(max(map(reported, failures)))


def _show_secrets(context: click.Context, _option: click.Parameter, given: bool) -> bool:
    context.with_resource(masking.applied(masking.active(), given))
    return given


show_secrets_option = click.option(
    "--show-secrets", is_flag=True, callback=_show_secrets, help="Do not mask likely passwords and keys."
)
