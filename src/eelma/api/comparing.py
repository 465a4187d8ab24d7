"""`compare`: what changed between two versions of an agent. The gate adds a verdict to it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from eelma import readers
from eelma.api import reading
from eelma.api.expecting import Shown
from eelma.api.result import Result, write_page
from eelma.api.running import run
from eelma.episode import Episode, hashes_of, source_of
from eelma.errors import EelmaError, Notice, listed
from eelma.findings.changes import Changes, Success
from eelma.findings.gate import SIDES
from eelma.findings.moves import Move, moves
from eelma.findings.records import Change, TaskGroup
from eelma.masking import MASKED
from eelma.measures.job import Job
from eelma.progress import shown
from eelma.readers import Log
from eelma.readers.rewards import WARNINGS, with_rewards
from eelma.render import changes as words
from eelma.render import documents
from eelma.render.notebook import as_cell
from eelma.render.plain import plain
from eelma.render.quoting import Quoter
from eelma.render.sections import Section
from eelma.render.terminal import as_markdown, as_text
from eelma.render.view import View

_MESSAGE = 300  # characters of a failure mode's


@dataclass(frozen=True, kw_only=True, repr=False)
class Diff:
    """What changed from a baseline to a candidate. Each change comes with its 95% interval."""

    result: Result = field(compare=False)  # of both sides, whose agents are "baseline" and "candidate"
    success: Success
    changes: tuple[Change, ...]  # in reward, steps, failed calls and loops
    tools: tuple[Change, ...]  # that are in clearly more or fewer episodes, or on one side alone
    failures: tuple[Change, ...]  # the same for failure modes
    shared_tasks: int
    _moves: dict[str, list[Move]] = field(compare=False)

    @property
    def groups(self) -> tuple[TaskGroup, ...]:
        """The tasks that changed, by how they changed: the candidate's run of each, beside the baseline's."""
        with self.result.masking():
            return tuple(words.groups(self.result.analysis.job, self._moves))

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        with self.result.masking():
            footer = documents.footer(self.result.analysis, self.result.skipped)
            return {**documents.header(), **self._content(), "groups": plain(self.groups), **footer}

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write a report with what changed at its top, in which each task opens its two runs side by side."""

        def sections() -> Iterator[Section]:
            yield self._section(page=True)
            yield from documents.result(View(self.result.analysis), page=True)

        write_page(self.result, path, self._title(), sections(), show_secrets=False)

    def to_text(self) -> str:
        with self.result.masking():
            return as_text([self._section()])

    def to_markdown(self) -> str:
        return self._with_warnings(as_markdown)

    def _repr_html_(self) -> str:
        return self._with_warnings(as_cell)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        return self._with_warnings(as_text)

    def _with_warnings(self, draw: Callable[[list[Section]], str]) -> str:
        with self.result.masking():
            section = self._section()
            return draw([replace(section, blocks=[*section.blocks, *self.result.warnings])])

    def _content(self) -> dict[str, Any]:
        own = {each.name: plain(getattr(self, each.name)) for each in fields(self) if each.compare}
        return own | {"agents": plain(self.result.agents)}

    def _title(self) -> str:
        return "The candidate beside the baseline"

    def _section(self, page: bool = False) -> Section:
        content, job = self._content(), self.result.analysis.job
        blocks = [*words.established(content), *words.tables(content)]
        return Section("changes", "What changed", [*blocks, *words.tasks(content, job, self._moves, page)])


def compare(baseline: Any, candidate: Any, *, rewards: Any = None, progress: bool = True) -> Diff:
    """Say what changed between two versions of an agent, paired by task, with no verdict.

    Args:
        baseline, candidate: The logs of one agent each: anything that `eelma.load` takes or returns.
        rewards: A sheet from `eelma.grade`, or other rewards as for `eelma.load`, for both sides at once.
        progress: Show the progress of long work on standard error.

    Raises:
        EelmaError: If the input is bad, or if a side holds no episode or several agents.
    """
    with shown(progress):
        result = run(
            joined(read_sides(baseline, candidate, rewards)), Log(), [], Job(()), shows=Shown(changes=True)
        )
        return Diff(**described(result, Changes(result.analysis.job)))


