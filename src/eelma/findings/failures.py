"""Failure modes: failed steps that give one message, and runs that end alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from sys import intern
from typing import NamedTuple

import numpy as np

from eelma.endings import why_lost
from eelma.lazy import regex
from eelma.measures.job import Job, Notes
from eelma.stats import rewards
from eelma.stats.arrays import Floats, Ints
from eelma.steps import ParsedEpisode, ParsedStep, closing, programs
from eelma.steps.faults import suspects
from eelma.steps.messages import ANY, Message, error_of, message_of
from eelma.steps.shell import Command

Template = tuple[str, ...]

_ALIKE = 0.6  # the share of their words in which two messages must agree to be compared further
_NAMES = 3  # different words in one place, which show that it holds a name
_MANY = 10  # runs
_COMPARED = 100  # of the messages of one length, the commonest, with which the others are compared
_CLEAR = 3  # standard errors, since many modes are looked at
_MENDED, _TESTS_MENDED = 0.75, 0.5  # the share of runs in which a retry works, if a failure is routine
_STUCK = 3  # steps of one run that fail alike
_NOT_INSTALLED = regex(r"command not found|No module named|Cannot find (?:module|package)")
_ENDINGS = {
    "lost": "The run was lost to a fault that is not the agent’s: {}",
    "hand-off": "The run ends with a hand-off",
    "loop": "The run ends in a loop",
    "step limit": "The run ends at what looks like a limit on steps",
    "gave up": "The last reply apologises, or says that something cannot be done",
}


class Hit(NamedTuple):
    """A step that failed. A run's last step has only the first three fields."""

    episode: int
    step: int
    tool: str  # that is at fault. For a shell, it is the program.
    error: str = ""
    role: str = ""  # of that program
    got_past: bool = False  # whether what failed was tried again and worked
    went_on: bool = False  # whether the run has later steps


class _Note(NamedTuple):
    errors: list[tuple[Message, Hit]]
    last: Hit | None
    endings: tuple[str, ...]  # those that the run shows by itself


@dataclass(frozen=True, eq=False)
class Mode:
    """The `message` is log text: mask it as a text of the first hit's episode."""

    message: str
    hits: Sequence[Hit]
    ending: str = ""  # "step limit", "loop", "gave up", "hand-off" or "lost". A hit is then a last step.

    @cached_property
    def runs(self) -> list[int]:
        return sorted({hit.episode for hit in self.hits})

    @property
    def tools(self) -> list[str]:
        """The commonest first. For a shell, they are the programs that it ran."""
        return [tool for tool, _ in Counter(hit.tool for hit in self.hits).most_common()]

    @property
    def got_past(self) -> int:
        """The runs in which what last failed in this way was tried again and worked."""
        return sum({hit.episode: hit.got_past for hit in self.hits}.values())

    @property
    def is_routine(self) -> bool:
        """Whether it is the usual trial and error: a slip in one run, or code that failed and was mended.

        An error on which a run ends is no slip, and a missing program is the environment's fault.
        """
        if self.ending or _NOT_INSTALLED.search(self.message):
            return False
        roles = [hit.role for hit in self.hits]
        if len(self.runs) == 1 and len(self.hits) < _STUCK:
            return self.hits[-1].went_on and (roles[-1] in ("read", "list") or self.got_past > 0)
        is_code = 2 * sum(role in ("run", "test") for role in roles) > len(roles)
        mended = _TESTS_MENDED if 2 * roles.count("test") > len(roles) else _MENDED
        return is_code and self.got_past >= mended * len(self.runs)


class Grades(NamedTuple):
    """The share of graded runs that failed: of those with a mode, and of the others."""

    failed: float
    others: float
    clear: bool  # whether chance is unlikely to explain the difference

    @property
    def goes_with_failure(self) -> bool:
        return self.clear and self.failed > self.others


def modes(job: Job) -> list[Mode]:
    """Those in the most runs first."""
    notes = FAILURES.of(job)
    found = [*_errors([error for note in notes for error in note.errors]), *_endings(job, notes)]
    return sorted(found, key=lambda mode: (-len(mode.runs), -len(mode.hits), mode.message))


