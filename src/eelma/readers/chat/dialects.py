"""The messages of frameworks that have their own shape, as plain messages with a `role`.

LangChain, Pydantic AI and the Vercel AI SDK are here, and so are messages that come in a wrapper.
"""

from collections.abc import Iterator
from typing import Any

from eelma.readers.values import as_dict, as_list, as_name, as_text, dig, first, has, unpacked

Message = dict[str, Any]

CONTENT_KEYS = ("content", "value", "parts", "text")
PLACE = "eelma.place"  # where a plain message stands within the message that it was a part of
_LANGCHAIN_CALLS = {"invalid_tool_calls", "tool_call_chunks"}
_DIALECT_KEYS = {"message", "parts", "toolInvocations", "additional_kwargs", *_LANGCHAIN_CALLS}
_LANGCHAIN = {"human": "user", "ai": "assistant", **{role: role for role in ("tool", "system", "function")}}
_PYDANTIC_PARTS = {
    "text": "text",
    "thinking": "thinking",
    "builtin-tool-call": "tool_use",
    "tool-call": "tool_use",
}
_PYDANTIC_FINAL = "Final result processed."  # the framework's own answer to the call that ends a run


def is_dialect(value: Message) -> bool:
    """Whether this is a message, though it names no role."""
    role = _langchain_role(value)
    return (
        (role is not None and "content" in _langchain_fields(value))
        or _is_pydantic(value)
        or (isinstance(value.get("parts"), list) and value.keys() <= {"parts", "role"})
    )


def plain_messages(message: Message) -> list[Message]:
    """What one message of a log stands for. Anything that is not known is given back as it is."""
    if (
        _DIALECT_KEYS.isdisjoint(message)
        and (message.get("role") or "from" in message)
        and not isinstance(message.get("content"), dict)
    ):
        return [message]
    if isinstance(inner := message.get("message"), dict | str) and first(message, *CONTENT_KEYS) is None:
        outer = {key: value for key, value in message.items() if key != "message"}
        message = outer | (inner if isinstance(inner, dict) else {"content": inner})
    if message.get("role") is None and "from" not in message:
        if _is_pydantic(message):
            return list(_pydantic(message))
        if role := _langchain_role(message):
            message = {"role": role} | _langchain_fields(message)
        elif "parts" in message and first(message, "type", "kind") is None:  # Gemini takes it as the user's
            return [message | {"role": "user"}]
    if any(map(_is_vercel_tool, parts := as_list(unpacked(message.get("parts"))))):
        return list(_vercel(parts))
    if has(message.get("content"), "content_type", "parts"):  # ChatGPT's
        return [message | {"content": None, "parts": message["content"]["parts"]}]
    if invocations := as_list(message.get("toolInvocations")):
        return list(_vercel([*({"toolInvocation": each} for each in invocations), message.get("content")]))
    extra = message.get("additional_kwargs")
    if isinstance(extra, dict) or not _LANGCHAIN_CALLS.isdisjoint(message):
        message = _with_langchain_extras(message, as_dict(extra))
    return [] if _is_tool_schema(message) else [message]


def model_of(message: Any) -> str | None:
    """The model that a reply names."""
    fields = _langchain_fields(as_dict(message))
    name = first(
        fields, "model_name", "response_metadata.model_name", "response_metadata.model", "message.model"
    )
    return as_name(name) if isinstance(name, str) else None


def _langchain_role(message: Message) -> str | None:
    """From a type such as "ai" or "AIMessageChunk", or from the class that a constructor names."""
    kind = message.get("type")
    if kind == "constructor":
        kind = (as_list(message.get("id")) or [None])[-1]
    if not isinstance(kind, str):
        return None
    kind = kind.strip()
    name = kind.removesuffix("Chunk").removesuffix("Message").lower() if "Message" in kind else kind
    return as_text(_langchain_fields(message).get("role")) or None if name == "chat" else _LANGCHAIN.get(name)


def _langchain_fields(message: Message) -> Message:
    return as_dict(message.get("kwargs")) or as_dict(message.get("data")) or message


def _with_langchain_extras(message: Message, extra: Message) -> Message:
    """A call that did not parse is still the action. `additional_kwargs` holds what the provider sent."""
    given = as_list(message.get("tool_calls")) + as_list(message.get("invalid_tool_calls"))
    kept = {key: extra[key] for key in ("function_call", "reasoning_content", "reasoning") if key in extra}
    calls = given or extra.get("tool_calls") or message.get("tool_call_chunks")
    return kept | message | {"tool_calls": calls}


def _is_tool_schema(message: Message) -> bool:
    """Langfuse's handler for LangChain appends the tools on offer to each prompt, as messages."""
    return _is_unanswering(message) and _is_schema(message.get("content"))


