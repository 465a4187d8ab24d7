"""When each thing first worked in each episode, and how it had failed until then.

A *thing* is a tool, a program with its first argument, or either of those with one shape of result. The last
kind tells a login that worked from one that did not, where nothing else marks the failure.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eelma.measures.unlock.events import Event, step_of
from eelma.stats.arrays import Ints

FEWEST = 4  # episodes in which a thing must work to be on the map

_WITH = "\t"
_NEAR = 24  # of a long span, only the first and the latest so many things are taken for keys
_ID = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]+")
_SHORTEST_ID = 5
_MOSTLY = 0.75

Task = str | int  # equal for episodes that are not independent
Keys = tuple[str, ...]  # any one of them will do


def attempted(event: Event) -> tuple[str, ...]:
    call = event.call
    return (*call.tools, call.target) if call.target else call.tools


def achieved(event: Event) -> tuple[str, ...]:
    """The things that an event which worked has done."""
    if event.call.several:
        return attempted(event)
    return (*attempted(event), f"{event.tool}{_WITH}{event.shape}")


def name(thing: str) -> str:
    return thing.partition(_WITH)[0]


def tool_of(thing: str) -> str:
    return name(thing).partition(" ")[0]


def may_open(key: str, thing: str) -> bool:
    """A tool is no key to itself, though one use of a program may be to another."""
    return name(key) not in (thing, tool_of(thing))


def narrowness(thing: str) -> int:
    """Bits by which a key must beat its plain tool, since a narrower one is likelier to fit by chance."""
    return 2 if _WITH in thing else int(" " in thing)


def shape_of(thing: str) -> str | None:
    _, has_shape, shape = thing.partition(_WITH)
    return shape if has_shape else None


@dataclass
class Run:
    length: int
    task: Task
    events: Sequence[Event]
    first: dict[str, int] = field(default_factory=dict)  # the step of each thing's first success, in order
    uses: Counter[str] = field(default_factory=Counter)  # how often each thing worked
    refused: dict[str, list[Event]] = field(default_factory=dict)  # the failures before a first success

    def opened(self, keys: Sequence[str]) -> int:
        """The step at which any of the keys first worked, or the length if none did."""
        if len(keys) == 1:
            return self.first.get(keys[0], self.length)
        return min([self.first.get(key, self.length) for key in keys])

    @cached_property
    def _timeline(self) -> tuple[list[str], list[int]]:
        return list(self.first), list(self.first.values())

    def between(self, start: int, stop: int) -> list[str]:
        """What first worked in a span of steps."""
        things, steps = self._timeline
        low, high = bisect_left(steps, start), bisect_left(steps, stop)
        return things[low : min(low + _NEAR, high)] + things[max(high - _NEAR, low + _NEAR) : high]

    def suppliers(self, thing: str) -> set[str]:
        """The tools that returned an id which the thing's first success took, and had not been given it."""
        at = bisect_left(self.events, self.first[thing], key=step_of)
        ids = [value for value in _ID.findall(self.events[at].call.text) if len(value) >= _SHORTEST_ID][:8]
        return {
            tool
            for event in (self.events[max(at - 2 * _NEAR, 0) : at] if ids else ())
            if not event.call.shell and not event.failed
            if any(value in event.result and value not in event.call.text for value in ids)
            for tool in event.call.tools
        }


class History:
    def __init__(self, episodes: Sequence[Sequence[Event]], tasks: Sequence[Task]) -> None:
        self.runs = [_run(events, task) for events, task in zip(episodes, tasks, strict=True)]
        worked, refused = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for number, run in enumerate(self.runs):
            for thing in run.first:
                worked[thing].append(number)
            for thing in run.refused:
                refused[thing].append(number)
        shapes = Counter(name(thing) for thing in worked if _WITH in thing)
        # For each thing, the numbers of its runs.
        self.worked = {
            thing: numbers
            for thing, numbers in worked.items()
            if len(numbers) >= FEWEST and not (_WITH in thing and shapes[name(thing)] == 1)
        }
        self.refused = dict(refused)
        self.targets = [thing for thing in self.worked if _WITH not in thing]
        self.uses = {thing: sum(self.runs[n].uses[thing] for n in ns) for thing, ns in self.worked.items()}
        self._suppliers: dict[str, list[set[str]]] = {}
        self._openings: dict[Keys, tuple[Ints, Ints]] = {}
        for run in self.runs:
            run.first = {thing: step for thing, step in run.first.items() if thing in self.worked}

    def tried(self, thing: str) -> list[int]:
        return sorted({*self.refused.get(thing, ()), *self.worked[thing]})

    def opening(self, keys: Keys) -> tuple[Ints, Ints]:
        """The runs in which any of the keys worked, and the step at which it did."""
        if keys not in self._openings:
            numbers = sorted({number for key in keys for number in self.worked[key]})
            steps = [self.runs[number].opened(keys) for number in numbers]
            self._openings[keys] = np.array(numbers, np.int64), np.array(steps, np.int64)
        return self._openings[keys]

    def supplies(self, keys: Keys, thing: str) -> bool:
        """Whether a thing mostly takes a value that its key returned. Programs in a shell are not asked."""
        supplied, tools = self._supplied(thing), set(map(name, keys))
        return sum(not tools.isdisjoint(some) for some in supplied) >= _MOSTLY * len(supplied)

    def suppliers(self, thing: str, share: float) -> list[str]:
        """The tools from which at least that share of a thing's first successes take a value."""
        supplied = self._supplied(thing)
        counts = Counter(
            tool for tools in supplied for tool in tools if tool in self.worked and tool != thing
        )
        return sorted(tool for tool, count in counts.items() if count >= share * len(supplied))

    def _supplied(self, thing: str) -> list[set[str]]:
        if thing not in self._suppliers:
            numbers = self.worked[thing]
            self._suppliers[thing] = [
                self.runs[n].suppliers(thing) for n in numbers[:: 1 + len(numbers) // 50]
            ]
        return self._suppliers[thing]


def _run(events: Sequence[Event], task: Task) -> Run:
    run = Run(events[-1].step + 1 if events else 0, task, events)
    done: list[str] = []
    for event in events:
        if event.failed:
            for thing in attempted(event):
                if thing not in run.first:
                    run.refused.setdefault(thing, []).append(event)
        elif event.call.tools:
            things = achieved(event)
            done += things
            for thing in things:
                run.first.setdefault(thing, event.step)
    run.uses.update(done)
    return run
