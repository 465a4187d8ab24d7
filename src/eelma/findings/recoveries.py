"""Recoveries: where something first worked after repeated failures. One episode shows them, with no fit."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from eelma.findings.similarity import likeness
from eelma.measures.job import Notes
from eelma.steps import ParsedEpisode, ParsedStep
from eelma.steps.words import words

REPEATED = 2  # failures of one thing

_VARIED = 3  # failures in a row, of different things
_PATIENCE = 30  # steps after which a failure counts as given up
_RETRY = 0.3  # the likeness of two command lines of one program that try the same thing
_SAME_THING = 0.45  # the likeness of two actions with different tools that do so
_HEAD = 2000  # characters of an action that are compared


class Recovery(NamedTuple):
    step: int
    failures: tuple[int, ...]  # the steps that failed before it


def recoveries(number: int, episode: ParsedEpisode) -> list[Recovery]:
    """Each step that worked where like ones had failed, or that ended a row of failures of several kinds."""
    if sum(step.failed for step in episode.scored) < REPEATED:
        return []
    # A command that waits for an answer has neither worked nor failed.
    settled = [step for step in episode.scored if step.failed or not step.asks]
    found = {recovery.step: set(recovery.failures) for recovery in _retries(settled)}
    explained = {t for failures in found.values() for t in failures}
    row: list[ParsedStep] = []
    for step in settled:
        if step.failed:
            row.append(step)
            continue
        numbers = {failure.number for failure in row}
        if step.number in found:
            last = max(found[step.number])
            found[step.number].update(t for t in numbers - explained if t < last)
        elif len(row) >= _VARIED and explained.isdisjoint(numbers) and _is_another_way(row, step):
            found[step.number] = numbers
        row = []
    return [Recovery(t, tuple(sorted(before))) for t, before in sorted(found.items())]


RECOVERIES = Notes(recoveries)


def _retries(steps: Sequence[ParsedStep]) -> Iterator[Recovery]:
    waiting: dict[Hashable, list[tuple[int, set[str]]]] = {}
    for step in steps:
        before = waiting.setdefault(step.attempt, [])
        if before and step.number - before[-1][0] > _PATIENCE:
            before.clear()
        if step.failed:
            before.append((step.number, _command_line(step)))
        elif before and _alike(line := _command_line(step), before[-_PATIENCE:]):
            if len(alike := _alike(line, before)) >= REPEATED:
                yield Recovery(step.number, alike)
            before.clear()


def _command_line(step: ParsedStep) -> set[str]:
    """A shell is one tool that does many things, so there the words count. A plain call has none."""
    action = step.request
    return words((" ".join(action.scripts) if action.kind == "call" else action.body)[:_HEAD])


def _alike(line: set[str], failures: Sequence[tuple[int, set[str]]]) -> tuple[int, ...]:
    return tuple(t for t, other in failures if not (line and other) or likeness(line, other) >= _RETRY)


def _is_another_way(failures: Sequence[ParsedStep], step: ParsedStep) -> bool:
    """Whether the agent tried several tools on one thing. A reply to the user is no success."""
    if len({failure.attempt for failure in failures}) == 1 or step.kind == "reply":
        return False
    return likeness(_subject(step), _subject(failures[-1])) >= _SAME_THING


def _subject(step: ParsedStep) -> set[str]:
    """The words of an action, without the names of its arguments."""
    values = (argument.text for argument in step.action.arguments)
    return words(" ".join([*step.action.tools, *values])[:_HEAD])
