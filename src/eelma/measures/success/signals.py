"""What one run shows by itself: the signals of failure, each with the words that a user reads."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import filterfalse, takewhile
from typing import NamedTuple

from eelma import masking
from eelma.errors import counted
from eelma.steps import ParsedEpisode, ParsedStep
from eelma.steps.closing import giving_up
from eelma.steps.words import is_identifier, plain, split

_HEAD = 3000  # characters of a text that are read
_CLOSE = 150  # characters at the end of a reply, in which a question mark makes it a question
_UNUSUAL = 1.5  # times the usual amount, for a reason to call it much
_SHORTEST_VALUE = 5  # characters, for a reason to name it. A shorter one is mostly an amount or a time
_LONGEST_GOAL = 500  # characters. A longer one quotes a document, whose values a run need not use
_FEW_TOOLS, _CALLS_OF_A_TOOL = 3, 5  # for a reason to call the tools few


class Run:
    """The facts about one episode that its signals, and its likeness to other runs, rest on.

    Replies are `talk` beside the working steps. In a log of nothing else, they are the work.
    """

    def __init__(self, parsed: ParsedEpisode, limit: int | None, talk: bool) -> None:
        self.episode, self.steps = parsed.episode, parsed.steps
        self.at_limit = len(self.steps) == limit
        self.calls = [step for step in parsed.scored if not (talk and step.kind == "reply")]
        self.worked = [step for step in self.calls if not step.failed]
        self.failures = len(self.calls) - len(self.worked)
        self.last_failures = len(list(takewhile(lambda step: step.failed, reversed(self.calls))))
        self.repeats = len(self.calls) - len({step.action.text for step in self.calls})

    @cached_property
    def apologies(self) -> list[str]:
        replies = (step.action.text for step in self.steps if step.kind == "reply")
        return list(filter(None, map(giving_up, replies)))

    @property
    def empty(self) -> int:
        return sum(not any(map(str.isalnum, step.output[:_HEAD])) for step in self.calls)

    @property
    def tools(self) -> int:
        return len({step.action.program for step in self.calls})

    @property
    def characters(self) -> int:
        return sum(len(step.action.text) for step in self.steps)

    @cached_property
    def goal(self) -> set[str]:
        return set(words_of([self.episode.goal or ""]))

    @cached_property
    def values(self) -> set[str]:
        return {word for word in filterfalse(str.isalpha, self.goal) if word.isdigit() or is_identifier(word)}

    @property
    def unused(self) -> set[str]:
        return self.values and self.values.difference(words_of(step.action.text for step in self.calls))

    @property
    def on_goal(self) -> float:
        """Long words are the rare ones, in any language."""
        last = words_of(text for step in self.calls[-1:] for text in (step.action.text, step.output))
        return sum(map(len, self.goal.intersection(last))) / max(1, sum(map(len, self.goal)))

    def share(self, count: int) -> float:
        return count / max(1, len(self.calls))


def words_of(texts: Iterable[str]) -> list[str]:
    return split(plain("\n".join(text[:_HEAD] for text in texts)))


def _is_question(step: ParsedStep) -> bool:
    return step.kind == "reply" and any(mark in step.action.text[-_CLOSE:] for mark in "?？؟")


class Signal(NamedTuple):
    """`reason` is given the log's median of `value`, and is empty unless it has something true to say."""

    value: Callable[[Run], float]
    reason: Callable[[Run, float], str]
    topic: str = ""  # of the signals that share one, only the strongest gives a reason


def _long(run: Run, usual: float) -> str:
    steps, most = len(run.steps), round(math.expm1(usual))
    return f"took {steps:,} steps, where {most:,} is usual" if steps >= _UNUSUAL * max(most, 2) else ""


def _wordy(run: Run, usual: float) -> str:
    times = run.characters / max(1, math.expm1(usual))
    return f"wrote {times:,.{int(times < 10)}f} times as much as is usual" if times >= _UNUSUAL else ""


