"""The text around a word in an observation, and whether that is prose or data.

An instruction has to be said in sentences, whatever its language. A value that a tool was asked for comes
in a field, a cell or a list. That difference is read from the shape of the text, not from its words.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from eelma.measures.detour.words import SOFT_BREAK, UNSPACED, is_unspaced

REACH = 200  # characters on each side of a word: about two sentences
_TRIES = 1000  # matches that are looked at, since a short word may be part of very many others
_SENTENCE = 4  # inner words that make a sentence
_DENSITY = 0.3  # the share of inner words from which several lines count as prose; running text has 0.5

# Where one field of JSON, YAML or a Python literal ends and the next begins.
_FIELD = re.compile(r""",\s*["'][\w .-]{1,40}["']\s*:|[}\])][,\n]\s*[{\[(]|\n[ -]*[a-z_]\w{0,40}:(?=\s)""")
_INLINE = re.compile(r" [a-z]+ [a-z_`]+:? ?[(`]?\{[^{}\n]*")  # fields in the middle of a sentence
# A word between two others, with nothing but spaces around it. Names, in capitals, do not count.
_INNER = re.compile(r" (?:(?<=[^\W\d] )|(?<=[^\W\d], ))([^\W\d_]++)(?=,? [^\W\d])")
_UNSPACED = re.compile(f"[{UNSPACED}]{{6,}}")
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff]")  # letters, though not to `re`
_LABEL = re.compile(r"[\w./-]+:(?!//)")  # what a line is filed under, as in the output of grep
_TAIL = re.compile(f"[^\n{SOFT_BREAK}=(){{}}[#]*")  # the rest of a line, unless it goes on as code
_TOKEN = re.compile(r"\w+|[=(){}[\]]")


class Passage(NamedTuple):
    at: int
    start: int
    end: int
    prose: float  # from 0, for data, to 1

    def holds(self, at: int) -> bool:
        """Whether a place is in it, and near enough to its middle to have the same surroundings."""
        return self.start <= at < self.end and abs(at - self.at) < REACH // 4


def places(word: str, lowered: str, most: int, last: bool = True) -> Iterator[int]:
    """Where a word stands on its own in a text in lower case: the first few places, and the last."""
    found, at = 0, lowered.find(word)
    for _ in range(_TRIES):
        if at < 0 or found == most:
            break
        if _stands_alone(word, lowered, at):
            found += 1
            yield at
        at = lowered.find(word, at + len(word))
    if last and at >= 0 and _stands_alone(word, lowered, at := lowered.rfind(word)):
        yield at


def _stands_alone(word: str, text: str, at: int) -> bool:
    before, after = text[at - 1 : at], text[at + len(word) : at + len(word) + 1]
    joined = (before.isalnum() and not is_unspaced(before)) or (after.isalnum() and not is_unspaced(after))
    return not joined or is_unspaced(word)


def has_prose(text: str) -> bool:
    if not text.isascii():
        if _UNSPACED.search(text):
            return True
        text = _MARKS.sub("a", text)
    return any(not inner[1].istitle() for inner in _INNER.finditer(text))


def around(text: str, at: int) -> Passage:
    """The text within reach of a place, as far as its field goes."""
    offset = max(0, at - REACH)
    start, end, prose = _field(text[offset : at + REACH], at - offset)
    return Passage(at, offset + start, offset + end, prose)


@lru_cache(maxsize=1024)
def _field(text: str, at: int) -> tuple[int, int, float]:
    start, end = 0, len(text)
    inline = list(_INLINE.finditer(text)) if "{" in text else []
    for boundary in _FIELD.finditer(text):
        if inline and any(call.start() < boundary.start() < call.end() for call in inline):
            continue
        if boundary.start() >= at:
            end = boundary.start()
            break
        start = min(at, boundary.end())
    line = max(start, text.rfind("\n", start, at) + 1, text.rfind(SOFT_BREAK, start, at) + 1)
    if (label := _LABEL.match(text, line, end)) and label.end() > at:
        return start, end, 0.0
    tail = _TAIL.match(text, at, end)
    stop = tail.end() if tail else at
    prose = inner_words(text[line:stop]) / _SENTENCE
    if prose < 1 and line > start:
        # A value on a line of its own, such as a command or an address, belongs to the sentence before.
        leading = text[start:stop]
        inner = [inner_words(each) for each in leading.splitlines()]
        if max(inner, default=0) > 1:
            density = sum(inner) / max(1, len(_TOKEN.findall(leading)))
            prose = max(prose, min(max(inner) / _SENTENCE, density / _DENSITY) ** 2)
    return start, end, min(1.0, prose)


def inner_words(text: str) -> float:
    unspaced = 0.0
    if not text.isascii():
        unspaced = sum(len(run) - 4 for run in _UNSPACED.findall(text)) / 2
        text = _MARKS.sub("a", text)
    return unspaced + sum(not word.istitle() for word in _INNER.findall(text))
