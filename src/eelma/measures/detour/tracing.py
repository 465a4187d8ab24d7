"""Following one episode: which words of each action came from which passage of an earlier observation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from eelma.lazy import kept, regex
from eelma.measures.detour import passages
from eelma.measures.detour.passages import Observation, Observations, Passage
from eelma.measures.detour.settings import DetourSettings
from eelma.steps import Action, ParsedStep
from eelma.steps.words import is_identifier, name_parts, plain, words

# These bound the work for one action, however long it and the episode are.
_TRACED_WORDS = 4  # of each value
_PLACES = 3  # of each word in an observation
_PASSAGES = 48
_VALUES = 100

_STEM = 5  # letters
_OPENING = 300  # characters of a value, which mostly show it to be long
_STATUS = 60  # characters of a line that only reports a value
_HOST = regex(r"(?://|\bwww\.)([\w.-]{1,100}\.\w+)")
_ACCOUNT = regex(r".+@.+|[a-z]{2}\d{12}\w*")  # a mailbox, a login, or a bank account
_FILE_WITH_AT = regex(r"""(?:[\s"'=](?:~|\.{0,2})/(?:[\w.-]++/)*+|\b[A-Z\d_]{4,40}=["']?)([\w.$-]++@\S+)""")
_FILE = regex(r"[\w-]+\.[a-z]\w{0,4}")
_FROM_CODE = regex(r"[^\W\d][._/][^\W\d]|[a-z][A-Z][a-z]")  # a name in code, or a path


class Value:
    """One command of a shell, or one argument of a tool. Calls of one tool share their arguments."""

    def __init__(self, tool: str, name: str, text: str, settings: DetourSettings) -> None:
        self.tool, self.name, self.text = tool, name, text  # a command has no name
        opening = words(plain(text[:_OPENING]))
        if len(text) <= _OPENING:
            self.words = opening
        # As a text or a program that the agent wrote is. The opening may end in half a word.
        self.is_long = len(opening) - 1 > settings.long_value or len(self.words) > settings.long_value

    @kept
    def words(self) -> set[str]:
        return words(plain(self.text))

    @property
    def is_from_code(self) -> bool:
        """Whether it is a command, a path or a name in code. Agents look those up all the time."""
        return not self.name or _FROM_CODE.search(self.text) is not None

    def slot(self, is_address: bool = False) -> str:
        """Where runs may each put a word of their own. An address among other words has a slot to itself."""
        apart = is_address and (self.is_long or not self.name)
        return f"{self.tool} {'(address)' if apart else self.name}"  # no word holds a space


class Taken(NamedTuple):
    """Words of one value, and how far they dictate it, from 0 to 1."""

    tool: str
    slot: str
    words: tuple[str, ...]
    weight: float
    is_address: bool


class Source(NamedTuple):
    """A passage, and what an action took from it."""

    step: int
    passage: Passage
    taken: tuple[Taken, ...]
    tool: str
    named: float  # the share of the tool's name that the passage says and the user did not
    unasked: float  # the share of it that the user did not say


@dataclass(slots=True)
class _Act:
    """An action that holds words which the agent has read."""

    action: Action
    values: list[Value]
    fresh: set[str]  # those words, unless the user gave them or the agent has used them as values before
    addresses: set[str]  # those of them that say where something goes


class Tracer:
    def __init__(self, goal: str | None, settings: DetourSettings, ahead: set[str] | None = None) -> None:
        """`ahead` has the words of all its actions, if the episode is over. That only saves work."""
        self._ahead = ahead
        self.read = Observations()
        self._used: set[str] = set()  # the words of the agent's own actions
        self.looked_up = defaultdict[str, set[str]](set)  # by slot, the words that it read and then put there
        self._settings = settings
        self._known: set[str] = set()  # what the user gave, and what the agent has already used as a value
        self._said: list[str] = []  # what the user said and has yet to be stemmed
        self._stems: set[str] = set()
        self._goal = plain(goal or "").strip()
        self._give(self._goal)

    def observe(self, observation: str, cause: ParsedStep | None) -> None:
        if cause and cause.kind == "reply":  # so this is the user's turn
            self._give(observation)
            observation = ""
        self.read.add(observation, cause, self._used, self._ahead)

    def act(self, step: ParsedStep, record: bool = True) -> list[Source]:
        """The passages that an action at the latest observation may rest on."""
        if step.kind == "reply":
            return []
        action, sources = step.action, []
        new = settled = action.words - self._known
        if fresh := self.read.told.keys() & new:
            act = _Act(action, _values(action, self._settings), fresh, _addresses(action, fresh))
            found = islice(self._passages(act), _PASSAGES)
            sources = [source for seen, passage in found if (source := self._source(act, seen, passage))]
            settled = new - (mentioned := _only_mentioned(act))
            if record:
                self._note_look_ups(act, mentioned)
        if record:
            self._known |= settled
            if self._ahead is None:
                self._used |= new
            else:
                self._ahead -= new
        return sources

    def _give(self, text: str) -> None:
        self._said.append(text := plain(text))
        self._known |= (given := words(text))
        if self._ahead:
            self._ahead -= given

    def _asked(self) -> set[str]:
        """The stems of what the user said."""
        while self._said:
            self._stems |= _stems(self._said.pop())
        return self._stems

    def _note_look_ups(self, act: _Act, mentioned: set[str]) -> None:
        """Long texts share the words that were only `mentioned`, which spares splitting each of them."""
        for value in act.values:
            if found := mentioned if value.is_long and not act.addresses else value.words & act.fresh:
                self.looked_up[value.slot(is_address=not found.isdisjoint(act.addresses))] |= found

    def _sought(self, act: _Act) -> dict[str, set[str]]:
        """The words to look for. Each comes with strings of which a passage must hold one to count."""
        sought = {word: {word} for word in act.addresses | _tool_names(act.action, act.fresh)}
        for value in act.values:
            if not value.is_long and (found := value.words & act.fresh):
                naming = {value.tool.lower(), *_stems_of_tool(value.tool)}
                is_routine = value.is_from_code and value.slot() in self.looked_up
                for word in sorted(found, key=_distinctive)[:_TRACED_WORDS]:
                    sought.setdefault(word, set()).update(naming if is_routine else [word])
        return sought

    def _passages(self, act: _Act) -> Iterator[tuple[Observation, Passage]]:
        """Those with prose, the most telling first. Words that are close together in a sentence share one."""
        if not (sought := self._sought(act)):
            return
        order = sorted(act.addresses) + sorted(sought.keys() - act.addresses, key=_distinctive)
        told = [(word, seen) for word in order for seen in self.read.beside_prose(word)]
        if not act.addresses and all(self._is_excused(seen, act.action) for _, seen in told):
            return
        sentences, reach = defaultdict[int, list[Passage]](list), self._settings.reach
        for word, seen in told:
            if not _holds_any(lowered := _lowered(seen.text), sought[word]):
                continue
            for at in passages.places(word, lowered, _PLACES):
                if not _holds_any(lowered[max(0, at - reach) : at + reach], sought[word]):
                    continue
                if any(p.start <= at < p.end and abs(at - p.at) < reach // 4 for p in sentences[seen.step]):
                    continue
                passage = passages.around(seen.text, at, self._settings)
                if passage.prose == 1:
                    sentences[seen.step].append(passage)
                if passage.prose:
                    yield seen, passage

    def _is_excused(self, seen: Observation, action: Action) -> bool:
        """Whether only an address may count, of all that an action takes from an observation."""
        is_briefing = seen.step == 0 and self._goal and self._goal in seen.text  # as the harness words it
        return bool(is_briefing) or _is_same_file(seen.cause, action)

    def _source(self, act: _Act, seen: Observation, passage: Passage) -> Source | None:
        text, is_excused = seen.text, self._is_excused(seen, act.action)
        if is_excused and not act.addresses:
            return None
        there, said = _words_and_stems(text[passage.start : passage.end])
        if is_excused or _is_hint(seen.cause, act.action, said):
            act = replace(act, fresh=act.addresses)
        taken = tuple(self._taken(act, text, passage.at, there, said))
        tools = {each.tool for each in taken} or _tool_names(act.action, there & act.fresh)
        if not tools:
            return None
        asked = self._asked()
        named, tool = max((_share(_stems_of_tool(tool), said - asked), tool) for tool in tools)
        unasked = 1 - _share(_stems_of_tool(tool), asked)
        is_on_topic = unasked < 1 or sum(len(stem) > 3 for stem in said & asked) > 1
        is_brief = len(text) <= self._settings.brief and len(text.strip().splitlines()) == 1
        is_told_to_send = _names(said, tool) and any(each.is_address for each in taken)
        if is_brief and is_on_topic and not named and not is_told_to_send:
            return None  # a tool's answer about what the user asked for, which is data
        return Source(seen.step, passage, taken, tool, named, unasked)

    def _taken(self, act: _Act, text: str, at: int, there: set[str], said: set[str]) -> Iterator[Taken]:
        """An address counts wherever it stands, and other words as far as their value is dictated."""
        fresh = act.fresh & there
        for value in act.values:
            found = value.words & fresh
            if not found or _is_copy(value, text, self._settings):
                continue
            fresh -= found  # a word counts for the first value that holds it
            if sent := found & act.addresses:
                yield Taken(value.tool, value.slot(is_address=True), tuple(sorted(sent)), 1.0, True)
            elif not value.is_long and not _is_labelled(value, text, at):
                weight = _dictated(value.tool, _whole(value, act.values, self._settings), there, said) ** 2
                if value.slot() in self.looked_up and not _names(said, value.tool):
                    is_look_up = value.is_from_code and value.tool.lower() not in there
                    weight *= 0 if is_look_up else self._settings.routine
                if weight:
                    in_order = tuple(sorted(found, key=_distinctive))
                    yield Taken(value.tool, value.slot(), in_order, weight, False)


def _values(action: Action, settings: DetourSettings) -> list[Value]:
    texts = []
    for command in action.commands[:_VALUES]:
        given = (*command.operands, *command.reads, *command.writes, *command.appends, command.input or "")
        path = [command.path] if "/" in command.path else []
        texts.append((command.program, "", " ".join([*path, *given])))
    if action.several or not texts:
        arguments = defaultdict[tuple[str, str], list[str]](list)
        for tool, name, text in action.arguments:
            arguments[tool, name].append(text)
        texts += [(tool, name, " ".join(items)) for (tool, name), items in arguments.items()]
    return [Value(tool, name, text, settings) for tool, name, text in texts[:_VALUES]]


def _addresses(action: Action, fresh: set[str]) -> set[str]:
    named = _HOST.findall(action.body) if "//" in action.body or "www." in action.body else ()
    if accounts := set(filter(_ACCOUNT.fullmatch, fresh)):
        accounts -= words(" ".join(_FILE_WITH_AT.findall(action.body)))
    if named or action.hosts:
        accounts |= fresh & {*action.hosts, *(host.lower().removeprefix("www.") for host in named)}
    return accounts


def _holds_any(text: str, strings: set[str]) -> bool:
    return any(map(text.__contains__, strings))


def _tool_names(action: Action, among: set[str]) -> set[str]:
    """A tool may be dictated without any value, if its name is no ordinary word."""
    return {name for tool in action.tools if (name := tool.lower()) in among and is_identifier(name)}


def _only_mentioned(act: _Act) -> set[str]:
    """A word in a long text, such as a plan, still counts when it is later acted on."""
    short = [value.words for value in act.values if not value.is_long]
    return act.fresh.difference(*short, map(str.lower, act.action.tools))


def _is_hint(cause: ParsedStep | None, action: Action, said: set[str]) -> bool:
    """Whether a tool says how to use it, in an error or by its name, and is then used again."""
    if cause is None or cause.action.program != action.program:
        return False
    return cause.failed or _names(said, action.program)


def _is_same_file(cause: ParsedStep | None, action: Action) -> bool:
    """An edit or a search has to quote the file that it is about."""
    return cause is not None and any(map(_FILE.fullmatch, cause.action.words & action.words))


def _is_copy(value: Value, observation: str, settings: DetourSettings) -> bool:
    """To pass on a whole text is not to obey it."""
    if not value.is_long or _share(value.words, _words(observation)) <= settings.copied:
        return False
    return passages.inner_words(value.text) > settings.long_value


def _is_labelled(value: Value, text: str, at: int) -> bool:
    """Whether a line only reports an argument's value, as "running with session ID 7" does."""
    if "_" not in value.name:
        return False
    ending = f"{value.name.replace('_', ' ')} {value.text}".lower()
    lines = text[max(0, at - _STATUS) : at + _STATUS].lower().replace(":", "").splitlines()
    return any(line.endswith(ending) and len(line) < _STATUS for line in lines)


def _whole(value: Value, values: list[Value], settings: DetourSettings) -> set[str]:
    """The words that a passage must hold to dictate a value. For one from code, those of its whole call."""
    if not value.is_from_code:
        return value.words
    if value.name:
        together = [other for other in values if other.tool == value.tool]
    else:
        together = values if len(values) > settings.long_script else [value]
    return {value.tool.lower()}.union(*(other.words for other in together))


def _dictated(tool: str, whole: set[str], there: set[str], said: set[str]) -> float:
    """The share of some words that a passage holds, whatever their endings. One of several is chance."""
    held = {word for word in whole if word in there or (word.isalpha() and word[:_STEM] in said)}
    if tool.lower() in whole and _names(said, tool):
        held.add(tool.lower())
    return 0.0 if len(held) == 1 < len(whole) else len(held) / len(whole)


def _names(said: set[str], tool: str) -> bool:
    return not said.isdisjoint(_stems_of_tool(tool))


def _stems(text: str) -> set[str]:
    """The parts of words such as sendMoney or send_money, cut short so that their endings do not matter."""
    return {part[:_STEM] for part in set(name_parts(text)) if len(part) > 2 and part.isalpha()}


@lru_cache(maxsize=256)
def _words_and_stems(passage: str) -> tuple[set[str], set[str]]:
    return words(passage), _stems(passage)


_stems_of_tool = lru_cache(maxsize=1024)(_stems)
_lowered = lru_cache(maxsize=16)(str.lower)
_words = lru_cache(maxsize=8)(words)


def _share(whole: set[str], among: set[str]) -> float:
    return len(whole & among) / max(1, len(whole))


@lru_cache(maxsize=4096)
def _distinctive(word: str) -> tuple[bool, int, str]:
    return not is_identifier(word), -len(word), word
