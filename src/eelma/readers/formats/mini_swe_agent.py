"""mini-swe-agent's .traj.json files."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from eelma.endings import lost_to
from eelma.lazy import regex
from eelma.readers.chat.fold import Act, Seen, Turn, fold
from eelma.readers.chat.messages import is_conversation, turns
from eelma.readers.chat.payloads import reply_in
from eelma.readers.draft import NO_REPLY, Draft, Record, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.naming import details_of
from eelma.readers.notes import Notes
from eelma.readers.paths import stem
from eelma.readers.values import (
    as_dict,
    as_list,
    as_name,
    as_reward,
    as_text,
    dig,
    first,
    has,
    need_list,
    present,
)

_SCAFFOLD = ("system_template", "instance_template", "step_limit", "cost_limit")
_COMMAND = regex(r"```(?:mswea_bash_command|bash)[ \t]*\r?\n(.*?)(?:\r?\n```|\Z)", re.DOTALL)


def recognises(value: Any) -> bool:
    if not has(value, "messages"):
        return False
    return as_text(value.get("trajectory_format")).startswith("mini-swe") or has(
        value.get("info"), "exit_status"
    )


def is_early_file(value: Any, file: LogFile) -> bool:
    """The first versions wrote a bare list of messages."""
    return ".traj.json" in file.name and is_conversation(value)


def read(record: Record, file: LogFile) -> Iterator[Draft]:
    value, source = record
    messages = (
        numbered(value, source)
        if isinstance(value, list)
        else numbered(need_list(value, "messages"), source, "messages")
    )
    steps, goal = fold(_turns(messages, file.notes))
    task = as_name(first(value, "instance_id", "info.instance_id"))
    task = task or (stem(file.name) if ".traj" in PurePath(file.name).suffixes else None)
    scaffold = {key: dig(value, f"info.config.agent.{key}") for key in _SCAFFOLD}
    status = as_name(dig(value, "info.exit_status"))
    yield Draft(
        steps,
        source,
        agent=as_name(dig(value, "info.config.model.model_name")),
        id=task,
        task=task,
        goal=goal,
        reward=as_reward(first(value, "reward", "info.resolved", "resolved")),
        metadata=present(exit_status=status),
        settings=as_dict(dig(value, "info.config.model.model_kwargs")),
        details=details_of(scaffold, ""),
        record=value,
        skip=None if any(step.action is not None for step in steps) else NO_REPLY,
        lost="the run did not finish" if dig(value, "info.exit_status") == "" else lost_to(status=status),
        named_by="info.config.model.model_name",
    )


def _turns(messages: list[Record], notes: Notes) -> Iterator[Turn]:
    """Without tool calls, the action is the fenced command, and the prose around it is reasoning."""
    extra: dict[str, Any] = {}  # of the message that `turns` has taken last
    is_malformed = False

    def given() -> Iterator[Record]:
        nonlocal extra, is_malformed
        for message in messages:
            extra = as_dict(dig(message.value, "extra"))
            if is_malformed := extra.get("interrupt_type") == "FormatError":
                # The reply is kept only beside the complaint about it.
                yield from reply_in(first(extra, "model_response", "response"), message.source) or []
            yield message

    for turn in turns(given(), notes):
        if isinstance(turn, Seen):
            if is_malformed or extra.get("returncode") is not None:
                turn.failed = is_malformed or extra["returncode"] not in (0, "0")
        elif not turn.calls and (turn.text or is_malformed):
            parts = _COMMAND.split(turn.text)  # prose and commands in turn
            written = "\n".join(filter(None, (turn.reasoning, "".join(parts[::2]).strip())))
            parsed = [as_text(dig(action, "command")) for action in as_list(extra.get("actions"))]
            turn = Act(
                turn.source, "\n".join(parsed or parts[1::2]).strip() or "(no command)", reasoning=written
            )
        yield turn
