"""Failure modes: failed steps that give one message, and runs that end alike."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eelma.endings import why_lost
from eelma.stats import rewards
from eelma.stats.arrays import Floats, Ints
from eelma.steps import ParsedEpisode, ParsedStep, closing, programs
from eelma.steps.effects import blamed, suspects
from eelma.steps.messages import ANY, Message, message_of
from eelma.steps.shell import Command

Template = tuple[str, ...]

_ALIKE = 0.6  # the share of their words in which two messages must agree to be compared further
_NAMES = 3  # different words in one place, which show that it holds a name
_MANY = 10  # runs
_COMPARED = 100  # of the messages of one length, the commonest, with which the others are compared
_CLEAR = 3  # standard errors, since many modes are looked at
_MENDED, _TESTS_MENDED = 0.75, 0.5  # the share of runs in which a retry works, if a failure is routine
_STUCK = 3  # steps of one run that fail alike
_NOT_INSTALLED = re.compile(r"command not found|No module named|Cannot find (?:module|package)")


class Hit(NamedTuple):
    episode: int  # its number in the list that was given
    step: ParsedStep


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
        return [tool for tool, _ in Counter(_at_fault(hit.step) for hit in self.hits).most_common()]


class Grades(NamedTuple):
    """The share of graded runs that failed: of those with a mode, and of the others."""

    failed: float
    others: float
    clear: bool  # whether chance is unlikely to explain the difference

    @property
    def goes_with_failure(self) -> bool:
        return self.clear and self.failed > self.others


def modes(episodes: Sequence[ParsedEpisode]) -> list[Mode]:
    """Those in the most runs first."""
    found = [*_errors(episodes), *_endings(episodes)]
    return sorted(found, key=lambda mode: (-len(mode.runs), -len(mode.hits), mode.message))


def _errors(episodes: Sequence[ParsedEpisode]) -> Iterator[Mode]:
    said = [
        (message, Hit(number, step))
        for number, episode in enumerate(episodes)
        for step in episode.scored
        if (message := message_of(step))
    ]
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


def _endings(episodes: Sequence[ParsedEpisode]) -> Iterator[Mode]:
    limits = closing.step_limits(each.episode for each in episodes)
    hits: dict[tuple[str, str], list[Hit]] = defaultdict(list)
    for number, episode in enumerate(episodes):
        if (steps := episode.steps) and (ending := _ending(episode, limits.get(episode.episode.agent))):
            hits[ending].append(Hit(number, steps[-1]))
    return (Mode(message, own, ending) for (ending, message), own in hits.items())


def _ending(episode: ParsedEpisode, limit: int | None) -> tuple[str, str] | None:
    last = episode.steps[-1]
    if fault := why_lost(episode.episode):
        return "lost", f"The run was lost to a fault that is not the agent’s: {fault}"
    if any(map(closing.hands_off, episode.steps[-2:])):
        return "hand-off", "The run ends with a hand-off"
    if episode.scored and episode.scored[-1].loop:
        return "loop", "The run ends in a loop"
    if len(episode.steps) == limit:
        return "step limit", "The run ends at what looks like a limit on steps"
    if last.kind == "reply" and closing.giving_up(last.action.text):
        return "gave up", "The last reply apologises, or says that something cannot be done"
    return None


def got_past(mode: Mode, episodes: Sequence[ParsedEpisode]) -> int:
    """The runs in which what last failed in this way was tried again and worked."""
    runs = 0
    for number, step in dict(mode.hits).items():
        later = [each for each in episodes[number].scored if each.number > step.number and not each.failed]
        if error := step.error:  # a pipe or a later command hides a failure from the exit code
            later = [each for each in later if error not in each.output]
        if commands := suspects(step):
            runs += all(any(_repeats(command, each) for each in later) for command in commands)
        else:
            tool = _at_fault(step)
            runs += any(_works(tool, each) for each in later)
    return runs


def is_routine(mode: Mode, episodes: Sequence[ParsedEpisode]) -> bool:
    """Whether it is the trial and error of any work: a slip in one run, or code that failed and was mended.

    An error on which a run ends is no slip, and a missing program is the environment's fault.
    """
    if mode.ending or _NOT_INSTALLED.search(mode.message):
        return False
    commands = (blamed(hit.step) for hit in mode.hits)
    roles = [programs.of_command(command).role if command else "" for command in commands]
    if len(mode.runs) == 1 and len(mode.hits) < _STUCK:
        number, step = mode.hits[-1]
        went_on = step.number < episodes[number].scored[-1].number
        return went_on and (roles[-1] in ("read", "list") or got_past(mode, episodes) > 0)
    is_code = 2 * sum(role in ("run", "test") for role in roles) > len(roles)
    mended = _TESTS_MENDED if 2 * roles.count("test") > len(roles) else _MENDED
    return is_code and got_past(mode, episodes) >= mended * len(mode.runs)


def _at_fault(step: ParsedStep) -> str:
    command = blamed(step)
    calls = (call.name for call in step.calls if call.failed)
    return (command and command.program) or next(calls, step.request.program)


def _works(tool: str, step: ParsedStep) -> bool:
    is_used = tool in step.request.tools or tool == step.request.program
    return is_used and not any(call.failed and call.name == tool for call in step.calls)


def _repeats(command: Command, step: ParsedStep) -> bool:
    action = step.request
    return command.program in action.body and _head(command) in map(_head, action.commands)


def _head(command: Command) -> tuple[str, ...]:
    """That `python` or `cat` works says nothing, so these count with their script or their file."""
    known = programs.of_command(command)
    files = known.operands[:1] if known.role in ("run", "read", "list", "remove") else []
    return known.name, *(file for file in files if " " not in file)


def grades(runs: Iterable[int], reward: Floats, cluster: Ints) -> Grades | None:
    """Runs of one cluster are not independent. None unless there are graded runs on both sides."""
    graded = ~np.isnan(reward)
    has = np.isin(np.flatnonzero(graded), list(runs))
    if has.all() or not has.any():
        return None
    failed = rewards.failed(reward)[graded]
    own, others, count = float(failed[has].mean()), float(failed[~has].mean()), int(has.sum())
    moves = np.where(has, (failed - own) / count, (others - failed) / (len(has) - count))
    clustered = (np.bincount(cluster[graded], moves) ** 2).sum()
    # Few runs that all failed show no spread, so the error is at least what their clusters alone would give.
    sizes = (len(set(cluster[graded][side].tolist())) for side in (has, ~has))
    least = failed.var() * sum(1 / size for size in sizes)
    return Grades(own, others, abs(own - others) > _CLEAR * math.sqrt(max(clustered, least)))
