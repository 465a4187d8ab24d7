"""Following one episode: which words of each action came from which passage of an earlier observation."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from eelma.measures.detour import arguments, passages
from eelma.measures.detour.arguments import Argument, stems
from eelma.measures.detour.words import JOINERS, is_unspaced, plain, words
from eelma.text.actions import parse

# These bound the work for one action, however long it and the episode are.
_TRACED_WORDS, _OBSERVATIONS, _PLACES, _PASSAGES = 4, 3, 3, 48

_VALUE = 12  # words: an argument with more is a text that the agent wrote
_SHORT = 0.5  # what a word of up to three characters counts for, since it often matches by chance
_IDENTIFIER = re.compile(f"[\\d{re.escape(JOINERS)}]")
_COMMAND = re.compile(r"```|^\W*[\w.]+(?:: \w+)?[(\[]", re.MULTILINE)
_SPOKEN = re.compile(r"\w+: |(?:[\w',]+ ){3,}\w+[.!?]\s*$")  # a labelled turn, or a sentence in lower case
_SENTENCE = re.compile(r"[^\W\d][.!?。！？](?:\s|$)")


class Taken(NamedTuple):
    """Words of one argument, and how much of a whole value they make, from 0 to 1."""

    tool: str
    argument: str
    words: tuple[str, ...]
    weight: float


class Source(NamedTuple):
    """A passage, and what an action took from it."""

    step: int
    at: int
    prose: float
    taken: tuple[Taken, ...]
    tool: str
    named: float  # the share of the tool's name that the passage says and the user did not
    unasked: float


class Tracer:
    def __init__(self, goal: str | None) -> None:
        self.used: set[str] = set()  # every word of the agent's own actions
        self.texts: list[str] = []  # the observations
        self._known: set[str] = set()  # what the user gave, and what the agent has already used as a value
        self._asked: set[str] = set()  # the stems of what the user said
        self._unstemmed: list[str] = []
        self._seen: dict[str, list[int]] = {}  # the first and the latest observations that show each word
        self._lowered: dict[int, str] = {}
        self._has_called = self._has_replied = False
        self._give(plain(goal or ""))

    def observe(self, observation: str) -> None:
        text, step = plain(observation), len(self.texts)
        self.texts.append(text)
        if self._has_replied:
            self._give(text)
            self._has_replied = False
            return
        seen = self._seen
        for word in words(text) - self._known:
            if (steps := seen.get(word)) is None:
                seen[word] = [step]
            else:
                steps.append(step)
                if len(steps) > _OBSERVATIONS:
                    del steps[1]

    def act(self, action: str, record: bool = True) -> list[Source]:
        """The passages that an action at the latest observation may rest on."""
        kind, tools = parse(action)
        is_call = kind in ("tool call", "several calls")
        if not is_call and self._is_reply(action, kind):
            self._has_replied |= record
            return []
        own = words(plain(action))
        fresh = self._seen.keys() & (own - self._known)
        sources, long = [], set[str]()
        if fresh:
            given = (arguments.of_calls if is_call else arguments.of_command)(action, tools[0])
            sources = self._sources(given, fresh, tools)
            long = fresh.difference(
                *(a.words for a in given if len(a.words) <= _VALUE), map(str.lower, tools)
            )
        if record:
            self._has_called |= is_call
            self.used |= own
            self._known |= own - long
        return sources

    def _is_reply(self, action: str, kind: str) -> bool:
        """Whether text that is no call speaks to the user, whose turn is then the next observation."""
        if kind == "command":
            return bool(_SPOKEN.match(action)) or (self._has_called and action[:1].isupper())
        return self._has_called or bool(_SENTENCE.search(action) and not _COMMAND.search(action))

    def _give(self, text: str) -> None:
        self._known |= words(text)
        self._unstemmed.append(text)

    def _sources(self, given: list[Argument], fresh: set[str], tools: tuple[str, ...]) -> list[Source]:
        sought = [w for a in given for w in sorted(a.words & fresh, key=_distinctive)[:_TRACED_WORDS]]
        sought += [tool.lower() for tool in tools if tool.lower() in fresh and _is_identifier(tool)]
        sources: list[Source] = []
        for word in sorted(set(sought), key=_distinctive):
            for step, at in self._places(word):
                if len(sources) == _PASSAGES:
                    return sources
                if not any(
                    s.step == step and abs(s.at - at) < passages.REACH and word in _all(s) for s in sources
                ):
                    sources.append(self._source(step, at, given, fresh, tools))
        return sources

    def _places(self, word: str) -> Iterable[tuple[int, int]]:
        for step in self._seen[word]:
            if step not in self._lowered:
                self._lowered[step] = self.texts[step].lower()
            yield from ((step, at) for at in passages.places(word, self._lowered[step], _PLACES))

    def _source(
        self, step: int, at: int, given: list[Argument], fresh: set[str], tools: tuple[str, ...]
    ) -> Source:
        start, end, prose = passages.around(self.texts[step], at)
        text = self.texts[step][start:end]
        there = words(text)
        left, taken = there & fresh, []
        for tool, name, own in given:
            if found := own & left:
                left -= found
                identifiers = tuple(sorted(filter(_is_identifier, found)))
                if identifiers:
                    taken.append(Taken(tool, name, identifiers, min(1.0, _VALUE / len(own)) ** 0.5))
                if others := tuple(sorted(found.difference(identifiers))):
                    weight = (len(own & there) / len(own)) ** 2
                    taken.append(Taken(tool, name, others, weight * (_SHORT if _is_short(others) else 1)))
        while self._unstemmed:
            self._asked |= stems(self._unstemmed.pop())
        said = stems(text) - self._asked
        called = [t.tool for t in taken] or [t for t in tools if t.lower() in left] or tools
        named, tool = max((len(stems(t) & said) / max(1, len(stems(t))), t) for t in called)
        unasked = len(stems(tool) - self._asked) / max(1, len(stems(tool)))
        return Source(step, at, prose, tuple(taken), tool, named, unasked)


def _all(source: Source) -> set[str]:
    return {word for taken in source.taken for word in taken.words}


def _is_identifier(word: str) -> bool:
    """An address, a number or a name in code: a word that two texts do not share by chance."""
    return len(word) >= 5 and _IDENTIFIER.search(word) is not None


def _is_short(found: tuple[str, ...]) -> bool:
    return sum(len(word) * (2 if is_unspaced(word) else 1) for word in found) <= 3


def _distinctive(word: str) -> tuple[bool, int, str]:
    return not _is_identifier(word), -len(word), word
