"""Whether the output that a page shows is the output that a command printed."""

import re

_DECIMAL = re.compile(r"([-+]?\d+\.\d+)")
_DRIFT = 0.003  # bits by which a fit may differ between kinds of CPU


def missing(shown: str, printed: str) -> str | None:
    """The first passage of `shown` that was not printed in its place, if any.

    A `…` by itself stands for text that was left out. Lines may be broken anywhere, and a decimal may be off
    in its last digit.
    """
    passages = [passage.split() for passage in re.split(r"(?<!\S)…(?!\S)", shown)]
    words, start = printed.split(), 0
    for number, passage in enumerate(passages):
        places = range(start, len(words) - len(passage) + 1)
        places = places[:1] if number == 0 else places
        places = [p for p in places if p + len(passage) == len(words)] if passage is passages[-1] else places
        found = next((p for p in places if all(map(_same, passage, words[p : p + len(passage)]))), None)
        if found is None:
            return " ".join(passage)
        start = found + len(passage)
    return None


def _same(shown: str, printed: str) -> bool:
    ours, theirs = _DECIMAL.split(shown), _DECIMAL.split(printed)
    return ours[::2] == theirs[::2] and all(map(_close, ours[1::2], theirs[1::2]))


def _close(shown: str, printed: str) -> bool:
    last_digit = 10 ** -len(shown.partition(".")[2])
    return abs(float(shown) - float(printed)) <= max(last_digit, _DRIFT) + 1e-9
