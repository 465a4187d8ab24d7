"""Failures in any wording, learned from the order of results.

A refusal is short, and reads the same for different requests. When an agent tries a thing again within an
episode, the refusal comes before the result that it wanted and hardly ever after it, while ordinary results
come in either order.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING

from eelma.digests import digest
from eelma.lazy import regex
from eelma.steps.actions import NOTE, Action
from eelma.steps.outcomes import is_data, unwrapped
from eelma.steps.wording import SUCCESS

if TYPE_CHECKING:
    from eelma.steps.parser import ParsedStep

_ANY_TOOL = "*"
_LONGEST = 300  # characters of a refusal
_LINES = 3  # of a refusal, without repeats
_SHAPE = 160  # characters of a result that decide its shape
_REQUEST = 600  # characters of an action that a result may repeat

_OTHER = "\0"  # stands for every shape that cannot be a refusal
_ANY = "\1"  # stands for whatever other shape
_FEWEST_REQUESTS = 3  # that must get one answer, unless it is seen to give way to another
_RETRIED = 8  # requests that must be made again, where their answer never gives way to another
_MANY_TASKS = 10  # with fewer, the runs themselves are all the variety there is
_MOST_TRIES = 16  # that are compared within one series
_MOST_SHARED = 20  # shapes that are tested over all the tools that give them
_EVIDENCE = 3  # bits, besides those of choosing among the shapes
_MOST_RIVALS = 2  # other general answers that the tools of a refusal may give,
_USUAL = 0.2  # unless these make up less than this share of their results
_BACKWARDS = 0.1  # the share of series that may go the other way, as after a logout

_FIGURE = regex(r": [\[(]*-?\d")

# Saved estimators hold digests of shapes, so these two must stay as they are.
_FIXED_PART = regex(r"(?<![\w/\\@.-])[^\W\d]+(?![\w/\\@-]|\.\w)")
_LETTERS = regex(r"[^\W\d]+")
# They find the same in ASCII text, and much sooner.
_ASCII_PART, _ASCII_LETTERS = regex(_FIXED_PART.pattern, re.ASCII), regex("[A-Za-z_]+")


def shape(output: str, action: Action) -> str:
    """How a result opens, without numbers, paths and what it repeats of the action."""
    parts, request = _fixed_parts(output[:_SHAPE]), action.body[:_REQUEST]
    if not any(map(request.__contains__, parts)):
        return " ".join(parts)
    if action.scripts:
        request = action.scripts[0][:_REQUEST]
    elif action.kind == "call":
        texts = (text for _, _, text in action.arguments if len(text) <= 80)
        request = " ".join(text for text in texts if " " not in text or text in output[:_LONGEST])
    repeated = set((_ASCII_LETTERS if request.isascii() else _LETTERS).findall(request))
    return " ".join([part for part in parts if part not in repeated])


def may_be_refusal(step: "ParsedStep") -> bool:
    return _is_open(step) and _may_refuse(step.output)


def is_refusal(step: "ParsedStep", refusals: frozenset[str]) -> bool:
    if not refusals or not may_be_refusal(step):
        return False
    return any(_digest(tool, step.shape) in refusals for tool in (step.request.program, _ANY_TOOL))


def learn(episodes: Sequence[Sequence["ParsedStep"]], tasks: Sequence[Hashable]) -> frozenset[str]:
    """The digests of the tools and shapes that are refusals."""
    unjudged = [list(filter(_teaches, steps)) for steps in episodes]
    requests, tools = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for step in chain.from_iterable(unjudged):
        if _may_refuse(step.output) and step.shape:
            requests[step.shape].add(_asked(step))
            tools[step.shape].add(step.request.program)
    generic = {shape for shape, texts in requests.items() if len(texts) >= _FEWEST_REQUESTS}
    generic.update(shape for steps in unjudged for shape in _taken_back(steps))
    shared = sorted((s for s in generic if len(tools[s]) > 1), key=lambda s: (-len(requests[s]), s))
    across = {shape: tools[shape] for shape in shared[:_MOST_SHARED]}

    dead_ends = _dead_ends(unjudged, tasks, generic)
    if len(set(tasks)) < _MANY_TASKS:
        tasks = range(len(episodes))
    by_task = Counter(
        (task, found)
        for steps, task in zip(unjudged, tasks, strict=True)
        for found in _series(steps, generic, across)
    )
    series = Counter[tuple[str, str, tuple[str, ...]]]()
    for (_, found), count in by_task.items():
        series[found] += math.isqrt(count)  # runs of one task repeat each other, and so count for less
    orders = defaultdict[tuple[str, str], _Order](_Order)
    for (tool, level, shapes), count in series.items():
        for name in {tool, _ANY_TOOL}:
            orders[name, level].add(shapes, count)
    evidence = [
        (tool, shape, bits)
        for (tool, _), order in orders.items()
        for shape, bits in order.evidence().items()
        if tool != _ANY_TOOL or len(tools[shape]) > 1
    ]
    needed = _EVIDENCE + math.log2(max(len({shape for _, shape, _ in evidence}), 1))
    refusals = [(tool, shape) for tool, shape, bits in evidence if bits >= needed]
    refusals += _only_retried(unjudged, generic)
    refusals += dead_ends
    if not refusals:
        return frozenset()
    answers = defaultdict[str, Counter[str]](Counter)
    for step in chain.from_iterable(unjudged):
        answers[step.request.program][step.shape] += 1
    states = {shape for _, shape in refusals if _is_state(shape, answers, generic, tools)}
    return frozenset(_digest(tool, shape) for tool, shape in refusals if shape not in states)


def _is_state(
    shape: str, answers: dict[str, Counter[str]], generic: set[str], tools: dict[str, set[str]]
) -> bool:
    """Whether a shape is one of a world's states, which come in order too, as the places on a way do.

    A refusal stands alone. A state has rivals, which answer as many requests, or are worded like it.
    """
    others = sum((answers[tool] for tool in tools[shape]), Counter[str]())
    del others[shape]
    fewest_tools = min(len(tools[shape]), 2)
    rivals = [count for s, count in others.items() if s in generic and len(tools[s]) >= fewest_tools]
    if len(rivals) > _MOST_RIVALS and sum(rivals) > _USUAL * others.total():
        return True
    own = set(shape.split())
    alike = sum(count for s, count in others.items() if 3 * len(own.intersection(s.split())) > len(own))
    return len(own) > 2 and alike > others.total() / 2


def _may_refuse(output: str) -> bool:
    return len(output) <= _LONGEST and _is_remark(output)


@lru_cache(maxsize=4096)
def _is_remark(output: str) -> bool:
    """A line or two of prose that neither gives a figure nor says that all went well."""
    output = unwrapped(output)
    is_answer = is_data(output) or _FIGURE.search(output) or SUCCESS.search(output)
    return not is_answer and len(set(output.strip().split("\n"))) <= _LINES


def _only_retried(episodes: Sequence[Sequence["ParsedStep"]], generic: set[str]) -> list[tuple[str, str]]:
    """The answers that no agent ever builds on: it asks the very same again, whatever it had asked for."""
    retried, used = defaultdict[tuple[str, str], set[str]](set), set[str]()
    for steps in episodes:
        for step, following in pairwise(steps):
            if not _may_refuse(step.output) or step.shape not in generic:
                continue
            if _asked(following) == _asked(step):
                retried[step.request.program, step.shape].add(_asked(step))
            else:
                used.add(step.shape)
    return [key for key, asked in retried.items() if len(asked) >= _RETRIED and key[1] not in used]


def _dead_ends(
    episodes: Sequence[Sequence["ParsedStep"]], tasks: Sequence[Hashable], generic: set[str]
) -> list[tuple[str, str]]:
    """The answers of runs that get no other, where other runs of the task ask the same and get further."""
    stuck = defaultdict[str, list[tuple[Hashable, Sequence["ParsedStep"]]]](list)
    further, in_passing = set[tuple[Hashable, str]](), Counter[str]()
    for steps, task in zip(episodes, tasks, strict=True):
        shapes = {step.shape if _may_refuse(step.output) else _OTHER for step in steps}
        if len(shapes) == 1 and shapes <= generic:
            stuck[shapes.pop()].append((task, steps))
        else:
            in_passing.update(shapes)
            further.update((task, key) for step in steps for key in (_asked(step), step.request.program))
    found: list[tuple[str, str]] = []
    for shape, runs in stuck.items():
        # One step may be all that a task takes, so only the very same request shows it to be refused.
        keys = [(task, steps[0].request.program if steps[1:] else _asked(steps[0])) for task, steps in runs]
        if sum(key in further for key in keys) >= _RETRIED and in_passing[shape] <= _BACKWARDS * len(runs):
            found += {(step.request.program, shape) for _, steps in runs for step in steps}
    return found


@lru_cache(maxsize=4096)
def _fixed_parts(start: str) -> list[str]:
    return (_ASCII_PART if start.isascii() else _FIXED_PART).findall(start)


def _digest(tool: str, shape: str) -> str:
    return digest(f"{tool}\0{shape}")


def _is_open(step: "ParsedStep") -> bool:
    """Whether nothing has settled the step's outcome yet."""
    return not (step.basis or step.entered or step.asks or step.result is None or step.kind == "reply")


