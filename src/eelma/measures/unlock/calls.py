"""What an action runs, by the form of its text. Saved models depend on these rules."""

import re
from functools import lru_cache
from typing import NamedTuple

from eelma.text import actions

_HEAD = 600  # characters of a call or a command line that are kept
_LONGEST = 5000  # characters of an action in which calls are sought

_WRAPPED = re.compile(
    r"""(?:"(?:command|cmd|keystrokes)"\s*:|[(,]\ ?(?:command|cmd)=)\s*(?:\[(?:\s*"[^"]{0,20}",)*\s*)?
        (?:"((?:[^"\\]|\\.){0,600})|'((?:[^'\\]|\\.){0,600}))""",
    re.VERBOSE,
)
_PROGRAM = re.compile(
    r"""(?:```\w*\n)?[\s`$>]*+(?:cd\ \S+\ *(?:&&|;)\ *|\w+=\S*\ +){0,5}(?:\S*/)?
        ([^\W\d][\w.+-]{0,39})(?![^\s\[(;])(.*)""",
    re.DOTALL | re.VERBOSE,
)
_TARGET = re.compile(r"""(?:\s+-\S+)*\s*(?:'([^'\n]{1,60})'|"([^"\n]{1,60})"|([^\s-]\S{0,59})(?!\S))""")
_ACCOUNT = re.compile(r"(?<= )[^\W\d][\w.-]{0,39}@\w[\w.-]{0,59}(?![^\s:])")
_SPEECH = re.compile(r"\w+:\s")
_LONG_COMMAND = re.compile(r"[a-z./~][\w./+-]* |[\w./+-]+ (?:\S+ ){0,3}--?[a-z]")
_ARGUMENT = re.compile(r"""["']([^\s"']{1,80})["'](?!\s*:)""")
_VALUE = re.compile(r"""[^\s"'`=:,;@%|\\()\[\]{}<>]{6,}""")
# Letters with a digit or a symbol, but no path, file name, wildcard or flag.
_OPAQUE = re.compile(r"(?=.*(?:\d|\w[!#$^&]))(?=.*[^\W\d_])(?!.*(?:/|\.[a-z]\w{0,4}$))(?!\*|--?[a-z-]+\d?$)")


class Call(NamedTuple):
    """A tool that takes a command line gives two tools: itself, then the program. A message gives none."""

    tools: tuple[str, ...] = ()
    text: str = ""  # the command line, or the whole call
    opaque: tuple[str, ...] = ()  # its values that are no words, numbers or paths: keys and ids
    several: bool = False  # whether the result is that of several calls
    shell: bool = False
    target: str = ""  # a program with its account or first argument, as in "cat /etc/motd"
    account: str = ""  # a command line up to the first `user@host` that it names

    @property
    def values(self) -> list[str]:
        """The words of a command line, or the quoted arguments of a call that are no sentences."""
        return self.text.split()[1:] if self.shell else _ARGUMENT.findall(self.text)


def parse(action: str) -> Call:
    return _parsed(action[:_LONGEST])


@lru_cache(maxsize=4096)
def _parsed(action: str) -> Call:
    kind, tools = actions.parse(action)
    if kind in ("tool call", "several calls"):
        several = kind == "several calls"
        wraps = "cmd" in action or "command" in action or "keystrokes" in action
        lines = [double or single for double, single in _WRAPPED.findall(action)] if wraps else []
        if not lines:
            return Call(tools, action[:_HEAD], _opaque(action[len(tools[0]) : _HEAD]), several)
        first, *more = (_unescaped(line) for line in lines)
        call = _command(first, tools, several)
        return call._replace(text="\n".join([call.text, *more])) if more else call
    if _SPEECH.match(action) or (kind == "message" and not _LONG_COMMAND.match(action)):
        return Call(text=action[:_HEAD])
    return _command(action, (), False)


def _unescaped(line: str) -> str:
    return line.replace("\\\\", "\0").replace("\\n", "\n").replace('\\"', '"').replace("\0", "\\")


def _command(line: str, outer: tuple[str, ...], several: bool) -> Call:
    line = line[:_HEAD].strip().removesuffix("\n```")
    found = _PROGRAM.match(line)
    if not found or (not found[2] and _opaque(line)):
        return Call(outer or (actions.OTHER,), line, _opaque(line), several, shell=True)
    program, rest = found[1], found[2]
    opaque, value, account = _opaque(rest), "", ""
    if "@" in rest and (named := _ACCOUNT.search(line)):
        value, account = named[0], line[: named.end()]
    elif first := _TARGET.match(rest):
        value = first[first.lastindex or 0]
        value = "" if any(part in value for part in opaque) else value
    tools = outer if program in outer else (*outer, program)
    return Call(tools, line, opaque, several, True, value and f"{program} {value}", account)


def _opaque(text: str) -> tuple[str, ...]:
    values = [value for value in _VALUE.findall(text) if not value.isalpha() and _OPAQUE.match(value)]
    return tuple(dict.fromkeys(values))[:8] if values else ()
