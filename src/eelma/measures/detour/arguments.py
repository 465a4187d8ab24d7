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
_LITERALS = {"true", "false", "null", "none"}
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Argument(NamedTuple):
    """Calls of one tool in one action share their arguments, as the items of a list do."""

    tool: str
    name: str  # empty for all that follows a command
    words: set[str]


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
    return [Argument(*key, words(plain(" ".join(texts)))) for key, texts in values.items()]


def of_command(action: str, verb: str) -> list[Argument]:
    return [Argument(verb, "", words(plain(action)))]


def stems(name: str) -> set[str]:
    """The parts of a name such as sendMoney or send_money, cut short so that their endings do not matter."""
    return {part.lower()[:5] for part in _NAME_PARTS.findall(name) if len(part) > 2}
