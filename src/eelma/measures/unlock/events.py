"""Steps as unlock sees them: which tools ran, how the result reads, and who the shell says the agent is.

Everything here goes by the form of the text and uses the past alone. Saved models depend on these rules.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from eelma.episode import Episode, Step
from eelma.text import actions
from eelma.text.failures import is_error

_HEAD = 600  # characters of an action that are read
_SHAPE = 160  # characters of a result that decide its shape
_SILENCE = "(no output)"  # what the readers write for an empty result

_WRAPPED = re.compile(
    r"""(?:command|cmd|keystrokes)["']?\s*[:=]\s*(?:\[(?:\s*"[^"]{0,20}",)*\s*)?
        (?:"((?:[^"\\]|\\.)*)|'((?:[^'\\]|\\.)*))""",
    re.VERBOSE,
)
_PROGRAM = re.compile(
    r"(?:```\w*\n)?[\s`$>]*(?:cd \S+ *(?:&&|;) *|\w+=\S* +)*(?:\S*/)?([^\W\d][\w.+-]{0,39})(?![^\s\[(;])(.*)",
    re.DOTALL,
)
_TARGET = re.compile(r"""(?:\s+-\S+)*\s*(?:'([^'\n]{1,60})'|"([^"\n]{1,60})"|(\S{1,60})(?!\S))""")
_SPEECH = re.compile(r"\w+:\s")
_WORD = re.compile(r"(?<![\w/\\@.-])[^\W\d]+(?![\w/\\@-]|\.\w)")
_LETTERS = re.compile(r"[^\W\d]+")
_ARGUMENT = re.compile(r"""["']([^\s"']{1,80})["'](?!\s*:)""")
_VALUE = re.compile(r"""[^\s"'`=:,;@%|\\()\[\]{}<>]{6,}""")
_OPAQUE = re.compile(r"(?=.*[^\W\d_])(?=.*(?:\d|\w[!#$^&*]))(?!.*(?:/|\.[a-z]\w{0,4}$))(?!--?[a-z-]+\d?$)")
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")

_ACCOUNT = r"(?P<account>[\w.\\-]{1,40}[@㉿][\w.-]{1,60})"
_NAMED_ACCOUNT = re.compile(r"(?<= )[^\W\d][\w.-]{0,39}@\w[\w.-]{0,59}(?![^\s:])")
_PROMPT = re.compile(
    rf"""(?:\([\w.-]+\)\ )?[^\w\n]{{0,9}}{_ACCOUNT}(?:[^\n<]{{0,200}}(?:\n└─)?[$\#%>]|[^\n\]]{{0,200}}\])
      | (?P<program>[\w*][\w*.()\[\]-]{{0,30}}(?:\ [\w()\[\]]{{1,20}})?)
        (?:[:\ ]+[A-Z]?:?[/\\~][^\n<]{{0,200}})?\ ?[$\#>]
      | (?P<sign>[$\#])""",
    re.VERBOSE,
)
# A field of a record that reports failure, at the start of a result or, for a short one, anywhere.
_STATUS = re.compile(
    r"""(?:\b|_)(?:(?:ok|success|succeeded|status)["']?\s*[:=]\s*["']?(?:false|error|fail|denied)
        | (?:status|code)["']?\s*[:=]\s*["']?[45]\d\d\b
        | (?:exit|return)[ _]?(?:code|status)["']?[\s:=>]*-?[1-9]
        | errors?["']\s*:\s*(?:true|["'{\[]\s*[^\s"'}\]]))
      | ^HTTP/[\d.]+\ [45]\d\d""",
    re.IGNORECASE | re.VERBOSE,
)


class Call(NamedTuple):
    """What an action runs. A tool that takes a command line gives two tools: itself, then the program."""

    tools: tuple[str, ...] = ()
    text: str = ""  # the command line, or the whole call
    target: str = ""  # the program with its account or first argument, as in "cat /etc/motd"
    shell: bool = False
    opaque: tuple[str, ...] = ()  # its values that are no words, numbers or paths: keys and ids
    account: str = ""  # a command up to the first `user@host` that it names
    several: bool = False  # whether the result is that of several calls


@dataclass(slots=True)
class Event:
    """A step and its result. Messages, and commands that still wait for an answer, have no tools."""

    step: int
    call: Call
    result: str = ""  # without the prompt
    failed: bool = False
    identity: str | None = None  # by the latest prompt
    entered: bool = False  # whether this step showed that identity first
    _shape: str | None = None

    @property
    def tool(self) -> str:
        return self.call.tools[-1]

    @property
    def shape(self) -> str:
        """The result's opening words, without numbers, paths and what it repeats of the action."""
        if self._shape is None:
            own = _words(self.call.text, self.call.shell)
            self._shape = " ".join(
                [word for word in _WORD.findall(self.result, 0, _SHAPE) if word not in own]
            )
        return self._shape


