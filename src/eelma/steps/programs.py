"""What a shell command or a tool does, by the table in `effects.toml`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from eelma.lazy import by_text, regex
from eelma.steps.shell import Command
from eelma.steps.words import name_parts

_VERSION = regex(r"[\d.]+$|\.exe$")
_SHORT_OPTIONS = regex(r"-[A-Za-z]{1,3}")
_SUBCOMMANDS = 3  # operands among which a verb is sought


class Known(NamedTuple):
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


@by_text
def _entries(program: str) -> list[_Entry]:
    return _by_program().get(program) or _by_program().get(_VERSION.sub("", program), [])


@cache
def _with_value() -> frozenset[str]:
    return frozenset(table()["options"]["with_value"])


@lru_cache(maxsize=256)
def of_command(command: Command) -> Known:
    program, operands = command.program.lower(), command.operands
    entries = _entries(program)
    has_values = not _with_value().isdisjoint(command.arguments)
    if has_values and (len(entries) > 1 or any(entry.role in ("verbs", "make") for entry in entries)):
        pairs = zip(("", *command.arguments), command.arguments, strict=False)
        operands = [
            word for before, word in pairs if not word.startswith("-") and before not in _with_value()
        ]
    for role, name, verbs, options in entries:
        if (verbs and operands[: len(verbs)] != verbs) or (options and not _has_all(command, options)):
            continue
        if role != "verbs":
            return Known(role, name, operands[len(verbs) :])
        for count in range(1, _SUBCOMMANDS + 1):
            if kind := of_tool(" ".join(operands[:count])):
                return Known(kind, " ".join([program, *operands[:count]]), operands[count:])
    return Known("" if program else "nothing", command.program, operands)


def has_option(command: Command, option: str) -> bool:
    """A short one may stand among others, as in `sed -ni.bak`."""
    if option.startswith("--") or len(option) > 2:
        return any(argument.partition("=")[0] == option for argument in command.arguments)
    return any(option[1] in short[0] for short in map(_SHORT_OPTIONS.match, command.arguments) if short)


def _has_all(command: Command, options: list[str]) -> bool:
    return all(has_option(command, option) for option in options)


@by_text
def of_tool(name: str) -> str:
    """The group of the first verb in a name such as send_money or mcp__git__createIssue, if it has one."""
    parts = name_parts(name.rpartition("__")[2])
    kind = next(_kinds(parts), "")
    if kind == "create" and not set(parts).isdisjoint(table()["nouns"]["public"]):
        return "publish"
    return kind


def _kinds(words: Iterable[str]) -> Iterator[str]:
    return (kind for word in words for kind, verbs in table()["verbs"].items() if word in verbs)