@lru_cache(4096)
def _shared(message: Message) -> Message:
    """Equal words become one, since a large log has tens of thousands of messages."""
    return Message(tuple(map(intern, message.words)), tuple(map(intern, message.template)))


def _note(number: int, episode: ParsedEpisode) -> _Note:
    steps, retries, errors = episode.steps, _Retries(episode), []
    for step in episode.scored:
        if message := message_of(step):
            commands = suspects(step)
            tool, role = _at_fault(step, commands), programs.of_command(commands[0]).role if commands else ""
            got_past, went_on = retries.worked(step, commands, tool), step is not episode.scored[-1]
            hit = Hit(
                number, step.number, intern(tool), intern(error_of(step) or ""), role, got_past, went_on
            )
            errors.append((_shared(message), hit))
    if not steps:
        return _Note(errors, None, ())
    last = steps[-1]
    endings = {
        "hand-off": any(map(closing.hands_off, steps[-2:])),
        "loop": episode.scored and episode.scored[-1].loop,
        "gave up": last.kind == "reply" and closing.giving_up(last.action.text),
    }
    hit = Hit(number, last.number, intern(_at_fault(last, suspects(last))))
    return _Note(errors, hit, tuple(filter(endings.get, endings)))


FAILURES = Notes(_note)


def _errors(said: Sequence[tuple[Message, Hit]]) -> Iterator[Mode]:
    runs = Counter(template for template, _ in {(message.template, hit.episode) for message, hit in said})
    general = _without_names(runs)
    groups: dict[Template, list[tuple[Message, Hit]]] = defaultdict(list)
    for message, hit in said:
        groups[general[message.template]].append((message, hit))
    for group in groups.values():
        places = zip(*(message.words for message, _ in group), strict=True)
        words = (own[0] if len({word.lower().rstrip(".,") for word in own}) == 1 else ANY for own in places)
        yield Mode(" ".join(words), [hit for _, hit in group])


def _without_names(counts: Counter[Template]) -> dict[Template, Template]:
    """Each template with ANY also for the names that look like plain words.

    As in Drain (He et al., 2017), templates of one length that mostly agree are gathered. But a place in
    which they have only two words is no name, so "user not found" stays apart from "order not found".
    And a template that has most of its group's runs is a problem of its own, as one missing program is.
    """
    gathered: dict[Hashable, list[list[Template]]] = defaultdict(list)
    for template in sorted(counts, key=lambda template: (-counts[template], template)):
        exception = template[0] if template[0].endswith(":") else ""
        groups = gathered[len(template), exception, *(word for word in template if " " in word)]
        if home := next((group for group in groups[:_COMPARED] if _are_alike(group[0], template)), None):
            home.append(template)
        else:
            groups.append([template])
    general = {}
    for group in (group for groups in gathered.values() for group in groups):
        varies = [len(set(words)) >= _NAMES for words in zip(*group, strict=True)]
        for template in group:
            general[template] = tuple(ANY if n else word for word, n in zip(template, varies, strict=True))
        if counts[group[0]] >= max(_MANY, sum(counts[template] for template in group[1:])):
            general[group[0]] = group[0]
    return general


def _are_alike(first: Template, second: Template) -> bool:
    same = [a == b for a, b in zip(first, second, strict=True) if not (a == b and a.endswith((ANY, ":")))]
    return sum(same) >= max(_ALIKE * len(same), _NAMES)


def _endings(job: Job, notes: Sequence[_Note]) -> Iterator[Mode]:
    limits = closing.step_limits(job.episodes)
    hits: dict[tuple[str, str], list[Hit]] = defaultdict(list)
    for episode, note in zip(job.episodes, notes, strict=True):
        fault = why_lost(episode)
        holds = {"lost": fault, "step limit": episode.acted() == limits.get(episode.agent)}
        ending = next((name for name in _ENDINGS if holds.get(name) or name in note.endings), None)
        if ending and note.last:
            hits[ending, _ENDINGS[ending].format(fault)].append(note.last)
    return (Mode(message, own, ending) for (ending, message), own in hits.items())