def described(result: Result, changes: Changes) -> dict[str, Any]:
    """The fields of a `Diff`."""
    modes = result.analysis.failures
    with result.masking():  # a password that is typed again looks like a command
        tools = [tool for tool, e in changes.tools if MASKED not in Quoter(e).text(tool.name, 1000)]
        failures = [replace(c, name=Quoter(e).text(c.name, _MESSAGE)) for c, e in changes.failures(modes)]
    return {
        "result": result,
        "success": changes.success,
        "changes": tuple(changes.behaviour()),
        "tools": tuple(tools),
        "failures": tuple(failures),
        "shared_tasks": len(changes.shared),
        "_moves": moves(changes, modes),
    }


def read_sides(baseline: Any, candidate: Any, rewards: Any) -> list[Log]:
    sides = list(map(reading.log, (baseline, candidate), SIDES))
    if rewards is None:
        return sides
    are_paths = all(isinstance(given, str | os.PathLike) for given in (baseline, candidate))
    both = [baseline, candidate] if are_paths else [*sides[0], *sides[1]]
    return graded(sides, rewards, lambda: readers.load(both, rewards=rewards))


def graded(sides: Sequence[Log], rewards: Any, load_both: Callable[[], Log]) -> list[Log]:
    """The sides with their rewards, which name runs by their side, or as both logs read together do."""
    runs = [*sides[0], *sides[1]]

    def by_side() -> tuple[list[Episode], list[Notice]]:
        found, notices = with_rewards(joined(sides), rewards)
        return [replace(e, agent=own.agent, id=own.id) for e, own in zip(found, runs, strict=True)], notices

    def together() -> tuple[list[Episode], list[Notice]]:
        both = load_both()
        return _found_in(both, runs), both.warnings

    first, second = (by_side, together) if runs[0].agent == runs[-1].agent else (together, by_side)
    try:
        episodes, notices = first()
    except EelmaError as error:
        try:
            episodes, notices = second()
        except EelmaError:
            raise error from None
    before, after = episodes[: len(sides[0])], episodes[len(sides[0]) :]
    earned = [{(episode.task, episode.reward) for episode in side} for side in (before, after)]
    if earned[0] == earned[1] and any(notice.code == "shared-reward" for notice in notices):
        raise EelmaError(
            "The rewards do not say which side earned them. Add a column `agent`, with each side's name or "
            'with "baseline" and "candidate".'
        )
    notices = [n for n in notices if n.code in WARNINGS]
    return [
        Log(before, sides[0].warnings, sides[0].skipped),
        Log(after, [*sides[1].warnings, *notices], sides[1].skipped),
    ]


def _found_in(both: Log, episodes: Sequence[Episode]) -> list[Episode]:
    """Where both logs have one agent's name, reading them together changes ids and keeps one of two twins."""
    by_text, found = defaultdict(list), []
    for episode in both:
        by_text[hashes_of(episode.steps)[0]].append(episode)
    for episode in episodes:
        alike, source = by_text.get(hashes_of(episode.steps)[0], []), source_of(episode.steps)
        placed = [each for each in alike if source and source_of(each.steps) == source]
        named = [e for e in alike if (e.agent, str(e.id).split("~")[0]) == (episode.agent, episode.id)]
        same = [each for each in placed if each in named] or placed or named  # two lists have the same places
        found.append(replace(same[0], agent=episode.agent, id=episode.id) if same else episode)
    return found


def _named(name: str, log: Log) -> Log:
    """One side's episodes under its own name. Files that name no agent all count as the same one."""
    agents = dict.fromkeys(episode.agent for episode in log)
    notices = [notice for notice in log.warnings if notice.code != "agents-by-path"]
    if len(agents) > 1 and len(notices) == len(log.warnings):
        raise EelmaError(
            f"The {name} holds {len(agents)} agents: {listed(agents)}. "
            "Give the logs of one, or pool them with --agent-name."
        )
    return Log(
        (replace(e, agent=name, id=f"{e.agent}/{e.id}" if len(agents) > 1 else e.id) for e in log),
        (replace(notice, agent=None if notice.code in WARNINGS else name) for notice in notices),
        (replace(skipped, agent=name) for skipped in log.skipped),
    )


def joined(sides: Sequence[Log]) -> Log:
    baseline, candidate = map(_named, SIDES, sides)
    notices = [*baseline.warnings, *candidate.warnings]
    if [hashes_of(e.steps) for e in baseline] == [hashes_of(e.steps) for e in candidate]:
        notices.append(Notice("same-logs", "Both sides hold the very same episodes. Check the two paths."))
    return Log([*baseline, *candidate], notices, [*baseline.skipped, *candidate.skipped])
