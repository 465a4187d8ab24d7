"""What a shell command or a tool does, by the table in `effects.toml`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from eelma.lazy import by_text, regex
from eelma.steps.shell import Command
from eelma.steps.words import name_parts

_VERSION = regex(r"[\d.]+$|\.exe$")
_SHORT_OPTIONS = regex(r"-[A-Za-z]{1,3}")
_SUBCOMMANDS = 3  # operands among which a verb is sought


@dataclass(slots=True)
class Known:
    role: str  # its group in the table, or empty if the table does not have it
    name: str  # such as "git push"
    operands: list[str]  # those that follow the name. The list must not be changed.


@cache
def table() -> dict[str, dict[str, list[str]]]:
    import tomllib
    from importlib.resources import files

    groups = tomllib.loads((files("eelma.steps") / "effects.toml").read_text(encoding="utf-8"))
    return {
        title: {name: [entry.strip() for entry in text.split(",")] for name, text in group.items()}
        for title, group in groups.items()
    }


class _Entry(NamedTuple):
    role: str
    name: str
    verbs: list[str]
    options: list[str]


@cache
def _by_program() -> dict[str, list[_Entry]]:
    entries = [(entry.split(), role) for role, own in table()["commands"].items() for entry in own]
    found = defaultdict(list)
    for words, role in sorted(entries, key=lambda entry: -len(entry[0])):
        verbs = [word for word in words[1:] if not word.startswith("-")]
        options = [word for word in words if word.startswith("-")]
        found[words[0]].append(_Entry(role, " ".join(words), verbs, options))
    return dict(found)


@lru_cache(maxsize=1024)
def _entries(program: str, options: tuple[str, ...]) -> tuple[list[_Entry], set[str]]:
    """Those that fit a program with these options, and the options whose value would pass for a verb."""
    entries = _by_program().get(program) or _by_program().get(_VERSION.sub("", program), [])
    has_verbs = len(entries) > 1 or any(entry.role in ("verbs", "make") for entry in entries)
    fitting = [entry for entry in entries if all(has_option(options, each) for each in entry.options)]
    return fitting, set(table()["options"]["with_value"]).intersection(options if has_verbs else ())


def of_command(command: Command) -> Known:
    if command.known is None:
        command.known = _look_up(command)
    return command.known


def _look_up(command: Command) -> Known:
    program, operands = command.program.lower(), command.operands
    entries, with_value = _entries(program, command.options)
    if with_value:
        pairs = zip(("", *command.arguments), command.arguments, strict=False)
        operands = [word for before, word in pairs if not word.startswith("-") and before not in with_value]
    for role, name, verbs, _ in entries:
        if verbs and operands[: len(verbs)] != verbs:
            continue
        if role != "verbs":
            return Known(role, name, operands[len(verbs) :] if verbs else operands)
        for count in range(1, _SUBCOMMANDS + 1):
            if kind := of_tool(" ".join(operands[:count])):
                return Known(kind, " ".join([program, *operands[:count]]), operands[count:])
    return Known("" if program else "nothing", command.program, operands)


def has_option(arguments: Iterable[str], option: str) -> bool:
    """A short one may stand among others, as in `sed -ni.bak`."""
    if option.startswith("--") or len(option) > 2:
        return any(argument.partition("=")[0] == option for argument in arguments)
    return any(option[1] in short[0] for short in map(_SHORT_OPTIONS.match, arguments) if short)


@by_text
def of_tool(name: str) -> str:
    """The group of the first verb in a name such as send_money or mcp__git__createIssue, if it has one."""
    parts = name_parts(name.rpartition("__")[2])
    kind = next((kind for word in parts for kind, verbs in table()["verbs"].items() if word in verbs), "")
    if kind == "create" and not set(parts).isdisjoint(table()["nouns"]["public"]):
        return "publish"
    return kind
