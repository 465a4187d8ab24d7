"""`eelma review`"""

from pathlib import Path
from typing import Any

import click

from eelma.cli import _options, _results
from eelma.cli._input import Command, reads_logs
from eelma.cli._output import deliver, echo_json

_MATCHES = 20  # that --find lists


@click.command("review", cls=_options.GroupedCommand)
@reads_logs
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@_options.report_option
@click.option(
    "--estimator", type=Path, metavar="DIR", help="Learn what is usual from `eelma estimate --save`."
)
@_options.reference_option
@click.option("--top", type=int, metavar="N", help="List N entries of each kind.  [default: one screen]")
@click.option("--find", metavar="REGEX", help="List only the steps whose action or result matches.")
@_options.listing_options
@_options.on_cluster
def command(
    paths: tuple[str, ...], load: Command, estimator: Path | None, reference: tuple[str, ...], **options: Any
) -> None:
    """Say what keeps going wrong, what the agent changed, and who told it to.

    It takes any number of transcripts, even one, and trains nothing. PATH is a file, a folder, a glob,
    or - for standard input. Exits 0 whatever it finds, and 2 on bad input.
    """
    output, pattern = _results.Output.taken_from(options), options["find"]
    log, others = output.read(load, paths, reference)

    from eelma.api import result, review
    from eelma.findings.selection import check_pattern

    check_pattern(pattern)
    top = _MATCHES if output.top is None and pattern is not None else output.top
    listing: dict[str, Any] = {**vars(output.selection), "top": top, "show_secrets": output.show_secrets}
    with _results.announced(output.report, review=pattern is None, find=pattern, selection=output.selection):
        done = output.marked(review(log, estimator=estimator, reference=others, **listing))

    def printed() -> None:
        if output.as_json:
            with result.streamed_json(done, pattern) as content:
                echo_json(content)
        else:
            click.echo(str(done) if pattern is None else result.found(done, pattern))

    deliver([(output.report, done.write_report)], printed, done.warnings)
