"""How `estimate`, `score` and `review` read their logs and show what they found."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from eelma.cli._input import Command
from eelma.cli._output import deliver, echo_json
from eelma.errors import EelmaError

if TYPE_CHECKING:
    from eelma.api.marking import Marking
    from eelma.api.result import Result, Review
    from eelma.findings.selection import Selection
    from eelma.readers import Log

CANNOT_TELL = 3


@dataclass(frozen=True, kw_only=True)
class Output:
    """What a user asked to be shown."""

    as_json: bool
    report: Path | None
    top: int | None
    top_agent: str | None
    top_tool: str | None
    top_pattern: str | None
    mark: str | None
    mark_result: str | None
    marks: Path | None
    show_secrets: bool
    steps: Path | None = None
    episodes: Path | None = None
    explain: bool = False

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """Those that are left have the names of the arguments in Python."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    @cached_property
    def selection(self) -> "Selection":
        from eelma.findings.selection import Selection

        top = Selection.top if self.top is None else self.top
        return Selection(top=top, agent=self.top_agent, tool=self.top_tool, pattern=self.top_pattern)

    @cached_property
    def _marking(self) -> "Marking | None":
        from eelma.api.marking import Marking

        given = (self.mark, self.mark_result, self.marks)
        return None if given == (None, None, None) else Marking(*given)

    def read(self, load: Command, paths: Any, reference: Any) -> tuple["Log", "Log | None"]:
        """The logs and the reference. What does not suit them is refused before anything is fitted."""
        selection, marking, log = self.selection, self._marking, load(paths)
        selection.check_agent(list(dict.fromkeys(episode.agent for episode in log)))
        if marking is not None:
            marking.check(log)
        return log, read_reference(load, reference)

    @property
    def _lists_steps(self) -> bool:
        return self.top is not None or self.selection.filters or self._marking is not None

    def announced(self, save: Path | None = None) -> AbstractContextManager[None]:
        """For the block in which a result is made for `show`."""
        steps = self.as_json or self._lists_steps
        return announced(
            self.report, summary=True, steps=steps, estimator=bool(save), selection=self.selection
        )

    def marked(self, review: "Review") -> "Review":
        from eelma.api.result import with_marks

        return review if self._marking is None else with_marks(review, self._marking)

    def show(self, result: "Result", save: Path | None = None) -> None:
        secrets = self.show_secrets
        review = self.marked(result.review(**vars(self.selection))) if self._lists_steps else None

        def printed() -> None:
            if self.as_json:
                echo_json(result.to_dict(review=review, show_secrets=secrets))
            else:
                click.echo(result.to_text(explain=self.explain, review=review, show_secrets=secrets))

        files: list[tuple[Path | None, Callable[[Path], object]]] = [
            (save, result.save),
            (self.steps, partial(result.write_steps, show_secrets=secrets)),
            (self.episodes, partial(result.write_episodes, show_secrets=secrets)),
            (self.report, partial(result.write_report, review=review, show_secrets=secrets)),
        ]
        deliver(files, printed, result.warnings)


def announced(report: Path | None, **shown: Any) -> AbstractContextManager[None]:
    """Say what the command will show, in the terms of `Shown`."""
    from eelma.api.expecting import Shown, announcing

    if report:
        shown |= {"summary": True, "review": True}
    return announcing(Shown(**shown))


def read_reference(load: Command, paths: Any) -> "Log | None":
    """The options that name the measured agents, or give their rewards, are not meant for the reference."""
    return read_as("reference", load, paths, agent_name=None, rewards=None) if paths else None


def read_sides(load: Command, baseline: str, candidate: str) -> list["Log"]:
    """Rewards are joined once, over both."""
    from eelma.api.comparing import graded

    paths = {"baseline": baseline, "candidate": candidate}
    sides = [read_as(name, load, path, rewards=None) for name, path in paths.items()]
    rewards = click.get_current_context().params["rewards"]
    return sides if rewards is None else graded(sides, rewards, lambda: load([baseline, candidate]))


def read_as(name: str, load: Command, paths: Any, **options: Any) -> "Log":
    try:
        log: Log = load(paths, **options)
    except EelmaError as error:
        raise EelmaError(f"The {name}: {error}") from error
    return log


def exit_code(result: "Result", named: tuple[str, ...] | None) -> int:
    """0 if any measure that was `named` has an answer or, by default, any ranks agents. Risk ranks none."""
    from eelma.measures import RANKERS

    reasons = result.measures
    if not named and any(name in RANKERS and not RANKERS[name].reads_rewards for name in reasons):
        return 0 if result.analysis.rankings else CANNOT_TELL
    return CANNOT_TELL if all(reasons.values()) else 0
