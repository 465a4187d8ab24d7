"""`eelma score`"""

from pathlib import Path
from typing import Any

import click

from eelma.cli import _options, _results
from eelma.cli._input import Command, reads_logs


@click.command("score", cls=_options.GroupedCommand)
@reads_logs
@click.option(
    "--estimator", type=Path, required=True, metavar="DIR", help="Written by `eelma estimate --save`."
)
@_options.result_options
@_options.on_cluster
def command(paths: tuple[str, ...], load: Command, estimator: Path, **settings: Any) -> None:
    """Score logs with a saved estimator, without fitting.

    PATH is a file, a folder or a glob. Exits 2 on bad input, and 3 if no ranking has an answer.
    """
    output = _results.Output.taken_from(settings)
    log, settings["reference"] = output.read(load, paths, settings["reference"])

    from eelma.api import score

    with output.announced():
        result = score(log, estimator=estimator, **settings)
    output.show(result)
    click.get_current_context().exit(_results.exit_code(result, settings["measures"]))
