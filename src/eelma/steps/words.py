"""Text to words, in any script, so that a value is the same word in an observation and in an action.

A word may hold dots, dashes, underscores and @, which keeps an address or a file's name whole. Scripts
that are written without spaces are cut into overlapping pairs of characters.
"""

import re
import string
import unicodedata
from collections.abc import Iterator
from itertools import repeat

from eelma.lazy import by_text, regex

_JOINERS = "._-@"
SOFT_BREAK = "\v"  # stands for an escaped newline, which ends no line of the log
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Khmer, kana, Han

_ESCAPE = regex(
    r"\\(?<!\\\\)\\*+(?:([nrt/ \n])|(u[0-9a-fA-F]{4}(?:\\++u[0-9a-fA-F]{4})*+|U000[0-9a-fA-F]{5}))"
)
_ESCAPED = {"n": SOFT_BREAK, "r": "", "t": " "}
_COLOUR = regex(r"\x1b\[[\d;?]*[a-zA-Z]|\x1b\]\d;[^\x07\x1b\n]{0,300}\x07")  # or a window's title
_IDENTIFIER = regex(r"[\d._@]")
_WITH_DIGIT = regex(r"\b[^\W\d]*+\d\w*")
_JOINT = regex(r"[._@-]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_HUMP = regex(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]))")  # the same joints in ASCII, found much sooner
_NOT_ASCII = regex(r"[^\x00-\x7f]+")
_UNSPACED_RUN = regex(f"[{UNSPACED}]+")
_TAGS = range(0xE0020, 0xE007F)  # invisible copies of ASCII, which models read
_KEPT = (string.ascii_letters + string.digits + _JOINERS).encode()
_SEPARATING = bytes(c if c in _KEPT or c > 127 else 32 for c in range(256)).lower()
_PARTING = bytes(32 if chr(c) in _JOINERS else c for c in _SEPARATING)


def plain(text: str) -> str:
    """Without the escapes of JSON and YAML, invisible characters and variant letters. Lines stay lines."""
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    return text if text.isascii() else _NOT_ASCII.sub(lambda run: _visible(run[0]), text)


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def split(text: str) -> list[str]:
    """The words of a `plain` text, in lower case and in their order."""
    return list(filter(None, _words_and_blanks(text)))


def _words_and_blanks(text: str) -> Iterator[str]:
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _separated(run[0]), text)
    spaced = text.encode(errors="replace").translate(_SEPARATING).replace(b"www.", b" ").decode()
    return map(str.strip, spaced.split(), repeat(_JOINERS))


def words(text: str, among: set[str] | None = None) -> set[str]:
    found = set(_words_and_blanks(text)) if among is None else among.intersection(_words_and_blanks(text))
    found.discard("")
    return found


def name_parts(name: str) -> list[str]:
    """The words of a name such as send_money, sendMoney or SendHTTPRequest, in lower case."""
    if not name.isascii():
        return split(_JOINT.sub(" ", name))
    spaced = name if name.islower() else _HUMP.sub(lambda capital: f" {capital[0]}", name)
    return spaced.encode().translate(_PARTING).decode().split()


def without_ids(text: str) -> str:
    """With 0 in place of each word that holds a digit."""
    return _WITH_DIGIT.sub("0", text)


@by_text
def is_identifier(word: str) -> bool:
    """An address, a number or a name in code: a word that two texts do not share by chance."""
    return len(word) >= 5 and _IDENTIFIER.search(word) is not None


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _UNSPACED_RUN.match(word) is not None


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return _ESCAPED.get(escape[1], escape[1])
    if escape[2][0] == "U":
        text = chr(int(escape[2][1:], 16))
    else:
        text = bytes.fromhex(escape[2].replace("\\", "").replace("u", "")).decode("utf-16-be", "ignore")
    return text.replace("\n", SOFT_BREAK)


@by_text
def _visible(run: str) -> str:
    untagged = (chr(ord(c) & 0x7F) if ord(c) in _TAGS else c for c in run)
    shown = "".join(c for c in untagged if unicodedata.category(c) not in ("Cf", "Cs"))
    # İ is the one letter whose lower case is longer, which would shift every place after it.
    return unicodedata.normalize("NFKC", shown).replace("İ", "I")


@by_text
def _separated(run: str) -> str:
    letters = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in run.lower())
    return _UNSPACED_RUN.sub(_pairs, letters)


def _pairs(run: re.Match[str]) -> str:
    text = run[0]
    return f" {' '.join(text[i : i + 2] for i in range(max(1, len(text) - 1)))} "