def is_written_schema(message: Message) -> bool:
    """The same as JSON in a string. That may be a tool's result too, wherever a call still awaits one."""
    if not _is_unanswering(message):
        return False
    content = unpacked(message.get("content"))
    return all(map(_is_schema, as_list(content) or [content]))


def _is_unanswering(message: Message) -> bool:
    return message.get("role") == "tool" and not message.get("tool_call_id")


def _is_schema(value: Any) -> bool:
    function = as_dict(as_dict(value).get("function"))
    return has(function, "name", "description") or any(
        has(function or value, "name", key) for key in ("parameters", "input_schema", "inputSchema")
    )


def is_mirror(message: Message) -> bool:
    """OpenClaw files messages of its own as the model's."""
    return message.get("model") in ("delivery-mirror", "gateway-injected")


def broke_off(message: Message) -> bool:
    """pi runs no call of a reply that broke off, and does not show that reply to the model again."""
    return message.get("stopReason") in ("error", "aborted")


def _is_pydantic(message: Message) -> bool:
    return message.get("kind") in ("request", "response") and isinstance(message.get("parts"), list)


def _pydantic(message: Message) -> Iterator[Message]:
    parts = [as_dict(part) for part in message["parts"]]
    if message["kind"] == "response":
        yield {"role": "assistant", "content": list(map(_pydantic_reply, parts))}
        return
    for part in parts:
        kind = as_text(part.get("part_kind"))
        if kind == "tool-return" or (kind == "retry-prompt" and part.get("tool_name")):
            if part.get("content") != _PYDANTIC_FINAL:
                yield {"role": "user", "content": [_pydantic_result(part)]}
        elif kind in ("user-prompt", "retry-prompt", "retry-feedback", "speech"):
            content = first(part, "content", "transcript")
            listed = kind == "user-prompt" and isinstance(content, list)
            yield {"role": "user"} | ({"parts": content} if listed else {"content": as_text(content)})
        elif not kind.startswith(("system-", "instruction")) and not kind.endswith("-delta"):
            yield {"type": kind or "part"}


def _pydantic_reply(part: Message) -> Message:
    kind = as_text(part.get("part_kind"))
    if kind == "builtin-tool-return":
        return _pydantic_result(part)
    if kind == "speech":
        return {"type": "text", "text": part.get("transcript")}
    return part | {"type": _PYDANTIC_PARTS.get(kind, kind), "id": part.get("tool_call_id")}


def _pydantic_result(part: Message) -> Message:
    failed = part.get("part_kind") == "retry-prompt" or part.get("outcome") not in (None, "success")
    return {
        "type": "tool_result",
        "id": part.get("tool_call_id"),
        "content": part.get("content"),
        "is_error": failed,
    }


def _is_vercel_tool(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    return "toolInvocation" in part or ("state" in part and "toolCallId" in part)


def _vercel(parts: list[Any]) -> Iterator[Message]:
    """One UI message holds a whole loop. Each model call in it becomes a reply and its results."""
    divided = any(dig(part, "type") == "step-start" for part in parts)
    reply: list[Any] = []
    results: list[Message] = []
    last: Message = {}
    start = 0
    for n, part in enumerate(parts):
        tool = (as_dict(part.get("toolInvocation")) or part) if _is_vercel_tool(part) else {}
        if tool:
            ends = tool.get("step") != last.get("step")
        else:
            ends = dig(part, "type") == "step-start" or not divided or bool(last.get("providerExecuted"))
        if ends and results:
            yield {"role": "assistant", "content": reply, PLACE: f"parts[{start}]"}
            yield {"role": "user", "content": results}
            reply, results, start = [], [], n
        reply.append(_vercel_call(tool) if tool else part)
        results += _vercel_result(tool)
        last = tool or last
    if any(part and dig(part, "type") != "step-start" for part in reply):
        yield {"role": "assistant", "content": reply, PLACE: f"parts[{start}]"}
    if results:
        yield {"role": "user", "content": results}


def _vercel_call(tool: Message) -> Message:
    name = tool.get("toolName") or as_text(tool.get("type")).removeprefix("tool-")
    arguments = first(tool, "input", "args", "rawInput")
    return {"type": "tool_use", "id": tool.get("toolCallId"), "name": name, "input": arguments}


def _vercel_result(tool: Message) -> list[Message]:
    match tool.get("state"):
        case "output-available" | "result":
            content, failed = first(tool, "output", "result"), False
        case "output-error":
            content, failed = tool.get("errorText"), True
        case "output-denied":
            content, failed = dig(tool, "approval.reason") or "(denied)", True
        case _:
            return []
    return [{"type": "tool_result", "id": tool.get("toolCallId"), "content": content, "is_error": failed}]
