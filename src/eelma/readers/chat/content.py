"""The text in a message: its parts, its media, and the reasoning that is written into it."""

import re
from typing import Any

from eelma.lazy import regex
from eelma.readers.values import as_dict, as_list, as_text, dig, first, has

TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal", "text-plain"}
MEDIA = ("image", "screenshot", "audio", "video", "document", "file", "blob", "uri", "media")
_MEDIA_TYPES = {
    *MEDIA,
    *(f"{side}_{kind}" for kind in MEDIA for side in ("input", "output")),
    *(f"{kind}{joint}{how}" for kind in MEDIA for joint in "_-" for how in ("url", "data", "id")),
    "computer_screenshot",
}
_HOLDERS = (
    "source",
    "data",
    "url",
    "uri",
    "content",
    "base64",
    "file_id",
    "file_data",
    "file_url",
    "image_url",
)
# Parts of Anthropic's and MCP's that are neither text nor media, each with a field that it always has.
_OTHER_PARTS = {
    "search_result": "source",
    "tool_reference": "tool_name",
    "browser_state": "tabs",
    "resource": "resource",
}
_BYTES = ("data", "bytes", "base64", "blob")
_BASE64 = regex(r"(?![0-9a-f]+$)[A-Za-z0-9+/]{32,}={0,2}")
_FILE_KEY = regex("|".join((*_BYTES, *MEDIA, "b64", "png", "jpe?g", "webp", "pdf", "wav", "mp3")), re.I)
_LONG = 200  # characters of base64: more than a key, a hash or a cursor that an agent may go on to use
_MIME_TYPES = ("media_type", "mediaType", "mime_type", "mimeType")
_DATA_URL = regex(r"data:([a-z]+)/[\w.+-]+;base64,[A-Za-z0-9+/=]+")
# How PNG, JPEG, GIF and PDF files start in base64. Tools return them as strings within JSON.
_FILE_STARTS = {"iVBORw0KGgo": "image", "/9j/": "image", "R0lGOD": "image", "JVBERi0": "document"}
_RARE_IN_STARTS = tuple(zip("KjGJ", _FILE_STARTS, strict=True))
_ENCODED_FILE = regex(rf"""(?<=["'])({"|".join(_FILE_STARTS)})[A-Za-z0-9+/=]{{64,}}""")

