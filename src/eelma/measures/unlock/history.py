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

from eelma.measures.unlock.events import Event
from eelma.stats.arrays import Ints

FEWEST = 4  # episodes in which a thing must work to be on the map

_WITH = "\t"
_NEAR = 24  # of a long span, only the first and the latest so many things are taken for keys
_ID = re.compile(r"[\w-]*\d[\w-]*")
_SHORTEST_ID = 5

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
        return min(self.first.get(key, self.length) for key in keys)

    @cached_property
    def _timeline(self) -> tuple[list[str], list[int]]:
        return list(self.first), list(self.first.values())

    def between(self, start: int, stop: int, thing: str) -> list[str]:
        """What first worked in a span of steps, and could be the key to a thing."""
        things, steps = self._timeline
        low, high = bisect_left(steps, start), bisect_left(steps, stop)
        near = things[low : min(low + _NEAR, high)] + things[max(high - _NEAR, low + _NEAR) : high]
        own = (thing, tool_of(thing))
        return [key for key in near if name(key) not in own]

    def supplies(self, keys: Keys, thing: str) -> bool:
        """Whether the thing's first success took an id that a key had returned, and had not been given."""
        at = bisect_left(self.events, self.first[thing], key=lambda event: event.step)
        ids = [value for value in _ID.findall(self.events[at].call.text) if len(value) >= _SHORTEST_ID]
        tools = set(map(name, keys))
        return any(
            value in event.result and value not in event.call.text
            for event in self.events[max(at - 4 * _NEAR, 0) : at]
            if not event.call.shell and not tools.isdisjoint(event.call.tools)
            for value in ids
        )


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
        numbers = self.worked[thing]
        sample = numbers[:: 1 + len(numbers) // 30]
        return sum(self.runs[number].supplies(keys, thing) for number in sample) >= 0.75 * len(sample)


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
