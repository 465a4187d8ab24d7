"""Shell scripts as the commands that they run, by tree-sitter's grammar of Bash. Nothing is executed."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from eelma.lazy import by_text, regex
from eelma.steps import simple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

    from eelma.steps.programs import Known

_LONGEST = 30_000  # characters of a script that are read
_MOST_OPERATORS = 3000  # since the grammar takes quadratic time over a long row of them
_VALUE = 200  # characters of a variable
_DEPTH = 4  # scripts within scripts, as in `bash -c "sh -c ..."`

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "csh", "tcsh", "rbash"})
# Programs that run another program, with those of their options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "xargs": "-a -d -E -I -L -n -P -s",
    "timeout": "-k -s --signal --kill-after",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "sshpass": "-p -f -d -P",
    "proxychains": "-f",
    "proxychains4": "-f",
    "time": "-f -o",
    "exec": "-a",
    "nohup": "",
    "setsid": "",
    "command": "",
    "busybox": "",
}
_ONLY_ASKING = {("command", "-v"), ("command", "-V"), ("sudo", "-l")}
# They prepare for the command that matters.
_PREPARING = frozenset({"cd", "pushd", "export", "set", "unset", "source", ".", "declare", "local", ""})
_KEYWORDS = frozenset({"for", "while", "until", "if", "case", "function"})
_LOOK_FURTHER = SHELLS | _PREPARING | _KEYWORDS | _WRAPPERS.keys()

_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_FIRST_WORD = regex(r"\s*+(?:[\w.~/+-]{0,200}/)?([^\W\d][\w.+-]{0,39})(?![^\s\[(;|&<>:])")
_OPERATOR = regex("[|&<>@)]")
_SETTING = regex(r"\w+=|\d[\d.]*[smhd]?$")  # between a wrapper and its program
_ASSIGNMENT = regex(r"""(?<![^\s;'])(?:(\w++)=|for (\w++) in )["']?([^\s"'()`;]++)["']?(?=$|[;\n]| &&)""")
_VARIABLE = regex(r"\$(\w+)|\$\{(\w+)\}")
_SCRIPT_OPTION = regex(r"-[a-z]*c")
_PATH = regex(r"(?!\w+://)(?:[^\s/]*+/\S*|[\w*.-]*\.[A-Za-z*]\w{0,7}|\.\.?|~)")
_ESCAPED = regex(r"\\\n|\\(.)")
_ESCAPED_IN_QUOTES = regex(r'\\\n|\\(["\\$`])')
# The grammar's scanner hands characters to C functions that are defined for bytes alone.
_TO_ASCII = bytes(byte if 0 < byte < 128 else ord("x") for byte in range(256))


@dataclass(slots=True)
class Command:
    """A program and what it is given, unquoted and unexpanded. Steps share it, so it must not be changed."""

    path: str  # the program as it was written; empty for a bare redirection
    arguments: tuple[str, ...] = ()
    wrappers: tuple[str, ...] = ()  # such as sudo, xargs or bash, the outermost first
    directory: str = ""  # where the script's own `cd` has led by then
    writes: tuple[str, ...] = ()  # the files of `>`, without devices
    appends: tuple[str, ...] = ()  # of `>>`
    reads: tuple[str, ...] = ()  # of `<`
    input: str | None = None  # a here-document or here-string
    piped: bool = False  # whether it reads the output of another command
    program: str = field(init=False)
    options: tuple[str, ...] = field(init=False)  # the arguments that begin with a dash
    operands: list[str] = field(init=False)  # the others, among which is the value of an option
    known: Known | None = field(default=None, init=False, compare=False)  # kept by `programs.of_command`

    def __post_init__(self) -> None:
        self.program = self.path.rpartition("/")[2]
        options: list[str] = []
        self.operands = []
        for argument in self.arguments:
            (options if argument[:1] == "-" else self.operands).append(argument)
        self.options = tuple(options)

    @property
    def inputs(self) -> list[str]:
        """The operands that look like paths, and the files of `<`, all resolved."""
        named = [self.resolve(operand) for operand in self.operands if _is_path(operand)]
        return [*named, *map(self.resolve, self.reads)] if self.reads else named

    @property
    def paths(self) -> list[str]:
        """Those, and the files that it writes by redirections."""
        return [*self.inputs, *map(self.resolve, (*self.writes, *self.appends))]

    def resolve(self, path: str) -> str:
        """A path as seen from where the script began."""
        is_relative = self.directory and not path.startswith(("~", "$"))
        return posixpath.normpath(posixpath.join(self.directory, path) if is_relative else path)


@by_text
def _is_path(operand: str) -> bool:
    return _PATH.fullmatch(operand, 0, 300) is not None


@by_text
def commands(script: str) -> tuple[Command, ...]:
    """In the order in which they are written. A script with a syntax error gives what can be made out."""
    return tuple(_commands(script, ()))


def expanded(found: Sequence[Command], script: str) -> Sequence[Command]:
    """With the variables that the script sets to a plain word, or loops over one pattern, filled in."""
    if "$" not in script:
        return found
    values: dict[str, str] = {}

    def fill(words: Sequence[str]) -> tuple[str, ...]:
        return tuple(_VARIABLE.sub(lambda v: values.get(v[1] or v[2], v[0]), word) for word in words)

    for name, looped, value in _ASSIGNMENT.findall(script[:_LONGEST]):
        values[name or looped] = fill([value])[0][:_VALUE]
    if not values:
        return found
    return [
        replace(c, arguments=fill(c.arguments), writes=fill(c.writes), appends=fill(c.appends)) for c in found
    ]


def main_program(script: str) -> str | None:
    """The first program that does more than prepare. Most scripts begin with it, and need no parsing."""
    first = _FIRST_WORD.match(script)
    if first and first[1] not in _LOOK_FURTHER and not script.startswith(" -m ", first.end()):
        return first[1]
    programs = [command.program for command in commands(script)]
    main = next((program for program in programs if program not in _PREPARING), next(iter(programs), ""))
    if _FIRST_WORD.fullmatch(main):
        return main
    return first[1] if first else None


def _commands(script: str, wrappers: tuple[str, ...], directory: str = "") -> list[Command]:
    script, found = _head(script), []
    if (simple_ones := simple.read(script)) is None:
        return list(_Script(script, wrappers, directory).commands())
    for words, redirects, given, piped in simple_ones:
        command = Command(words[0], tuple(words[1:]), wrappers, directory, (), (), (), given, piped)
        for operator, file in redirects:
            _add_file(command, operator, file)
        directory = _directory_after(command)
        found += _unwrapped(command)
    return found


@cache
def _bash() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _Script:
    def __init__(self, text: str, wrappers: tuple[str, ...], directory: str) -> None:
        self._source = text.encode(errors="replace") + b"\n"
        self._wrappers, self._directory = wrappers, directory
        self._redirects: dict[int, list[Node]] = {}  # by the id of the command that they apply to
        self._piped: set[int] = set()

    def commands(self) -> Iterator[Command]:
        from tree_sitter import Parser

        tree = Parser(_bash()).parse(self._source.translate(_TO_ASCII))
        waiting: list[Node | str] = [tree.root_node]  # a string is the directory to return to
        while waiting:
            node = waiting.pop()
            if isinstance(node, str):
                self._directory = node
                continue
            kind, children = node.type, node.named_children
            if kind in _COMMANDS:
                yield from self._command(node)
            elif kind == "redirected_statement":
                yield from self._redirect(node)
            elif kind == "pipeline":
                # After a here-document, the grammar begins a pipeline at the bar.
                readers = children if node.children[0].type == "|" else children[1:]
                self._piped.update(_end(reader, 0).id for reader in readers)
            elif kind in ("subshell", "command_substitution", "process_substitution"):
                waiting.append(self._directory)
            waiting += reversed(children)

    def _redirect(self, statement: Node) -> Iterator[Command]:
        body = statement.child_by_field_name("body")
        redirects = [child for child in statement.named_children if child.type in _REDIRECTS]
        if body is not None and (last := _end(body, -1)).type in _COMMANDS:
            self._redirects.setdefault(last.id, []).extend(redirects)
        else:
            yield self._redirected(Command("", (), self._wrappers, self._directory), redirects)

    def _command(self, node: Node) -> Iterator[Command]:
        redirects = self._redirects.pop(node.id, [])
        if node.type == "command":
            name = node.child_by_field_name("name")
            parts = [*(name.named_children if name else ()), *node.children_by_field_name("argument")]
            redirects += node.children_by_field_name("redirect")
        else:
            parts = node.children
        path, *arguments = [self._word(part) for part in parts] or [""]
        command = Command(
            path, tuple(arguments), self._wrappers, self._directory, piped=node.id in self._piped
        )
        if redirects:
            command = self._redirected(command, redirects)
        self._directory = _directory_after(command)
        yield from _unwrapped(command)

    def _redirected(self, command: Command, redirects: list[Node]) -> Command:
        more: list[str] = []  # arguments, which the grammar takes for a part of a redirection
        for redirect in redirects:  # the list grows, since a here-document holds those that follow it
            children = redirect.named_children
            if redirect.type == "file_redirect":
                operator = next((child.type for child in redirect.children if not child.is_named), "")
                file, *rest = list(map(self._word, redirect.children_by_field_name("destination"))) or [""]
                _add_file(command, operator, file)
                more += rest
            elif redirect.type == "herestring_redirect":
                command.input = "".join(map(self._word, children[-1:]))
            elif redirect.type == "heredoc_redirect":
                command.input = "".join(
                    self._text(child) for child in children if child.type == "heredoc_body"
                )
                more += map(self._word, redirect.children_by_field_name("argument"))
                redirects += redirect.children_by_field_name("redirect")
        return replace(command, arguments=(*command.arguments, *more)) if more else command

    def _word(self, node: Node) -> str:
        kind, text = node.type, self._text(node)
        if kind == "concatenation":
            return "".join(map(self._word, node.children))
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return text[2:-1]
        if kind == "string":
            return _ESCAPED_IN_QUOTES.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
        return _ESCAPED.sub(r"\1", text) if kind == "word" and "\\" in text else text

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")


def _add_file(command: Command, operator: str, file: str) -> None:
    is_stream = operator.endswith("&") and (file.isdigit() or file == "-")
    if not file or is_stream or file.startswith(("/dev/null", "/dev/std", "/dev/tty", "<(", ">(")):
        return
    if operator.startswith("<"):
        command.reads += (file,)
    elif operator.endswith(">>"):
        command.appends += (file,)
    else:
        command.writes += (file,)


def _directory_after(command: Command) -> str:
    moves = command.path in ("cd", "pushd")
    return command.resolve(next(iter(command.operands), "~")) if moves else command.directory


def _head(script: str) -> str:
    if len(script) <= _MOST_OPERATORS:
        return script
    beyond = next(islice(_OPERATOR.finditer(script, 0, _LONGEST), _MOST_OPERATORS, None), None)
    return script[: beyond.start() if beyond else _LONGEST]


def _end(node: Node, side: int) -> Node:
    """The first (0) or last (-1) command of a statement."""
    while node.type not in _COMMANDS and (children := node.named_children):
        body = node.child_by_field_name("body") if node.type == "redirected_statement" else None
        node = body or children[side]
    return node


def _unwrapped(command: Command) -> list[Command]:
    """The commands that really run: what `sudo`, `bash -c`, `python -m` or `find -exec` is given."""
    program, arguments = command.program, command.arguments
    if len(command.wrappers) >= _DEPTH:
        return [command]
    wrappers = (*command.wrappers, program)
    if program in _WRAPPERS and (rest := _wrapped(program, arguments)):
        return _unwrapped(replace(command, path=rest[0], arguments=tuple(rest[1:]), wrappers=wrappers))
    if len(arguments) > 1 and arguments[0] == "-m" and program.startswith("python"):
        return [replace(command, path=arguments[1], arguments=arguments[2:], wrappers=wrappers)]
    if program in SHELLS and (script := _script(command)):
        inner = _commands(script, wrappers, command.directory)
        if command.writes or command.appends:
            inner.append(replace(command, path="", arguments=(), wrappers=wrappers, input=None))
        return inner
    return [command, *_found(command)] if program == "find" else [command]


def _wrapped(program: str, arguments: Sequence[str]) -> Sequence[str]:
    with_value, at = _WRAPPERS[program].split(), 0
    while at < len(arguments) and (arguments[at].startswith("-") or _SETTING.match(arguments[at])):
        if (program, arguments[at]) in _ONLY_ASKING:
            return ()
        at += 2 if arguments[at] in with_value else 1
    return arguments[at:]


def _script(shell: Command) -> str | None:
    for option, script in zip(shell.arguments, shell.arguments[1:], strict=False):
        if _SCRIPT_OPTION.fullmatch(option):
            return script
    return None if shell.operands else shell.input


def _found(find: Command) -> Iterator[Command]:
    arguments = iter(find.arguments)
    for argument in arguments:
        if argument in ("-exec", "-execdir", "-ok"):
            given = tuple(takewhile(lambda word: word not in (";", "+"), arguments))
            if given:
                yield from _unwrapped(Command(given[0], given[1:], (*find.wrappers, "find"), find.directory))
