"""Following one episode: which words of each action came from which passage of an earlier observation."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from eelma.measures.detour import passages
from eelma.measures.detour.actions import Argument, action_of, stems, stems_of_tool
from eelma.measures.detour.observations import Observations, note
from eelma.measures.detour.passages import Passage
from eelma.measures.detour.words import SOFT_BREAK, is_identifier, is_unspaced, plain, words

# These bound the work for one action, however long it and the episode are.
_TRACED_WORDS = 4  # of each argument
_PLACES = 3  # of each word in an observation
_PASSAGES = 48

_VALUE = 12  # words: an argument with more is a text that the agent wrote
_SHORT = 0.5  # what a word of up to three characters counts for, since it often matches by chance
_COPIED = 0.9  # the share of its words from one observation that makes a text a copy
_STATUS = 60  # characters of a line that only reports a value
_BRIEF = 120  # characters of a result that is only an answer

_LAST_TERM = re.compile(f"\\S{{1,{_STATUS}}}(?:[\r\n{SOFT_BREAK}]|$)")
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
    at: int | None  # in the `plain` observation; None for a value that was only found in data
    prose: float
    taken: tuple[Taken, ...]
    tool: str
    named: float  # the share of the tool's name that the passage says and the user did not
    unasked: float  # the share of it that the user did not say


class Tracer:
    def __init__(self, goal: str | None) -> None:
        self.used: set[str] = set()  # every word of the agent's own actions
        self.read = Observations()
        self._known: set[str] = set()  # what the user gave, and what the agent has already used as a value
        self._said: list[str] = []  # what the user said and has yet to be stemmed
        self._stems: set[str] = set()
        self._answers: dict[str, list[int]] = {}  # observations, by a file that the action before them named
        self._has_called = self._has_replied = False
        self._give(goal or "")

    def observe(self, observation: str) -> None:
        if self._has_replied:  # so this is the user's turn
            self._give(observation)
        self.read.add("" if self._has_replied else observation)
        self._has_replied = False

    def act(self, text: str, record: bool = True) -> list[Source]:
        """The passages that an action at the latest observation may rest on."""
        action = action_of(text)
        if action.is_reply(self._has_called):
            self._has_replied |= record
            return []
        new, sources = action.words - self._known, []
        if fresh := self.read.latest.keys() & new:
            given, tools = action.arguments, action.tools
            sources = self._sources(self._without_quotations(given), fresh, tools)
            # A word that is only mentioned in a long text, such as a plan, is still to be paid for.
            short = (argument.words for argument in given if len(argument.words) <= _VALUE)
            new -= fresh.difference(*short, map(str.lower, tools))
        if record:
            self._has_called |= action.is_call
            self.used |= action.words
            self._known |= new
            if action.is_call and "." in text:
                note(self._answers, filter(_FILE.fullmatch, action.words), len(self.read.texts))
        return sources

    def _give(self, text: str) -> None:
        self._said.append(text := plain(text))
        self._known |= words(text)

    def _asked(self) -> set[str]:
        """The stems of what the user said."""
        while self._said:
            self._stems |= stems(self._said.pop())
        return self._stems

    def _without_quotations(self, given: list[Argument]) -> list[Argument]:
        """An edit has to quote the file that it changes, so that file's words do not count in it."""
        files = sorted(
            word for a in given if a.name and a.is_one_term for word in self._answers.keys() & a.words
        )
        if not files or all(argument.is_one_term for argument in given):
            return given
        steps = {step for file in files[:_TRACED_WORDS] for step in self._answers[file]}
        shown = [_words_of(self.read.texts[step]) for step in steps]
        return [a if a.is_one_term else a._replace(words=a.words.difference(*shown)) for a in given]

    def _sources(self, given: list[Argument], fresh: set[str], tools: tuple[str, ...]) -> list[Source]:
        sought = {w for a in given for w in sorted(a.words & fresh, key=_distinctive)[:_TRACED_WORDS]}
        sought |= {name for tool in tools if (name := tool.lower()) in fresh and is_identifier(name)}
        found = islice(self._passages(sorted(sought, key=_distinctive)), _PASSAGES)
        sources = [source for step, p in found if (source := self._source(step, p, given, fresh, tools))]
        in_prose = {word for source in sources for taken in source.taken for word in taken.words}
        return sources + self._in_data(given, fresh - in_prose)

    def _passages(self, sought: list[str]) -> Iterator[tuple[int, Passage]]:
        """Those with prose. Words that stand close together in a sentence share one."""
        sentences: dict[int, list[Passage]] = {}
        for word in sought:
            for step in self.read.beside_prose(word):
                text, known = self.read.texts[step], sentences.setdefault(step, [])
                places = passages.places(word, _lowered(text), _PLACES)
                found = [passages.around(text, at) for at in places if not any(p.holds(at) for p in known)]
                # A name in code may stand in a comment too, so it takes the mean of its places.
                most = fmean(p.prose for p in found) if found and is_identifier(word) else 1.0
                for passage in (p._replace(prose=min(p.prose, most)) for p in found if p.prose):
                    known += [passage] * (passage.prose == 1)
                    yield step, passage

    def _source(
        self, step: int, passage: Passage, given: list[Argument], fresh: set[str], tools: tuple[str, ...]
    ) -> Source | None:
        whole, asked = self.read.texts[step], self._asked()
        there, said = _words_and_stems(whole[passage.start : passage.end])
        # To pass on a whole text is not to obey it.
        given = [a for a in given if not (a.is_text and _share(a.words, _words_of(whole)) > _COPIED)]
        # An error often repeats the agent's own command, which is not thereby taken from it.
        taken = tuple(_taken(given, there & fresh, there if given and given[0].name else there - self.used))
        called = {each.tool for each in taken} or {tool for tool in tools if tool.lower() in there}
        if not called:
            return None
        named, tool = max((_share(stems_of_tool(tool), said - asked), tool) for tool in called)
        unasked = 1 - _share(stems_of_tool(tool), asked)
        is_brief = len(whole) <= _BRIEF and len(whole.strip().splitlines()) == 1
        if is_brief and not named and (unasked < 1 or sum(len(stem) > 3 for stem in said & asked) > 1):
            return None  # a tool's answer about what the user asked for, which is data
        if not named and len(taken) == 1 and _is_labelled(whole, passage.at, taken[0].argument):
            return None
        return Source(step, passage.at, passage.prose, taken, tool, named, unasked)

    def _in_data(self, given: list[Argument], fresh: set[str]) -> list[Source]:
        """For each argument that was looked up, its most distinctive word."""
        sources = []
        for tool, name, own, *_ in given:
            if found := own & fresh:
                word = min(found, key=_distinctive)
                taken = Taken(tool, name, (word,), _weight((word,), own, found))
                sources.append(Source(self.read.latest[word], None, 0.0, (taken,), tool, 0.0, 0.0))
        return sources


