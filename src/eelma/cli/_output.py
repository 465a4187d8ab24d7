"""What every command writes and prints in the same way."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

import click

from eelma import masking
from eelma.cli._ending import reported, tell
from eelma.errors import Notice
from eelma.render.text import warning

_AT_ONCE = 200  # entries of a long list that are printed together


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        tell(warning(notice))


def echo_json(content: Mapping[str, object]) -> None:
    """A value that is an iterator is printed as it is made, as a list with an entry on each line."""
    pieces = _json_pieces(content)
    while text := "".join(islice(pieces, _AT_ONCE)):
        click.echo(text, nl=False)


def _json_pieces(content: Mapping[str, object]) -> Iterator[str]:
    one_line = json.JSONEncoder(allow_nan=False).encode
    for place, (key, value) in enumerate(content.items()):
        yield f"{',' if place else '{'}\n  {one_line(key)}: "
        if isinstance(value, Iterator):
            yield "["
            yield from (f"{',' if n else ''}\n    {one_line(entry)}" for n, entry in enumerate(value))
            yield "\n  ]"
        else:
            yield json.dumps(value, indent=2, allow_nan=False).replace("\n", "\n  ")
    yield "\n}\n"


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
