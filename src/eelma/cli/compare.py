"""`eelma compare`"""

from pathlib import Path

import click

from eelma.cli import _options, _results
from eelma.cli._input import Command, reading_options
from eelma.cli._output import deliver, echo_json


@click.command("compare", cls=_options.GroupedCommand)
@click.argument("baseline")
@click.argument("candidate")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@click.option("--markdown", is_flag=True, help="Print Markdown instead of text, for a pull request.")
@_options.report_option
@_options.on_cluster
def command(
    baseline: str, candidate: str, load: Command, as_json: bool, markdown: bool, report: Path | None
) -> None:
    """Say what changed between two versions of an agent, with no verdict.

    BASELINE and CANDIDATE are a file, a folder or a quoted glob each. They need no rewards.
    """
    from eelma.api import compare

    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    with _results.announced(report, changes=True):
        found = compare(*_results.read_sides(load, baseline, candidate))
    text = found.to_markdown if markdown else found.to_text
    deliver(
        [(report, found.write_report)],
        lambda: echo_json(found.to_dict()) if as_json else click.echo(text()),
        () if markdown else found.result.warnings,
    )
