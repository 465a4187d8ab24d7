"""The --field options that would most likely read a record of an unknown harness."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Any

from eelma.errors import listed
from eelma.lazy import regex
from eelma.readers.chat.messages import is_conversation
from eelma.readers.files.file import SEE_FORMATS
from eelma.readers.values import as_dict, unpacked

# Words in the name of a field, the likeliest first.
_OF_STEPS = {
    "action": "action command cmd call query move code tool request input",
    "observation": "observ obs stdout result output response feedback reply state screen page",
}
_OF_ROWS = {"episode": "episode session run trial traj", "step": "step turn seq index"}
_OF_RUNS = {
    "agent": "agent model policy llm",
    "task": "task instance problem case sample question",
    "goal": "goal instruction prompt objective",
    "reward": "reward score success resolved solved pass correct grade verdict",
}
_RESULTS = regex("stdout|result|output|response|feedback|reply", re.IGNORECASE)
_DEPTH, _MOST = 4, 200


def advice(record: Any, otherwise: str = SEE_FORMATS) -> str:
    fields = dict(islice(_fields(record), _MOST))
    lists = {path: value for path, value in fields.items() if isinstance(value, list) and value}
    options = {}
    if talk := next((path for path, value in lists.items() if is_conversation(value)), None):
        options = {"messages": talk}
    else:
        for path in sorted(lists, key=lambda path: -len(lists[path])):
            if len(found := _matched(dict(islice(_fields(lists[path][0]), _MOST)), _OF_STEPS)) == 2:
                options = {"steps": path} | found
                break
    if not options and len(found := _matched(fields, _OF_STEPS)) == 2:
        options = _matched(fields, _OF_STEPS | _OF_ROWS)
    if not options:
        nested = [path for path in fields if "." in path]
        return f"Within those it has {listed(nested, 12)}. {otherwise}" if nested else otherwise
    options |= _matched({path: fields[path] for path in fields if path not in options.values()}, _OF_RUNS)
    flags = [f"--field {shlex.quote(f'{role}={path}')}" for role, path in options.items()]
    if _RESULTS.search(options.get("observation", "")):
        flags.append("--observation after")
    return f"This may read it: {' '.join(flags)}"


def _fields(value: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no object, by its dotted path."""
    for key, item in as_dict(value).items():
        if isinstance(item := unpacked(item), dict) and above.count(".") < _DEPTH:
            yield from _fields(item, f"{above}{key}.")
        else:
            yield f"{above}{key}", item


def _matched(fields: dict[str, Any], roles: dict[str, str]) -> dict[str, str]:
    """For each role, the first field with one of its words that no other role has taken."""
    found: dict[str, str] = {}
    for role, words in roles.items():
        free = [path for path in fields if path not in found.values() and _fits(role, fields[path])]
        paths = (path for word in words.split() for path in free if word in path.lower())
        if path := next(paths, None):
            found[role] = path
    return found


def _fits(role: str, value: Any) -> bool:
    """A table's header gives no values, and stands for each with an empty text."""
    if role in ("reward", "step"):
        return isinstance(value, int | float) or value == ""
    return isinstance(value, str) or (role in ("task", "episode") and type(value) is int)
