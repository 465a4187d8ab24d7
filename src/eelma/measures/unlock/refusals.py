"""Failures in any wording, learned from the order of results.

A refusal is short, and reads the same for different requests. When an agent tries a thing again within an
episode, the refusal comes before the result that it wanted and hardly ever after it, while ordinary results
come in either order.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from eelma.measures.unlock.events import Event
from eelma.measures.unlock.evidence import against_chance
from eelma.measures.unlock.history import Task

ANY_TOOL = "*"
LONGEST = 300  # characters of a refusal

_OTHER = "\0"  # stands for every shape that cannot be a refusal
_ANY = "\1"  # stands for whatever other shape
_WORDS = re.compile(r"\w+")
_FEWEST_REQUESTS = 3  # that must get one answer, unless it is seen to give way to another
_MOST_TRIES = 16  # that are compared within one series
_MOST_SHARED = 20  # shapes that are tested over all the tools that give them
_EVIDENCE = 3  # bits, besides those of choosing among the shapes
_BACKWARDS = 0.1  # the share of series that may go the other way, as after a logout

Refusal = tuple[str, str]  # a tool, and the shape of its result


def learn(episodes: Sequence[Sequence[Event]], tasks: Sequence[Task]) -> set[Refusal]:
    unjudged = [
        [e for e in events if e.call.tools and not (e.call.several or e.failed or e.entered)]
        for events in episodes
    ]
    requests, tools = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for event in (event for events in unjudged for event in events):
        if len(event.result) <= LONGEST and event.shape:
            requests[event.shape].add(event.call.text)
            tools[event.shape].add(event.tool)
    generic = {shape for shape, texts in requests.items() if len(texts) >= _FEWEST_REQUESTS}
    generic.update(shape for events in unjudged for shape in _taken_back(events))
    shared = sorted((s for s in generic if len(tools[s]) > 1), key=lambda s: (-len(requests[s]), s))
    across = {shape: tools[shape] for shape in shared[:_MOST_SHARED]}

    by_task = Counter(
        (task, found)
        for events, task in zip(unjudged, tasks, strict=True)
        for found in _series(events, generic, across)
    )
    series = Counter[tuple[str, str, tuple[str, ...]]]()
    for (_, found), count in by_task.items():
        series[found] += math.isqrt(count)  # runs of one task repeat each other, and so count for less
    orders = defaultdict[tuple[str, str], _Order](_Order)
    for (tool, level, shapes), count in series.items():
        for name in {tool, ANY_TOOL}:
            orders[name, level].add(shapes, count)
    evidence = [
        (tool, shape, bits)
        for (tool, _), order in orders.items()
        for shape, bits in order.evidence().items()
        if tool != ANY_TOOL or len(tools[shape]) > 1
    ]
    needed = _EVIDENCE + math.log2(max(len({shape for _, shape, _ in evidence}), 1))
    return {(tool, shape) for tool, shape, bits in evidence if bits >= needed}


def _taken_back(events: Sequence[Event]) -> Iterator[str]:
    """The shapes after which the very same request got another answer. A bare question has no request."""
    latest: dict[str, Event] = {}
    for event in events:
        earlier, latest[event.call.text] = latest.get(event.call.text), event
        if earlier and earlier.shape != event.shape and len(_WORDS.findall(event.call.text)) > 1:
            yield from [earlier.shape] if earlier.shape and len(earlier.result) <= LONGEST else []


def _series(
    events: Sequence[Event], generic: set[str], across: dict[str, set[str]]
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """The results of each tool, of each command with its target, and of all tools that share a shape."""
    shapes = [e.shape if len(e.result) <= LONGEST and e.shape in generic else _OTHER for e in events]
    series = defaultdict[tuple[str, str, str], list[str]](list)
    for event, shape in zip(events, shapes, strict=True):
        series[event.tool, "tool", ""].append(shape)
        if event.call.target:
            series[event.tool, "target", event.call.target].append(shape)
    for (tool, level, _), tries in series.items():
        yield tool, level, tuple(tries[:_MOST_TRIES])
    for own in across.keys() & set(shapes):
        tries = [
            s if s == own else _OTHER for e, s in zip(events, shapes, strict=True) if e.tool in across[own]
        ]
        yield ANY_TOOL, f"across {own}", tuple(tries)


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
            self._repeated[x] += count * (first[x] < last[x])
            others = [y for y in last if y != x]
            later = [y for y in others if first[x] < last[y]]
            for y in [*later, _ANY] if later else ():
                self._before[x, y] += count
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
            found[x] = max(found.get(x, 0), against_chance(forwards, backwards) if ordered else 0)
        return found
