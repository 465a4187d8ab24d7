"""Tool calls in any spelling: as the objects of an API, or written out in a reply's text."""

import re
from typing import Any

from eelma.episode import Call
from eelma.lazy import regex
from eelma.readers.values import Malformed, as_dict, as_name, as_text, first, shown, unpacked

# A tag after a backtick is quoted, and no call. The length limit may have cut the closing tag off.
_WRITTEN = regex(
    r"<tool_call>(?P<tagged>.*?)(?:</tool_call>|\Z)"
    r"|(?<!`)<(?P<tag>tool_calls|tool_use|function_call)>\s*(?P<json>[{\[].*?)(?:</(?P=tag)>|\Z)"
    r"|(?<!`)<function=(?P<function>[\w.:-]+)>(?P<body>.*?)(?:</function>|(?=<function=)|\Z)"
    r"|(?<!`)<(?P<verb>invoke|function) name=\"(?P<invoked>[\w.:-]+)\">(?P<invocation>.*?)(?:</(?P=verb)>|\Z)"
    r"|(?<!`)<(?P<runner>execute_(?:bash|ipython|browse))>(?P<code>.*?)(?:</(?P=runner)>|\Z)"
    r"|(?<!`)(?:<functioncall>|\[TOOL_CALLS\]|<\|python_tag\|>)(?P<rest>.*?)(?:</functioncall>|(?=\[TOOL_CALLS)|\Z)",
    re.DOTALL,
)
_AROUND_CALLS = regex(r"</?(?:function_calls|minimax:tool_call)>")
_PARAMETER = regex(
    r"(?:<parameter(?:=| name=\")([\w.:-]+)\"?>|<arg_key>([^<]*)</arg_key>\s*<arg_value>)"
    r"\n?(.*?)\n?(?:</parameter>|</arg_value>|\Z)",
    re.DOTALL,
)
_NAME_FIRST = regex(r"([\w.:-]+)\s*(?:\[ARGS\]|(?=<arg_key>))(.*)", re.DOTALL)
_QUOTED_ARGUMENTS = regex(r"""\{"name": "([^"]*)", "arguments": '(.*)'\}""", re.DOTALL)  # Glaive's


def call_of(value: Any) -> Call:
    """A tool call in any of its spellings."""
    call = unpacked(value)
    if not isinstance(call, dict):
        raise Malformed(f"a tool call is {shown(value)}. It must be an object")
    inner = as_dict(call.get("function")) or as_dict(call.get("custom")) or call
    name = first(inner, "name", "function", "function_name", "tool_name", "toolName", "tool", "tool.name")
    arguments = first(inner, "arguments", "args", "input", "parameters", "tool.args")
    return Call(as_text(name), arguments, as_name(first(call, "call_id", "id", "tool_call_id", "toolCallId")))


def split_calls(text: str) -> tuple[list[Call], str]:
    """The calls that are written in a reply, and the prose around them."""
    if "<" not in text and "[TOOL_CALLS]" not in text:
        return [], text
    calls = [call for found in _WRITTEN.finditer(text) for call in _calls(found)]
    return calls, _AROUND_CALLS.sub("", _WRITTEN.sub("", text)).strip() if calls else text


def json_calls(text: str) -> list[Call]:
    """One call or a list of them, as the model wrote it out, and so perhaps wrong."""
    value = unpacked(text)
    if isinstance(value, str) and (named := _NAME_FIRST.fullmatch(text) or _QUOTED_ARGUMENTS.fullmatch(text)):
        return [Call(named[1], _arguments(named[2]))]
    values = value if isinstance(value, list) else [value]
    return [call_of(each) if isinstance(unpacked(each), dict) else Call("tool_call", each) for each in values]


def _calls(found: re.Match[str]) -> list[Call]:
    if name := found["function"] or found["invoked"]:
        return [Call(name, _arguments(found["body"] or found["invocation"] or ""))]
    if found["runner"]:
        return [Call(found["runner"], found["code"].strip())]
    text = (found["tagged"] or found["json"] or found["rest"] or "").strip()
    return (split_calls(text)[0] if text.startswith("<function=") else []) or json_calls(text)


def _arguments(body: str) -> Any:
    return {name or key: value for name, key, value in _PARAMETER.findall(body)} or body.strip()
