"""The prompt and the reply on a span, in the GenAI conventions of any age or in OpenInference's."""

from typing import Any

from eelma.readers.chat.spans import Span
from eelma.readers.values import as_dict, as_list, first, unpacked

REDACTED = "__REDACTED__"
CONTENT_KEYS = (
    "gen_ai.input.",
    "gen_ai.output.messages",
    "gen_ai.prompt",
    "gen_ai.completion",
    "gen_ai.tool.definitions",
    "llm.input_messages",
    "llm.output_messages",
    "llm.tools",
    "gcp.vertex.agent.llm_",
)


def messages_on(span: Span) -> tuple[list[Any], list[Any]]:
    """Both as lists of messages. They are empty if the span was recorded without content."""
    attributes = dict(span.attributes)
    prompt, reply = [], []
    for name, fields in span.events:
        if name == "gen_ai.choice":
            message = unpacked(fields.get("message"))
            rest = {key.removeprefix("message."): item for key, item in fields.items() if key != "message"}
            reply.append(
                {"role": "assistant"}
                | (message if isinstance(message, dict) else {"content": message} | rest)
            )
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            body = as_dict(unpacked(fields.get("gen_ai.event.content"))) or fields
            prompt.append({"role": name.split(".")[1]} | body)
        else:
            attributes |= fields
    request, response = (
        unpacked(attributes.get(f"gcp.vertex.agent.llm_{side}")) for side in ("request", "response")
    )
    prompt = (
        _listed(attributes, "gen_ai.input.messages", "gen_ai.prompt")
        or _indexed(attributes, "llm.input_messages.", "gen_ai.prompt.")
        or [_with_parts(message) for message in prompt]
        or as_list(first(request, "contents"))
    )
    reply = (
        _listed(attributes, "gen_ai.output.messages", "gen_ai.completion")[:1]  # the others are alternatives
        or _indexed(attributes, "llm.output_messages.", "gen_ai.completion.", role="assistant")
        or [_with_parts(message) for message in reply[:1]]
        or [message for message in [first(response, "content")] if message]
    )
    return (prompt, reply) if any(map(_has_content, prompt)) else ([], [])


def _has_content(message: Any) -> bool:
    content = first(message, "content", "parts", "tool_calls")
    parts = content if isinstance(content, list) else [content]
    texts = (
        first(part, "content", "text", "response", "name", "function") or (part if len(part) > 1 else None)
        if isinstance(part, dict)
        else part
        for part in parts
    )
    return first(message, "role") != "system" and any(text not in (None, REDACTED) for text in texts)


def _with_parts(message: dict[str, Any]) -> dict[str, Any]:
    """An event's attributes are text, so a list of parts arrives as JSON."""
    content = unpacked(message.get("content"))
    known = {"text", "toolUse", "toolResult", "type"}
    parts = isinstance(content, list) and all(as_dict(part).keys() & known for part in content)
    return message | {"content": content} if parts and content else message


def _listed(attributes: dict[str, Any], *keys: str) -> list[Any]:
    return next(filter(None, (as_list(unpacked(attributes.get(key))) for key in keys)), [])


def _indexed(attributes: dict[str, Any], *prefixes: str, role: str | None = None) -> list[Any]:
    """Messages from keys such as "llm.input_messages.10.message.role", in the order of their numbers."""
    for prefix in prefixes:
        tree: dict[str, Any] = {}
        for key, value in attributes.items():
            if key.startswith(prefix):
                *path, leaf = key.removeprefix(prefix).split(".")[:12]
                node = tree
                for name in path:
                    if name not in ("message", "tool_call", "message_content"):
                        if not isinstance(node.get(name), dict):
                            node[name] = {}
                        node = node[name]
                node[leaf] = value
        messages = [_message(each, role) for each in as_list(_with_lists(tree)) if isinstance(each, dict)]
        if messages:
            return [message for message in messages if message["role"]]  # the role may have been dropped
    return []


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if numbers := sorted((key for key in node if key.isdecimal()), key=int):
        return [_with_lists(node[key]) for key in numbers]
    return {key: item if key == "arguments" else _with_lists(item) for key, item in node.items()}


def _message(fields: dict[str, Any], role: str | None) -> dict[str, Any]:
    message = _with_parts(fields) | {"role": fields.get("role") or role}
    if "function_call_name" in fields:
        arguments = fields.get("function_call_arguments_json")
        message["function_call"] = {"name": fields["function_call_name"], "arguments": arguments}
    if parts := as_list(fields.get("contents")):
        message["content"] = [part for part in parts if as_dict(part).keys() - {"type"}]
    return message
