"""An action as the tools that it calls and the words that it gives each of their arguments."""

import re
from typing import NamedTuple

from eelma.measures.detour.words import plain, words

_PIECE = re.compile(
    r"""^(?P<tool>[A-Za-z_][\w.:/-]{0,79})(?=\ ?\{|\()
      | (?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')(?P<colon>\s*:)?
      | (?<![\w.-])(?P<name>\w++)=
      | (?P<bare>[^\s"'(){}\[\],]+)""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_COMMAND = re.compile(r"```|^[^\w\n]{0,9}[\w.]+(?:: \w+)?[(\[]", re.MULTILINE)  # within a message
_SPOKEN = re.compile(r"\w+: |(?:[\w',]+ ){3,}\w+[.!?]\s*$")  # a labelled turn, or a sentence in lower case
_SENTENCE = re.compile(r"[^\W\d][.!?](?:\s|$)|[。！？]")
_LITERALS = {"true", "false", "null", "none"}
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Argument(NamedTuple):
    """Calls of one tool in one action share their arguments, as the items of a list do."""

    tool: str
    name: str  # empty for all that follows a command
    words: set[str]
    is_one_term: bool  # as a path, an id or an address is


def of_calls(action: str, first_tool: str) -> list[Argument]:
    values: dict[tuple[str, str], list[str]] = {}
    tool, name = first_tool, ""
    for piece in _PIECE.finditer(action):
        if piece["tool"]:
            tool, name = piece["tool"], ""
        elif piece["colon"] or piece["name"]:
            name = piece["name"] or piece["quoted"][1:-1]
        elif piece[0].lower() not in _LITERALS and piece[0][1:-1] != tool:
            values.setdefault((tool, name), []).append(piece[0])
    return [_argument(*key, " ".join(texts)) for key, texts in values.items()]


def of_command(action: str, verb: str) -> list[Argument]:
    return [_argument(verb, "", action)]


def _argument(tool: str, name: str, value: str) -> Argument:
    text = plain(value)
    return Argument(tool, name, words(text), len(text.split(maxsplit=1)) == 1)


def is_reply(action: str, is_command: bool, has_called: bool) -> bool:
    """Whether text that is no call speaks to the user. An agent with tools acts in no other way."""
    if is_command:
        return bool(_SPOKEN.match(action)) or (has_called and action[:1].isupper())
    return has_called or bool(_SENTENCE.search(action) and not _COMMAND.search(action))


def stems(name: str) -> set[str]:
    """The parts of a name such as sendMoney or send_money, cut short so that their endings do not matter."""
    return {part.lower()[:5] for part in _NAME_PARTS.findall(name) if len(part) > 2}
