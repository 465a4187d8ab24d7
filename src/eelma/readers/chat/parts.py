"""The parts of every provider and framework, in one shape: Anthropic's, with `type` as the kind.

Calls become `tool_use`, results `tool_result`, and reasoning `thinking`. What is not known stays as it is.
"""

from typing import Any

from eelma.readers.chat.content import MEDIA, media_kind, text_of
from eelma.readers.values import as_dict, as_list, as_text, dig, first, has

# Parts that say how a request is cached or shown, or which tools are on offer.
_SILENT = {
    *("cachePoint", "cache_point", "cache-point", "step-start", "source", "source-url", "source-document"),
    *("compaction", "container_upload", "mcp_tool_listing", "tool_addition", "tool_removal"),
    *("toolAddition", "toolRemoval", "tool-approval-request", "tool-approval-response"),
}
_BESIDE_TEXT = {"text", "thought", "cache_control", "partMetadata", "part_metadata"}
_VERCEL_OUTPUTS = {"text", "json", "content", "error-text", "error-json", "execution-denied"}


def typed_parts(content: list[Any]) -> list[Any]:
    """The parts that hold something, each in the common shape."""
    parts = [part for part in map(_typed, content) if part is not None]
    mixed = len(parts) > 1 and any(has(part, "type") for part in parts)
    return list(map(_named_by_key, parts)) if mixed else parts


def _named_by_key(part: Any) -> Any:
    """Beside parts that are known, an object with one key is a part of a type that is not."""
    if not isinstance(part, dict) or "type" in part:
        return part
    given = [(key, value) for key, value in part.items() if isinstance(value, dict) or value]
    return given[0][1] | {"type": given[0][0]} if len(given) == 1 and isinstance(given[0][1], dict) else part


def _typed(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    kind = part.get("type")
    if kind is None:
        return _keyed(part)
    if kind == "text" or not isinstance(kind, str):
        return {"type": "text", "text": ""} if part == {"type": "text"} else part
    if kind in _SILENT or kind.startswith("data-"):
        return None
    if kind == "non_standard" and isinstance(part.get("value"), dict):  # LangChain's wrapper
        return _typed(part["value"])
    if kind == "server_tool_call" and kind in part:  # OpenTelemetry keeps the details under the type's name
        return part | {"input": _details(part[kind])}
    if kind == "server_tool_call_response":
        return part | {"type": "tool_result", "content": _details(part.get(kind))}
    if kind == "tool-result" and as_text(dig(part, "output.type")) in _VERCEL_OUTPUTS:
        output = part["output"]
        failed = output["type"].startswith(("error", "execution"))
        return part | {"content": first(output, "value", "reason") or "", "output": None, "is_error": failed}
    return part


def _details(value: Any) -> Any:
    return {key: item for key, item in value.items() if key != "type"} if isinstance(value, dict) else value


def _keyed(part: dict[str, Any]) -> Any:
    """A part of Gemini or Bedrock, which is known by its one key, or an item of Pydantic AI's content."""
    given = {
        key: value for key, value in part.items() if value is not None and "signature" not in key.lower()
    }
    for key, value in given.items():
        if isinstance(value, dict) and (found := _by_key(key.replace("_", "").lower(), value)):
            return found
    if part.get("thought") is True:
        return {"type": "thinking", "text": part.get("text")}
    if "text" in given and given.keys() <= _BESIDE_TEXT:
        return {"type": "text", "text": part["text"]}
    if (part and not given and "thought" in as_text(list(part))) or given.keys() & _SILENT - {"source"}:
        return None
    return _pydantic_content(part)


def _by_key(key: str, value: dict[str, Any]) -> dict[str, Any] | None:
    match key:
        case "functioncall" | "tooluse":
            return value | {"type": "tool_use", "id": first(value, "id", "toolUseId")}
        case "toolcall" if name := first(value, "toolType", "tool_type"):
            return value | {"type": "tool_use", "name": name}
        case "executablecode":
            return {"type": "tool_use", "name": "code_execution", "input": {"code": value.get("code")}}
        case "codeexecutionresult":
            failed = as_text(value.get("outcome")) not in ("OUTCOME_OK", "")
            return {"type": "tool_result", "content": value.get("output"), "is_error": failed}
        case "functionresponse" | "toolresponse":
            failed = as_dict(value.get("response")).keys() == {"error"}
            return value | {"type": "tool_result", "is_error": failed or None}
        case "toolresult":
            content = value.get("content")
            return value | {
                "type": "tool_result",
                "id": first(value, "id", "toolUseId"),
                "content": _bedrock_text(content) if isinstance(content, list) else content,
                "is_error": value["status"] == "error" if "status" in value else None,
            }
        case "reasoningcontent":
            return {"type": "thinking", "text": dig(value, "reasoningText.text")}
        case "guardcontent" | "citationscontent" | "searchresult":
            return {"type": "text", "text": _bedrock_text(as_list(value.get("content")) or [_guarded(value)])}
        case "inlinedata" | "filedata":
            return {"type": media_kind(first(value, "mime_type", "mimeType") or "image")}
    return {"type": key} if key in MEDIA and "source" in value else None


def _guarded(value: dict[str, Any]) -> Any:
    return {"text": dig(value, "text.text")} if "text" in value else value


def _bedrock_text(blocks: list[Any]) -> str:
    return "\n".join(map(_block_text, blocks))


def _block_text(block: Any) -> str:
    """A block within a result: text, data, a file, or a search result that has blocks of its own."""
    fields = as_dict(block)
    if media := next((kind for kind in MEDIA if dig(fields.get(kind), "source")), None):
        return f"[{media}]"
    if found := as_list(dig(fields.get("searchResult"), "content")):
        return _bedrock_text(found)
    return text_of(fields["json"] if fields.keys() == {"json"} else block)


def _pydantic_content(item: dict[str, Any]) -> Any:
    kind = as_text(item.get("kind"))
    if kind == "text-content":
        return {"type": "text", "text": item.get("content")}
    if kind in ("binary", "uploaded-file") and "media_type" in item:
        return {"type": media_kind(item["media_type"])}
    if kind.endswith("-url") and kind.removesuffix("-url") in MEDIA:
        return {"type": kind.removesuffix("-url")}
    return None if kind == "cache-point" else item
