"""BrowserGym and AgentLab: a folder of pickles for each episode.

What a pickle holds may contain itself, so only scalars at known places are taken from it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from typing import Any

from eelma.endings import lost_to
from eelma.episode import Source, Step
from eelma.lazy import regex
from eelma.readers import limits
from eelma.readers.draft import Draft
from eelma.readers.files import streams
from eelma.readers.files.file import LogFile
from eelma.readers.files.pickles import Instance, read_pickle
from eelma.readers.naming import details_of
from eelma.readers.values import Malformed, as_dict, as_list, as_name, as_reward, as_text, present

_STEP = regex(r"step_([0-9]+)\.pkl(\.gz)?")
_MOST_PARTS = 1000
_SILENT_ROLES = ("generic", "none", "InlineTextBox", "LineBreak")


def recognises(file: LogFile, head: bytes) -> bool:
    return file.path is not None and file.path.name == "exp_args.pkl"


def read(file: LogFile) -> Iterator[Draft]:
    arguments = _unpickled(file)
    summary = as_dict(file.json_beside("summary_info.json"))
    files = {int(found[1]): found[0] for found in map(_STEP.fullmatch, file.neighbours()) if found}
    steps: list[Step] = []
    goal = None
    for number in range(len(files)):
        part = file.beside(files[number]) if number in files else None
        if part is None:
            file.notes.lose("missing-file", "the steps after a missing step file", file.source)
            break
        try:
            info = _unpickled(part)
        except streams.TooLarge:
            raise
        except Malformed:
            if number < len(files) - 1:
                raise
            file.notes.lose("cut-line", "the last step is incomplete", part.source)
            break
        seen = as_dict(info.get("obs"))
        if not seen:  # the environment crashed before it answered
            break
        goal = goal or _text(seen.get("goal"))
        if steps:  # the reward and the error belong to the action before
            error = seen.get("last_action_error")
            failed = bool(error) if isinstance(error, str) else None
            steps[-1] = replace(steps[-1], failed=failed, reward=as_reward(_scalar(info.get("reward"))))
        thought = _text(as_dict(info.get("agent_info")).get("think"))
        steps.append(
            Step(
                _observation(seen), _text(info.get("action")), reasoning=thought, source=Source(part.name, "")
            )
        )
    file.claim_folder()

    lost = lost_to(summary.get("err_msg"))
    if lost or not summary:
        steps = [replace(step, reward=None) for step in steps]
    agent, world = as_dict(arguments.get("agent_args")), as_dict(arguments.get("env_args"))
    task, seed = _text(world.get("task_name")), as_name(_scalar(world.get("task_seed")))
    settings = _scalars(agent)
    yield Draft(
        steps,
        file.source,
        agent=_text(agent.get("agent_name")) or (agent.name if isinstance(agent, Instance) else None),
        id="/".join(filter(None, (task, seed))) or None,
        task=task,
        goal=goal,
        reward=None if lost else as_reward(summary.get("cum_reward"), "cum_reward"),
        metadata=present(seed=seed),
        settings=present(benchmark=(task and "." in task and task.partition(".")[0]) or None) | settings,
        details=details_of(_nested(agent, count()), "agent_args"),
        record={"agent_args": settings, "env_args": _scalars(world), **summary},
        skip="the run crashed" if lost and len(steps) < 2 else None,
        lost=lost,
        named_by="agent_args.agent_name",
        graded_by="cum_reward in summary_info.json",
    )


def _unpickled(file: LogFile) -> dict[str, Any]:
    try:
        return as_dict(read_pickle(streams.joined(file.chunks())))
    except Malformed as error:
        raise type(error)(f"in {file.path and file.path.name}, {error}") from None


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _scalar(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else None


def _scalars(value: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """An object's plain attributes, and those of its parts under dotted names."""
    found: dict[str, Any] = {}
    for key, item in list(value.items())[:60]:
        if not isinstance(key, str):
            continue
        if isinstance(item, dict) and depth > 1:
            found |= {f"{key}.{name}": part for name, part in _scalars(item, depth - 1).items()}
        elif _scalar(item) is not None:
            found[key] = item
    return found


def _nested(value: Any, parts: Iterator[int], depth: int = 8) -> Any:
    """All of an object's attributes as JSON. `parts` counts the lists and objects, to end a cycle."""
    if not isinstance(value, dict | list):
        return value[:10_000] if isinstance(value, str) else _scalar(value)
    if not depth or next(parts) > _MOST_PARTS:
        return None
    if isinstance(value, list):  # sorted, as it may have been a set
        return sorted((_nested(item, parts, depth - 1) for item in value[:60]), key=as_text)
    if isinstance(value, Instance) and not value:  # the member of an enum, for one
        return _nested(value.arguments, parts, depth - 1)
    return {key: _nested(value[key], parts, depth - 1) for key in islice(value, 60) if isinstance(key, str)}


def _observation(seen: dict[str, Any]) -> str:
    """The page, its address and the last error. `last_action` would give the action away."""
    texts = (_text(seen.get(key)) for key in ("axtree_txt", "pruned_html", "dom_txt"))
    page = next(filter(None, texts), None) or _outline(
        as_list(as_dict(seen.get("axtree_object")).get("nodes"))
    )
    url, error = _text(seen.get("url")), _text(seen.get("last_action_error"))
    return "\n".join(filter(None, (url and f"URL: {url}", page, error and f"Error: {error}")))


def _outline(nodes: list[Any]) -> str:
    """An accessibility tree as indented lines, for agents that kept no text of it."""
    by_id = {_scalar(as_dict(node).get("nodeId")): as_dict(node) for node in nodes}
    lines, size = [], 0
    waiting = [(_scalar(as_dict(node).get("nodeId")), 0) for node in nodes[:1]]
    while waiting and size <= limits.RECORD_BYTES:
        key, depth = waiting.pop()
        node = by_id.pop(key, {})
        role, name, value = (
            _scalar(as_dict(node.get(part)).get("value")) for part in ("role", "name", "value")
        )
        if shown := bool(
            role
            and not node.get("ignored")
            and (name or role not in _SILENT_ROLES)
            and role != "InlineTextBox"
        ):
            bid = _scalar(node.get("browsergym_id"))
            words = (
                "" if bid is None else f"[{bid}]",
                str(role),
                repr(name or ""),
                value and f"value={value!r}",
            )
            lines.append("\t" * min(depth, limits.NESTING) + " ".join(filter(None, words)))
            size += len(lines[-1])
        waiting += [(_scalar(child), depth + shown) for child in reversed(as_list(node.get("childIds")))]
    if size > limits.RECORD_BYTES:
        raise streams.too_large("a page")
    return "\n".join(lines)
