"""The text in a message: its parts, its media, and the reasoning that is written into it."""

import re
from typing import Any

from eelma.readers.values import as_text, first

TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_MEDIA = ("image", "screenshot", "audio", "video", "document", "file", "blob", "uri")
_MEDIA_TYPES = {
    *_MEDIA,
    *(f"{side}_{kind}" for kind in _MEDIA for side in ("input", "output")),
    *(f"{kind}_url" for kind in _MEDIA),
    "computer_screenshot",
}
_BASE64 = re.compile(r"data:([a-z]+)/[\w.+-]+;base64,[A-Za-z0-9+/=]+")
_THINK = re.compile(r"<(think|thinking|reasoning|thought)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_REACT_START = re.compile(r"\s*\**(?:thought|think|reasoning)(?: \d+)?\**:\**", re.IGNORECASE)
_REACT_ACTION = re.compile(r"(?:^|(?<=[.!?] ))\**(?:action|act|final answer)(?: \d+)?\**:\**", re.I | re.M)


def typed(part: Any) -> Any:
    """A part of Gemini or Bedrock, which is known by its one key, in the shape of Anthropic's."""
    if not isinstance(part, dict) or "type" in part:
        return part
    if isinstance(call := first(part, "function_call", "functionCall", "toolUse"), dict):
        return call | {"type": "tool_use", "id": first(call, "id", "toolUseId")}
    if isinstance(result := first(part, "function_response", "functionResponse", "toolResult"), dict):
        failed = result["status"] == "error" if "status" in result else None
        return result | {"type": "tool_result", "id": first(result, "id", "toolUseId"), "is_error": failed}
    if part.get("thought") is True or "reasoningContent" in part:
        return {"type": "thinking", "text": first(part, "text", "reasoningContent.reasoningText.text")}
    if first(part, "inline_data", "inlineData", "file_data", "fileData", "image.source"):
        return {"type": "image"}
    rest = {key for key, value in part.items() if value is not None and "signature" not in key.lower()}
    return {"type": "text", "text": part["text"]} if rest == {"text"} else part


def text_of(content: Any) -> str:
    """The text of a string, a part or a list of parts. Media become a mark such as "[image]"."""
    if isinstance(content, list) and all(is_part(part) or isinstance(part, str) for part in content):
        if not content or any(map(is_part, content)):
            return "\n".join(map(text_of, content))
    elif is_part(content):
        kind = content.get("type", "text")
        if kind in TEXT_TYPES:
            return text_of(first(content, "text", "content", "refusal"))
        return f"[{next(name for name in _MEDIA if name in kind).replace('screenshot', 'image')}]"
    text = as_text(content)
    return _BASE64.sub(r"[\1]", text) if ";base64," in text else text


def is_part(value: Any) -> bool:
    """Whether this is a text or media part, and not a tool's data that happens to have a `type`."""
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    if kind is None:
        return value.keys() == {"text"}
    if not isinstance(kind, str):
        return False
    if kind in TEXT_TYPES:
        return "text" in value or "content" in value or "refusal" in value
    holders = ("source", "data", "url", "content", "file_id", "file_data", "file_url", "image_url", kind)
    return kind in _MEDIA_TYPES and (len(value) == 1 or any(key in value for key in holders))


def split_think(text: str) -> tuple[str, str]:
    """The reasoning in think tags, and the rest. The opening tag may have been in the prompt."""
    if "<" not in text:
        return "", text
    if "</think>" in text and "<think>" not in text.partition("</think>")[0]:
        text = "<think>" + text
    thoughts = [found[2].strip() for found in _THINK.finditer(text)]
    return ("\n".join(thoughts), _THINK.sub("", text).strip()) if thoughts else ("", text)


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning in think tags or in a "Thought: … Action: …" reply, and the rest."""
    thought, text = split_think(text)
    opening = _REACT_START.match(text)
    action = _REACT_ACTION.search(text, opening.end()) if opening else _REACT_ACTION.match(text)
    if action is None:
        return thought, text
    before = text[opening.end() if opening else 0 : action.start()].strip()
    return "\n".join(filter(None, (thought, before))), text[action.end() :].strip()
