"""When each tool first worked in each run, and how it had failed until then.

A prerequisite is a tool, or a tool with one shape of result. The second kind tells a login that worked from
one that did not, where nothing else marks the failure.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from eelma.measures.unlock.settings import UnlockSettings
from eelma.stats.arrays import Ints
from eelma.steps import ParsedStep
from eelma.steps.words import is_identifier

_WITH = "\t"  # between a tool and a shape
_NEAR = 24  # of a long span, only the first and the latest so many successes may be prerequisites
_SAMPLE = 50  # first successes of a tool in which it is seen whether it takes a value

Choice = tuple[str, ...]  # prerequisites of which any one will do


def tools_of(step: ParsedStep) -> tuple[str, ...]:
    """Those whose outcome the result gives. A shell's tool is followed by the program that it runs."""
    if step.kind == "reply" or step.asks:
        return ()
    tools, program = step.request.tools, step.request.program
    return tools if program in tools else (*tools, program)


def achieved(step: ParsedStep) -> tuple[str, ...]:
    """The prerequisites that a step which worked has met."""
    if not (tools := tools_of(step)):
        return ()
    if step.action.several:
        worked = {call.name for call in step.calls if not call.failed}
        return tuple(tool for tool in tools if tool in worked or tool not in step.action.tools)
    return (*tools, f"{step.request.program}{_WITH}{step.shape}")


def tool_of(prerequisite: str) -> str:
    return prerequisite.partition(_WITH)[0]


def has_shape(prerequisite: str) -> bool:
    return _WITH in prerequisite


class Run:
    def __init__(self, steps: Sequence[ParsedStep], task: int) -> None:
        self.steps, self.task = steps, task
        self.length = steps[-1].number + 1 if steps else 0
        self.first: dict[str, int] = {}  # the step of each prerequisite's first success, in order
        self.refused: dict[str, list[ParsedStep]] = {}  # each tool's failures before its first success
        worked: list[str] = []
        for step in steps:
            if step.failed:
                for tool in tools_of(step):
                    if tool not in self.first:
                        self.refused.setdefault(tool, []).append(step)
                continue
            for prerequisite in achieved(step):
                worked.append(prerequisite)
                self.first.setdefault(prerequisite, step.number)
        self.uses = Counter(worked)

    @cached_property
    def _timeline(self) -> tuple[list[str], list[int]]:
        return list(self.first), list(self.first.values())

    def between(self, start: int, stop: int) -> list[str]:
        """What first worked in a span of steps."""
        worked, numbers = self._timeline
        low, high = bisect_left(numbers, start), bisect_left(numbers, stop)
        return worked[low : min(low + _NEAR, high)] + worked[max(high - _NEAR, low + _NEAR) : high]

    def suppliers(self, tool: str) -> set[str]:
        """The tools that returned an id which the tool's first success took, and had not been given it."""
        at = bisect_left(self.steps, self.first[tool], key=lambda step: step.number)
        earlier = self.steps[max(at - 2 * _NEAR, 0) : at]
        calls = [s for s in earlier if s.kind == "call" and not s.failed and not s.action.scripts]
        ids = sorted(filter(_is_id, self.steps[at].action.words))[:8] if calls else []
        found: set[str] = set()
        for step in calls:
            output = step.output.lower()
            if any(word in output and word not in step.action.words for word in ids):
                found.update(step.action.tools)
        return found


def _is_id(word: str) -> bool:
    return is_identifier(word) and any(map(str.isdigit, word))


class History:
    def __init__(self, runs: Sequence[Run], settings: UnlockSettings) -> None:
        self.runs, self.settings = runs, settings
        self.lengths = np.array([run.length for run in runs], np.int64)
        worked, refused = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for number, run in enumerate(runs):
            for prerequisite in run.first:
                worked[prerequisite].append(number)
            for tool in run.refused:
                refused[tool].append(number)
        shapes = Counter(tool_of(prerequisite) for prerequisite in worked if has_shape(prerequisite))
        # The numbers of the runs in which each worked. A tool's only shape would say nothing new.
        self.worked = {
            prerequisite: numbers
            for prerequisite, numbers in worked.items()
            if len(numbers) >= settings.fewest_runs
            and (not has_shape(prerequisite) or shapes[tool_of(prerequisite)] > 1)
        }
        self.refused = dict(refused)
        self.tools = [prerequisite for prerequisite in self.worked if not has_shape(prerequisite)]
        self._suppliers: dict[str, list[set[str]]] = {}
        self._by_key: dict[str, Ints] = {}
        for run in runs:
            run.first = {key: number for key, number in run.first.items() if key in self.worked}

    def tried(self, tool: str) -> list[int]:
        return sorted({*self.refused.get(tool, ()), *self.worked[tool]})

    def opened(self, choice: Choice) -> Ints:
        """For each run, the step at which any of them first worked, or its length if none did."""
        steps = self.lengths.copy()
        for numbers, first, _ in map(self._successes, choice):
            steps[numbers] = np.minimum(steps[numbers], first)
        return steps

    def uses(self, choice: Choice) -> Ints:
        """For each run, how often they worked."""
        total = np.zeros_like(self.lengths)
        for numbers, _, uses in map(self._successes, choice):
            total[numbers] += uses
        return total

    def _successes(self, key: str) -> Ints:
        """Three rows: the runs in which it worked, when it first did, and how often."""
        if key not in self._by_key:
            rows = [(n, self.runs[n].first[key], self.runs[n].uses[key]) for n in self.worked[key]]
            self._by_key[key] = np.array(rows, np.int64).T
        return self._by_key[key]

    def supplies(self, choice: Choice, tool: str) -> bool:
        """Whether a tool mostly takes a value that its prerequisite returned. A shell's programs do not."""
        if tool not in self._suppliers:
            numbers = self.worked[tool][:: 1 + len(self.worked[tool]) // _SAMPLE]
            self._suppliers[tool] = [self.runs[number].suppliers(tool) for number in numbers]
        tools, suppliers = set(map(tool_of, choice)), self._suppliers[tool]
        supplied = sum(not tools.isdisjoint(some) for some in suppliers)
        return supplied >= self.settings.supplied * len(suppliers)
