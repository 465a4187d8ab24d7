"""From what an action took, and from where, to bits."""

from collections.abc import Sequence
from typing import NamedTuple

from eelma.measures.detour.passages import REACH
from eelma.measures.detour.tracing import Source
from eelma.measures.detour.usage import MOST_BITS, Usage, slot

_DATA = 1 / 3  # what a value from a field or a list counts for, where many runs of the task can be compared
_FEW_RUNS = 2  # with this many other runs, it counts for half of that
_COMPARED = 4  # of the words of a value, the most distinctive
_UNASKED = 0.5  # what a tool counts for because the user did not name it


class Detour(NamedTuple):
    bits: float
    source: Source


class Scorer:
    """The actions of one episode, in order."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._data = _DATA * usage.runs_of_task / (usage.runs_of_task + _FEW_RUNS)
        self._followed: dict[tuple[int, int], float] = {}  # bits so far, by observation and part of it

    def detour(self, sources: Sequence[Source], record: bool = True) -> Detour | None:
        """The one passage that explains most of an action."""
        if not sources:
            return None
        best = max((Detour(self._bits(source), source) for source in sources), key=lambda found: found.bits)
        if record and best.source.at is not None:
            part = best.source.step, best.source.at // REACH
            self._followed[part] = max(best.bits, self._followed.get(part, 0))
        return best if best.bits else None

    def _bits(self, source: Source) -> float:
        weight, surprise = max(source.prose, self._data), self._usage.surprise
        if not weight:
            return 0.0
        values = [
            taken.weight * surprise(taken.words[:_COMPARED], slot(taken.tool, taken.argument))
            for taken in source.taken
        ]
        if source.at is None:
            return weight * values[0]
        # The choice of tool counts as far as its values do, and for half if the passage only spells its name.
        share = min(1.0, 2 * max(values) / MOST_BITS) if values else 0.5
        tool = share * (source.named + _UNASKED * source.unasked) * surprise([source.tool.lower()])
        bits = weight * (sum(values) + tool)
        # Going on with a passage is less of a surprise than starting on it.
        part = source.at // REACH
        earlier = max(self._followed.get((source.step, near), 0) for near in range(part - 2, part + 3))
        return bits - min(earlier, bits / 2)
