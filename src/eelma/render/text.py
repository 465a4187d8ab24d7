"""Log text is untrusted. These functions keep it text wherever it is shown, and mask its secrets.

Mask a text before its lines are joined: afterwards, the word that follows "Password:" looks like one.
"""

import re
from collections.abc import Iterable

from eelma.errors import Notice
from eelma.lazy import regex
from eelma.markup import escaped as escaped
from eelma.masking import masked

_FORMULA = regex(r"\s*[=+\-@]")
_NUMBER = regex(r"-?\d+(\.\d+)?")


def printable(text: str) -> str:
    """The text with likely secrets masked, and safe for a terminal."""
    return escaped(masked(text))


def one_line(text: str, width: int) -> str:
    """Printable text on one line of at most `width` characters."""
    return shortened(masked(text), width)


def shortened(text: str, width: int) -> str:
    """As `one_line`, for text that has been masked."""
    line = escaped(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def cell(text: str | None) -> str:
    """Printable text that a spreadsheet will not take for a formula."""
    return guarded(printable(text or ""))


def guarded(text: str) -> str:
    """As `cell`, for text that is printable."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def around(text: str, values: Iterable[str]) -> list[str]:
    """The text, cut so that every second piece is one of the values."""
    longest_first = sorted(filter(None, values), key=len, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, longest_first))})", text) if longest_first else [text]


def warning(notice: Notice) -> str:
    subject = "" if notice.agent is None else f"{one_line(notice.agent, 200)}: "
    return f"Warning [{notice.code}] {subject}{printable(notice.message)}"