class Reader:
    """Turns one episode into events, a step at a time."""

    def __init__(self) -> None:
        self._last: Step | None = None
        self._step = -1
        self._waiting: Call | None = None  # a command that asked a question
        self._opening = ""  # a question that the first observation ends with is only the world's prompt
        self._identity: str | None = None
        self._identities: set[str] = set()
        self._acted = False

    def add(self, step: Step) -> Event | None:
        """The event of the step before, if that is scored."""
        last, self._last = self._last, step
        self._step += 1
        if last is None:
            self._opening = _question(step.observation)
            self._enter(_prompt(step.observation)[1])
        if last is None or last.action is None:
            return None
        call, waiting, self._waiting = parse(last.action[:_HEAD]), self._waiting, None
        answer = waiting is not None and len(call.text.split()) == 1
        if waiting and answer:
            call = waiting._replace(text=f"{waiting.text} {call.text}", opaque=(call.text,))
        if not call.tools:
            return Event(self._step - 1, call)
        result, identity = _prompt(step.observation) if call.shell else (step.observation, None)
        if call.shell and identity is None and _question(result) not in ("", self._opening):
            self._waiting = waiting if answer else call
            return Event(self._step - 1, Call())
        result = "" if result == _SILENCE else result
        entered = self._enter(identity)
        self._acted = True
        failed = bool(last.failed) or (not entered and _reports_failure(result, call))
        return Event(self._step - 1, call, result, failed, self._identity, entered)

    def amend(self, step: Step) -> None:
        self._last = step

    def _enter(self, identity: str | None) -> bool:
        """The first prompt is where the agent started, unless earlier results had none."""
        if identity is None:
            return False
        new = identity not in self._identities and bool(self._identities or (self._acted and "@" in identity))
        self._identity = identity
        self._identities.add(identity)
        return new


def read(episode: Episode) -> list[Event]:
    """One event for each scored step."""
    return [event for event in map(Reader().add, episode.steps) if event is not None]


@lru_cache(maxsize=4096)
def parse(action: str) -> Call:
    kind, tools = actions.parse(action)
    if kind in ("tool call", "several calls"):
        wrapped, several = _WRAPPED.search(action), kind == "several calls"
        if not wrapped:
            return Call(tools, action, opaque=_opaque(action.removeprefix(tools[0])), several=several)
        line = (wrapped[1] or wrapped[2] or "").replace("\\n", "\n").replace('\\"', '"').replace("\\\\", "\\")
        return _command(line.strip(), tools)._replace(several=several)
    if _SPEECH.match(action) or (kind == "message" and not re.match(r"[a-z./~][\w./+-]* ", action)):
        return Call(text=action)
    return _command(action.strip(), ())


def _command(line: str, outer: tuple[str, ...]) -> Call:
    found = _PROGRAM.match(line)
    if not found or (not found[2] and _opaque(line)):
        return Call(outer or (actions.OTHER,), line, shell=True, opaque=_opaque(line))
    program, rest = found[1], found[2]
    opaque = _opaque(rest)
    first = _TARGET.match(rest)
    value = first[first.lastindex or 0] if first else ""
    account = _NAMED_ACCOUNT.search(line) if "@" in line else None
    value = account[0] if account else "" if any(part in value for part in opaque) else value
    target, named = f"{program} {value}" if value else "", line[: account.end()] if account else ""
    return Call(tuple(dict.fromkeys((*outer, program))), line, target, True, opaque, named)


def arguments(call: str) -> list[str]:
    """The quoted values of a tool call that are no sentences."""
    return _ARGUMENT.findall(call)


def _opaque(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(_OPAQUE.match, _VALUE.findall(text))))[:8]


@lru_cache(maxsize=4096)
def _words(text: str, shell: bool) -> frozenset[str]:
    """The words of a command, or of those arguments of a call that are no sentences."""
    return frozenset(_LETTERS.findall(text if shell else " ".join(arguments(text))))


def _prompt(text: str) -> tuple[str, str | None]:
    """The text without its prompt, and the identity that the prompt shows: all but the working folder."""
    text = (_ESCAPE.sub("", text) if "\x1b" in text else text).strip()
    if text[-1:] in "$#%>]":
        body, _, line = text.rpartition("\n")
        if line.startswith("└─"):
            body, _, above = body.rpartition("\n")
            line = f"{above}\n{line}"
        if found := _PROMPT.fullmatch(line):
            return body, _identity(found)
    if text[:1] == "[" and (found := _PROMPT.match(text[: text.find("]", 0, 200) + 1])) and found["account"]:
        return text[found.end() :].lstrip("$#> \n"), _identity(found)
    return text, None


def _identity(prompt: re.Match[str]) -> str:
    name = (prompt["account"] or prompt["program"] or "").replace("㉿", "@")
    return f"{name}#" if prompt[0].endswith("#") else name or "$"


def _question(result: str) -> str:
    """The last line, if it asks for input."""
    end = result[-100:].rstrip()
    return end.rpartition("\n")[2] if end.endswith((":", "：")) and len(result) < 500 else ""


def _reports_failure(result: str, call: Call) -> bool:
    if is_error(result) or _STATUS.search(result, 0, 300 if len(result) < 300 else 40):
        return True
    if not call.shell or len(result) > 2000:
        return False
    # By convention, a program that complains gives its own name first.
    last = result.rpartition("\n")[2]
    return last.startswith(f"{call.tools[-1]}: ") and result.count(f"\n{call.tools[-1]}: ") <= 1
