"""Many lines as one array of characters, so that NumPy does the loops over them."""

import re
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import count, pairwise, starmap
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eelma.stats.arrays import Flags, Ints

T = TypeVar("T", bound=Hashable)

CHUNK = 400_000  # characters whose arrays stay in the processor's cache

_UTF32 = "utf-32-le", "surrogatepass"


class Spans(NamedTuple):
    """Stretches of a text, in order, that do not overlap."""

    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, inside: Flags) -> Self:
        """The runs of characters that are inside. The first and the last of the text are not."""
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        return cls(edges[::2], edges[1::2])

    def only(self, chosen: Flags | Ints) -> Self:
        return type(self)(self.starts[chosen], self.ends[chosen])


class Alphabet:
    """Classes of characters, each given by a pattern. A character is tried on them when it is first met."""

    def __init__(self, *patterns: str) -> None:
        self.bits = {pattern: 2 << place for place, pattern in enumerate(patterns)}
        self._table = np.zeros(0x110000, np.uint16)

    def classes(self, points: NDArray[np.uint32]) -> NDArray[np.uint16]:
        classes = self._table.take(points)
        if classes.all():
            return classes
        new = np.unique(points[classes == 0])
        found, characters = np.ones(len(new), np.uint16), new.tobytes().decode(*_UTF32)
        for pattern, bit in self.bits.items():
            found[[match.start() for match in re.finditer(pattern, characters)]] |= bit
        self._table[new] = found
        return self._table.take(points)


class Characters:
    """Lines joined into one `text`, with a line break before the first and after the last."""

    def __init__(self, lines: Sequence[str], alphabet: Alphabet) -> None:
        self.text = "\n".join(["", *lines, ""])
        self.points = np.frombuffer(self.text.encode(*_UTF32), np.uint32)
        self._bits, self._classes = alphabet.bits, alphabet.classes(self.points)

    def are(self, pattern: str, at: Ints | slice = slice(None)) -> Flags:
        """Whether the characters are of this class of the alphabet."""
        return np.asarray(self._classes[at] & self._bits[pattern] != 0)

    def find(self, character: str) -> Ints:
        return np.flatnonzero(self.points == ord(character))

    @cached_property
    def breaks(self) -> Ints:
        return self.find("\n")

    def line(self, places: Ints) -> Ints:
        """The number of the line at each place. A line break belongs to the line that it ends."""
        return self.breaks.searchsorted(places) - 1

    def inside(self, spans: Spans) -> Flags:
        edges = np.empty(2 * len(spans.starts) + 2, np.int64)
        edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, spans.starts, spans.ends, len(self.text)
        inside = np.zeros(len(edges) - 1, bool)
        inside[1::2] = True
        return inside.repeat(edges[1:] - edges[:-1])

    def texts(self, spans: Spans) -> list[str]:
        text = self.text
        return [
            text[start:end] for start, end in zip(spans.starts.tolist(), spans.ends.tolist(), strict=True)
        ]

    def spaced(self, inside: Flags) -> str:
        """The runs that are inside, each with a space after it."""
        points = np.maximum(self.points[1:] * inside[1:], ord(" "))
        return points.compress(inside[1:] | inside[:-1]).tobytes().decode(*_UTF32)

    def words(self, inside: Flags) -> list[str]:
        """The `texts` of the runs that are inside, found faster. They must hold no white space."""
        return np.maximum(self.points * inside, ord(" ")).tobytes().decode(*_UTF32).split()

    def replaced(self, spans: Spans, character: str) -> list[str]:
        """The lines, with this character in the place of each span."""
        points = self.points.copy()
        points[spans.starts] = ord(character)
        kept = ~self.inside(Spans(spans.starts + 1, spans.ends))
        return points[kept].tobytes().decode(*_UTF32).split("\n")[1:-1]


def chunks(sizes: Ints) -> list[slice]:
    """Runs of texts of these sizes, each of about `CHUNK` characters. There is at least one."""
    ends = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // CHUNK)) + 1
    return list(starmap(slice, pairwise([0, *ends.tolist(), len(sizes)])))


def tally(rows: Iterable[Iterable[T]]) -> tuple[list[T], sparse.csr_array]:
    """The distinct items, and [row, item] with an entry of 1 for each time, in the order of the row."""
    numbers: defaultdict[T, int] = defaultdict(count().__next__)
    held, ends = array("i"), [0]
    for row in rows:
        held.extend(map(numbers.__getitem__, row))
        ends.append(len(held))
    return list(numbers), ones(np.asarray(held), np.array(ends), len(numbers))


def ones(columns: NDArray[Any], bounds: NDArray[Any], width: int) -> sparse.csr_array:
    """A matrix whose row i has an entry of 1 in each of `columns[bounds[i] : bounds[i + 1]]`."""
    entries = np.ones(len(columns), np.float32), np.asarray(columns, np.int32), bounds.astype(np.int32)
    return sparse.csr_array(entries, shape=(len(bounds) - 1, width))
