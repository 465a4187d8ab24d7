"""Requests and responses of OpenAI (Chat and Responses), Anthropic, Gemini, Bedrock and Ollama."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from eelma.errors import listed
from eelma.readers.chat import history
from eelma.readers.chat.history import Exchange, continue_from, exchange, visible
from eelma.readers.chat.labels import SESSION, describe, label, system_prompt
from eelma.readers.chat.messages import is_conversation, turns
from eelma.readers.chat.payloads import PROMPT_KEYS, holds_reply, prompt_in, reply_in
from eelma.readers.draft import Draft, Piece, Record, inside, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes
from eelma.readers.options import apply_fields
from eelma.readers.values import as_dict, as_list, as_name, as_text, dig, first, grouped, unpacked

_REQUESTS = (
    *("request.body", "request", "request_body", "responses_create_params", "body", "kwargs"),
    *("proxy_server_request.body", "proxy_server_request", "input.inputBodyJson", "input"),
)
_RESPONSES = (
    *("response.body", "response", "response_body", "output.outputBodyJson"),
    *("output", "completion", "result", "message"),
)
_MODEL = ("model", "modelId", "modelVersion", "model_version")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")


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
    messages = as_list(first(request, "messages", "contents"))
    finished = bool(messages) and dig(messages[-1], "role") in ("assistant", "model")
    return response is not None and not finished and (bool(request) or "object" in as_dict(response))


def has_request(value: dict[str, Any]) -> bool:
    return bool(_request(value)[1])


def _request(value: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    for key in (*_REQUESTS, ""):
        if key and key.partition(".")[0] not in value:
            continue
        body = as_dict(unpacked(dig(value, key))) if key else value
        if any(isinstance(body.get(name), list) for name in ("messages", "input", "contents")):
            return key, body
        if isinstance(body.get("input"), str) and (
            key or "model" in body or "response" in body or "object" in body
        ):
            return key, body
        if key and "model" in body and isinstance(first(body, "contents", "prompt"), str):
            return key, body
    if is_conversation(value.get("request")):
        return "request", {"messages": value["request"]}
    return "", {}


def _response(value: dict[str, Any]) -> tuple[str, Any]:
    if "choices" in value or "candidates" in value or value.get("object") == "response":
        return "", value
    for key in _RESPONSES:
        body = unpacked(dig(value, key)) if key.partition(".")[0] in value else None
        if body is not None and holds_reply(body):
            return key, body
    return ("response", value["response"]) if isinstance(value.get("response"), str) else ("", None)


def read(record: Record, file: LogFile) -> Iterator[Draft | Piece]:
    (value, source), notes = record, file.notes
    (request_key, request), (response_key, response) = _request(value), _response(value)
    if response is None or isinstance(response, str):
        response_key, response = "response", unpacked(first(value, "response.body", "response"))
    field, asked = prompt_in({key: request.get(key) for key in PROMPT_KEYS})
    messages = numbered(asked, source, f"{request_key}.{field}".lstrip("."))
    replies = reply_in(response, inside(source, response_key) if response_key else source)
    prompt = visible(list(turns(messages, notes, answered=True)))
    reply = visible(list(turns(replies or [], notes)))

    both = as_dict(response) | {key: item for key, item in request.items() if item is not None}
    made = exchange(prompt or [], reply or [], source, as_name(both.get("previous_response_id")))
    model = first(both, *_MODEL) or first(value, *_MODEL)
    described = {"model": model} | {key: both.get(key) for key in ("metadata", "temperature")} | value
    described["model"] = described["model"] or model
    describe(made.draft, described, notes)
    made.draft.id = label(described, *SESSION)
    made.draft.settings["reasoning"] = first(request, "reasoning_effort", "reasoning.effort", "thinking.type")
    apply_fields(made.draft, notes.options)
    if prompt is None or reply is None:
        notes.warn(
            "no-content", "messages were hidden before they were logged, so steps may be missing.", source
        )
    if prompt is None:
        yield replace(made.draft, steps=[], skip="recorded without content")
        return
    if replies is None:  # the next request repeats the reply, if there is one
        fields = listed(as_dict(dig(response, "0") or response), 8)
        made.draft.skip = f"a response of a shape that eelma does not know ({fields})"
    notes.keep(made.draft)
    made.session = made.draft.id and (made.draft.id, made.draft.task)
    made.in_trace = made.draft.id is not None and made.draft.id == label(described, "session_id", "trace_id")
    made.in_trace &= "episode" not in notes.options.fields
    made.system = hash(system_prompt(asked) + as_text(first(request, *_SYSTEM)))
    made.id = as_name(dig(response, "id"))
    time = first(value, "timestamp", "start_time", "startTime") or first(response, "created", "created_at")
    yield Piece(
        _Call(made, time, as_name(first(both, "conversation.id", "conversation"))), _join, across_files=True
    )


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
    seen: set[Any] = set()
    kept = []
    for name, group in grouped(calls, lambda call: call.exchange.draft.source.file).items():
        keys = [
            (made.id, made.session, made.draft.agent, as_text(time), made.draft.content())
            for made, time, _ in group
        ]
        if len(group) > 1 and tuple(keys) in seen:
            notes.skip("file", "a copy of another file", name, cause="aside")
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
