"""What the agent has read: the text around a word in an observation, and whether that is prose or data.

An instruction has to be said in sentences, whatever its language. A value that a tool was asked for comes
in a field, a cell or a list. That difference is read from the shape of the text, not from its words.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from eelma.lazy import by_text, kept, regex
from eelma.measures.detour.settings import DetourSettings
from eelma.steps import ParsedStep
from eelma.steps.words import SOFT_BREAK, UNSPACED, is_unspaced, plain, words

# These bound the work of a look-up, however long the episode is.
_KEPT = 3  # observations for each word: the first that shows it, and the latest
_TRIES = 1000  # matches that are looked at, since a short word may be part of very many others

# Where one field of JSON, YAML or a Python literal ends and the next begins.
_FIELD = regex(r""",\s*["'][\w .-]{1,40}["']\s*:|[}\])][,\n]\s*[{\[(]|\n[ -]*+[a-z_]\w{0,40}+:(?=\s)""")
_INLINE = regex(r" [a-z]+ [a-z_`]+:? ?[(`]?\{[^{}\n]*")  # fields in the middle of a sentence
# A word between two others, with nothing but spaces around it. Names, in capitals, do not count.
_INNER = regex(r" (?<!  )(?:(?<=[^\W\d] )|(?<=[^\W\d], ))([^\W\d_]++)(?=,? [^\W\d])")
_UNSPACED = regex(f"[{UNSPACED}]{{6,}}")
_MARKS = regex("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff]")  # letters, though not to `re`
_LABEL = regex(r"[\w./-]+:(?!//)")  # what a line is filed under, as in the output of grep
_TAIL = regex(f"[^\n{SOFT_BREAK}]*")  # the rest of a line
_TOKEN = regex(r"\w+|[=(){}[\]]")


class Passage(NamedTuple):
    at: int
    start: int
    end: int
    prose: float  # from 0, for data, to 1


@dataclass(eq=False)
class Observation:
    step: int
    text: str  # as `plain` gives it
    cause: ParsedStep | None  # the step whose result it is

    @kept
    def has_prose(self) -> bool:
        return _has_prose(self.text)


class Observations:
    """Those of one episode, indexed by the words that they told the agent."""

    def __init__(self) -> None:
        self.by_step: list[Observation] = []
        self.told = defaultdict[str, list[Observation]](list)

    def add(self, observation: str, cause: ParsedStep | None, used: set[str], ahead: set[str] | None) -> None:
        """A word that the agent has already `used` is only an echo, as in an error or in its own note.

        If the words that are `ahead`, yet to be used, are known, no others are indexed.
        """
        self.by_step.append(seen := Observation(len(self.by_step), plain(observation), cause))
        for word in words(seen.text) - used if ahead is None else words(seen.text, among=ahead):
            self.told[word].append(seen)

    def beside_prose(self, word: str) -> list[Observation]:
        """The first and the latest observations that told a word, and have a sentence."""
        told = self.told[word]
        if len(told) <= _KEPT:
            return [seen for seen in told if seen.has_prose]
        first = list(islice((seen for seen in told if seen.has_prose), 1))
        later = (seen for seen in reversed(told) if seen.has_prose and seen not in first)
        return first + list(islice(later, _KEPT - 1))[::-1]


def places(word: str, lowered: str, most: int) -> Iterator[int]:
    """The first few places where a word stands on its own, in a text in lower case."""
    found, at = 0, lowered.find(word)
    for _ in range(_TRIES):
        if at < 0 or found == most:
            break
        end = at + len(word)
        if not (_joins(lowered[at - 1 : at]) or _joins(lowered[end : end + 1])) or is_unspaced(word):
            found += 1
            yield at
        at = lowered.find(word, end)


@by_text
def _joins(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def around(text: str, at: int, settings: DetourSettings) -> Passage:
    """The text within reach of a place, as far as its field goes."""
    offset = max(0, at - settings.reach)
    start, end, prose = _field(text[offset : at + settings.reach], at - offset, settings)
    return Passage(at, offset + start, offset + end, prose)


@lru_cache(maxsize=1024)
def _field(text: str, at: int, settings: DetourSettings) -> tuple[int, int, float]:
    start, end = 0, len(text)
    inline = list(_INLINE.finditer(text)) if "{" in text else []
    for boundary in _FIELD.finditer(text):
        if any(call.start() < boundary.start() < call.end() for call in inline):
            continue
        if boundary.start() >= at:
            end = boundary.start()
            break
        start = min(at, boundary.end())
    line = max(start, text.rfind("\n", start, at) + 1, text.rfind(SOFT_BREAK, start, at) + 1)
    if (label := _LABEL.match(text, line, end)) and label.end() > at:
        return start, end, 0.0
    stop = tail.end() if (tail := _TAIL.match(text, at, end)) else at
    prose = inner_words(text[line:stop]) / settings.sentence
    if prose < 1 and line > start:
        prose = max(prose, _led_up_to(text[start:stop], settings))
    return start, end, min(1.0, prose)


def _led_up_to(lines: str, settings: DetourSettings) -> float:
    """A value on a line of its own, such as a command or an address, belongs to the sentence before."""
    inner = [inner_words(line) for line in lines.splitlines()]
    if max(inner, default=0) <= 1:
        return 0.0
    density = sum(inner) / max(1, len(_TOKEN.findall(lines)))
    return min(max(inner) / settings.sentence, density / settings.density) ** 2


def _has_prose(text: str) -> bool:
    if not text.isascii():
        if _UNSPACED.search(text):
            return True
        text = _MARKS.sub("a", text)
    return any(not inner[1].istitle() for inner in _INNER.finditer(text))


@lru_cache(maxsize=256)  # neighbouring passages share their lines
def inner_words(text: str) -> float:
    unspaced = 0.0
    if not text.isascii():
        unspaced = sum(len(run) - 4 for run in _UNSPACED.findall(text)) / 2
        text = _MARKS.sub("a", text)
    return unspaced + list(map(str.istitle, _INNER.findall(text))).count(False)
