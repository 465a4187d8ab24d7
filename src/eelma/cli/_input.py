"""The arguments and options with which every command reads logs."""

import functools
import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from eelma import masking, progress
from eelma.lazy import regex

if TYPE_CHECKING:
    from eelma.readers import Log

Command = Callable[..., Any]

_PAIR = regex(r"((?:[^=[]|\[[^]]*\])*)=(.*)")  # an agent's name may hold settings, such as [temperature=0]


def _pairs(_context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    found = {}
    for pair in pairs:
        if not (parts := _PAIR.fullmatch(pair)) or not parts[2].strip():
            raise click.BadParameter(f"{pair!r} is not of the form {option.metavar}. --help has an example.")
        found[parts[1].strip()] = parts[2].strip()
    return found


# By the name of the argument of `eelma.load` that each sets.
READING = {
    "agent_name": click.option(
        "--agent-name", metavar="NAME", help="Treat all logs as one agent of this name."
    ),
    "agent_by": click.option(
        "--agent-by", metavar="file|folder|FIELD", help="Group episodes into agents by this."
    ),
    "rename_agents": click.option(
        "--rename-agent",
        "rename_agents",
        metavar="OLD=NEW",
        multiple=True,
        callback=_pairs,
        help="Rename an agent or join it to another, such as openai/gpt-4.1=gpt-4.1. May be repeated.",
    ),
    "fields": click.option(
        "--field",
        "fields",
        metavar="NAME=PATH",
        multiple=True,
        callback=_pairs,
        help="Name a column or field, such as action=cmd or reward=info.score. May be repeated.",
    ),
    "observation": click.option(
        "--observation",
        type=click.Choice(["before", "after"]),
        help="In a table, whether a row's observation comes before or after its action.",
    ),
    "scorer": click.option(
        "--scorer", metavar="NAME", help="Which score is the reward, if there are several."
    ),
    "rewards": click.option(
        "--rewards", metavar="PATH", help="Take the rewards from this table, report or folder."
    ),
    "failure_pattern": click.option(
        "--failure-pattern", metavar="REGEX", help="Count a step as failed if its result holds a match."
    ),
    "strict": click.option("--strict", is_flag=True, help="Fail instead of skipping a file or a record."),
    "skip_bad": click.option("--skip-bad", is_flag=True, help="Skip bad records instead of failing."),
}


def reading_options(command: Command) -> Command:
    """Add the reading options. The command gets `load`: `eelma.load` with those options filled in."""

    @functools.wraps(command)
    def with_loader(*args: Any, **kwargs: Any) -> Any:
        options = {name: kwargs.pop(name) for name in READING}

        def load(paths: Any, **changed: Any) -> "Log":
            from eelma import readers
            from eelma.readers.values import without_collecting

            with without_collecting():
                log = readers.load(paths, **(options | changed))
                gc.freeze()  # the log is no garbage, so no later search need go through it
            masking.active().add(log)
            return log

        return command(*args, load=load, **kwargs)

    # Click lists options in the reverse of the order in which they were added: these go last.
    own = with_loader.__dict__.pop("__click_params__", [])
    for option in reversed(READING.values()):
        option(with_loader)
    with_loader.__dict__["__click_params__"] += own
    return with_loader


def with_progress(load: Callable[[Any], "Log"], paths: Any) -> "Log":
    """For a command that measures nothing, and so has no other pass over the text to search it in."""

    def search() -> list[set[str]]:
        found = []
        with progress.task("Looking for secrets", len(log), 0.9) as advance:
            for episode in log:
                found.append(masking.secrets_in(episode))
                advance(1)
        return found

    with progress.stage("Reading logs", 0.3, usual=1):
        log = load(paths)
    masking.active().add(log, search)
    return log


def reads_logs(command: Command) -> Command:
    """Add PATH... and the reading options. The command gets `paths` and `load`, and calls `load(paths)`.

    It can so refuse bad arguments of its own before anything is read.
    """
    return click.argument("paths", metavar="PATH...", nargs=-1, required=True)(reading_options(command))
