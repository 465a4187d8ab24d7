"""Noticing that an agent is stuck: the same few steps, over and over."""

import re
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from eelma.lazy import regex
from eelma.steps.words import without_ids

if TYPE_CHECKING:
    from eelma.steps.parser import ParsedStep

_LONGEST_CYCLE = 4
_ROUNDS = 3  # a cycle is a loop once it has been gone through this often,
_SHORTEST = 5  # and over this many steps

# What differs between two showings of the same thing: clock times, durations and long ids.
_FRESH = regex(
    r"""\b(?:\d{4}-\d\d-\d\dT)?\d\d?:\d\d(?::[\d.,]+)?
      | \b\d[\d.]{0,12}\ ?m?s\b
      | \b(?=[a-f-]{0,36}\d)[\da-f-]{8,}\b
      | \d{4,}""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Loop:
    """`length` steps in a row, from the one numbered `start`, that repeat every `period` steps."""

    start: int
    length: int
    period: int

    @property
    def end(self) -> int:
        """The number of its last step."""
        return self.start + self.length - 1


class LoopDetector:
    """Follows one episode in constant memory. A step without an action ends a loop."""

    def __init__(self) -> None:
        self._recent: deque[ParsedStep] = deque(maxlen=_LONGEST_CYCLE)  # the latest first
        self._matches = [0] * _LONGEST_CYCLE  # for each period, steps in a row that repeat the one before

    def add(self, step: "ParsedStep") -> Loop | None:
        """The loop that this step is part of, if any. One loop keeps its `start` as it grows."""
        if self._recent and self._recent[0].number != step.number - 1:
            self._recent.clear()
            self._matches = [0] * _LONGEST_CYCLE
        loop, text, matches = None, step.action.text, self._matches
        for back, earlier in enumerate(self._recent):
            if (step.failed or text == earlier.action.text) and _is_alike(step, earlier):
                matches[back] += 1
                period, length = back + 1, matches[back] + back + 1
                if loop is None and length >= max(_ROUNDS * period, _SHORTEST):
                    loop = Loop(step.number + 1 - length, length, period)
            else:
                matches[back] = 0
        self._recent.appendleft(step)
        return loop


def _is_alike(step: "ParsedStep", earlier: "ParsedStep") -> bool:
    """Whether one action got the same result twice, or two tried the same and failed alike."""
    if step.failed != earlier.failed or (step.failed and step.attempt != earlier.attempt):
        return False
    if step.result == earlier.result:
        return True
    gist = without_ids if step.failed else partial(_FRESH.sub, "")
    lines, others = (step.result or "").split("\n"), (earlier.result or "").split("\n")
    pairs = zip(lines, others, strict=True)
    return len(lines) == len(others) and all(a == b or gist(a) == gist(b) for a, b in pairs)
