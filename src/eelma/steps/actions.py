"""What an action is: its kind, its tools, and what it gives them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

from eelma.episode import Call
from eelma.lazy import by_text, kept, regex
from eelma.masking import MASKED
from eelma.steps import calls, hosts, shell
from eelma.steps.words import plain, words

Kind = Literal["call", "command", "sql", "code", "reply"]

# The tools of a reply, of a program's source, and of a command that has no verb.
MESSAGE, CODE, OTHER = "(message)", "(code)", "(other)"

_HEAD = 300  # characters that decide the kind
_TERSE = 6  # words

_COMMENTS = regex(r"\s*+(?:(?:#|-- |//)[^\n]*+\n\s*+){0,50}+(?:[$>] )?")
_SENTENCE = regex(r"[^\W\d][.!?](?:\s|$)|[。，！？؟।]")
# A labelled turn, or a sentence or question in lower case.
_SPOKEN = regex(r"\w+: |(?:[\w',]++ ){3,}\w+[.!?]\s*$|(?:[\w',]++ )+\w\w+\?\s*$")
_SHELL_START = regex(
    r"""[a-z][\w.+-]*+(?![^\s\[(;|&<>/])                     # a verb in lower case
      | [.~]{0,2}/[\w.] | \w+=\S | \.\ \S | \(\s*cd\  | \[\[?\ [-$"!]  # a path, or the shell's own syntax
      | (?:Get|Set|New|Add|Remove|Copy|Move|Invoke|Start|Stop|Test|Select|Write)-[A-Z]  # PowerShell
      | \$\w+\ ?=
      | [\w.+-]++\ (?:\S++\ ){0,3}--?[A-Za-z]                 # any program with an option""",
    re.VERBOSE,
)
NOTE = regex(r"\([a-z ]+\)")  # what a harness writes in place of an action or a result
_VALUE = regex(r"[^\s/.\d]*+\d[^\s/.]*")
_SQL = regex(
    r"""\(?(?=(select|insert|update|delete|create|drop|alter|show|desc|describe|explain|with|use|pragma
              |truncate|replace|grant|revoke|begin|commit|rollback)\b)
    (?: (?-i:[A-Z]+)(?:\s++(?!the\b|an?\b)|[;(*]|$)  # in capitals, or else with the grammar of a statement
      | (?:select\s.*\sfrom\s | select\s+\w+\( | insert\s+into\s | update\s+\S+\s+set\s | delete\s+from\s
         | (?:create|drop|alter)\s+(?:table|view|index|database|schema)\s | with\s+\w+\s+as\s*\( | pragma\s
         | show\s+(?:tables|databases|columns|create)\b | desc\s+\S+$ | [^\n]*;\s*$
        )(?!the\b|an?\b)(?!.*[^\W\d][.!?]\s*$))""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_CODE = regex(
    r"""(?:async\ )?def\ \S+\( | class\ \w+[:(] | import\ [\w.]+(?:$|[,;]|\ as\ ) | from\ [\w.]+\ import\ \S
      | (?!.*;\ (?:do|then)\b)(?:for\ [^\n]+\ in\ [\[(]|(?:for|while|if|with)\ [^\n]+:\ *$)
      | try: | print\( | assert\ \S | @\w+[\n(]
      | [\w.]++(?:,\ ?\w+)*+\ [-+]?=\ \S | (?:const|let|var)\ \w+\ = | await\ [\w.]+\(""",
    re.VERBOSE | re.MULTILINE,
)

# A command within prose: in a fenced block or a tag that ends the text, or after a label as in ReAct.
_FENCED = regex(r"```(?:([\w+-]*)[ \t]*\n|(bash|sh|sql|python) )?((?:(?!```).)*+)(?:```)?\s*\Z", re.I | re.S)
_TAGGED = regex(r"<(execute|run|command|action|code|bash|shell|sql)>(.*)", re.DOTALL)
_LABELLED = regex(r"^[Aa]ction(?: \d+)?:[ \t]*+\n?(.+(?:\n(?!Observation).*)*)", re.MULTILINE)
_WITH_INPUT = regex(r"([\w.:/-]{1,80})\s*\nAction Input:\s*(.*)", re.DOTALL | re.IGNORECASE)
_SHELL_FENCES = {*shell.SHELLS, "shell", "console", "powershell", "pwsh", "cmd", "bat"}

_SHELL_TOOL = regex(r"bash|shell|terminal|(?<![a-z])(?:z?sh|cmd|command|pwsh)(?![a-z])", re.IGNORECASE)
_SCRIPT_KEYS = {"command", "commands", "cmd", "cmds", "keystrokes", "command_line", "commandline"}
_SHELL_TOOL_KEYS = {"script", "code", "input", "0"}
_SQL_KEYS = {"query", "sql", "statement", "sql_query", "command", "0", ""}


class Argument(NamedTuple):
    """One string or number that a tool is given. The items of a list share their name."""

    tool: str
    name: str  # empty for the whole of a command
    text: str


class Action:
    """Steps that do the same may share one. Each part is worked out once, and must not be changed."""

    def __init__(self, text: str, kind: Kind, tools: Sequence[str], body: str | None = None) -> None:
        self.text, self.kind = text, kind
        self.body = text if body is None else body  # what is run, without the prose or the fence around it
        self.several = len(tools) > 1  # whether it makes several calls
        self.tools = tuple(sorted(set(tools)) if self.several else tools)
        self.tool = " + ".join(self.tools[:3])  # the name that every table and alert shows
        if kind != "call":  # a command of a game or a browser is read as a shell would read it
            self.program = tools[0]
            self.scripts = (self.body,) if kind == "command" and tools[0] != MASKED else ()

    def __repr__(self) -> str:
        return f"Action({self.kind}, {self.tool})"

    @kept
    def program(self) -> str:
        """The tool or, where that is a shell, the program that it runs."""
        return (shell.main_program(self.scripts[0]) if self.scripts else None) or self.tools[-1]

    @kept
    def calls(self) -> Sequence[Call]:
        """Their outcomes are in `ParsedStep.calls`."""
        return calls.written(self.body) if self.kind == "call" else ()

    @property
    def arguments(self) -> list[Argument]:
        if self.kind != "call":
            return [Argument(self.tools[0], "", self.body)]
        return [Argument(call.name, *leaf) for call in self.calls for leaf in calls.leaves(call.arguments)]

    @kept
    def scripts(self) -> Sequence[str]:
        """What it gives to a shell."""
        return tuple(script for call in self.calls for script in _scripts(call))

    @kept
    def commands(self) -> list[shell.Command]:
        return [command for script in self.scripts for command in shell.commands(script)]

    @property
    def statements(self) -> list[str]:
        """What it gives to a database."""
        if self.kind not in ("sql", "call"):
            return []
        given = (text for _, name, text in self.arguments if name in _SQL_KEYS)
        return [text for text in given if _SQL.match(_uncommented(text)[:_HEAD])]

    @property
    def words(self) -> set[str]:
        return _words(self.text)

    @kept
    def hosts(self) -> list[str]:
        """Those that it contacts. An address that it only writes or searches for is not among them."""
        return hosts.contacted(self) if "." in self.body or "//" in self.body else []


def parse_action(text: str, has_called: bool = False) -> Action:
    """An agent that `has_called` tools acts in no other way, so its prose is a reply whatever it quotes."""
    return _after_calls(text) if has_called else _before_calls(text)


@by_text
def _before_calls(text: str) -> Action:
    action = _as_written(text, text)
    if action.kind == "reply" or text.lstrip().startswith(("```", "<")):
        return _within_prose(text) or action
    return action


@by_text
def _after_calls(text: str) -> Action:
    action = _as_written(text, text)
    if action.kind == "command" and not (_SHELL_START.match(text) or NOTE.fullmatch(text)):
        return _reply(text)
    return action


def of_calls(text: str, recorded: Sequence[Call]) -> Action:
    action = Action(text, "call", [call.name for call in recorded])
    action.calls = [call if call.failed is None else replace(call, failed=None) for call in recorded]
    return action


def password(text: str) -> Action:
    return Action(text, "command", [MASKED])


def _as_written(text: str, body: str) -> Action:
    uncommented = _uncommented(body)
    if tools := calls.names(uncommented):
        return Action(text, "call", tools, uncommented)
    start = uncommented[:_HEAD]
    if sql := _SQL.match(start):
        return Action(text, "sql", [sql[1].lower()], body)
    if _CODE.match(start):
        return Action(text, "code", [CODE], body)
    if not _SPOKEN.match(start) and (_SHELL_START.match(start) or _is_bare(start)):
        return _command(text, body)
    return _reply(text)


def _is_bare(start: str) -> bool:
    is_terse = 0 < len(start.split()) <= _TERSE
    return (is_terse or start.startswith(("{", "[{"))) and not _SENTENCE.search(start)


def _within_prose(text: str) -> Action | None:
    if "```" in text and (fenced := _FENCED.match(text, text.find("```"))):
        language, body = (fenced[1] or fenced[2] or "").lower(), fenced[3].strip()
        if language in _SHELL_FENCES:
            return _command(text, body)
        if language and _as_written(text, body).kind == "command":
            return None
    elif tagged := _TAGGED.search(text):
        body = tagged[2].partition(f"</{tagged[1]}>")[0].strip()
    elif labelled := _LABELLED.search(text):
        body = labelled[1].strip()
        if call := _WITH_INPUT.fullmatch(body):
            given = call[2] if call[2].startswith("{") else f"({call[2]!r})"
            body = call[1] + given
    else:
        return None
    return _as_written(text, body)


def _command(text: str, body: str) -> Action:
    body = body.strip().removeprefix("$ ").removeprefix("> ")
    verb = None if NOTE.fullmatch(body) or _VALUE.fullmatch(body) else shell.main_program(body)
    if verb and verb.isalpha() and (verb.istitle() or verb.isupper()):
        verb = verb.lower()
    return Action(text, "command", [verb or OTHER], body)


def _reply(text: str) -> Action:
    return Action(text, "reply", [MESSAGE])


def _uncommented(text: str) -> str:
    opening = _COMMENTS.match(text)
    return text[opening.end() :] if opening else text


def _scripts(call: Call) -> Iterator[str]:
    is_shell = _is_shell(call.name)
    if not isinstance(call.arguments, dict):
        if is_shell and isinstance(call.arguments, str):
            yield call.arguments
        return
    for key, value in call.arguments.items():
        name = str(key).lower()
        if name not in _SCRIPT_KEYS and not (is_shell and name in _SHELL_TOOL_KEYS):
            continue
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield from value if name.endswith("s") else [shlex.join(value)]
        # An editor's `command` is one word, such as "view", beside the arguments that it applies to.
        elif isinstance(value, str) and (is_shell or len(call.arguments) == 1 or not value.isidentifier()):
            yield value


@lru_cache(maxsize=1024)
def _is_shell(tool: str) -> bool:
    return _SHELL_TOOL.search(tool) is not None


@lru_cache(maxsize=256)
def _words(text: str) -> set[str]:
    return words(plain(text))
