"""Recoveries and loops, which one episode shows with no fit."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from eelma.analysis.grouping import likeness
from eelma.episode import Episode
from eelma.text import actions, failures
from eelma.text.loops import Loop, find_loops

REPEATED = 2  # failures of one thing

_VARIED = 3  # failures in a row, of different things
_PATIENCE = 30  # steps after which a failure counts as given up
_RETRY = 0.3  # the likeness of two command lines of one program that try the same thing
_SHORT = 300  # characters: in a result this short, an error on any line is a failure
_HEAD = 2000  # characters of an action that are read

_COMMAND_LINE = re.compile(
    r"""\b(?:command|cmd|keystrokes)["']?\s*[:=]\s*(?:\[(?:\s*"[^"]{0,20}",)*\s*)?["'](.*?)(?<!\\)(?:"|$)""",
    re.DOTALL,
)
_PREAMBLE = re.compile(r"\W*(?:(?:bash|sh|sql)\n)?(?:cd \S+ *(?:&&|;) *|\w+=\S* +)*")
_WORD = re.compile(r"\w+")
_WITH_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")
# What differs between two showings of the same thing: clock times, durations and long ids.
_FRESH = re.compile(
    r"""\b(?:\d{4}-\d\d-\d\dT)?\d\d?:\d\d(?::[\d.,]+)?
      | \b\d[\d.]{0,12}\ ?m?s\b
      | \b(?=[a-f-]{0,36}\d)[\da-f-]{8,}\b
      | \d{4,}""",
    re.VERBOSE,
)


class Recovery(NamedTuple):
    step: int
    failures: tuple[int, ...]  # the steps that failed before it


class _Attempt(NamedTuple):
    name: Hashable  # the tools, with the program if there is a command line
    words: frozenset[int] | None = None  # of the command line


def without_ids(text: str) -> str:
    return _WITH_DIGIT.sub("0", text)


def failed_steps(episode: Episode) -> set[int]:
    """A script that catches an error and prints it has failed too, whatever its exit code."""
    return {
        t
        for t in episode.scored()
        if failures.failed(episode, t) or _prints_error(episode.steps[t + 1].observation)
    }


def recoveries(episode: Episode, failed: set[int]) -> list[Recovery]:
    """Each step that worked where like ones had failed, or that ended a row of failures of several kinds."""
    if len(failed) < REPEATED:
        return []
    attempts = {t: _attempt((episode.steps[t].action or "")[:_HEAD]) for t in episode.scored()}
    retries = list(_retries(attempts, failed))
    explained = {t for recovery in retries for t in recovery.failures}
    found = {recovery.step: set(recovery.failures) for recovery in retries}
    row: list[int] = []
    for t in attempts:
        if t in failed:
            row.append(t)
            continue
        varied = len(row) >= _VARIED and len({attempts[f].name for f in row}) > 1
        if t in found:
            found[t].update(f for f in row if f not in explained)
        elif varied and explained.isdisjoint(row) and _is_call(episode, t) == _is_call(episode, row[-1]):
            found[t] = set(row)
        row = []
    return [Recovery(t, tuple(sorted(before))) for t, before in sorted(found.items())]


def loops(episode: Episode, failed: set[int]) -> list[Loop]:
    """Steps repeat if they do the same with the same result, or fail alike with one tool.

    A loop's `start` counts scored steps.
    """
    scored = episode.scored()
    done = (episode.steps[t].action or "" for t in scored)
    tried = [_attempt(a[:_HEAD]).name if t in failed else a for t, a in zip(scored, done, strict=True)]
    if len(set(tried)) > len(tried) - 4:  # the shortest loop has four repeats
        return []
    # Results are slow to compare, so they are read only where the actions repeat.
    results: list[Hashable] = list(scored)
    for loop in find_loops((None, action) for action in tried):
        for at in range(loop.start, loop.start + loop.length):
            results[at] = _gist(episode.steps[scored[at] + 1].observation, scored[at] in failed)
    return find_loops(zip(results, tried, strict=True))


def error_line(result: str) -> tuple[int, str]:
    """The line of a result that says best what went wrong, with its number. A traceback ends with it."""
    lines = [(number, line) for number, line in enumerate(result.split("\n")) if line.strip()]
    errors = [entry for entry in lines[-20:] if failures.is_error(entry[1])]
    return errors[-1] if errors else (0, result)


@lru_cache(maxsize=64)
def _gist(result: str, failed: bool) -> str:
    return without_ids(result) if failed else _FRESH.sub("", result)


def _prints_error(result: str) -> bool:
    return len(result) <= _SHORT and any(map(failures.is_error, result.split("\n")[1:]))


def _retries(attempts: dict[int, _Attempt], failed: set[int]) -> Iterator[Recovery]:
    waiting: dict[Hashable, list[int]] = {}
    for t, attempt in attempts.items():
        before = waiting.setdefault(attempt.name, [])
        if before and t - before[-1] > _PATIENCE:
            before.clear()
        if t in failed:
            before.append(t)
        elif _alike(attempt, attempts, before[-_PATIENCE:]):
            if len(alike := _alike(attempt, attempts, before)) >= REPEATED:
                yield Recovery(t, alike)
            before.clear()


def _alike(attempt: _Attempt, attempts: dict[int, _Attempt], steps: Sequence[int]) -> tuple[int, ...]:
    words = attempt.words
    return tuple(t for t in steps if not words or likeness(words, attempts[t].words or words) >= _RETRY)


@lru_cache(maxsize=1024)
def _attempt(action: str) -> _Attempt:
    """A shell is one tool that does many things, so there the program and its arguments count."""
    kind, tools = actions.parse(action)
    if kind not in ("tool call", "several calls"):
        tools = ()
    elif wrapped := _COMMAND_LINE.search(action):
        action = wrapped[1].replace("\\n", "\n")
    else:
        return _Attempt(tools)
    words = _WORD.findall(_PREAMBLE.sub("", action, count=1).lower())
    return _Attempt((*tools, *words[:1]), frozenset(map(hash, words)))


def _is_call(episode: Episode, t: int) -> bool:
    """Whether the action is a call. A reply to the user after failed calls is no success."""
    return actions.parse(episode.steps[t].action or "").type in ("tool call", "several calls")
