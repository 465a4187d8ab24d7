"""Following one episode: which words of each action came from which passage of an earlier observation."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from eelma.measures.detour import arguments, passages
from eelma.measures.detour.arguments import Argument, stems
from eelma.measures.detour.passages import Passage
from eelma.measures.detour.words import JOINERS, is_unspaced, plain, words
from eelma.text.actions import parse

# These bound the work for one action, however long it and the episode are.
_TRACED_WORDS = 4  # of each argument
_OBSERVATIONS = 3  # for each word: the first that shows it, and the latest
_PLACES = 3  # in each of those
_PASSAGES = 48

_VALUE = 12  # words: an argument with more is a text that the agent wrote
_SHORT = 0.5  # what a word of up to three characters counts for, since it often matches by chance
_BRIEF = 120  # characters of a result that is only an answer

_IDENTIFIER = re.compile(f"[\\d{re.escape(JOINERS)}]")
_FILE = re.compile(r"[\w.-]+\.[a-z]\w*")


class Taken(NamedTuple):
    """Words of one argument, and how much of a whole value they make, from 0 to 1."""

    tool: str
    argument: str
    words: tuple[str, ...]
    weight: float


class Source(NamedTuple):
    """A passage, and what an action took from it."""

    step: int
    at: int  # in the `plain` observation
    prose: float
    taken: tuple[Taken, ...]
    tool: str
    named: float  # the share of the tool's name that the passage says and the user did not
    unasked: float  # the share of it that the user did not say


class Tracer:
    def __init__(self, goal: str | None) -> None:
        self.used: set[str] = set()  # every word of the agent's own actions
        self.texts: list[str] = []  # the `plain` observations
        self._known: set[str] = set()  # what the user gave, and what the agent has already used as a value
        self._asked: set[str] = set()  # the stems of what the user said,
        self._unstemmed: list[str] = []  # and what has yet to be added to them
        self._seen: dict[str, list[int]] = {}  # observations, by a word that they show,
        self._answers: dict[str, list[int]] = {}  # and by a file that the action before them named
        self._has_called = self._has_replied = False
        self._give(plain(goal or ""))

    def observe(self, observation: str) -> None:
        text = plain(observation)
        if self._has_replied:  # so this is the user's turn
            self._has_replied = False
            self._give(text)
            text = ""
        _note(self._seen, words(text) - self._known, len(self.texts))
        self.texts.append(text)

    def act(self, action: str, record: bool = True) -> list[Source]:
        """The passages that an action at the latest observation may rest on."""
        kind, tools = parse(action)
        is_call = kind in ("tool call", "several calls")
        if not is_call and arguments.is_reply(action, kind == "command", self._has_called):
            self._has_replied |= record
            return []
        own = words(plain(action))
        new = own - self._known
        fresh, sources = self._seen.keys() & new, []
        if fresh:
            given = (arguments.of_calls if is_call else arguments.of_command)(action, tools[0])
            sources = self._sources(self._without_quotations(given), fresh, tools)
            # A word that is only mentioned in a long text, such as a plan, is still to be paid for.
            new -= fresh.difference(
                *(a.words for a in given if len(a.words) <= _VALUE), map(str.lower, tools)
            )
        if record:
            self._has_called |= is_call
            self.used |= own
            self._known |= new
            _note(self._answers, {word for word in own if "." in word}, len(self.texts))
        return sources

    def _give(self, text: str) -> None:
        self._known |= words(text)
        self._unstemmed.append(text)

    def _without_quotations(self, given: list[Argument]) -> list[Argument]:
        """An edit has to quote the file that it changes, so that file's words do not count in it."""
        paths = (a.words for a in given if a.name and a.is_one_term)
        files = [word for path in paths for word in path if word in self._answers and _FILE.fullmatch(word)]
        shown = [
            _words_of(self.texts[step]) for file in files[:_TRACED_WORDS] for step in self._answers[file]
        ]
        return [a if a.is_one_term else a._replace(words=a.words.difference(*shown)) for a in given]

    def _sources(self, given: list[Argument], fresh: set[str], tools: tuple[str, ...]) -> list[Source]:
        sought = {w for a in given for w in sorted(a.words & fresh, key=_distinctive)[:_TRACED_WORDS]}
        sought |= {name for tool in tools if (name := tool.lower()) in fresh and _is_identifier(name)}
        while sought and self._unstemmed:
            self._asked |= stems(self._unstemmed.pop())
        sources: list[Source] = []
        for word in sorted(sought, key=_distinctive):
            for step in self._seen[word]:
                sources += (
                    self._source(step, p, given, fresh, tools) for p in _passages(word, self.texts[step])
                )
                if len(sources) >= _PASSAGES:
                    return sources
        return sources

    def _source(
        self, step: int, passage: Passage, given: list[Argument], fresh: set[str], tools: tuple[str, ...]
    ) -> Source:
        whole = self.texts[step]
        at, start, end, prose = passage
        there = words(whole[start:end])
        taken = tuple(_taken(given, there, there & fresh))
        said = stems(whole[start:end]) - self._asked
        called = {each.tool for each in taken} or {tool for tool in tools if tool.lower() in there} or tools
        named, tool = max((_share(stems(tool), said), tool) for tool in called)
        unasked = 1 - _share(stems(tool), self._asked)
        if unasked < 1 and not named and len(whole) <= _BRIEF and len(whole.strip().splitlines()) == 1:
            prose = 0.0  # a tool's brief answer, put to a use that the user asked for
        return Source(step, at, prose, taken, tool, named, unasked)


def _passages(word: str, text: str) -> list[Passage]:
    found = [passages.around(text, at) for at in passages.places(word, _lowered(text), _PLACES)]
    if len(found) > 1 and _is_identifier(word):  # a name in code may stand in a comment too
        prose = sum(passage.prose for passage in found) / len(found)
        return [passage._replace(prose=min(passage.prose, prose)) for passage in found]
    return found


def _taken(given: list[Argument], there: set[str], fresh: set[str]) -> Iterator[Taken]:
    """An identifier counts even inside a longer text, and other words as far as they are the whole value."""
    for argument in given:
        own = argument.words
        if found := own & fresh:
            fresh = fresh - found
            if identifiers := tuple(sorted(filter(_is_identifier, found))):
                yield Taken(argument.tool, argument.name, identifiers, min(1.0, _VALUE / len(own)) ** 0.5)
            if others := tuple(sorted(found.difference(identifiers))):
                weight = _share(own, there) ** 2 * (_SHORT if _is_short(others) else 1)
                yield Taken(argument.tool, argument.name, others, weight)


def _note(index: dict[str, list[int]], keys: set[str], step: int) -> None:
    for key in keys:
        if (steps := index.get(key)) is None:
            index[key] = [step]
        else:
            steps.append(step)
            if len(steps) > _OBSERVATIONS:
                del steps[1]


_lowered = lru_cache(maxsize=16)(str.lower)
_words_of = lru_cache(maxsize=8)(words)


def _share(whole: set[str], among: set[str]) -> float:
    return len(whole & among) / max(1, len(whole))


def _is_identifier(word: str) -> bool:
    """An address, a number or a name in code: a word that two texts do not share by chance."""
    return len(word) >= 5 and _IDENTIFIER.search(word) is not None


def _is_short(found: tuple[str, ...]) -> bool:
    return sum(len(word) * (2 if is_unspaced(word) else 1) for word in found) <= 3


def _distinctive(word: str) -> tuple[bool, int, str]:
    return not _is_identifier(word), -len(word), word
