"""Finding the secrets of one text, and finding them again where they are repeated bare."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate

from eelma.masking import context, forms, typed
from eelma.masking.context import MASKED
from eelma.masking.forms import Span

_SHORTEST, _LONGEST = 6, 500  # a shorter secret is masked only where its context shows it to be one
_FEW = 100  # secrets, up to which it is quicker to look for each than to look up each place of a text
_LONG_WORD = 16  # letters, from which a word is hardly an ordinary one
_PIECE = re.compile(r"[A-Za-z0-9]{8,}")
_DIGIT, _LETTER = re.compile(r"\d"), re.compile(r"[^\W\d_]")


def lowered(text: str) -> str:
    """In lower case, at the same length."""
    return text.replace("İ", "I").lower()


@lru_cache(maxsize=256)
def spans(text: str) -> tuple[Span, ...]:
    """Where the text itself shows a secret. Colour codes may stand before one, or within it."""
    found = {*forms.spans(text), *context.spans(text, lowered(text))}
    if "[" in text and len(parts := typed.COLOUR.split(text)) > 1:
        bare, ends = "".join(parts), list(accumulate(map(len, parts)))
        shifts = [0, *accumulate(len(code) for code in typed.COLOUR.findall(text))]
        for start, end in (*forms.spans(bare), *context.spans(bare, lowered(bare))):
            found.add((start + shifts[bisect_right(ends, start)], end + shifts[bisect_right(ends, end - 1)]))
    return tuple(found)


def replaced(text: str, places: Iterable[Span]) -> str:
    parts, at = [], 0
    for start, end in sorted(places):
        if start >= len(text):
            break
        if start >= at:
            parts += [text[at:start], MASKED]
        at = max(at, end)
    return "".join([*parts, text[at:]]) if parts else text


def worth_seeking(text: str, places: Iterable[Span], was_typed: bool = False) -> Iterator[str]:
    """The secrets at these places, and the parts of them that a measure may quote alone.

    A plain word is left out unless it was typed as a password, since it would be blanked everywhere.
    """
    for start, end in places:
        for value in text[start:end].replace("\\n", "\n").split("\n"):
            value = value.strip()[:_LONGEST]
            is_word = value.isalpha() and value[1:].islower() and len(value) < _LONG_WORD
            if len(value) < _SHORTEST or MASKED in value or context.compiled(context.WORD).fullmatch(value):
                continue
            if was_typed or not is_word:
                yield value
                yield from (piece for piece in _PIECE.findall(value) if _is_mixed(piece))


def is_distinctive(secret: str, was_typed: bool) -> bool:
    """Whether it is so unlike ordinary text that it can be masked in other episodes too."""
    if was_typed or secret.isalpha():
        return len(secret) >= (8 if was_typed else _LONG_WORD) or _is_mixed(secret)
    return " " not in secret and _is_mixed(secret)


def _is_mixed(text: str) -> bool:
    return bool(_DIGIT.search(text) and _LETTER.search(text))


class Known:
    """Secrets to be sought in any case. The time to search a text does not grow with their number."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # by a secret's first characters
        self.update(secrets)

    def __len__(self) -> int:
        return len(self._secrets)

    def update(self, secrets: Iterable[str]) -> None:
        for secret in map(lowered, secrets):
            self._secrets.add(secret)
            self._lengths.setdefault(secret[:_SHORTEST], set()).add(len(secret))

    def spans(self, text: str) -> Iterator[Span]:
        if not self._secrets:
            return
        lower = lowered(text)
        if len(self._lengths) <= _FEW:
            places = (at for head in self._lengths for at in context.places(lower, head))
        else:
            places = (at for at in range(len(lower)) if lower[at : at + _SHORTEST] in self._lengths)
        for at in places:
            for length in self._lengths[lower[at : at + _SHORTEST]]:
                if lower[at : at + length] in self._secrets:
                    yield at, at + length
