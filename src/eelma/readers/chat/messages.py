"""Messages of any dialect to turns: OpenAI chat and Responses, Anthropic, ShareGPT, Inspect, GenAI."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from eelma.episode import Source
from eelma.readers.chat.content import is_part, split_reasoning, text_of, typed
from eelma.readers.chat.fold import Act, Call, Seen, Turn
from eelma.readers.draft import Record, numbered
from eelma.readers.notes import Notes
from eelma.readers.values import Malformed, as_dict, as_list, as_name, as_text, first, shown, unpacked

_ROLES = {
    **dict.fromkeys(("system", "developer", "exit"), "system"),
    **dict.fromkeys(("user", "human", "environment", "env"), "user"),
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "agent", "bot", "chatgpt"), "assistant"),
    **dict.fromkeys(
        ("tool", "function", "observation", "ipython", "tool_response", "function_response"), "tool"
    ),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
}
_CALL_PARTS = {"tool_use", "tool_call", "tool-call", "server_tool_use", "mcp_tool_use", "server_tool_call"}
_REASONING_PARTS = {"thinking", "reasoning", "redacted_thinking"}
_SILENT_ITEMS = {"compaction", "item_reference", "mcp_list_tools", "additional_tools", "compaction_trigger"}
_ITEM_BOOKKEEPING = {"id", "call_id", "type", "status", "name", "created_by", "pending_safety_checks"}
_ITEM_OUTPUTS = ("output", "outputs", "results", "result", "error")
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str) or ("from" in value and "value" in value):
        return True
    kind = value.get("type")
    return isinstance(kind, str) and (
        (kind in ("human", "ai", "tool", "system") and "content" in (as_dict(value.get("data")) or value))
        or (kind.endswith(("_call", "_call_output")) and "call_id" in value)
        or (kind == "reasoning" and "summary" in value)
    )


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value[:3]))


def turns(messages: Iterable[Record], notes: Notes) -> Iterator[Turn]:
    for message, source in messages:
        if not isinstance(message, dict):
            raise Malformed(f"{source.position} is {shown(message)}. A message must be an object")
        if message.get("object") == "response":
            yield from turns(numbered(as_list(message.get("output")), source, "output"), notes)
            continue
        name = as_text(first(message, "role", "from", "type")).strip().lower()
        if "role" not in message and "from" not in message:
            if name not in _ROLES or name == "function_call":
                yield from _item(message, name, source, notes)
                continue
            message = as_dict(message.get("data")) or message  # LangChain
        content = next(
            (message[key] for key in ("content", "value", "parts", "text") if message.get(key) is not None),
            None,
        )
        if isinstance(content, list):
            content = [typed(part) for part in content]
        match _ROLES.get(name):
            case "assistant":
                yield from _assistant(message, content, source, notes)
            case "call":
                yield _sharegpt_call(content, source)
            case "user" | "tool" as role:
                yield from _given(message, content, role == "tool", source)
            case None:
                raise Malformed(
                    f"{source.position} has the role {name!r}. Use system, user, assistant or tool"
                )


def call_of(value: Any) -> Call:
    """A tool call in any of its spellings."""
    call = unpacked(value)
    if not isinstance(call, dict):
        raise Malformed(f"a tool call is {shown(value)}. It must be an object")
    inner = as_dict(call.get("function")) or as_dict(call.get("custom")) or call
    name = first(inner, "name", "function", "function_name", "tool_name", "toolName", "tool")
    arguments = first(inner, "arguments", "args", "input", "parameters")
    return Call(as_text(name), arguments, as_name(first(call, "call_id", "id", "tool_call_id", "toolCallId")))


def _is_result(part: Any) -> bool:
    kind = as_text(as_dict(part).get("type"))
    return kind.endswith(("tool_result", "tool-result", "tool_call_response"))


def _result(part: dict[str, Any], source: Source) -> Seen:
    content = _without_ciphers(first(part, "content", "response", "result", "output"))
    call_id = as_name(first(part, "tool_use_id", "toolCallId", "id"))
    return Seen(source, text_of(content), True, call_id, _flag(part.get("is_error")))


def _without_ciphers(value: Any) -> Any:
    """Server tools return opaque copies of what they found."""
    if isinstance(value, list):
        return [_without_ciphers(item) for item in value]
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if not key.startswith("encrypted_")}
    return value


def _flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def _given(message: dict[str, Any], content: Any, from_tool: bool, source: Source) -> Iterator[Seen]:
    parts = as_list(content)
    if any(map(_is_result, parts)):
        for part in parts:
            yield _result(part, source) if _is_result(part) else Seen(source, text_of(part))
        return
    text = text_of(content)
    if not from_tool:
        yield Seen(source, text)
        return
    error = message.get("error")
    failed = bool(error) if "error" in message else _flag(message.get("is_error"))
    if message.get("status") in ("error", "success"):
        failed = message["status"] == "error"
    if error and not isinstance(error, bool):
        problem = as_text(as_dict(error).get("message", error))
        text = text if problem in text else "\n".join(filter(None, (text, problem)))
    yield Seen(source, text, True, as_name(first(message, "tool_call_id", "call_id", "id")), failed)


def _assistant(message: dict[str, Any], content: Any, source: Source, notes: Notes) -> Iterator[Turn]:
    """One act or, where the server ran tools within the message, one for each of their results."""
    thoughts = [_reasoning(first(message, "reasoning_content", "reasoning", "thinking", "reasoning_details"))]
    texts: list[str] = []
    calls: list[Call] = []
    answered = False
    for part in content if isinstance(content, list) else [content]:
        kind = as_text(as_dict(part).get("type"))
        result = _result(part, source) if _is_result(part) else None
        if kind in _REASONING_PARTS:
            thoughts.append(_reasoning(part))
        elif kind in _CALL_PARTS:
            calls.append(call_of(part))
            if "result" in part:
                result = Seen(source, text_of(part["result"] or part.get("error")), True, calls[-1].id)
                result.failed = bool(part.get("error"))
        elif result is None and kind and isinstance(content, list) and not is_part(part):
            notes.lose("unknown-type", f"a message part of the unknown type {kind!r}", source)
        elif result is None:
            texts.append(text_of(part))
        if result is not None:
            if calls:
                yield _act(texts, calls, thoughts, source)
                texts, calls, thoughts = [], [], []
            yield result
            answered = True
    listed = unpacked(message.get("tool_calls")) or message.get("function_call") or []
    known = {call.id for call in calls} - {None}  # some clients give each call in both places
    calls += [c for c in map(call_of, listed if isinstance(listed, list) else [listed]) if c.id not in known]
    texts.append(as_text(message.get("refusal")))
    if message.get("phase") == "commentary":
        thoughts, texts = thoughts + texts, []
    if not answered or calls or any(texts):
        yield _act(texts, calls, thoughts, source)


def _act(texts: list[str], calls: list[Call], thoughts: list[str], source: Source) -> Act:
    thought, text = split_reasoning("\n".join(filter(None, texts)))
    if not calls and (tagged := _TAGGED_CALL.findall(text)):
        calls, text = [_written_call(call.strip()) for call in tagged], _TAGGED_CALL.sub("", text).strip()
    return Act(source, text, calls, "\n".join(filter(None, [*thoughts, thought])))


def _written_call(value: Any) -> Call:
    """A call that the model wrote out as JSON, which it may have got wrong."""
    return call_of(value) if isinstance(unpacked(value), dict) else Call("tool_call", value)


def _sharegpt_call(content: Any, source: Source) -> Act:
    thought, text = split_reasoning(as_text(content))
    if _TAGGED_CALL.search(text):
        return _act([text], [], [thought], source)
    calls = unpacked(text)
    return Act(source, "", list(map(_written_call, calls if isinstance(calls, list) else [calls])), thought)


def _reasoning(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_reasoning, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    keys = ("summary",) if value.get("redacted") else ("thinking", "reasoning", "text", "content", "summary")
    return next(filter(None, (_reasoning(value.get(key)) for key in keys)), "")


def _item(item: dict[str, Any], kind: str, source: Source, notes: Notes) -> Iterator[Turn]:
    """An item of the Responses API that is not a message."""
    call_id = as_name(first(item, "call_id", "id"))
    if kind == "reasoning":
        yield Act(source, reasoning=_reasoning(item))
    elif kind.endswith("_call_output"):
        failed = True if item.get("status") == "failed" else None
        yield Seen(source, text_of(item.get("output")), True, call_id, failed)
    elif kind.endswith("_call"):
        rest = {key: value for key, value in item.items() if key not in (*_ITEM_BOOKKEEPING, *_ITEM_OUTPUTS)}
        arguments = first(item, "arguments", "input", "action", "operation") if rest else None
        name = as_text(item.get("name")) or kind.removesuffix("_call")
        if arguments is None and "name" not in item:
            arguments = rest
        yield Act(source, calls=[Call(name, arguments, call_id)])
        if "call_id" not in item and kind != "function_call":  # the server ran it
            output = "[image]" if kind == "image_generation_call" else text_of(first(item, *_ITEM_OUTPUTS))
            yield Seen(
                source, output, True, call_id, item.get("status") == "failed" or bool(item.get("error"))
            )
    elif not kind:
        raise Malformed(f"{source.position} has no `role`. Give it one: system, user, assistant or tool")
    elif kind not in _SILENT_ITEMS:
        notes.lose("unknown-type", f"an item of the unknown type {kind!r}", source)