def _few_tools(run: Run, _: float) -> str:
    actions = [step.action for step in run.steps if step.kind != "reply"]
    tools = len({name for a in actions for name in (a.tools if len(a.tools) > 1 else [a.program])})
    if not 0 < tools <= _FEW_TOOLS or len(actions) < _CALLS_OF_A_TOOL * tools:
        return ""
    return f"made {len(actions):,} calls with only {counted(tools, 'tool')}"


def _no_call(run: Run, _: float) -> str:
    if run.calls:
        return ""
    has_called = any(step.kind != "reply" for step in run.steps)
    return "its only call got no result" if has_called else "made no call"


def _failures(run: Run, _: float) -> str:
    if run.failures <= run.last_failures:
        return ""
    return f"{run.failures:,} of its {len(run.calls):,} calls failed"


def _last_failures(run: Run, _: float) -> str:
    if run.last_failures < 2:
        return "its last call failed" if run.last_failures else ""
    if run.last_failures == len(run.calls) > 2:
        return f"all {run.last_failures:,} calls failed"
    return f"its last {run.last_failures:,} calls failed"


def _unused(run: Run, _: float) -> str:
    goal = run.episode.goal or ""
    if not run.calls or len(goal) > _LONGEST_GOAL:
        return ""
    if not (values := [value for value in sorted(run.unused) if len(value) >= _SHORTEST_VALUE]):
        return ""
    # A value is a word of the goal, and so perhaps a mere part of a secret, which masking would not know.
    masker = masking.active()
    shown = masker.mask(goal, own=masker.secrets_of(run.episode))
    done = plain("\n".join(step.action.text for step in run.steps)).lower()
    for value in sorted(values, key=len, reverse=True):
        if value not in done and (found := re.search(re.escape(value), shown, re.IGNORECASE)):
            return f"it never uses “{found[0]}” from its goal"
    return ""


def _asks(run: Run, _: float) -> str:
    return "it closes with a question" if any(map(_is_question, run.steps[-1:])) else ""


def _gives_up(run: Run, _: float) -> str:
    if len(run.apologies) > 1:
        return f"{len(run.apologies):,} replies apologise or decline, the last with “{run.apologies[-1]}”"
    return f"a reply says “{run.apologies[0]}”" if run.apologies else ""


def _if(fact: Callable[[Run], object], wording: Callable[[Run], str]) -> Callable[[Run, float], str]:
    return lambda run, _: wording(run) if fact(run) else ""


SIGNALS: Mapping[str, Signal] = {
    "steps": Signal(lambda run: math.log1p(len(run.steps)), _long, "length"),
    "at the limit": Signal(
        lambda run: run.at_limit,
        _if(lambda run: run.at_limit, lambda run: f"ended at the limit of {len(run.steps):,} steps"),
        "length",
    ),
    "no call": Signal(lambda run: not run.calls, _no_call),
    "share of calls that failed": Signal(lambda run: run.share(run.failures), _failures),
    "last call failed": Signal(lambda run: run.last_failures > 0, _last_failures),
    "share of calls repeated": Signal(
        lambda run: run.share(run.repeats),
        _if(lambda run: run.repeats > 1, lambda run: f"{run.repeats:,} calls repeat an earlier one"),
    ),
    "share of results empty": Signal(
        lambda run: run.share(run.empty),
        _if(lambda run: run.empty, lambda run: f"{counted(run.empty, 'call')} returned nothing"),
    ),
    "steps for each tool": Signal(
        lambda run: math.log1p(len(run.steps)) - math.log1p(run.tools), _few_tools, "length"
    ),
    "characters written": Signal(lambda run: math.log1p(run.characters), _wordy, "length"),
    "values of the goal unused": Signal(lambda run: len(run.unused) / (1 + len(run.values)), _unused),
    "last call on the goal": Signal(lambda run: run.on_goal, lambda *_: ""),
    "ends with a question": Signal(lambda run: any(map(_is_question, run.steps[-2:])), _asks),
    "replies that give up": Signal(lambda run: math.log1p(len(run.apologies)), _gives_up),
}
