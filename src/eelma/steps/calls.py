"""Tool calls where a log has only their text, and what a stored log must add to that text."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from eelma.episode import Call, Step
from eelma.lazy import regex

_LONGEST = 100_000  # characters of a call in Python's syntax that are parsed

# A call begins a line. Code that prints a call's result makes that call. A line in a long string is no call.
_HEAD = regex(
    r'''^(?P<printed>print\((?=[A-Za-z_][\w.]{0,79}\())?(?P<name>[^\W\d][\w.:/-]{0,79})(?=\ ?\{|\()
      | """.*?(?:"""|\Z) | \'\'\'.*?(?:\'\'\'|\Z)''',
    re.MULTILINE | re.VERBOSE | re.DOTALL,
)
# Neither `rm {a,b}.txt` nor the definition of a shell function is a call.
_OPENING = regex(r"""[^\W\d][\w.:/-]{0,79}(?: ?\{\s*(?:["'}]|\w+: |\Z)|\((?!\)\s*\{))""")
_NAMED = regex(r"""\s*\{\s*["'](name|tool|action)["']\s*:\s*["']([\w.:/-]{1,80})["']""")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input", "action_input")
_NOT_PYTHON = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def names(text: str) -> list[str]:
    """The tools that a text calls, in order. There are none unless it begins with a call."""
    if _OPENING.match(text):
        found = [head["name"] for head in _heads(text)]
        return [] if found[0] == "print" and text.startswith("print(") else found
    named = _NAMED.match(text)
    return [named[2]] if named else []


def written(text: str) -> list[Call]:
    """The calls of a text that has `names`. Arguments that cannot be made out are kept as text."""
    if named := _NAMED.match(text):
        return [Call(named[2], _beside_name(value_of(text), named[1]), text=text)]
    heads, calls = _heads(text), []
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(text)], strict=True):
        rest = text[head.end() : end].strip()
        if head["printed"]:
            rest = rest.rpartition(")")[0]
        arguments = _in_brackets(rest) if rest.startswith("(") else value_of(rest)
        calls.append(Call(head["name"], arguments, text=text[head.start() : end].rstrip()))
    return calls


def recorded(step: Step) -> Sequence[Call]:
    """The calls that a reader kept, unless the step has been given another action since."""
    return step.calls if step.calls and "\n".join([call.text for call in step.calls]) == step.action else ()


def dump_calls(step: Step) -> list[dict[str, Any]] | None:
    """What the text of an action and its flag do not tell of its calls, as JSON. It holds no argument."""
    calls = recorded(step)
    some_failed = not step.failed and any(call.failed for call in calls)
    if not calls or not (some_failed or names(step.action or "") != [call.name for call in calls]):
        return None
    return [{"name": call.name, "failed": True} if call.failed else {"name": call.name} for call in calls]


def load_calls(action: str | None, dumped: Any) -> tuple[Call, ...]:
    """The calls that were dumped, with their arguments from the action. None if the two do not fit."""
    if not isinstance(dumped, list) or not all(isinstance(entry, dict) for entry in dumped):
        return ()
    text, start, calls = action or "", 0, []
    for entry, following in zip_longest(dumped, dumped[1:]):
        name = entry.get("name")
        end = text.find(f"\n{following.get('name')} ", start) if following else len(text)
        if end < 0 or not isinstance(name, str) or not text.startswith(f"{name} ", start):
            return ()
        arguments, failed = _json(text[start + len(name) + 1 : end]), entry.get("failed") is True
        calls.append(Call(name, arguments, failed=failed or None, text=text[start:end]))
        start = end + 1
    return tuple(calls)


def leaves(arguments: Any) -> Iterator[tuple[str, str]]:
    """Each string or number in some arguments, under the nearest name."""
    waiting = [("", arguments)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(str(key), item) for key, item in reversed(value.items())]
        elif isinstance(value, list | tuple | set):
            waiting += [(name, item) for item in reversed(list(value))]
        elif value is not None and not isinstance(value, bool):
            yield name, str(value)


def _heads(text: str) -> list[re.Match[str]]:
    if "\n" not in text:
        first = _HEAD.match(text)
        return [first] if first else []
    return [head for head in _HEAD.finditer(text) if head["name"]]


def _beside_name(record: Any, name_key: str) -> Any:
    if not isinstance(record, dict):
        return record
    for key in _ARGUMENT_KEYS:
        if key in record:
            return _json(record[key]) if isinstance(record[key], str) else record[key]
    return {key: value for key, value in record.items() if key != name_key}


def _json(text: str) -> Any:
    """The object or list that a text spells, or else the text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict | list) else text


def value_of(text: str) -> Any:
    """The object that a text spells, in JSON or as Python prints it, or else the text."""
    value = _json(text)
    if isinstance(value, str) and isinstance(node := _expression(text), ast.Dict):
        return _literal(node, text)
    return value


def _in_brackets(text: str) -> Any:
    """The arguments of `name(...)`. Those without a keyword are named by their place: "0", "1" and so on."""
    inner = text[1:].removesuffix(")")
    if inner.startswith("{") and isinstance(value := value_of(inner), dict):
        return value
    source = f"f{text}"
    call = _expression(source)
    if not isinstance(call, ast.Call):
        return inner
    placed = {str(place): _literal(node, source) for place, node in enumerate(call.args)}
    return placed | {keyword.arg or "": _literal(keyword.value, source) for keyword in call.keywords}


def _expression(source: str) -> ast.expr | None:
    if len(source) > _LONGEST:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            return ast.parse(source, mode="eval").body
    except _NOT_PYTHON:
        return None


def _literal(node: ast.expr, source: str) -> Any:
    if isinstance(node, ast.Name) and node.id in ("true", "false", "null"):
        return json.loads(node.id)
    try:
        return ast.literal_eval(node)
    except _NOT_PYTHON:
        return ast.get_source_segment(source, node)
