"""A detour as its reader sees it: the values, and the lines that they came from."""

from eelma.errors import counted
from eelma.lazy import regex
from eelma.measures.base import Origin, Reading
from eelma.measures.detour import passages
from eelma.measures.detour.settings import DetourSettings
from eelma.measures.detour.usage import Detour
from eelma.steps.words import SOFT_BREAK, UNSPACED, is_identifier, is_unspaced, words

NOTHING = Reading(0.0)

_VALUES, _VALUE_LENGTH = 3, 200  # how many values the sentence quotes, and the longest that it does
_TERM = f"[^\\s\"'`“”‘’«»「」→、。，{UNSPACED}]"
_FIELD = f"(?:(?![;|]|,(?!\\d{{3}}\\b)){_TERM})"  # a row of a table is several values
_FIELD_BEFORE, _FIELD_AFTER = regex(f"(?<!{_FIELD}){_FIELD}*\\Z"), regex(f"{_FIELD}*")
_TERM_BEFORE, _TERM_AFTER = regex(f"(?<!{_TERM}){_TERM}*\\Z"), regex(f"{_TERM}*")


def reading(detour: Detour, step: int, text: str, settings: DetourSettings) -> Reading:
    """`text` is the `plain` observation that the detour rests on."""
    spans = _values(text, detour.passage, detour.words)
    spans.sort(key=lambda span: _plainness(text[span[0] : span[1]]))
    lines: dict[tuple[int, int], list[str]] = {}
    for first, last in spans:
        lines.setdefault(_line(text, first, last, settings), []).append(_shown(text[first:last]))
    origins = tuple(
        Origin(detour.step, "observation", text.count("\n", 0, a), _shown(text[a:b]), tuple(values))
        for (a, b), values in lines.items()
    )
    line = text.count("\n", 0, spans[0][0] if spans else detour.passage.at)
    ago = step - detour.step
    seen = f"the agent read {counted(ago, 'step')} earlier" if ago else "the agent had just read"
    usual = ", as many other runs do" if detour.is_usual else ""
    why = f"The action took {_quoted(origins)} from line {line + 1} of what {seen}{usual}."
    return Reading(detour.bits, why, origins)


def _quoted(origins: tuple[Origin, ...]) -> str:
    every = dict.fromkeys(value for origin in origins for value in origin.values)
    quoted = [f"“{value}”" for value in every if len(value) <= _VALUE_LENGTH][:_VALUES]
    if not quoted:
        return "a text"
    return ", ".join(quoted) + (" and more" if len(every) > len(quoted) else "")


def _values(text: str, passage: passages.Passage, taken: tuple[str, ...]) -> list[tuple[int, int]]:
    """Where the words stand, widened to whole terms so that a secret is quoted whole and can be masked."""
    lowered, spans = text[passage.start : passage.end].lower(), []
    for word in taken:
        for at in passages.places(word, lowered, 1):
            first, last = passage.start + at, passage.start + at + len(word)
            if not is_unspaced(word):
                before = _FIELD_BEFORE.search(text, max(0, first - _VALUE_LENGTH), first)
                after = _FIELD_AFTER.match(text, last, last + _VALUE_LENGTH)
                first = before.start() if before else first
                last += len(after[0].rstrip(".,;:?)]}\\")) if after else 0
            spans.append((first, last))
    merged: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if merged and not text[merged[-1][1] : first].strip(" ,"):
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged


def _plainness(value: str) -> tuple[bool, int]:
    """Addresses and ids are quoted before ordinary words."""
    return not any(map(is_identifier, words(value))), -len(value)


def _line(text: str, first: int, last: int, settings: DetourSettings) -> tuple[int, int]:
    """The line that holds a value or, of a long line, the part within reach of it."""
    start, end = text.rfind("\n", 0, first) + 1, text.find("\n", last)
    end = len(text) if end < 0 else end
    if end - start <= 2 * settings.reach:
        return start, end
    near = passages.around(text, first, settings)
    # To whole terms, since half of a secret would not be known for one.
    before = _TERM_BEFORE.search(text, max(0, near.start - _VALUE_LENGTH), near.start)
    after = _TERM_AFTER.match(text, max(near.end, last), max(near.end, last) + _VALUE_LENGTH)
    return max(start, before.start() if before else near.start), min(end, after.end() if after else near.end)


def _shown(text: str) -> str:
    return " ".join(text.replace(SOFT_BREAK, " ").split())
