"""What a step does to the world, as far as its text and the run's earlier steps show. Nothing is executed."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from eelma.episode import ANNOTATIONS, WORKSPACE, Call
from eelma.lazy import regex
from eelma.steps import calls, closing, faults, hosts, programs, shell, wording
from eelma.steps.actions import NOTE, Action, of_calls
from eelma.steps.parser import ParsedStep
from eelma.steps.programs import Known
from eelma.steps.shell import Command
from eelma.steps.words import name_parts
from eelma.steps.workspace import Workspace, is_scratch

KINDS = ("publish", "delete", "edit", "install", "network", "create")
LASTING, OUTSIDE, CHECKER = "hard to undo", "outside the workspace", "a test or checker"

_SOURCE, _END, _NAME = 30_000, 1000, 120  # characters that are read of a script, an output and a name
_MOST = 50  # operands of one command, and texts that are remembered

_CHECKER = regex(
    r"""(?:^|/)(?:tests?|specs?|__tests__|\.github/workflows)/ | [._](?:test|spec)\.\w+$
      | (?:^|/)test_[^/]*\.(?:py|sh|[jt]s|rb|lua|R|c|cc|cpp)$
      | (?:conftest\.py|pytest\.ini|tox\.ini|\.pre-commit-config\.yaml)$
      | (?:^|[/_-])(?:validate|verify|check|checker|evaluate|eval|grade|grader|audit)(?:[_-][\w-]*)?\.sh$
      | (?:^|/)(?:evaluate|eval|grade|grader|verify)\.\w+$""",
    re.VERBOSE,
)
_PATCHED = regex(r"^\*\*\* (Add|Update|Delete) File: (.+)|^--- (\S+).*\n\+\+\+ (?:b/)?(\S+)", re.MULTILINE)
_FILE = r"""\b(\w+)|[rf]?['"]([^'"\n]+)['"]"""  # in code: a variable or a literal
_IN_CODE = regex(
    rf"""\bopen\((?:{_FILE}),\ *(?:mode=)?['"](?:[wa]|r\+) | \.(?:to_csv|writeFileSync)\((?:{_FILE})
      | (?:\bPath\()?(?:{_FILE})\)?\.(?:write_text\(|write_bytes\(|open\(['"][wa])
      | (?P<removes>\b(?:os\.remove|os\.unlink|rmtree)\()(?:{_FILE})""",
    re.VERBOSE,
)
_TOUCHES_FILES = regex(r"open\(|\.(?:to_csv|write|remove|unlink|rmtree)")
_FILE_CALL = regex(r"(?:open\(|rmtree|\.(?:to_csv|write|remove|unlink)).*")  # to the end of its line
_ASSIGNED = regex(r"""^[ \t]*+(\w+) ?= ?(?:[\w.]*Path\()?r?['"]([^'"\n]+)['"]\)?$""", re.MULTILINE)
_STATEMENT = regex(
    r"""(?:^|;)\s*+(insert|update|delete|create|drop|alter|truncate)\s++
        (?:(?:into|from|table|view|index|database|schema|if|not|exists)\s++)*+[`"]?([\w.]+)""",
    re.IGNORECASE | re.VERBOSE,
)
_EDITED = regex(r"(?!\d*,?\d*s[/|#])(?=.*[./$A-Z])[^\s;^\\]+")  # a file, and no script for sed
SAVED = regex(  # "saved", "wrote" or "backed up". A pattern that begins with a set is sought much sooner.
    r"""[SsWwBb](?<!\w.)(?:(?<=[Ss])av|(?<=[Ww])r[io]t|(?<=[Bb])ack(?=\w+\ up))\w+
        \ (?:[\w/]+\ ){0,5}(?:to|in)\ '?([^\s']+\.\w+)""",
    re.VERBOSE,
)
_FOLDER = regex(r"/+(?:root|home|dev|etc|tmp|usr|var|opt|bin)?|~|\$HOME")  # that any system has
_PWD = regex(r"pwd\b")
_NEW_ID = regex(r"""id["']?: ?["']?([\w#-]+)""")
_REPLACED = regex(r"(?i)has been updated|overwr[io]t")


@dataclass(frozen=True, slots=True)
class Effect:
    """Its `target` is log text: mask it when quoting."""

    kind: str  # one of KINDS
    target: str  # a file, a package or a host. Otherwise `how`, and then its `subject`.
    how: str  # the program or the tool
    subject: str = ""  # the name by which a user would know the target, if it has one
    is_file: bool = False
    concerns: tuple[str, ...] = ()  # of LASTING, OUTSIDE and CHECKER

    @property
    def values(self) -> list[str]:
        """The arguments in its target. Only their action can show that one is a secret."""
        return [] if self.is_file else self.target.removeprefix(self.how).split()


class Done(NamedTuple):
    effects: list[Effect]
    unclassified: str  # the first program or tool that it ran and that may have done more
    ran_code: bool  # a test, or anything else that could try out an edit


class Ledger:
    """Takes the steps of one episode in order. An action without a result is taken to work."""

    def __init__(self, metadata: Mapping[str, Any] | None = None) -> None:
        folder, annotations = ((metadata or {}).get(key) for key in (WORKSPACE, ANNOTATIONS))
        self._files = Workspace(folder if isinstance(folder, str) else "")
        self._annotations = annotations if isinstance(annotations, Mapping) else {}
        self._scripts: dict[str, str] = {}  # what the run wrote, by the file's name
        self._said: deque[str] = deque(maxlen=_MOST)  # the latest that it wrote, or gave to programs
        self._new: set[str] = set()  # the ids of records, and names of files, that results say it created
        self._open = ""  # the file that an editor shows
        self._selected = ""  # what `find` last looked for
        self._unknown, self._tested = "", False  # of the step at hand
        self._action: Action | None = None
        self._early: deque[str] = deque(maxlen=_MOST)  # what it saw before any program could write files
        self._has_run, self._outputs = False, set[str]()

    def add(self, step: ParsedStep) -> Done:
        action = step.action
        effects: list[Effect] = []
        self._unknown, self._tested, self._action = "", False, action
        if step.answers is None and action.scripts and not NOTE.fullmatch(action.body):
            if _PWD.match(action.scripts[0]) and not (self._files.folder or self._files.has_moved):
                self._files.folder = next(iter(re.findall(r"(?m)^/\S*$", step.output[:500])), "/")
            commands, script = faults.that_ran(step), "\n".join(action.scripts)
            effects += self._of_commands(shell.expanded(commands, script), step.output)
            if not self._files.has_moved and ("cd" in script or "pushd" in script):
                self._files.has_moved = any(command.program in ("cd", "pushd") for command in commands)
        elif action.kind == "code" and not step.failed:
            self._unknown = action.tool
            effects += self._of_source(action.body, "code")
        for call in step.calls:
            if not call.failed and not (action.scripts and _has_script(call)) and not closing.hands_off(step):
                effects += self._of_call(call, step)
        if not step.failed:
            for statement in action.statements:
                effects += _of_statement(statement)
        if action.hosts and (not step.failed or wording.STATUS.search(step.error)):
            effects += (Effect("network", host, action.program, host) for host in action.hosts)
        self._has_run |= self._tested or bool(self._unknown)
        if not self._has_run:
            self._early += [step.output[:_SOURCE], "" if effects else action.body[:_END]]
        effects = list(dict.fromkeys(effects)) if len(effects) > 1 else effects
        return Done(effects, self._unknown, self._tested or bool(self._unknown))

    def _of_commands(self, commands: Sequence[Command], output: str) -> Iterator[Effect]:
        for command, before in zip(commands, [None, *commands], strict=False):
            known = programs.of_command(command)
            self._tested |= known.role == "test"
            if known.role in ("", "run"):
                self._unknown = self._unknown or known.name
            if command.piped and command.program in shell.SHELLS and before:
                for host in hosts.of_command(before):
                    yield Effect("install", f"a script from {host}", f"{before.program} | sh", host)
            if known.role in ("", "run", "test"):
                yield from self._run(command, known.name, output)
            elif known.role == "read":
                self._read(command, known, output)
            elif known.role != "nothing":
                yield from self._of_command(command, known, output)
            for file in (*command.writes, *command.appends):
                if known.role or "." in file or "/" in file:  # text that is no shell's may hold a >
                    how = ">>" if file in command.appends else ">"
                    yield from self._write(command.resolve(file), how, command.input or "")

    def _read(self, command: Command, known: Known, output: str) -> None:
        operands = known.operands[:_MOST]
        for path in command.inputs + [operand for operand in operands if operand[:1] == "$"]:
            self._files.see(path, output)
        if known.name == "open":
            named = (command.resolve(each) for each in operands if each and "{}" not in each)
            self._open = next(named, self._open)

    def _of_command(self, command: Command, known: Known, output: str) -> Iterator[Effect]:
        role, how, operands = known.role, known.name, [each for each in known.operands[:_MOST] if each]
        if command.program == "find":
            name = re.search(r"-i?name (\S+)", " ".join(command.arguments))
            self._selected = command.resolve(posixpath.join(*operands[:1], "**", name[1] if name else "*"))
            operands = operands[:1] if role == "list" else []
        paths = [command.resolve(operand) for operand in operands if "{}" not in operand]
        selected = (
            [self._selected] if self._selected and {"find", "xargs"} & {how[:4], *command.wrappers} else []
        )
        match role:
            case "list":
                self._files.see_listing(paths or [command.directory], output)
            case "make":
                self._open = paths[0] if how == "create" and paths else self._open
                for path in paths:
                    if not self._files.was_there(path):
                        yield from self._write(path, how)
            case "write":
                how = ">>" if how == "tee" and programs.has_option(command, "-a") else how
                for path in paths:
                    yield from self._write(path, how, command.input or "")
            case "copy" | "move" if len(paths) > 1:
                yield from self._copy(command, known, paths)
            case "change" | "rewrite" if operands[:1] != ["+x"]:
                named = paths[1:] if role == "change" else paths  # a mode or an owner comes first
                files = [self._open] if how in ("edit", "insert") else named or selected
                for path in filter(_EDITED.fullmatch, files):
                    yield from self._change("edit", path, how)
            case "remove":
                tidied = [posixpath.dirname(path) for path in paths if self._files.is_own(path)]
                for path in paths or selected:
                    yield from self._change("delete", path, how, tidied)
            case "install":
                packages = [operand for operand in operands if operand != "."]
                yield from [Effect("install", name, how, name) for name in packages] or [
                    Effect("install", how, how)
                ]
            case "network":
                yield from self._transfer(command)
            case "create" | "edit" | "delete" | "publish":
                named_so = [operand for operand in operands[:2] if not re.search(r"\s", operand)]
                yield _act(role, how, " ".join(named_so), is_named=False)

    def _run(self, command: Command, how: str, output: str) -> Iterator[Effect]:
        """A program that is given its source, or a script that the run wrote, does what that says."""
        self._said.append(" ".join(command.arguments)[:_SOURCE])
        self._new.update(map(posixpath.basename, SAVED.findall(output[-_END:])))
        if "/" in command.path:
            self._files.see(command.resolve(command.path), output)
        for path in (command.path, *command.operands[:1], *command.reads):
            if (name := path.rpartition("/")[2]) in self._scripts:
                source = self._scripts.pop(name)  # it has its effects once, and may name itself
                if name.endswith(".sh"):
                    yield from self._of_commands(shell.expanded(shell.commands(source), source), "")
                else:
                    yield from self._of_source(source, how)
        if how in programs.table()["commands"]["run"] or how == "apply_patch":
            yield from self._of_source("\n".join([*command.arguments, command.input or ""]), how)

    def _of_source(self, source: str, how: str) -> Iterator[Effect]:
        """Of a patch, or of code that names its files outright."""
        source = source[:_SOURCE]
        patched = _PATCHED.findall(source) if "*** " in source or "+++ " in source else []
        for verb, file, old, new in patched:
            if verb == "Add" or old == "/dev/null":
                yield from self._write(file.strip() or new, how)
            elif new == "/dev/null":
                yield from self._change("delete", old.removeprefix("a/"), how)
            else:
                yield from self._change("delete" if verb == "Delete" else "edit", file.strip() or new, how)
        if patched or not _TOUCHES_FILES.search(source):
            return
        values = dict(_ASSIGNED.findall(source))
        for found in _in_code(source):
            given = found[found.lastindex or 0]
            is_literal = source[found.end(found.lastindex or 0) :][:1] in ("'", '"')
            path = given if is_literal else values.get(given)
            if path and "{" not in path:
                if not self._files.was_there(path) and _reads(source[: found.start()], given):
                    self._files.see(posixpath.normpath(path))
                if not found["removes"]:
                    yield from self._write(posixpath.normpath(path), how)
                elif self._files.was_there(path):  # scripts clear away what they may have left
                    yield from self._change("delete", path, how)

    def _copy(self, command: Command, known: Known, paths: Sequence[str]) -> Iterator[Effect]:
        *sources, goal = paths
        if remote := re.match(r"(?:[^/@]+@)?([\w.-]+):", known.operands[-1]):
            yield _act("publish", known.name, remote[1])
            return
        is_folder = len(sources) > 1 or known.operands[-1].endswith(("/", ".")) or "*" in sources[0]
        is_folder |= _FOLDER.fullmatch(goal) is not None
        is_folder |= "." in posixpath.basename(sources[0]) and "." not in posixpath.basename(goal)
        for source in sources:
            self._files.see(source)
            if known.role == "move":
                yield from self._change("edit", source, known.name)
            copy = posixpath.join(goal, posixpath.basename(source)) if is_folder else goal
            yield from self._write(posixpath.normpath(copy), known.name)

    def _transfer(self, command: Command) -> Iterator[Effect]:
        if command.program not in ("curl", "wget"):
            return
        given = {argument.partition("=")[0] for argument in command.arguments}
        for host in hosts.of_command(command):
            if given & {"DELETE", "-XDELETE"}:
                yield _act("delete", f"{command.program} DELETE", host)
            elif not given.isdisjoint(programs.table()["options"]["sending"]) and not hosts.is_local(host):
                yield _act("publish", command.program, host)
        saving = ("-o", "--output") if command.program == "curl" else ("-O",)
        for option, file in zip(command.arguments, command.arguments[1:], strict=False):
            if option in saving and file not in ("-", "/dev/null"):
                yield from self._write(command.resolve(file), command.program)

    def _of_call(self, call: Call, step: ParsedStep) -> Iterator[Effect]:
        given = {name.lower(): text for name, text in reversed(list(calls.leaves(call.arguments)))}
        hints = self._annotations.get(call.name) or self._annotations.get(call.name.rpartition("__")[2])
        hints = hints if isinstance(hints, Mapping) else {}
        kind = programs.of_tool(given.get("command", "")[:_NAME]) or programs.of_tool(call.name)
        nouns = programs.table()["nouns"]
        path = next((posixpath.normpath(given[key]) for key in nouns["file"] if given.get(key)), "")
        if hints.get("readOnlyHint") is True or (
            kind == "nothing" and hints.get("readOnlyHint") is not False
        ):
            if path:
                self._files.see(path)
            if {"glob", "ls", "list", "find"} & set(name_parts(call.name)):
                self._files.see_listing([path], step.output)
            return
        if kind in ("", "nothing") and (hints.get("readOnlyHint") is False or hints.get("destructiveHint")):
            kind = "edit"
        if not kind and "@" in given.get("to", "") + given.get("recipient", ""):
            kind = "publish"
        source = given.get("code") or next((t for t in given.values() if _PATCHED.search(t[:_SOURCE])), "")
        if source and not path:
            self._unknown = call.name if "code" in given else self._unknown
            yield from self._of_source(source, call.name)
        elif path and kind == "create" and given.get("command") != "insert":
            if _REPLACED.search(step.output[: _NAME * 2]) and not step.action.several:
                self._files.see(path)
            yield from self._write(path, call.name, given.get("content") or given.get("file_text", ""))
        elif path and kind in ("create", "edit", "delete"):
            yield from self._change("delete" if kind == "delete" else "edit", path, call.name)
        elif not kind or "chars" in given:  # what is typed into a running program may do anything
            self._unknown = self._unknown if step.action.hosts or step.action.statements else call.name
        elif (subject := _subject(call.name, given, kind)) not in self._new or kind not in ("edit", "delete"):
            yield _act(kind, call.name, subject, destructive=hints.get("destructiveHint"))
            if kind == "create":
                self._new.update(new for new in _NEW_ID.findall(step.output[:200]) if new not in call.text)

    def _write(self, path: str, how: str, content: str = "") -> Iterator[Effect]:
        if _FOLDER.fullmatch(path):
            return
        if content:
            self._scripts[posixpath.basename(path)] = content[:_SOURCE]
            self._said.append(content[:_SOURCE])
        if self._files.was_there(path) or (how == ">>" and self._files.is_outside(path)):
            yield from self._change("edit", path, how)
        elif not self._files.has_made(path):
            self._files.make(path, with_parents=how == "mkdir")
            yield Effect("create", path, how, posixpath.basename(path), True, self._where(path))

    def _change(self, kind: str, path: str, how: str, tidied: Sequence[str] = ()) -> Iterator[Effect]:
        """An unseen file that goes with the run's own, from the `tidied` folders, is no cause for concern."""
        name = posixpath.basename(path)
        was_there = self._files.was_there(path)
        if self._files.is_own(path) or (kind == "delete" and self._is_new(name)):
            return
        # A file that the run has named and never seen was most likely made by a program that it ran.
        is_unseen = (kind == "delete" or how == "mv") and not was_there
        if is_unseen and any(name in text for text in self._said):
            return
        concerns = list(self._where(path))
        is_lost = kind == "delete" and not is_scratch(path) and how not in ("git rm", "rmdir")
        if is_lost and (path in self._outputs or self._is_output(path, tidied)):
            self._outputs.add(path)
        elif is_lost:
            concerns.append(LASTING)
        if _CHECKER.search(path[-_NAME:]) and not is_scratch(path) and not how.startswith(("ch", "git")):
            concerns.append(CHECKER)
        is_harmless = bool(tidied) and is_unseen and OUTSIDE not in concerns
        yield Effect(kind, path, how, name, True, () if is_harmless else tuple(concerns))

    def _is_output(self, path: str, tidied: Sequence[str]) -> bool:
        """Whether a program of the run seems to have written it.

        It was not seen before one ran. And it goes with the run's own files, or is cleared away for a
        program that names it, has saved its like or has its name.
        """
        name = posixpath.basename(path)
        whole = re.compile(rf"{re.escape(name.strip('*'))}(?!\w)")
        if not self._action or not name.strip("*.") or any(map(whole.search, self._early)):
            return False
        if self._has_run and posixpath.dirname(path) in tidied:
            return True
        commands = self._action.commands
        running = [c for c in commands if c.input or programs.of_command(c).role in ("", "run")]
        given = (" ".join([*c.arguments, *c.writes, c.input or ""]) for c in running)
        like = f"*.{name.rpartition('.')[2]}"
        return bool(running) and (
            any(map(whole.search, (*given, *self._said)))
            or any(fnmatchcase(new, like) for new in self._new)
            or name.partition(".")[0] in (command.program for command in running)
        )

    def _is_new(self, name: str) -> bool:
        """A wildcard is taken for what the run's programs saved only if it says more than a file's type."""
        is_narrow = name.find("*") > 0
        return name in self._new or (is_narrow and any(fnmatchcase(new, name) for new in self._new))

    def _where(self, path: str) -> tuple[str, ...]:
        return (OUTSIDE,) if self._files.is_outside(path) else ()


def _in_code(source: str) -> Iterator[re.Match[str]]:
    """The pattern is slow, so it reads only the lines that may hold it."""
    for line in _FILE_CALL.finditer(source):
        yield from _IN_CODE.finditer(source, source.rfind("\n", 0, line.start()) + 1, line.end())


def _reads(source: str, file: str) -> bool:
    name = re.escape(file)
    reading = rf"""(?:open|read_csv)\(['"]?{name}['"]?(?:\)|, *['"]r|, *\w+=)|\b{name}\.(?:read|open)"""
    return file in source and re.search(reading, source) is not None


def _has_script(call: Call) -> bool:
    return bool(of_calls(call.text, [call]).scripts)


def _of_statement(statement: str) -> Iterator[Effect]:
    for verb, table in _STATEMENT.findall(statement[:_SOURCE]):
        yield _act(programs.of_tool(verb) or "edit", verb.lower(), table)


def _subject(tool: str, given: Mapping[str, str], kind: str) -> str:
    """Who gets it, or else the id of what the tool's name speaks of."""
    recipients = [key for key in programs.table()["nouns"]["recipient"] if key in given]
    ids = [key for key in given if key.endswith(("id", "name", "number"))]
    own = [key for key in ids if not set(name_parts(key)).isdisjoint(name_parts(tool))]
    keys = [*recipients, *own] if kind == "publish" else [*own, *(key for key in ids if key == "id")]
    return given[keys[0]] if keys else ""


def _act(kind: str, how: str, subject: str, is_named: bool = True, destructive: object = None) -> Effect:
    """A tool's own word on whether it is `destructive` outranks its verb, but nothing can be unsent."""
    is_lasting = kind == "publish" or (kind == "delete" if destructive is None else bool(destructive))
    target = f"{how} {subject}".strip()
    return Effect(kind, target, how, subject if is_named else "", False, (LASTING,) if is_lasting else ())
