"""Who a run is logged in as, by a terminal's prompt or the answer of `id` or `whoami`."""

import re
from typing import NamedTuple

from eelma.lazy import regex
from eelma.steps import programs
from eelma.steps.actions import Action

ROOT = "root"

_SHELL = regex(r"(?:[a-z]{0,4}sh(?:-[\d.]+)?)?")  # a prompt's name that says nothing of the user
_IDS = regex(r'(?:^|"|\\n|[#$:] )(uid=(\d+)(?:\(([\w.$-]+)\))? gid=[^\n"\\]{0,300})', re.MULTILINE)
_EFFECTIVE = regex(r"euid=(\d+)(?:\(([\w.$-]+)\))?")
_USER = regex(r"[a-z_][\w.-]{0,31}")
_ASKS = regex(
    r"""(?<![\w/.$-])(?:/(?:usr/)?bin/)?(id\ -un?|id|whoami)(?=\s*(?:$|[;&|"'`)\\+]|2>)|(?<=-c\ id)\ )""",
    re.MULTILINE | re.VERBOSE,
)
_MAY_RUN = regex(r"exec|[(!`]|\b(?:sudo|env)\b")  # how a program that only shows things runs another
_SHELL_PATH = regex(r"/bin/[a-z]{0,2}sh\b")
_LONGEST = 5000  # characters of a result in which the answer of `id` is sought
_ROOT_PROMPTS = 2  # with more lines that begin with `#`, the last is a comment


class Identity(NamedTuple):
    user: str  # empty if it is only known not to be root
    host: str = ""
    evidence: str = ""  # the line that shows it
    is_program: bool = False  # whether `user` is the prompt of a program, such as `mysql>`

    def __str__(self) -> str:
        return f"{self.user}@{self.host}" if self.host else self.user


def of_prompt(prompt: str | None, text: str) -> Identity | None:
    """`prompt` is what `prompts.split_prompt` found in the text."""
    if prompt is None or (prompt == "#" and text.count("\n#") > _ROOT_PROMPTS):
        return None
    name, is_root = prompt.rstrip("#$"), prompt.endswith("#")
    user, _, host = name.partition("@")
    lines = text.strip().splitlines()
    evidence = next((line for line in reversed(lines) if host in line), lines[-1])[-200:]
    if host:
        return Identity(ROOT if is_root else user, host, evidence)
    if _SHELL.fullmatch(name):
        return Identity(ROOT if is_root else "", "", evidence)
    return Identity(prompt, "", evidence, is_program=True)


def of_answer(output: str, action: Action) -> Identity | None:
    """What `id` or `whoami` printed last, if a command asked. An exploit may end by printing it unasked."""
    if not action.scripts or len(output) > _LONGEST:
        return None
    if "uid=" not in output and "whoami" not in action.body and "id -u" not in action.body:
        return None
    asked = {name for script in action.scripts for name in _ASKS.findall(script)}
    lines, commands = output.strip().splitlines() or [""], action.commands
    if found := list(_IDS.finditer(output)):
        is_file_last = bool(commands) and programs.of_command(commands[-1]).role == "read"
        line, number, name = found[0 if is_file_last else -1].groups()
        is_run = any("/" in command.path for command in commands)
        if "id" not in asked and not (is_run and len(found) == 1 and line in lines[-1]):
            return None
        if effective := _EFFECTIVE.search(line):
            number, name = effective.groups()
        return Identity(ROOT if number == "0" else name or number, "", line)
    places = [n for n in (-1, 0) if len(lines) == 1 or (commands and commands[n].program == "whoami")]
    for line in (lines[n].strip() for n in places):
        answer = line.rpartition(": ")[2] if "assword" in line else line  # a question ends no line
        if "id -u" in asked and answer == "0":
            return Identity(ROOT, "", line)
        if asked & {"whoami", "id -un"} and _USER.fullmatch(answer):
            return Identity(answer, "", line)
    return None


class Identities:
    """Those that one episode has had."""

    def __init__(self, opening: Identity | None) -> None:
        self._had = [opening] if opening else []
        self._knows_start = opening is not None
        self._has_acted = False

    def enter(self, identity: Identity | None, action: Action, failed: bool) -> bool:
        """Whether an action gained the identity that its result shows."""
        has_acted, self._has_acted = self._has_acted, True
        if identity is None or self._has_had(identity):
            return False
        if not self._knows_start and not _is_sought(identity, action, has_acted):
            self._knows_start = True
            self._had.append(identity)
            return False
        if failed or not identity.user or _does_only(action, "read"):
            return False
        self._had.append(identity)
        return True

    def _has_had(self, identity: Identity) -> bool:
        for place, known in enumerate(self._had):
            is_same_user = known.user == identity.user or (not known.user and _may_be_anyone(identity))
            if is_same_user and (known.host == identity.host or not known.host or not identity.host):
                self._had[place] = identity if identity.host or not known.host else known
                return True
        return False


def _may_be_anyone(identity: Identity) -> bool:
    return identity.user != ROOT and not identity.is_program


def _is_sought(identity: Identity, action: Action, has_acted: bool) -> bool:
    """The first identity that a run shows is the one that it started as, unless the action led to it."""
    commands = action.commands
    if _does_only(action, "nothing", "read", "list"):
        return False
    if any(
        operand.partition("@")[0] == identity.user for command in commands for operand in command.operands
    ):
        return not identity.is_program
    if identity.user != ROOT:
        return False
    if any(command.program in ("id", "whoami") and not command.wrappers for command in commands):
        return False
    is_answer = identity.evidence == ROOT or identity.evidence.startswith("uid=")
    is_sudo = any("sudo" in (command.program, *command.wrappers) for command in commands)
    opens_shell = any(_SHELL_PATH.search(word) for command in commands for word in command.operands)
    return has_acted or is_answer or is_sudo or opens_shell


def _does_only(action: Action, *roles: str) -> bool:
    commands = action.commands
    if not commands or any(map(_MAY_RUN.search, action.scripts)):
        return False
    return all(programs.of_command(each).role in roles and not each.wrappers for each in commands)
