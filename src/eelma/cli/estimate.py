"""`eelma estimate`"""

from pathlib import Path
from typing import Any

import click

from eelma.cli import _options, _results
from eelma.cli._ending import tell
from eelma.cli._input import Command, reads_logs
from eelma.errors import EelmaError


@click.command("estimate", cls=_options.GroupedCommand)
@reads_logs
@_options.result_options
@click.option("--save", type=Path, metavar="DIR", help="Save the fitted estimator, for `eelma score`.")
@_options.fitting_options
@click.option(
    "--lags", is_flag=True, help="Also measure, and chart in the report, lags of 1, 2, 4 and 8 steps."
)
@click.option(
    "--check", is_flag=True, help="Refit with swapped actions and on half the data, and warn if off."
)
@_options.on_cluster
def command(paths: tuple[str, ...], load: Command, save: Path | None, **settings: Any) -> None:
    """Rank agents, and find the runs and steps to read.

    PATH is a file, a folder or a glob. Exits 2 on bad input, and 3 if no ranking has an answer.
    """
    from eelma.measures import chosen

    counts = settings["method"] == "counts" and any(m.uses_encoder for m in chosen(settings["measures"]))
    if save is not None and counts:
        raise EelmaError("Counting fits nothing that --save could keep. Leave out --method counts.")
    output = _results.Output.taken_from(settings)
    log, settings["reference"] = output.read(load, paths, settings["reference"])

    from eelma import workers
    from eelma.api import estimate

    workers.keep_memory()
    with output.announced(save):
        result = estimate(log, **settings)
    status = _results.exit_code(result, settings["measures"])
    output.show(result, None if status else save)
    if save is not None and status:
        answered = " ".join(f"--measure {name}" for name, reason in result.measures.items() if not reason)
        advice = f" To save the measures that have an answer, name them: {answered}." if answered else ""
        tell(f"Nothing was saved in {save}: no agent has an estimate.{advice}")
    click.get_current_context().exit(status)