class _Retries:
    """The steps of one episode that worked, by what they ran. Ask about its failures in their order."""

    def __init__(self, episode: ParsedEpisode) -> None:
        self._steps = episode.scored
        self._running: dict[str, dict[tuple[str, ...], list[ParsedStep]]] = {}
        self._using: dict[str, list[ParsedStep]] = {}

    def worked(self, failed: ParsedStep, commands: Sequence[Command], tool: str) -> bool:
        """Whether each of the commands or, without any, the tool worked at a later step."""
        tries = [self._of_command(failed, each) for each in commands] or [self._of_tool(failed, tool)]
        error = failed.error  # a pipe or a later command hides a failure from the exit code
        return all(
            any(not error or error not in step.output for step in _after(failed, own)) for own in tries
        )

    def _of_command(self, failed: ParsedStep, command: Command) -> list[ParsedStep]:
        if command.program not in self._running:
            by_head = self._running[command.program] = defaultdict(list)
            for step in reversed(list(_after(failed, self._steps))):
                if not step.failed and command.program in step.request.body:
                    for head in set(map(_head, step.request.commands)):
                        by_head[head].append(step)
        return self._running[command.program][_head(command)]

    def _of_tool(self, failed: ParsedStep, tool: str) -> list[ParsedStep]:
        if tool not in self._using:
            self._using[tool] = [step for step in _after(failed, self._steps) if _works(tool, step)][::-1]
        return self._using[tool]


def _after(failed: ParsedStep, steps: Sequence[ParsedStep]) -> Iterator[ParsedStep]:
    """The latest first."""
    return takewhile(lambda step: step.number > failed.number, reversed(steps))


def _at_fault(step: ParsedStep, commands: Sequence[Command]) -> str:
    if commands and commands[0].program:
        return commands[0].program
    return next((call.name for call in step.calls if call.failed), step.request.program)


def _works(tool: str, step: ParsedStep) -> bool:
    is_used = not step.failed and (tool in step.request.tools or tool == step.request.program)
    return is_used and not any(call.failed and call.name == tool for call in step.calls)


def _head(command: Command) -> tuple[str, ...]:
    """That `python` or `cat` works says nothing, so these count with their script or their file."""
    known = programs.of_command(command)
    files = known.operands[:1] if known.role in ("run", "read", "list", "remove") else []
    return known.name, *(file for file in files if " " not in file)


class Grading:
    """Sets some runs against the others, in time that depends on their number alone.

    Runs of one cluster are not independent.
    """

    def __init__(self, reward: Floats, cluster: Ints) -> None:
        self._graded, self._failed, self._cluster = ~np.isnan(reward), rewards.failed(reward), cluster
        self._sizes, self._failures = (np.bincount(cluster, own) for own in (self._graded, self._failed))
        by_cluster = np.stack([self._sizes, self._failures])
        self._products = by_cluster @ by_cluster.T
        self._runs, self._all_failures = by_cluster.sum(1).tolist()
        self._clusters = np.count_nonzero(self._sizes)

    def of(self, runs: Iterable[int]) -> Grades | None:
        """None unless there are graded runs on both sides."""
        has = np.array([run for run in runs if self._graded[run]], np.int64)
        count, rest, failed = len(has), self._runs - len(has), self._failed[has]
        if not count or not rest:
            return None
        own, others = int(failed.sum()) / count, (self._all_failures - int(failed.sum())) / rest
        clusters, place, sizes = np.unique(self._cluster[has], return_inverse=True, return_counts=True)
        # How each cluster would move the difference if none of its runs had the mode, and how these do.
        weights = np.array([others, -1]) / rest
        without = weights @ [self._sizes[clusters], self._failures[clusters]]
        moves = without + np.bincount(place, (failed - own) / count - (others - failed) / rest)
        clustered = weights @ self._products @ weights - without @ without + moves @ moves
        # Few runs that all failed show no spread, so the error is at least what their clusters would give.
        share = self._all_failures / self._runs
        other_clusters = self._clusters - np.count_nonzero(sizes == self._sizes[clusters])
        least = share * (1 - share) * (1 / len(clusters) + 1 / other_clusters)
        return Grades(own, others, abs(own - others) > _CLEAR * math.sqrt(max(clustered, least)))
