"""`eelma gate`"""

from pathlib import Path
from typing import Any

import click

from eelma.cli import _options, _results
from eelma.cli._input import Command, reading_options
from eelma.cli._output import deliver, echo_json

_EXITS = {"pass": 0, "regression": 1, "cannot tell": _results.CANNOT_TELL}


@click.command("gate", cls=_options.GroupedCommand)
@click.argument("baseline")
@click.argument("candidate")
@reading_options
@click.option(
    "--max-drop", default=0.1, show_default=True, metavar="SHARE", help="How far the mean reward may fall."
)
@_options.measure_option("success, which is the change in reward")
@click.option("--margin", type=float, metavar="BITS", help="With --measure, the change that is acceptable.")
@click.option(
    "--fail-on",
    type=click.Choice(["drop", "rise", "both"]),
    help="Which change beyond the margin is a regression.  [default: drop; for detour and unlock, rise]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of Markdown.")
@click.option("--report", type=Path, metavar="F.html", help="Write a report of what changed.")
@_options.reference_option
@_options.fitting_options
@_options.device_option
@_options.on_cluster
def command(
    baseline: str, candidate: str, load: Command, as_json: bool, report: Path | None, **settings: Any
) -> None:
    """Tell whether a release made an agent worse, and what else it changed.

    BASELINE and CANDIDATE are a file, a folder or a quoted glob each. Exits 0 on a pass, 1 on a regression,
    2 on bad input, and 3 if the data cannot tell.
    """
    sides = _results.read_sides(load, baseline, candidate)
    settings["reference"] = _results.read_reference(load, settings["reference"])

    from eelma.api import gate

    with _results.announced(report, changes=True):
        found = gate(*sides, **settings)
    deliver(
        [(report, found.write_report)],
        lambda: echo_json(found.to_dict()) if as_json else click.echo(found.to_markdown()),
        found.result.warnings if as_json else (),
    )
    click.get_current_context().exit(_EXITS[found.verdict])
