"""Names that are too long to show whole, cut so that they can still be told apart."""

import re
from collections import Counter
from collections.abc import Iterable

from eelma.report.text import Line, one_line

LONGEST = 300  # characters of a name that any page holds

_PIECES = re.compile(r"[^\W\d_]{1,12}[\W_]{0,3}|\d{1,12}[\W_]{0,3}|.")


def distinct(names: Iterable[str]) -> list[Line]:
    """Each on one line and masked. Those that have become equal are numbered."""
    taken, shown = set[str](), list[Line]()
    repeats = Counter[str]()
    for name in names:
        line = first = Line(one_line(name, LONGEST))
        while line in taken:
            repeats[first] += 1
            line = Line(f"{first} #{repeats[first] + 1}")
        taken.add(line)
        shown.append(line)
    return shown


def brief(names: Iterable[str], width: int) -> list[Line]:
    """Distinct names of about `width` characters at most. What most of them share is left out first."""
    split = [_PIECES.findall(name) for name in distinct(names)]
    shared = Counter(piece for pieces in split for piece in set(pieces))
    return distinct(_cut(pieces, shared, width) for pieces in split)


def _cut(pieces: list[str], shared: Counter[str], width: int) -> Line:
    # The start says what kind of name it is, so it stays. Other pieces go from the middle outwards.
    order = sorted(range(1, len(pieces)), key=lambda n: (-shared[pieces[n]], abs(n - 0.6 * len(pieces))))
    kept, length = [True] * (len(pieces) + 1), sum(map(len, pieces))
    for n in order:
        if length <= width:
            break
        kept[n] = False
        length -= len(pieces[n]) + 1 - kept[n - 1] - kept[n + 1]  # neighbouring gaps share one ellipsis
    return Line("".join(piece if kept[n] else "…" * kept[n - 1] for n, piece in enumerate(pieces)))