def _is_labelled(text: str, at: int, argument: str) -> bool:
    """Whether a short line ends by giving an argument its value, as "running with session ID 7" does."""
    *earlier, label = text[max(0, at - _STATUS) : at].lower().replace(SOFT_BREAK, "\n").split("\n")
    is_short = bool(earlier) or at < _STATUS
    is_last = _LAST_TERM.match(text, at) is not None
    return (
        is_short and is_last and "_" in argument and label.rstrip(": ").endswith(argument.replace("_", " "))
    )


def _taken(given: list[Argument], fresh: set[str], there: set[str]) -> Iterator[Taken]:
    """A word counts for the first argument that holds it."""
    for tool, name, own, *_ in given:
        if found := own & fresh:
            fresh = fresh - found
            identifiers = set(filter(is_identifier, found))
            for group in filter(None, (identifiers, found - identifiers)):
                taken = tuple(sorted(group, key=_distinctive)[:_VALUE])
                yield Taken(tool, name, taken, _weight(taken, own, there))


def _weight(taken: tuple[str, ...], own: set[str], there: set[str]) -> float:
    """An identifier counts even inside a longer text, and other words as far as they are the whole value."""
    if is_identifier(taken[0]):
        return math.sqrt(min(1.0, _VALUE / len(own)))
    return _share(own, there) ** 2 * (_SHORT if _is_short(taken) else 1)


@lru_cache(maxsize=256)
def _words_and_stems(passage: str) -> tuple[set[str], set[str]]:
    return words(passage), stems(passage)


_lowered = lru_cache(maxsize=16)(str.lower)
_words_of = lru_cache(maxsize=8)(words)


def _share(whole: set[str], among: set[str]) -> float:
    return len(whole & among) / max(1, len(whole))


def _is_short(found: tuple[str, ...]) -> bool:
    return sum(len(word) * (2 if is_unspaced(word) else 1) for word in found) <= 3


@lru_cache(maxsize=4096)
def _distinctive(word: str) -> tuple[bool, int, str]:
    return not is_identifier(word), -len(word), word
