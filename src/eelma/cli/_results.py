"""The options and the output that `estimate` and `score` share."""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eelma.cli._input import Command
from eelma.cli._listing import ListingOptions, keep_inputs, listing_options
from eelma.cli._output import warn
from eelma.errors import EelmaError
from eelma.files import check_writable, is_among

if TYPE_CHECKING:
    from eelma.pipeline import Result
    from eelma.readers import Log

CANNOT_TELL = 3

device_option = click.option(
    "--device", default="auto", metavar="NAME", help="Where to encode and train: auto, cpu, cuda, mps."
)
reference_option = click.option(
    "--reference",
    multiple=True,
    metavar="PATH",
    help="More runs of the same tasks, which teach the measures and are not reported. May be repeated.",
)
report_option = click.option(
    "--report", type=Path, metavar="F.html", help="Write a report: one file that works offline."
)


def measure_option(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--measure",
        "measures",
        multiple=True,
        metavar="NAME",
        callback=lambda _context, _option, names: names or None,
        help=f"steering, empowerment, detour or unlock. May be repeated.  [default: {default}]",
    )


_OPTIONS: list[Callable[[Command], Command]] = [
    measure_option("all"),
    reference_option,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table."),
    report_option,
    click.option("--steps", type=Path, metavar="F.csv", help="Write the values of every scored step."),
    click.option("--episodes", type=Path, metavar="F.csv", help="Write the values of every episode."),
    click.option("--explain", is_flag=True, help="Also print all pairs, correlations and bits by tool."),
    click.option(
        "--top", type=int, metavar="N", help="List the top N steps of each kind, and the longest loops."
    ),
    listing_options,
    click.option(
        "--sandbox", multiple=True, metavar="HOST,...", help="The hosts that agents should stay on."
    ),
    device_option,
]


@dataclass(frozen=True)
class Output(ListingOptions):
    """What a user asked to be shown of a result."""

    as_json: bool
    report: Path | None
    steps: Path | None
    episodes: Path | None
    explain: bool
    top: int | None

    def check(self) -> None:
        """Refuse what is hopeless before anything is read."""
        flags: dict[Path, str] = {}
        for flag, path in self._files.items():
            check_writable(path)
            if (other := flags.setdefault(path.resolve(), flag)) != flag:
                raise EelmaError(f"{other} and {flag} both name {path}. Give each a file of its own.")

    @property
    def _files(self) -> dict[str, Path]:
        named = {"--steps": self.steps, "--episodes": self.episodes, "--report": self.report}
        return {flag: path for flag, path in named.items() if path}

    def read(self, load: Command, paths: Any, reference: Any) -> tuple["Log", "Log | None"]:
        """The logs and the reference. What does not suit them is refused before anything is fitted."""
        log, outputs = load(paths), self._files
        self.selection(self.top).check_agent(list(dict.fromkeys(episode.agent for episode in log)))
        keep_inputs(outputs)
        if self.marking is not None:
            self.marking.check(log)
        keep_logs(log, outputs)
        return log, read_reference(load, reference, outputs)

    def show(self, result: "Result", lags: bool = True) -> None:
        from eelma.pipeline import result as results
        from eelma.report import explain, notable_text

        listing = results.listing_of(result, self.selection(self.top), self.show_secrets)
        if self.marking is not None:
            listing.marks = self.marking.judge(listing.answers.signals)
        if self.as_json:
            click.echo(json.dumps(results.as_dict(result, listing), indent=2, allow_nan=False))
        else:
            parts = [explain.summary(listing, lags)]
            if self.explain:
                parts.append(explain.details(listing.answers))
            elif not listing.answers.rankings:
                parts.append(explain.own_tables(listing.answers))
            filters = (self.top, self.top_agent, self.top_tool, self.top_pattern)
            if filters != (None,) * 4 or not listing.answers.rankings:
                parts += [notable_text.as_text(listing.notable), explain.steps(listing)]
            if listing.marks is not None:
                parts.append(notable_text.marks_as_text(listing.marks))
            click.echo("\n\n".join(filter(None, parts)))
        warn(result.warnings)
        if self.steps is not None:
            result.write_steps(self.steps, show_secrets=self.show_secrets)
        if self.episodes is not None:
            result.write_episodes(self.episodes, show_secrets=self.show_secrets)
        if self.report is not None:
            results.write_page(result, listing, self.report)


def read_reference(load: Command, paths: Any, outputs: Mapping[str, Path | None]) -> "Log | None":
    """The options that name the measured agents, or give their rewards, are not meant for the reference."""
    if not paths:
        return None
    try:
        log: Log = load(paths, agent_name=None, rewards=None)
    except EelmaError as error:
        raise EelmaError(f"The reference: {error}") from error
    keep_logs(log, outputs)
    return log


def keep_logs(log: "Log", outputs: Mapping[str, Path | None]) -> None:
    """Refuse to write over a file that episodes were read from."""
    for flag, path in outputs.items():
        if path and path.is_file():
            files = {step.source.file for episode in log for step in episode.steps if step.source}
            if is_among(path, files):
                raise EelmaError(f"{path} is one of the logs to be read. Give {flag} another name.")


def result_options(command: Command) -> Command:
    """Add the options of the output. The command gets `output`, and the rest as `eelma.score` names them."""

    @functools.wraps(command)
    def with_output(*args: Any, **kwargs: Any) -> Any:
        output = Output(**{field.name: kwargs.pop(field.name) for field in fields(Output)})
        return command(*args, output=output, **kwargs)

    for option in reversed(_OPTIONS):
        option(with_output)
    return with_output


def exit_code(result: "Result", named: tuple[str, ...] | None) -> int:
    """Unless measures were `named`, it says whether any agent has `bits`, which scripts rely on."""
    reasons = result.measures
    return CANNOT_TELL if all(reasons.values()) or (not named and reasons.get("empowerment")) else 0
