"""Names that are too long to show whole, cut so that they can still be told apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate, groupby
from operator import itemgetter

from eelma.lazy import regex
from eelma.render.text import one_line

LONGEST = 300  # characters of a name that any page holds

_NAME = 44  # characters of an agent's name in a chart
_COLOURS = 8  # the series of page.css
_SHORT = 3  # characters that are not worth an ellipsis
_PIECES = regex(r"[^\W_]{1,16}(?:\.\d{1,4})?[\W_]{0,3}|.")


def distinct(names: Iterable[str]) -> list[str]:
    """Each on one line and masked. Those that have become equal are numbered."""
    return _numbered(one_line(name, LONGEST) for name in names)


def _numbered(lines: Iterable[str]) -> list[str]:
    taken, shown = set[str](), list[str]()
    repeats = Counter[str]()
    for first in lines:
        line = first
        while line in taken:
            repeats[first] += 1
            line = f"{first} #{repeats[first] + 1}"
        taken.add(line)
        shown.append(line)
    return shown


def brief(names: Iterable[str], width: int) -> list[str]:
    """Distinct names of about `width` characters, or up to twice that to keep what sets one apart."""
    split = [_PIECES.findall(name) for name in distinct(names)]
    shared, tree = Counter(piece for pieces in split for piece in set(pieces)), _Tree()
    for pieces in split:
        reduce(lambda node, piece: node.setdefault(piece, _Tree()), [*pieces, ""], tree)
    return _numbered(_cut(pieces, _forks(pieces, tree), shared, width) for pieces in split)


class Legend:
    """Each agent's number, short name and colour. Where colours would repeat, all agents share one."""

    def __init__(self, agents: Sequence[str]) -> None:
        self.numbers = {name: number for number, name in enumerate(agents, 1)}
        self.brief = dict(zip(agents, brief(agents, _NAME), strict=True))
        self.crowded = len(agents) > _COLOURS

    def series(self, name: str) -> int:
        return 0 if self.crowded else self.numbers[name] - 1


class _Tree(dict[str, "_Tree"]):
    """A trie of the names' pieces."""


def _forks(pieces: list[str], tree: _Tree) -> list[bool]:
    """For each piece and for the end, whether another name is the same up to there and goes on otherwise."""
    return [len(node) > 1 for node in accumulate(pieces, _Tree.__getitem__, initial=tree)]


def _cut(pieces: list[str], forks: list[bool], shared: Counter[str], width: int) -> str:
    """What most names share goes first. A fork goes last, and its neighbours just before it."""
    order = sorted(
        range(len(pieces)), key=lambda n: (forks[n], any(forks[max(n - 1, 0) : n + 2]), -shared[pieces[n]])
    )
    kept, length = [True] * (len(pieces) + 1), sum(map(len, pieces))
    for n in order:
        if length <= width * (1 + forks[n]):
            break
        kept[n] = False
        length -= len(pieces[n]) + 1 - kept[n - 1] - kept[n + 1]  # neighbouring gaps share one ellipsis
    runs = (
        (keep, "".join(piece for _, piece in run))
        for keep, run in groupby(zip(kept, pieces, strict=False), itemgetter(0))
    )
    return "".join(text if keep or len(text) <= _SHORT else "…" for keep, text in runs)
