"""The prompt and the reply on a span, in the GenAI conventions of any age, OpenInference's and others."""

import re
from dataclasses import dataclass
from typing import Any

from eelma.lazy import regex
from eelma.readers.chat.content import is_part
from eelma.readers.chat.history import HIDDEN
from eelma.readers.chat.payloads import PROMPT_KEYS, decoded, holds_reply, prompt_in, reply_in
from eelma.readers.chat.spans import Span
from eelma.readers.chat.templates import prompt_messages
from eelma.readers.values import as_dict, as_list, first, unpacked

CONTENT_KEYS = (
    *("gen_ai.input.", "gen_ai.output", "gen_ai.prompt", "gen_ai.completion", "gen_ai.tool.definitions"),
    *("llm.input_messages", "llm.output_messages", "llm.tools", "input.", "output."),
    *("gcp.vertex.agent.llm_", "ai.prompt", "langfuse.observation.input", "langfuse.observation.output"),
)
_MESSAGES = ("gen_ai.input.messages", "gen_ai.prompt"), ("gen_ai.output.messages", "gen_ai.completion")
# A whole request or response. Spans of any kind have these, so they are read only on a model call.
_REQUESTS = ("ai.prompt.messages", "langfuse.observation.input", "gen_ai.input", "input.value")
_RESPONSES = ("langfuse.observation.output", "gen_ai.output", "output.value")
_PLACEHOLDER = regex(r"[\[<_]*(?:redacted|masked)[\]>_]*|\*{3,}", re.IGNORECASE)  # as collectors leave them
_ENVELOPE_KEYS = {
    *PROMPT_KEYS,
    "prompts",
    "kwargs",
    "content",
    "tool_calls",
    "toolCalls",
    "toolName",
    "function",
}
_OPENS_MESSAGES = regex(r'\s*(\[\s*)*\{\s*"')


@dataclass(slots=True)
class Recorded:
    """Both sides of a call as messages. A side is empty if the span does not hold it whole."""

    prompt: list[Any]
    reply: list[Any]
    cut: bool = False  # whether the JSON of either side ends early
    unknown: bool = False  # whether there is a reply whose shape is not known


def messages_on(span: Span, is_model: bool) -> Recorded:
    attributes = dict(span.attributes)
    asked, answered = _from_events(span, attributes)
    request, response = (
        unpacked(attributes.get(f"gcp.vertex.agent.llm_{side}")) for side in ("request", "response")
    )
    for key, role, side in (("gen_ai.prompt", "user", asked), ("gen_ai.completion", "assistant", answered)):
        if not side and _is_data(attributes.get(key)):
            side.append({"role": role, "content": attributes.pop(key)})
    found = Recorded(
        _listed(attributes, *_MESSAGES[0])
        or _indexed(attributes, "llm.input_messages.", "gen_ai.prompt.")
        or asked
        or as_list(first(request, "contents")),
        _listed(attributes, *_MESSAGES[1])[:1]  # the others are alternatives
        or _indexed(attributes, "llm.output_messages.", "gen_ai.completion.", role="assistant")
        or answered[:1]
        or [message for message in [first(response, "content")] if message]
        or _vercel_reply(attributes),
    )
    if not found.prompt:
        given = _whole(attributes, found, *_MESSAGES[0], *(_REQUESTS if is_model else ()))
        found.prompt = prompt_messages(given) if isinstance(given, str) else prompt_in(given)[1]
    if not found.reply and attributes.get("gen_ai.output.type") == "text" and "gen_ai.output" in attributes:
        found.reply = [{"role": "assistant", "content": attributes["gen_ai.output"]}] if is_model else []
    if not found.reply:
        reply = reply_in(
            _whole(attributes, found, *_MESSAGES[1], *(_RESPONSES if is_model else ())), span.source
        )
        text = first(attributes, "gen_ai.completion", "gen_ai.output")
        if reply is None and isinstance(text, str):  # these hold what the model wrote, which may be JSON
            found.reply = [{"role": "assistant", "content": text}]
        else:
            found.reply, found.unknown = [record.value for record in reply or []], reply is None
    return found


def _is_data(text: Any) -> bool:
    """Whether a plain prompt or completion is JSON of the program's own, and not that of messages."""
    value = unpacked(text)
    if not isinstance(text, str) or isinstance(value, str) or not value:
        return False
    item = value[0] if isinstance(value, list) else value
    if holds_reply(value) or holds_reply(item) or (is_part(item) and len(item) <= 2):
        return False
    return as_dict(item).keys().isdisjoint(_ENVELOPE_KEYS)


def _whole(attributes: dict[str, Any], found: Recorded, *keys: str) -> Any:
    """The first of these attributes, unless it is JSON that a limit on length has cut."""
    value = decoded(next(filter(None, map(attributes.get, keys)), None))
    if isinstance(value, str) and _OPENS_MESSAGES.match(value) and _is_left_open(value):
        found.cut = True
        return None
    return HIDDEN[0] if isinstance(value, str) and _PLACEHOLDER.fullmatch(value) else value


def _is_left_open(text: str) -> bool:
    """Otherwise it is text that merely starts as JSON does, such as two objects in a row."""
    return not text.rstrip().endswith(("]", "}")) or sum(map(text.count, "[{")) > sum(map(text.count, "]}"))


def _from_events(span: Span, attributes: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """The messages that are events of their own. The fields of other events are added to `attributes`."""
    prompt, reply = [], []
    for name, fields in span.events:
        if name == "gen_ai.choice":
            message = unpacked(fields.get("message"))
            rest = {key.removeprefix("message."): item for key, item in fields.items() if key != "message"}
            body = message if isinstance(message, dict) else {"content": message} | rest
            reply.append(_with_parts({"role": "assistant"} | body))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            body = as_dict(unpacked(fields.get("gen_ai.event.content"))) or fields
            prompt.append(_with_parts({"role": name.split(".")[1]} | body))
        else:
            attributes |= fields
    return prompt, reply


def _vercel_reply(attributes: dict[str, Any]) -> list[Any]:
    text, calls, thought = (
        attributes.get(f"ai.response.{key}") for key in ("text", "toolCalls", "reasoning")
    )
    reply = {"role": "assistant", "content": text, "tool_calls": calls, "reasoning": thought}
    return [reply] if text or calls else []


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
