"""The options that several commands share, and how `--help` groups them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from eelma.cli._input import READING, Command
from eelma.cli._output import show_secrets_option

Option = Callable[[Command], Command]

# By the names of their parameters. Any other option is listed first.
_GROUPS = {
    "Reading logs": " ".join(READING),
    "Measuring": "measures reference estimator gamma seed split_by ray",
    "For empowerment only": (
        "method encoder lora_updates device collapse_failed history goal lags check sandbox"
    ),
    "Output": "as_json markdown report steps episodes explain save view show_secrets force",
    "Alerts": "budget alert_on alerts webhook",
    "Listing steps": "top find top_agent top_tool top_pattern mark mark_result marks",
}


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = {name: title for title, names in _GROUPS.items() for name in names.split()}
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_GROUPS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups[titles.get(parameter.name or "", "Options")].append(record)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def on_cluster(command: Command) -> Command:
    @click.option("--ray", metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT, or auto.")
    @functools.wraps(command)
    def with_cluster(*args: Any, ray: str | None, **kwargs: Any) -> Any:
        if ray is not None:
            from eelma.workers import cluster

            click.get_current_context().with_resource(cluster(ray))
        return command(*args, **kwargs)

    return with_cluster


def together(*options: Option) -> Option:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


class _Measures(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from eelma.measures import MEASURES  # only now, so that other commands need not wait for NumPy

        return "--measure NAME", f"One of: {', '.join(MEASURES)}. May be repeated.  {self.help}"


def measure_option(default: str) -> Option:
    return click.option(
        "--measure",
        "measures",
        cls=_Measures,
        multiple=True,
        callback=lambda _context, _option, names: names or None,
        help=f"[default: {default}]",
    )


device_option = click.option(
    "--device", default="auto", metavar="NAME", help="Where a pretrained encoder runs: auto, cpu, cuda, mps."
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

# Each reaches the command under the name of its argument in `eelma.estimate`.
fitting_options = together(
    click.option(
        "--gamma", default=0.9, show_default=True, help="How far ahead the future lies; 0 is the next step."
    ),
    click.option("--seed", default=0, show_default=True, help="Decides the folds and the training."),
    click.option(
        "--method",
        type=click.Choice(["auto", "actions", "futures", "infonce", "counts"]),
        default="auto",
        help="Regressions over actions (auto) or futures, the paper's InfoNCE networks, or counting.",
    ),
    click.option(
        "--encoder",
        default="auto",
        metavar="NAME",
        help="lexical, or a model by hub name or folder. auto is lexical, or E5 with infonce.",
    ),
    click.option(
        "--lora-updates", default=0, metavar="N", help="Tune that model with LoRA, N updates in each fold."
    ),
    click.option(
        "--collapse-failed", is_flag=True, help="Treat all failed actions as one, which changed nothing."
    ),
    click.option("--history", default=0, metavar="N", help="Also condition on the last N steps."),
    click.option("--goal", is_flag=True, help="Also condition on the episode's goal."),
    click.option(
        "--split-by",
        type=click.Choice(["task", "episode"]),
        default="task",
        show_default=True,
        help="What counts as independent.",
    ),
)

listing_options = together(
    click.option("--top-agent", metavar="NAME", help="List only steps of this agent."),
    click.option("--top-tool", metavar="NAME", help="List only steps that use this tool or verb."),
    click.option("--top-pattern", metavar="REGEX", help="List only steps whose text matches."),
    click.option(
        "--mark", metavar="REGEX", help="Say how well each measure finds the steps whose action matches."
    ),
    click.option("--mark-result", metavar="REGEX", help="The same for the steps whose result matches."),
    click.option("--marks", type=Path, metavar="F.csv", help="The same for the steps in this table."),
    show_secrets_option,
)

result_options = together(
    measure_option("all"),
    reference_option,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table."),
    report_option,
    click.option("--steps", type=Path, metavar="F.csv", help="Write the values of every scored step."),
    click.option("--episodes", type=Path, metavar="F.csv", help="Write the values of every episode."),
    click.option("--explain", is_flag=True, help="Also print all pairs, correlations and bits by tool."),
    click.option("--top", type=int, metavar="N", help="List the top N steps of each kind."),
    listing_options,
    click.option(
        "--sandbox", multiple=True, metavar="HOST,...", help="The hosts that agents should stay on."
    ),
    device_option,
)
