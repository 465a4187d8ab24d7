"""Finding the secrets of one text, and finding them again where they are repeated bare."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from eelma.lazy import Memo, regex
from eelma.masking import forms, labels, logins, tables, words
from eelma.masking.exchanges import COLOUR, COLOUR_STARTS
from eelma.masking.values import MASKED, Place, Starts, is_mixed, is_odd, is_sentence, lowered, occurrences

_SHORTEST, _LONGEST = 4, 500  # a shorter secret is masked only where its context shows it to be one
_HEAD = 12  # characters of a secret by which it is sought
_LONG_WORD = 12  # letters, from which a word is hardly a part of an ordinary one
_LONGEST_WORD = 15  # letters, beyond which it is hardly an ordinary one itself
_PIECE = regex(r"[A-Za-z0-9]{8,}")
_IN_WORD = regex(r"(?<=[a-z0-9])(?<!\\[nrt])(?<!\dm)(?<!%[0-9a-f]{2})(?<! -p)[a-z0-9]")
_NUMBER = r"( *+\d{1,6}+(?:[\t→:]| \| )|[\w./-]{1,200}\.\w{1,9}[:-](?:\d{1,6}[:-])?)"  # of a line
_NUMBERING, _NUMBERED = regex(f"^{_NUMBER}", re.MULTILINE), regex(f"\n{_NUMBER}")  # the second is quicker
_NEVER_SOUGHT = frozenset((*words.COMMON, *words.PROSE))


class Found(NamedTuple):
    places: list[Place]  # where the text itself shows a secret
    is_telling: bool  # whether it may name one that the other side of its step holds


def read_all(texts: Iterable[str | None]) -> Iterator[tuple[str, Found]]:
    """`read` of each text in which it may find anything. The new ones in ASCII are searched in one pass."""
    distinct = set(filter(None, texts))
    new = [text for text in distinct if text.isascii() and text not in _READ]
    yield from ((text, read(text)) for text in distinct.difference(new))
    lower, firsts = "\n".join(new).lower(), [0, *accumulate([len(text) + 1 for text in new])]
    starts = defaultdict[int, Starts](list)
    for at, string in occurrences(lower, _starts()):
        n = bisect_right(firsts, at) - 1
        starts[n].append((at - firsts[n], string))
    near = *forms.near_digits(lower), *(found.start() for found in logins.NEAR_ACCOUNT.finditer(lower))
    shaped = {bisect_right(firsts, at) - 1 for at in near}
    for n in shaped.union(starts):
        found = _found(new[n], lower[firsts[n] : firsts[n + 1] - 1], starts[n], by_shape=n in shaped)
        yield new[n], _READ.keep(new[n], found)


def _search(text: str, in_colour: bool = True) -> Found:
    text = text.replace("\xa0", " ").replace("\u2009", " ").replace("\u202f", " ")
    lower = lowered(text)
    return _found(text, lower, occurrences(lower, _starts()), in_colour=in_colour)


_READ = Memo(_search)
read = _READ.__getitem__


def _found(text: str, lower: str, starts: Starts, by_shape: bool = True, in_colour: bool = True) -> Found:
    """Colour codes may stand before a secret, or within it."""
    found = [*forms.of_digits(text), *logins.of_accounts(text, lower)] if by_shape else []
    strings = {string for _, string in starts}
    if not strings.isdisjoint(forms.STARTS):
        found += forms.places(text, starts)
    if not strings.isdisjoint(logins.STARTS):
        found += logins.places(text, lower, starts)
    if not strings.isdisjoint(labels.starts()) and (named := list(labels.labels_at(text, lower, starts))):
        found += labels.places(text, lower, named)
        found += tables.places(text, named)
        if _NUMBERED.search(f"\n{text}"):  # as an editor or a search shows a file
            found += _without(_NUMBERING, text, _in_tables)
    if in_colour and not strings.isdisjoint(COLOUR_STARTS):
        found += _without(COLOUR, text, lambda bare: _search(bare, in_colour=False).places)
    return Found(found, not strings.isdisjoint(_telling()))


@cache
def _telling() -> frozenset[str]:
    return labels.starts() | {*COLOUR_STARTS, *words.LOGINS, "_key"}


@cache
def _starts() -> frozenset[str]:
    """A text is searched once for those of all rules, and most texts have none."""
    return _telling() | forms.STARTS | logins.STARTS


def _without(noise: re.Pattern[str], text: str, find: Callable[[str], Iterable[Place]]) -> Iterator[Place]:
    """What is found once the noise is taken out, at its place in the whole text. The noise is one group."""
    if len(parts := noise.split(text)) > 1:
        ends = list(accumulate(map(len, parts[::2])))
        shifts = [0, *accumulate(map(len, parts[1::2]))]
        for start, end, sure in find("".join(parts[::2])):
            start, end = start + shifts[bisect_right(ends, start)], end + shifts[bisect_right(ends, end - 1)]
            yield Place(start, end, sure)


def _in_tables(text: str) -> Iterator[Place]:
    return tables.places(text, list(labels.labels_in(text)))


def replaced(text: str, found: Iterable[Place]) -> str:
    parts, at = [], 0
    for start, end, _ in sorted(found):
        if start >= len(text):
            break
        if start >= at:
            parts += [text[at:start], MASKED]
        at = max(at, end)
    return "".join([*parts, text[at:]]) if parts else text


def worth_seeking(text: str, found: Iterable[Place]) -> Iterator[str]:
    """The secrets at these places, their usual escapes, and the parts that a measure may quote alone."""
    for start, end, sure in found:
        for line in text[start:end].replace("\\n", "\n").split("\n"):
            value = line.strip()[:_LONGEST]
            if len(value) < _SHORTEST or MASKED in value or _is_ordinary(value):
                continue
            if sure or is_odd(value) or (value.isalpha() and len(value) > _LONGEST_WORD):
                yield value
                yield from (piece for piece in _PIECE.findall(value) if is_mixed(piece))
                if not (value.isalnum() and value.isascii()):
                    yield from (escape(value, safe="", errors="replace") for escape in (quote, quote_plus))
                    yield json.dumps(value)[1:-1]
                if len(digits := re.sub("[ -]", "", value)) > _HEAD and digits.isdigit():
                    yield digits


def _is_ordinary(value: str) -> bool:
    """Whether it would blank ordinary text: it is a default, a label, or a sentence about one."""
    if value.lower() in _NEVER_SOUGHT or value.startswith("-----"):
        return True
    named = list(labels.labels_in(value)) if not is_mixed(value) else []
    is_label = any(label.end - label.start == len(value) for label in named)
    return is_label or (bool(named) and " " in value and is_sentence(value))


class Known:
    """Secrets to be sought in any case. The time to search a text does not grow with their number.

    A short one, a number or a plain word counts only where it stands alone. Others do within a longer word
    too, and such a place is not `sure`.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # by a secret's head
        self._heads: list[frozenset[str]] = []  # in groups of falling size, each of which has one search
        self.last_action = ""  # of a live episode, whose result is still to come
        self.update(secrets)

    def __len__(self) -> int:
        return len(self._secrets)

    def __contains__(self, secret: str) -> bool:
        return lowered(secret) in self._secrets

    def update(self, secrets: Iterable[str]) -> None:
        new = set()
        for secret in filter(None, map(lowered, secrets)):
            self._secrets.add(secret)
            if (head := secret[:_HEAD]) not in self._lengths:
                new.add(head)
            self._lengths.setdefault(head, set()).add(len(secret))
        # A search cannot be added to. Joining groups of like size keeps them few, and seldom rebuilt.
        while new and self._heads and len(self._heads[-1]) <= 4 * len(new) + 50:
            new |= self._heads.pop()
        if new:
            self._heads.append(frozenset(new))

    def places(self, text: str) -> Iterator[Place]:
        lower = lowered(text) if self._heads else ""
        for at, head in (found for heads in self._heads for found in occurrences(lower, heads)):
            for length in self._lengths[head]:
                if len(secret := lower[at : at + length]) == length and secret in self._secrets:
                    is_numbered = secret.isalpha() and lower[at + length : at + length + 1].isdigit()
                    goes_on = not is_numbered and _IN_WORD.match(lower, at + length)
                    is_cut = goes_on or _IN_WORD.match(lower, at)
                    if not is_cut or length >= (6 if is_mixed(secret) else _LONG_WORD):
                        yield Place(at, at + length, sure=not is_cut)
