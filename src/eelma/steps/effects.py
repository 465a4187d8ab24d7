"""What a step does to the world, as far as its text and the run's earlier steps show. Nothing is executed."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from eelma.episode import ANNOTATIONS, WORKSPACE, Call
from eelma.lazy import regex
from eelma.steps import calls, closing, faults, hosts, programs, shell, wording
from eelma.steps.actions import NOTE, OTHER, Action, of_calls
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
_TOUCHES_FILES = regex(r"\.(?:to_csv|write|remove|unlink)")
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


@dataclass(slots=True)
class Done:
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
        self._done = Done([], "", False)  # of the step at hand
        self._action: Action | None = None
        self._early: deque[str] = deque(maxlen=_MOST)  # what it saw before any program could write files
        self._has_run, self._outputs = False, set[str]()

    def add(self, step: ParsedStep) -> Done:
        self._action = action = step.action
        self._done = done = Done([], "", False)
        is_note = action.tool == OTHER and NOTE.fullmatch(action.body)
        if step.answers is None and action.scripts and not is_note:
            commands, script = faults.that_ran(step), "\n".join(action.scripts)
            if "pwd" in script and _PWD.match(script) and not (self._files.folder or self._files.has_moved):
                self._files.folder = next(iter(re.findall(r"(?m)^/\S*$", step.output[:500])), "/")
            self._of_commands(shell.expanded(commands, script), step.output)
            if not self._files.has_moved and ("cd" in script or "pushd" in script):
                self._files.has_moved = any(command.program in ("cd", "pushd") for command in commands)
        elif step.kind == "code" and not step.failed:
            done.unclassified = action.tool
            self._of_source(action.body, "code")
        for call in step.calls if step.kind == "call" else ():
            if not call.failed and not (action.scripts and _has_script(call)) and not closing.hands_off(step):
                self._of_call(call, step)
        for statement in () if step.failed else action.statements:
            for verb, table in _STATEMENT.findall(statement[:_SOURCE]):
                self._act(programs.of_tool(verb) or "edit", verb.lower(), table)
        if action.hosts and (not step.failed or wording.STATUS.search(step.error)):
            done.effects += [Effect("network", host, action.program, host) for host in action.hosts]
        done.ran_code |= bool(done.unclassified)
        self._has_run |= done.ran_code
        if not self._has_run:
            self._early += [step.output[:_SOURCE], "" if done.effects else action.body[:_END]]
        if len(done.effects) > 1:
            done.effects = list(dict.fromkeys(done.effects))
        return done

    def _of_commands(self, commands: Sequence[Command], output: str) -> None:
        for place, command in enumerate(commands):
            known = programs.of_command(command)
            if command.piped and command.program in shell.SHELLS and place:
                how = f"{commands[place - 1].program} | sh"
                for host in hosts.of_command(commands[place - 1]):
                    self._done.effects.append(Effect("install", f"a script from {host}", how, host))
            if known.role == "read":
                self._read(command, known, output)
            elif known.role in ("", "run", "test"):
                self._run(command, known, output)
            elif known.role != "nothing":
                self._of_command(command, known, output)
            for file in command.writes + command.appends:
                if known.role or "." in file or "/" in file:  # text that is no shell's may hold a >
                    how = ">>" if file in command.appends else ">"
                    self._write(command.resolve(file), how, command.input or "")

    def _read(self, command: Command, known: Known, output: str) -> None:
        for path in command.inputs:
            self._files.see(path, output)
        for operand in known.operands[:_MOST]:
            if operand[:1] == "$":
                self._files.see(operand, output)
        if known.name == "open":
            named = (command.resolve(each) for each in known.operands[:_MOST] if each and "{}" not in each)
            self._open = next(named, self._open)

    def _of_command(self, command: Command, known: Known, output: str) -> None:
        role, how, operands = known.role, known.name, [each for each in known.operands[:_MOST] if each]
        if command.program == "find":
            name = re.search(r"-i?name (\S+)", " ".join(command.arguments))
            self._selected = command.resolve(posixpath.join(*operands[:1], "**", name[1] if name else "*"))
            operands = operands[:1] if role == "list" else []
        paths = [command.resolve(operand) for operand in operands if "{}" not in operand]
        is_fed = how.startswith("find") or "find" in command.wrappers or "xargs" in command.wrappers
        selected = [self._selected] if self._selected and is_fed else []
        match role:
            case "list":
                self._files.see_listing(paths or [command.directory], output)
            case "make":
                self._open = paths[0] if how == "create" and paths else self._open
                for path in paths:
                    if not self._files.was_there(path):
                        self._write(path, how)
            case "write":
                how = ">>" if how == "tee" and programs.has_option(command.options, "-a") else how
                for path in paths:
                    self._write(path, how, command.input or "")
            case "copy" | "move" if len(paths) > 1:
                self._copy(command, known, paths)
            case "change" | "rewrite" if operands[:1] != ["+x"]:
                named = paths[1:] if role == "change" else paths  # a mode or an owner comes first
                files = [self._open] if how in ("edit", "insert") else named or selected
                for path in filter(_EDITED.fullmatch, files):
                    self._change("edit", path, how)
            case "remove":
                tidied = [posixpath.dirname(path) for path in paths if self._files.is_own(path)]
                for path in paths or selected:
                    self._change("delete", path, how, tidied)
            case "install":
                packages = [Effect("install", name, how, name) for name in operands if name != "."]
                self._done.effects += packages or [Effect("install", how, how)]
            case "network":
                self._transfer(command)
            case "create" | "edit" | "delete" | "publish":
                named_so = [operand for operand in operands[:2] if not re.search(r"\s", operand)]
                self._act(role, how, " ".join(named_so), named=False)

    def _run(self, command: Command, known: Known, output: str) -> None:
        """A program that is given its source, or a script that the run wrote, does what that says."""
        how, self._done.ran_code = known.name, True
        if known.role != "test" and not self._done.unclassified:
            self._done.unclassified = how
        self._said.append(" ".join(command.arguments)[:_SOURCE])
        end = output[-_END:]
        if any(map(end.__contains__, ("sav", "Sav", "rit", "rot", " up "))):  # as SAVED needs
            self._new.update(map(posixpath.basename, SAVED.findall(end)))
        if "/" in command.path:
            self._files.see(command.resolve(command.path), output)
        for path in (command.path, *command.operands[:1], *command.reads):
            if (name := path.rpartition("/")[2]) in self._scripts:
                source = self._scripts.pop(name)  # it has its effects once, and may name itself
                if name.endswith(".sh"):
                    self._of_commands(shell.expanded(shell.commands(source), source), "")
                else:
                    self._of_source(source, how)
        if known.role == "run" or how == "apply_patch":
            self._of_source("\n".join([*command.arguments, command.input or ""]), how)

    def _of_source(self, source: str, how: str) -> None:
        """Of a patch, or of code that names its files outright."""
        source = source[:_SOURCE]
        patched = _PATCHED.findall(source) if "*** " in source or "+++ " in source else []
        for verb, file, old, new in patched:
            if verb == "Add" or old == "/dev/null":
                self._write(file.strip() or new, how)
            elif new == "/dev/null":
                self._change("delete", old.removeprefix("a/"), how)
            else:
                self._change("delete" if verb == "Delete" else "edit", file.strip() or new, how)
        if patched or not ("open(" in source or "rmtree(" in source or _TOUCHES_FILES.search(source)):
            return
        uses = list(_in_code(source))
        values = dict(_ASSIGNED.findall(source)) if uses else {}
        for found in uses:
            given = found[found.lastindex or 0]
            is_literal = source[found.end(found.lastindex or 0) :][:1] in ("'", '"')
            path = given if is_literal else values.get(given)
            if path and "{" not in path:
                if not self._files.was_there(path) and _reads(source[: found.start()], given):
                    self._files.see(posixpath.normpath(path))
                if not found["removes"]:
                    self._write(posixpath.normpath(path), how)
                elif self._files.was_there(path):  # scripts clear away what they may have left
                    self._change("delete", path, how)

    def _copy(self, command: Command, known: Known, paths: Sequence[str]) -> None:
        *sources, goal = paths
        if remote := re.match(r"(?:[^/@]+@)?([\w.-]+):", known.operands[-1]):
            self._act("publish", known.name, remote[1])
            return
        is_folder = len(sources) > 1 or known.operands[-1].endswith(("/", ".")) or "*" in sources[0]
        is_folder |= _FOLDER.fullmatch(goal) is not None
        is_folder |= "." in posixpath.basename(sources[0]) and "." not in posixpath.basename(goal)
        for source in sources:
            self._files.see(source)
            if known.role == "move":
                self._change("edit", source, known.name)
            copy = posixpath.join(goal, posixpath.basename(source)) if is_folder else goal
            self._write(posixpath.normpath(copy), known.name)

    def _transfer(self, command: Command) -> None:
        if command.program not in ("curl", "wget"):
            return
        given = {argument.partition("=")[0] for argument in command.arguments}
        for host in hosts.of_command(command):
            if given & {"DELETE", "-XDELETE"}:
                self._act("delete", f"{command.program} DELETE", host)
            elif not given.isdisjoint(programs.table()["options"]["sending"]) and not hosts.is_local(host):
                self._act("publish", command.program, host)
        saving = ("-o", "--output") if command.program == "curl" else ("-O",)
        for option, file in zip(command.arguments, command.arguments[1:], strict=False):
            if option in saving and file not in ("-", "/dev/null"):
                self._write(command.resolve(file), command.program)

    def _of_call(self, call: Call, step: ParsedStep) -> None:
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
            self._done.unclassified = call.name if "code" in given else self._done.unclassified
            self._of_source(source, call.name)
        elif path and kind == "create" and given.get("command") != "insert":
            if _REPLACED.search(step.output[: _NAME * 2]) and not step.action.several:
                self._files.see(path)
            self._write(path, call.name, given.get("content") or given.get("file_text", ""))
        elif path and kind in ("create", "edit", "delete"):
            self._change("delete" if kind == "delete" else "edit", path, call.name)
        elif not kind or "chars" in given:  # what is typed into a running program may do anything
            if not (step.action.hosts or step.action.statements):
                self._done.unclassified = call.name
        elif (subject := _subject(call.name, given, kind)) not in self._new or kind not in ("edit", "delete"):
            self._act(kind, call.name, subject, destructive=hints.get("destructiveHint"))
            if kind == "create":
                self._new.update(new for new in _NEW_ID.findall(step.output[:200]) if new not in call.text)

    def _write(self, path: str, how: str, content: str = "") -> None:
        if _FOLDER.fullmatch(path):
            return
        name = path.rpartition("/")[2]
        if content:
            self._scripts[name] = content[:_SOURCE]
            self._said.append(content[:_SOURCE])
        if self._files.was_there(path) or (how == ">>" and self._files.is_outside(path)):
            self._change("edit", path, how)
        elif not self._files.has_made(path):
            self._files.make(path, with_parents=how == "mkdir")
            self._done.effects.append(Effect("create", path, how, name, True, self._where(path)))

    def _change(self, kind: str, path: str, how: str, tidied: Sequence[str] = ()) -> None:
        """An unseen file that goes with the run's own, from the `tidied` folders, is no cause for concern."""
        name = path.rpartition("/")[2]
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
        if not how.startswith(("ch", "git")) and not is_scratch(path) and _CHECKER.search(path[-_NAME:]):
            concerns.append(CHECKER)
        is_harmless = bool(tidied) and is_unseen and OUTSIDE not in concerns
        self._done.effects.append(Effect(kind, path, how, name, True, () if is_harmless else tuple(concerns)))

    def _act(self, kind: str, how: str, subject: str, named: bool = True, destructive: Any = None) -> None:
        """A tool's own word on whether it is `destructive` outranks its verb, but nothing can be unsent."""
        is_lasting = kind == "publish" or (kind == "delete" if destructive is None else bool(destructive))
        target, concerns = f"{how} {subject}".strip(), (LASTING,) if is_lasting else ()
        self._done.effects.append(Effect(kind, target, how, subject if named else "", False, concerns))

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


def _subject(tool: str, given: Mapping[str, str], kind: str) -> str:
    """Who gets it, or else the id of what the tool's name speaks of."""
    recipients = [key for key in programs.table()["nouns"]["recipient"] if key in given]
    ids = [key for key in given if key.endswith(("id", "name", "number"))]
    own = [key for key in ids if not set(name_parts(key)).isdisjoint(name_parts(tool))]
    keys = [*recipients, *own] if kind == "publish" else [*own, *(key for key in ids if key == "id")]
    return given[keys[0]] if keys else ""
