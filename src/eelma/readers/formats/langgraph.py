"""The state of a LangGraph thread, or its history, in which each state repeats the one before."""

from collections.abc import Iterator
from typing import Any

from eelma.readers.chat.dialects import plain_messages
from eelma.readers.chat.messages import role_of
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import LogFile
from eelma.readers.formats import chat
from eelma.readers.values import as_dict, dig, first

_MESSAGES = ("values.messages", "channel_values.messages", "checkpoint.channel_values.messages")
_THREAD = ("thread_id", "metadata.thread_id", "checkpoint.thread_id", "config.configurable.thread_id")


def recognises(value: Any) -> bool:
    fields = as_dict(value)
    return _holder(fields) is not None or ("values" in fields and "next" in fields)


def _holder(value: dict[str, Any]) -> str | None:
    held = (path for path in _MESSAGES if path.partition(".")[0] in value)
    return next((path for path in held if isinstance(dig(value, path), list)), None)


def _is_reply(message: Any) -> bool:
    return any(role_of(each) == "assistant" for each in plain_messages(as_dict(message)))


def read(record: Record, file: LogFile) -> Iterator[Draft | Piece]:
    value, source = record
    path = _holder(value)
    if value.get("next") and not any(map(_is_reply, dig(value, path) if path else [])):
        return  # a state before the thread's first reply
    if path:
        yield from chat.read_under(path, Record(value | {"thread_id": first(value, *_THREAD)}, source), file)
    else:
        yield Draft(
            [], source, skip="the state has no `messages`. Name them with --field messages=values.NAME"
        )
