"""LiteLLM's logging payloads and its proxy's spend logs: one row for each request."""

import re
from collections.abc import Iterator
from typing import Any

from eelma.lazy import regex
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import LogFile
from eelma.readers.formats import requests
from eelma.readers.values import as_dict, as_text, first, has, unpacked

_CHATS = regex("completion|responses|messages|generate_content|pass_?through|^$", re.IGNORECASE)
_CUT = regex(r"\.\.\. \(litellm_truncated skipped \d+ chars[^()]*(?:\([^()]*\)[^()]*)?\) \.\.\.")
_CONTENT = ("messages", "proxy_server_request", "response")


def recognises(value: Any) -> bool:
    return has(value, "call_type") and bool(value.keys() & {"messages", "proxy_server_request", "spend"})


def read(record: Record, file: LogFile) -> Iterator[Draft | Piece]:
    value, source = record
    if not _CHATS.search(as_text(value["call_type"])) or value.get("status") == "failure":
        reason = "a request that failed, or that was no chat"
        file.notes.skip("record", reason, source, cause="aside")
        file.notes.warn("other-requests", f"skipped: {reason}.", source)
        return
    row = value | {key: _uncut(unpacked(value.get(key)), record, file) for key in _CONTENT}
    if isinstance(row["messages"], str):
        row["messages"] = [{"role": "user", "content": row["messages"]}]
    # Both ids are made up for each request unless the caller sets them, so they count as a trace's does.
    row |= {"trace_id": first(value, "session_id", "trace_id"), "session_id": None}
    row["model"] = first(value, "model_group", "model")  # `model` is the deployment that the router chose
    row["metadata"] = _metadata(as_dict(unpacked(value.get("metadata"))))
    if (row["messages"] or row["proxy_server_request"]) and requests.has_request(row):
        yield from requests.read(Record(row, source), file)
    else:
        remedy = "Set store_prompts_in_spend_logs in the proxy's general_settings, and record again."
        file.notes.warn("no-content", f"the request was logged without its messages. {remedy}", source)
        yield Draft([], source, agent=as_text(row["model"]) or None, skip="recorded without content")


def _metadata(given: dict[str, Any]) -> dict[str, Any]:
    """The caller's own metadata and the proxy's labels, without its accounts and the hash of the key."""
    labels = {
        key: item
        for key, item in given.items()
        if isinstance(item, str) and key not in ("user_api_key", "user_api_key_hash")
    }
    return labels | as_dict(given.get("spend_logs_metadata")) | as_dict(given.get("requester_metadata"))


def _uncut(value: Any, record: Record, file: LogFile) -> Any:
    """The value without the proxy's long note in each text that it has shortened."""
    if isinstance(value, list):
        return [_uncut(item, record, file) for item in value]
    if isinstance(value, dict):
        return {key: _uncut(item, record, file) for key, item in value.items()}
    if isinstance(value, str) and "litellm_truncated" in value:
        message = "the proxy cut the middle out of long texts. Raise MAX_STRING_LENGTH_PROMPT_IN_DB."
        file.notes.warn("cut-text", message, record.source.file)
        return _CUT.sub("…", value)
    return value
