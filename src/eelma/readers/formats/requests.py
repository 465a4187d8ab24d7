"""Requests and responses of the OpenAI Chat, OpenAI Responses and Anthropic Messages APIs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from eelma.episode import Source
from eelma.readers.chat import history
from eelma.readers.chat.exchanges import Exchange, continue_from, exchange
from eelma.readers.chat.labels import SESSION, describe, label, system_prompt
from eelma.readers.chat.messages import is_conversation, is_message, turns
from eelma.readers.draft import Draft, Piece, Record, inside, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes
from eelma.readers.overrides import apply_fields
from eelma.readers.values import as_dict, as_list, as_name, as_text, dig, first, unpacked

_REQUESTS = ("request.body", "request", "request_body", "responses_create_params", "body", "kwargs", "input")
_RESPONSES = ("response.body", "response", "response_body", "output", "completion", "result")


class _Call(NamedTuple):
    exchange: Exchange
    time: Any
    conversation: str | None  # the id under which the server keeps the history


def recognises(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    (request_key, request), (_, response) = _request(value), _response(value)
    if request_key:
        return True
    # Beside a whole conversation, `output` or `response` is the run's answer and not a further reply.
    messages = as_list(request.get("messages"))
    finished = bool(messages) and dig(messages[-1], "role") == "assistant"
    return response is not None and not finished and (bool(request) or "object" in as_dict(response))


def _request(value: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    for key in (*_REQUESTS, ""):
        if key and key.partition(".")[0] not in value:
            continue
        body = as_dict(unpacked(dig(value, key))) if key else value
        if isinstance(body.get("messages"), list) or isinstance(body.get("input"), list):
            return key, body
        if isinstance(body.get("input"), str) and (
            key or "model" in body or "response" in body or "object" in body
        ):
            return key, body
    if is_conversation(value.get("request")):
        return "request", {"messages": value["request"]}
    return "", {}


def _response(value: dict[str, Any]) -> tuple[str, Any]:
    if "choices" in value or value.get("object") == "response":
        return "", value
    for key in _RESPONSES:
        body = unpacked(dig(value, key)) if key.partition(".")[0] in value else None
        if is_message(body) or is_conversation(body) or as_dict(body).keys() & {"choices", "output"}:
            return key, body
    return ("response", value["response"]) if isinstance(value.get("response"), str) else ("", None)


def read(record: Record, file: LogFile) -> Iterator[Piece]:
    value, source = record
    (request_key, request), (response_key, response) = _request(value), _response(value)
    field = "messages" if "messages" in request else "input"
    given = request.get(field)
    asked = [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)
    prompt = list(turns(numbered(asked, source, f"{request_key}.{field}".lstrip(".")), file.notes))
    reply = list(
        turns(_reply(response, inside(source, response_key) if response_key else source), file.notes)
    )

    both = as_dict(response) | {key: item for key, item in request.items() if item is not None}
    made = exchange(prompt, reply, source, as_name(both.get("previous_response_id")))
    described = {key: both.get(key) for key in ("model", "metadata", "temperature")} | value
    describe(made.draft, described, file.notes)
    made.draft.id = label(described, *SESSION)
    made.draft.settings["reasoning"] = first(request, "reasoning_effort", "reasoning.effort", "thinking.type")
    apply_fields(made.draft, file.notes.options)
    made.session = made.draft.id and (made.draft.id, made.draft.task)
    made.system = hash(system_prompt(asked) + as_text(first(request, "system", "instructions")))
    made.id = as_name(dig(response, "id"))
    time = first(value, "timestamp", "start_time", "startTime") or first(response, "created", "created_at")
    yield Piece(
        _Call(made, time, as_name(first(both, "conversation.id", "conversation"))), _join, across_files=True
    )


def _reply(response: Any, source: Source) -> list[Record]:
    if isinstance(response, str):
        streamed = response.lstrip().startswith(("data:", "event:"))  # the next request repeats it
        return (
            []
            if streamed or isinstance(unpacked(response), dict)
            else [Record({"role": "assistant", "content": response}, source)]
        )
    if is_message(response):
        return [Record(response, source)]
    if message := dig(response, "choices.0.message"):
        return [Record(message, source)]
    items = numbered(
        as_list(response) or as_list(dig(response, "output")),
        source,
        "" if isinstance(response, list) else "output",
    )
    return [part for item in items for part in (numbered(*item) if isinstance(item.value, list) else [item])]


def _join(calls: list[_Call], notes: Notes) -> Iterator[Draft]:
    calls = _once_each(calls, notes)
    places = {call.exchange.draft.source: n for n, call in enumerate(calls)}
    if all(isinstance(call.time, int | float) for call in calls) or all(
        isinstance(call.time, str) for call in calls
    ):
        calls.sort(key=lambda call: call.time)
    latest: dict[str, Exchange] = {}
    for made, _, conversation in calls:
        if conversation and not made.previous:
            if before := latest.get(conversation):
                continue_from(before, made)
            latest[conversation] = made
    drafts = history.merged([call.exchange for call in calls], notes)
    return iter(sorted(drafts, key=lambda draft: places[draft.source]))


def _once_each(calls: list[_Call], notes: Notes) -> list[_Call]:
    """Drop a response that was logged twice, and a file that is a copy of another."""
    files: dict[str, list[_Call]] = {}
    for call in calls:
        files.setdefault(call.exchange.draft.source.file, []).append(call)
    seen: set[Any] = set()
    kept = []
    for name, group in files.items():
        keys = [
            (made.id, made.session, made.draft.agent, as_text(time), made.draft.content())
            for made, time, _ in group
        ]
        if len(group) > 1 and tuple(keys) in seen:
            notes.skip("file", "a copy of another file", name)
            notes.warn("duplicate", "repeats another file, and counts once.", name)
            continue
        seen.add(tuple(keys))
        for call, key in zip(group, keys, strict=True):
            if call.exchange.id is not None and key in seen:
                notes.warn("duplicate", "repeats a response, and counts once.", call.exchange.draft.source)
            else:
                kept.append(call)
            seen.add(key)
    return kept