_THINK = regex(r"<(think|thinking|reasoning|thought)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_THOUGHT = r"(?:#{1,4} )?\**(?:thoughts?|think|reasoning)(?: \d+)?\** ?:\**"
_THOUGHT_HEADING = r"(?:#{1,4} (?:thoughts?|reasoning)|(?-i:DISCUSSION|THOUGHT))[ \t\r]*\n"
_ACTION_HEADING = r"^(?:#{1,4} (?:action|command)|(?-i:ACTION|COMMAND))[ \t\r]*\n"
_REACT_START = regex(rf"\s*(?:{_THOUGHT}|{_THOUGHT_HEADING})", re.IGNORECASE)
_LATE_THOUGHT = regex(r"\n[ \t]*\**(?:Thought|THOUGHT)\**:")
_REACT_ACTION = regex(
    r"(?:^[ \t]*(?:#{1,4} )?|(?<=[.!?] )|(?<= )(?=(?-i:ACTION)))"
    r"\**(?:action|act|final answer)(?: \d+)?\** ?:\**",
    re.I | re.M,
)
# These mark an action only after a thought.
_REACT_OTHER = regex(rf"^[ \t]*\**(?:answer|command|response)\**:\**|{_ACTION_HEADING}", re.I | re.M)
_JSON_LINE = regex(r'^(?=\[?\{\s*")', re.M)
_FENCE = regex(r"```.*?(?:```|\Z)|^<(execute|code|solution|answer|action)>.*?(?:</\1>|\Z)", re.S | re.M)
# Parts that say how a request is cached or shown, or which tools are on offer.
_SILENT = {
    *("cachePoint", "cache_point", "cache-point", "step-start", "source", "source-url", "source-document"),
    *("compaction", "container_upload", "mcp_tool_listing", "tool_addition", "tool_removal"),
    *("toolAddition", "toolRemoval", "tool-approval-request", "tool-approval-response"),
}
_BESIDE_TEXT = {"text", "thought", "cache_control", "partMetadata", "part_metadata"}
_VERCEL_OUTPUTS = {"text", "json", "content", "error-text", "error-json", "execution-denied"}


def text_of(content: Any) -> str:
    """The text of a string, a part or a list of parts. Media become a mark such as "[image]"."""
    if isinstance(content, str):
        return _without_encoded_files(content)
    if isinstance(content, list) and len(content) == 1 and is_part(content[0]):
        return text_of(content[0])
    if isinstance(content, list) and _are_parts(content):
        return "\n".join(map(part_text, content))
    if is_part(content):
        kind = content.get("type", "text")
        if kind in TEXT_TYPES:
            return text_of(first(content, "text", "content", "refusal"))
        return f"[{next(name for name in MEDIA if name in kind).replace('screenshot', 'image')}]"
    if any(map(_is_typed, content if isinstance(content, list) else [content])):  # data, or unknown parts
        content = _without_bytes("", _without_media(content), _LONG)
    text = as_text(content)
    if any(key in text for key in (*_MIME_TYPES, "base64")):
        text = as_text(_without_media(content))
    return _without_encoded_files(text)


def part_text(part: Any) -> str:
    """The text of what is known to be a part. One of an unknown type keeps its fields, after its type."""
    if is_part(part) or not _is_typed(part):
        return text_of(part)
    fields = {
        key: text_of(value)
        if value and isinstance(value, list) and all(map(_is_plain, value))
        else _without_bytes(key, value)
        for key, value in part.items()
        if key not in ("type", "cache_control") and value is not None
    }
    return f"[{part['type']}] {text_of(fields)}" if fields else f"[{part['type']}]"


def _without_bytes(key: str, value: Any, least: int = 0) -> Any:
    """A part of an unknown type may hold a file and name no MIME type. Files have `least` characters or more.

    Under a key that says nothing of files, it must also mix its letters as no word, number or gene does.
    """
    if isinstance(value, dict):
        return {name: _without_bytes(name, item, least) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_bytes(key, item, least) for item in value]
    if not isinstance(value, str) or len(value) < least or not _BASE64.fullmatch(value):
        return value
    mixed = len(value) >= _LONG and all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
    return "[file]" if mixed or _FILE_KEY.search(key) else value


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
    return kind in _MEDIA_TYPES and (len(value) == 1 or any(key in value for key in (*_HOLDERS, kind)))


def _is_plain(value: Any) -> bool:
    """Whether it is a part with no parts inside. Each level of JSON within JSON doubles its escapes."""
    return is_part(value) and not isinstance(first(value, "text", "content", "refusal"), list | dict)


def _is_typed(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _are_parts(values: list[Any]) -> bool:
    """Beside what is surely a part, any typed object is one too. Otherwise the list may be a tool's data."""
    known = list(filter(is_part, values))
    others = [value for value in values if not isinstance(value, str) and not is_part(value)]
    if not others:
        return bool(known) or not values
    return all(map(_is_typed, others)) and any(map(_is_surely_part, values))


def _is_surely_part(value: Any) -> bool:
    if is_part(value):
        return (
            value.get("type") in TEXT_TYPES
            or has(value.get("source"), "type")
            or has(value, "mimeType", "data")
        )
    kind = as_text(as_dict(value).get("type"))
    return kind in _OTHER_PARTS and _OTHER_PARTS[kind] in value


def _without_media(value: Any) -> Any:
    """Data with a mark in place of each file's bytes, which are known by the MIME type beside them."""
    if isinstance(value, list):
        return [_without_media(item) for item in value]
    mime = first(as_dict(value), *_MIME_TYPES) or ("file" if as_dict(value).get("type") == "base64" else None)
    if isinstance(mime, str) and not mime.startswith("text/"):
        return value | {key: f"[{media_kind(mime)}]" for key in _BYTES if isinstance(value.get(key), str)}
    return {key: _without_media(item) for key, item in value.items()} if isinstance(value, dict) else value


def media_kind(mime: Any) -> str:
    kind = as_text(mime).partition("/")[0]
    return kind if kind in MEDIA else "document"


def _without_encoded_files(text: str) -> str:
    if ";" in text and ";base64," in text:  # one character is found many times as quickly as several
        text = _DATA_URL.sub(r"[\1]", text)
    for rare, start in _RARE_IN_STARTS:
        if rare in text and start in text:
            return _ENCODED_FILE.sub(lambda found: f"[{_FILE_STARTS[found[1]]}]", text)
    return text


def split_think(text: str) -> tuple[str, str]:
    """The reasoning in think tags, and the rest. The opening tag may have been in the prompt."""
    if "<" not in text:
        return "", text
    if "</think>" in text and "<think>" not in text.partition("</think>")[0]:
        text = "<think>" + text
    thoughts = [found[2].strip() for found in _THINK.finditer(text)]
    return ("\n".join(thoughts), _THINK.sub("", text).strip()) if thoughts else ("", text)


def _action_after(text: str, start: int) -> re.Match[str] | None:
    """The pattern is slow, so it starts at the first line that has a colon."""
    colon = text.find(":", start)
    return None if colon < 0 else _REACT_ACTION.search(text, max(start, text.rfind("\n", 0, colon)))


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning, in think tags or after "Thought:", and the action, after "Action:" or in a fence."""
    thought, text = split_think(text)
    opening = _REACT_START.match(text)
    if not opening and ":" not in text:
        return thought, text
    marked = opening or _LATE_THOUGHT.search(text)
    action = _action_after(text, marked.end()) if marked else _REACT_ACTION.match(text)
    action = action or (opening and _REACT_OTHER.search(text, opening.end()))
    if action is not None:
        before, text = text[opening.end() if opening else 0 : action.start()], text[action.end() :].strip()
    elif opening and (fences := [found[0] for found in _FENCE.finditer(text)]):
        before, text = _FENCE.sub("", text), "\n".join(fences)
    elif opening and (action := _JSON_LINE.search(text, opening.end())):
        before, text = text[opening.end() : action.start()], text[action.end() :].strip()
    elif marked and not opening and (action := _REACT_ACTION.match(text)):  # the thought comes last
        before, text = text[marked.end() :], text[action.end() : marked.start()].strip()
    else:
        return thought, text
    return "\n".join(filter(None, (thought, before.strip()))), text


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
