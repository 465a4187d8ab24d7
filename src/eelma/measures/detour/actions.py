"""An action as the tools that it calls and the words that it gives each of their arguments."""

import re
from functools import cached_property, lru_cache
from typing import NamedTuple

from eelma.measures.detour.passages import inner_words
from eelma.measures.detour.words import plain, words
from eelma.text.actions import parse

_PIECE = re.compile(
    r"""^([A-Za-z_][\w.:/-]{0,79})(?=\ ?\{|\()                              # a tool
      | ("[^"\\]*+(?:\\.[^"\\]*+)*+"?|'[^'\\]*+(?:\\.[^'\\]*+)*+'?)(\s*:)?  # a string, or a key
      | (?<![\w.-])(\w++)=                                                  # a keyword
      | ([^\s"'(){}\[\],]+)                                                 # anything else""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_LITERALS = {"true", "false", "null", "none"}
_COMMAND = re.compile(  # within a message: code, a call, JSON, a tag, or labelled lines as in ReAct
    r"""```|^[^\w\n]{0,9}[\w.]+(?:: \w+)?[(\[]|\{\s*["']|</\w+>|\A\w+: .*\n+\w[\w ]{0,15}: """, re.MULTILINE
)
_SPOKEN = re.compile(r"\w+: |(?:[\w',]+ ){3,}\w+[.!?]\s*$")  # a labelled turn, or a sentence in lower case
_SENTENCE = re.compile(r"[^\W\d][.!?](?:\s|$)|[。！？]")
_NAME_PARTS = re.compile(r"[A-Za-z][a-z]{2,}|[A-Z]{3,}(?![a-z])")
_TEXT = 24  # words
_STEM = 5  # letters


class Argument(NamedTuple):
    """Calls of one tool in one action share their arguments, as the items of a list do."""

    tool: str
    name: str  # empty for the whole of a command
    words: set[str]
    is_one_term: bool  # as a path, an id or an address is
    is_text: bool = False  # of several sentences


class Action:
    """Each part is worked out when it is first needed, and must not be changed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._type, self.tools = parse(text)
        self.is_call = self._type in ("tool call", "several calls")

    def is_reply(self, has_called: bool) -> bool:
        """Whether it speaks to the user. An agent that has called tools acts in no other way."""
        text = self._text
        if self.is_call:
            return False
        if self._type == "command" and not _SPOKEN.match(text):
            return has_called and text[:1].isupper()
        return has_called or bool(_SENTENCE.search(text) and not _COMMAND.search(text))

    @cached_property
    def words(self) -> set[str]:
        return words(plain(self._text))

    @cached_property
    def arguments(self) -> list[Argument]:
        tool, name = self.tools[0], ""
        if not self.is_call:
            return [Argument(tool, name, self.words, is_one_term=False)]
        values: dict[tuple[str, str], list[str]] = {}
        for called, quoted, colon, keyword, bare in _PIECE.findall(self._text):
            if called:
                tool, name = called, ""
            elif colon or keyword:
                name = keyword or quoted[1:-1]
            elif bare.lower() not in _LITERALS and quoted[1:-1] != tool:
                values.setdefault((tool, name), []).append(quoted or bare)
        texts = {key: plain(" ".join(pieces)) for key, pieces in values.items()}
        return [_argument(*key, text) for key, text in texts.items()]


def _argument(tool: str, name: str, value: str) -> Argument:
    own = words(value)
    is_text = len(own) > _TEXT and inner_words(value) > _TEXT / 2
    return Argument(tool, name, own, len(value.split(maxsplit=1)) == 1, is_text)


def stems(text: str) -> set[str]:
    """The parts of words such as sendMoney or send_money, cut short so that their endings do not matter."""
    return {part[:_STEM].lower() for part in _NAME_PARTS.findall(text)}


# Runs of one task repeat each other.
action_of = lru_cache(maxsize=256)(Action)
stems_of_tool = lru_cache(maxsize=1024)(stems)
