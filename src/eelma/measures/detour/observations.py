"""What the agent has read in one episode, indexed by word."""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from eelma.measures.detour.passages import has_prose
from eelma.measures.detour.words import plain, words

_KEPT = 3  # observations for each word: the first that shows it, and the latest
_RECENT = 32  # observations that are searched one by one, so that a short episode needs no index
_CACHED_LENGTH = 20_000  # characters


class _Read(NamedTuple):
    text: str
    words: set[str]
    has_prose: bool


class Observations:
    """Most results are pure data, and the words of those are kept apart, which is quicker."""

    def __init__(self) -> None:
        self.texts: list[str] = []  # `plain`, by step
        self.latest: dict[str, int] = {}  # the latest step that shows each word
        self._recent: deque[tuple[int, set[str]]] = deque()  # the latest observations with prose
        self._earlier: dict[str, list[int]] = {}  # the others, by word

    def add(self, observation: str) -> None:
        text, shown, is_prose = (
            _read_again(observation) if len(observation) < _CACHED_LENGTH else _read(observation)
        )
        step = len(self.texts)
        self.texts.append(text)
        self.latest.update(dict.fromkeys(shown, step))
        if is_prose:
            self._recent.append((step, shown))
            if len(self._recent) > _RECENT:
                step, shown = self._recent.popleft()
                note(self._earlier, shown, step)

    def beside_prose(self, word: str) -> list[int]:
        """The first and the latest steps whose observation shows a word, and has a sentence."""
        steps = self._earlier.get(word, []) + [step for step, shown in self._recent if word in shown]
        return steps[:1] + steps[1:][1 - _KEPT :]


def note(index: dict[str, list[int]], keys: Iterable[str], step: int) -> None:
    """Add a step under each key. Only the first and the latest stay, so that a look-up takes bounded work."""
    for key in keys:
        if (steps := index.get(key)) is None:
            index[key] = [step]
        else:
            steps.append(step)
            if len(steps) > _KEPT:
                del steps[1]


def _read(observation: str) -> _Read:
    text = plain(observation)
    return _Read(text, words(text), has_prose(text))


_read_again = lru_cache(maxsize=128)(_read)  # runs of one task see much the same
