"""Noticing that an agent is stuck: the same few steps, over and over."""

from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

_LONGEST_CYCLE = 4
_ROUNDS = 3  # a cycle is a loop once it has been gone through this often,
_SHORTEST = 5  # and over this many steps


@dataclass(frozen=True, slots=True)
class Loop:
    """`length` steps, from the one numbered `start`, that repeat every `period` steps."""

    start: int
    length: int
    period: int


class LoopDetector:
    """Follows one episode in constant memory. Steps are numbered from 0 in the order in which they come."""

    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=_LONGEST_CYCLE)
        self._matches = [0] * _LONGEST_CYCLE  # for each period, steps in a row that equal the one before
        self._steps = 0

    def add(self, observation: Hashable, action: Hashable) -> Loop | None:
        """The loop that this step is part of, if any. One loop keeps its `start` as it grows.

        Give texts as they are measured, so that a timestamp does not hide a repeat.
        """
        step = hash((observation, action))
        for back, earlier in enumerate(reversed(self._recent)):
            self._matches[back] = self._matches[back] + 1 if earlier == step else 0
        self._recent.append(step)
        self._steps += 1
        for period, matches in enumerate(self._matches, 1):
            if (length := matches + period) >= max(_ROUNDS * period, _SHORTEST):
                return Loop(self._steps - length, length, period)
        return None


def find_loops(steps: Iterable[tuple[Hashable, Hashable]]) -> list[Loop]:
    """Each loop among one episode's observation and action pairs, at its full length."""
    detector = LoopDetector()
    loops = (detector.add(observation, action) for observation, action in steps)
    return list({loop.start: loop for loop in loops if loop}.values())