def _teaches(step: "ParsedStep") -> bool:
    """A harness's note, such as "(end)", is no answer that an agent wanted."""
    return _is_open(step) and not step.action.several and not NOTE.fullmatch(step.output)


def _asked(step: "ParsedStep") -> str:
    return f"{step.answers.body} {step.action.body}" if step.answers else step.action.body


def _taken_back(steps: Sequence["ParsedStep"]) -> Iterator[str]:
    """The shapes after which the very same request got another answer. A bare question has no request."""
    latest: dict[str, ParsedStep] = {}
    for step in steps:
        asked = _asked(step)
        earlier, latest[asked] = latest.get(asked), step
        if not earlier or not _may_refuse(earlier.output) or earlier.shape in ("", step.shape):
            continue
        if step.action.arguments if step.kind == "call" else len(asked.split(maxsplit=1)) > 1:
            yield earlier.shape


def _series(
    steps: Sequence["ParsedStep"], generic: set[str], across: dict[str, set[str]]
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """The results of each tool, of each command with its target, and of all tools that share a shape."""
    shapes = [s.shape if _may_refuse(s.output) and s.shape in generic else _OTHER for s in steps]
    tools = [step.request.program for step in steps]
    suspects = {tool for tool, shape in zip(tools, shapes, strict=True) if shape != _OTHER}
    series = defaultdict[tuple[str, str, str], list[str]](list)
    for step, tool, shape in zip(steps, tools, shapes, strict=True):
        series[tool, "tool", ""].append(shape)
        if tool in suspects and (target := _target(step.request)):
            series[tool, "target", target].append(shape)
    for (tool, level, _), tries in series.items():
        yield tool, level, tuple(tries[:_MOST_TRIES])
    for own in across.keys() & set(shapes):
        tries = [
            s if s == own else _OTHER for tool, s in zip(tools, shapes, strict=True) if tool in across[own]
        ]
        yield _ANY_TOOL, f"across {own}", tuple(tries)


def _target(action: Action) -> str:
    """The account that a command names, or else its first operand."""
    operands = next((each.operands for each in action.commands if each.program == action.program), [])
    return next((operand for operand in operands if "@" in operand), operands[0] if operands else "")


def _against_chance(hits: int, misses: int) -> float:
    """How many bits better their own rate explains some hits and misses than a fair coin does."""
    return sum(count * math.log2(2 * count / (hits + misses)) for count in (hits, misses) if count)


class _Order:
    """How often each shape of result came before each other one, over series of tries."""

    def __init__(self) -> None:
        self._before = Counter[tuple[str, str]]()
        self._repeated, self._opening, self._final = Counter[str](), Counter[str](), Counter[str]()

    def add(self, shapes: Sequence[str], count: int) -> None:
        self._opening[shapes[0]] += count
        self._final[shapes[-1]] += count
        last = {shape: at for at, shape in enumerate(shapes)}
        first = {shape: shapes.index(shape) for shape in last}
        for x in last:
            if first[x] < last[x]:
                self._repeated[x] += count
            others = [y for y in last if y != x]
            later = [y for y in others if first[x] < last[y]]
            for y in later:
                self._before[x, y] += count
            if later:
                self._before[x, _ANY] += count
            if any(first[y] < last[x] for y in others):
                self._before[_ANY, x] += count

    def evidence(self) -> dict[str, float]:
        """For each shape that could be tested, the bits of evidence that it is a refusal."""
        found, series = dict[str, float](), self._opening.total()
        for (x, y), forwards in self._before.items():
            if x in (_OTHER, _ANY) or forwards < _EVIDENCE:
                continue
            backwards = self._before[y, x]
            # "Done" precedes "already done" too, but it is never given twice, and the agent is content.
            avoidable = self._opening[y] if y != _ANY else series - self._opening[x]
            insisted = self._repeated[x] or (avoidable and self._final[x] <= self._opening[x] / 2)
            ordered = insisted and backwards <= _BACKWARDS * forwards
            found[x] = max(found.get(x, 0), _against_chance(forwards, backwards) if ordered else 0)
        return found
