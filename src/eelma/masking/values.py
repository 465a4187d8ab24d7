"""How a value is written, and what it looks like: a secret, a word, a piece of code or an address."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

from eelma.lazy import regex
from eelma.masking import words

MASKED = "[masked]"
Starts = list[tuple[int, str]]  # where a text holds a string at which some rule starts, and which string

_FEW = 2000  # strings, up to which the table of the fastest search is small


class Place(NamedTuple):
    """Where a text holds a secret. If it is `sure`, even a plain word there is sought elsewhere."""

    start: int
    end: int
    sure: bool = True


# A sign of a script that puts no space between words. It is slow to compile in both cases.
UNSPACED = r"(?-i:[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef])"
Q = r"""\\{0,7}["']"""
# In these, the value is the last group that took part.
QUOTED = (
    r"""\\{1,7}"([^"\n]{1,4000}?)\\{1,7}"|"{3}([^"]{1,500})"{3}|"((?:[^"\\\n]|\\.){1,4000}+)"|"""
    r"""'((?:[^'\n]|''(?=\w)|(?<=\\)'(?=\w)){1,4000}+)'|`([^`\n]{1,500})`|"""
    r"[“„‘«「][ ]?([^“”’»」\n]{1,500}?)[ ]?[“”’»」]"
)
# A quote, a bracket or a separator is a part of the value if more of it follows, and no other field.
BARE = r"""((?:(?-i:(?=[\0-\u0dff\u0e80-\u2017\u2020-\u2fff\ufff0-\U0010ffff])[^\s"'`,;&<>\\(){}\[\]\x1b])
    |[(\[{]\w{1,50}[)\]}]
    |(?<=[^\s:=])(?:["'`,;&<>(){}\[\]]{1,2}(?<![,;]["'])|\\(?![nrtu]|x1))
     (?=[a-z0-9!@\#$%^*])(?![\w.;-]{1,40}["']?[=:]|br>)){1,200}+)"""
ARGUMENT = rf"""(?:{QUOTED}|(?![-|<>&])((?:[^\s"'`\\;]|\\[^\w\s"'\\]|;(?=\w)){{1,500}}))"""

_OPENERS = (*"\"'`[>“„‘«「", "« ")
_PROSE = frozenset(words.PROSE)
_PLACEHOLDER = regex(
    r"""\[?masked\]?\W* | [\W_]+ | x{3,} | <[\w /|-]+> | \[(?i:redacted|hidden|filtered)\] | \(null\)
      | \$[A-Z_]+\d? | \$[a-z_]+ | \$env:\w+ | \$?\{+[\w .:-]*\}* | \$\(.* | %\w+% | %(?:\(\w+\))?s
      | \$\d{1,3}(?:,\d{3})*(?:\.\d\d)? | (?:https?:)?//[a-z][a-z\d-]*\.[a-z]\S*
      | (?:self|this|cls|os|process|request|settings|config|args|kwargs)\.[\w.\[\]()]+""",
    re.VERBOSE,
)
_ORDINARY_PATH = regex(
    rf"(?:/(?:{'|'.join(words.FOLDERS)})|~|\.\.?)(?:/[\w.@+*-]*)+|/(?:{'|'.join(words.FOLDERS)})|[a-z]:\\.*",
    re.IGNORECASE,
)
_ADDRESS = regex(
    r"""(?:[a-z]{2,12})?(?:/[a-z_.][a-z_.-]*\d{0,4})+/? | [a-z]{2,9}://\S+ | www\.\S+
      | \d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d{1,5})?
      | [\w./+-]+@\d{1,3}(?:\.\d{1,3}){3} | [\w./+-]+@[a-z][a-z\d-]*(?:\.[a-z\d-]+)*\.[a-z]{2,12}
      | [\w./-]+\.(?:com|org|net|io|local|internal|example)
      | [\w./-]+\.(?:txt|py|js|sh|json|ya?ml|md|log|conf|csv|html|pem)
      | (?:[\w.-]++/)++[\w.-]+\.[a-z]{1,5}""",
    re.VERBOSE,
)
_MEASURE = regex(
    r"""\d{4}-\d\d-\d\d\S* | \d\d?[:/]\d\d?\S* | (?:v|[a-z]+/)?\d+(?:\.\d+)+ | \d+-?[a-z]{1,10}
      | (?:sha|md|aes|rc|utf|base|argon|pbkdf|oauth|ntlmv|[hr]s|x|int)-?\d+[a-z]{0,2}""",
    re.IGNORECASE | re.VERBOSE,
)
_DIGIT, _LETTER = regex(r"\d"), regex(r"[^\W\d_]")
_SIGNS = regex(r"\w[!@#$%^&*+]+\w|[A-Z]{3}[a-z]{5}|[a-z][A-Z]{1,2}[a-z]{1,2}[A-Z]{2}")
_SOURCE = regex(
    r"[A-Za-z_][\w.]+[(\[].*|[a-z_]\w*(?:\.[a-z_]+)+|[a-z]+(?:_[a-z]+){2,}_\d+|[a-z]+(?:_[a-z]+)+\d?|\[.*\]|\w+(?:Error|Exception)|\d+e\d+|\(.*\)"
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Most patterns are never needed, and compiling them all would slow every command's start."""
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


def either(listed: Iterable[str]) -> str:
    return "(?:" + "|".join(re.escape(word).replace(r"\ ", "[ _-]?") for word in listed) + ")"


def lowered(text: str) -> str:
    """In lower case, at the same length, and without half of a surrogate pair."""
    if text.isascii():
        return text.lower()
    return text.replace("İ", "I").lower().encode(errors="replace").decode()


def with_lines(text: str) -> str:
    """At the same length, with the lines and tabs that JSON wrote as escapes."""
    if "\\" not in text:
        return text
    return text.replace("\\r\\n", "   \n").replace("\\n", " \n").replace("\\t", " \t")


def occurrences(lower: str, strings: frozenset[str]) -> Starts:
    """Each place at which a `lowered` text holds one of the strings, in order. It is read once for all."""
    is_ascii = lower.isascii()
    found = searcher(strings, is_ascii)(lower.encode() if is_ascii else lower, overlapping=True)
    return sorted([(start, lower[start:end]) for _, start, end in found]) if found else []


@lru_cache(maxsize=256)
def searcher(strings: frozenset[str], in_bytes: bool) -> Callable[..., list[tuple[int, int, int]]]:
    if not in_bytes:
        return AhoCorasick(strings, store_patterns=False).find_matches_as_indexes
    kind = Implementation.DFA if len(strings) <= _FEW else None
    encoded = [each.encode() for each in strings if each.isascii()]
    return BytesAhoCorasick(encoded, implementation=kind).find_matches_as_indexes


def value_of(found: re.Match[str]) -> tuple[int, str, bool]:
    """The start and the text of a match's last group, and whether it stood in quotes."""
    start, end = found.span(found.lastindex or 0)
    quoted = found.end() > end and found.string.endswith(_OPENERS, 0, start)
    value = found.string[start:end]
    return start, value if quoted else value.rstrip(".:?;"), quoted


def is_mixed(text: str) -> bool:
    return bool(_DIGIT.search(text) and _LETTER.search(text))


def is_odd(value: str) -> bool:
    """Whether it looks made up: it is no word, name, number, date or address."""
    if len(value) < 5 or " " in value or not (is_mixed(value) or _SIGNS.search(value)):
        return False
    is_usual = _MEASURE.fullmatch(value) or _SOURCE.fullmatch(value)
    return not (is_usual or is_address(value) or is_no_value(value))


def is_address(value: str) -> bool:
    """Whether it has the form of a path, a file's name, or an address on a network."""
    return len(value) < 300 and bool(_ADDRESS.fullmatch(value))


def is_no_value(value: str) -> bool:
    """Whether it only stands in for a secret, as a variable, a type, a path or a link does."""
    if not value.strip() or value.lower() in _PROSE:
        return True
    return len(value) < 300 and bool(_PLACEHOLDER.fullmatch(value) or _ORDINARY_PATH.fullmatch(value))


def is_sentence(value: str) -> bool:
    return not _PROSE.isdisjoint(re.findall(r"[a-z]+", value.lower()))
