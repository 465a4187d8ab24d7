"""Messages of any dialect to turns."""

from collections.abc import Iterable, Iterator
from typing import Any

from eelma.episode import Call, Source
from eelma.readers.chat.calls import call_of, json_calls, split_calls
from eelma.readers.chat.content import is_part, part_text, split_reasoning, text_of, typed_parts
from eelma.readers.chat.dialects import (
    CONTENT_KEYS,
    PLACE,
    broke_off,
    is_dialect,
    is_mirror,
    is_written_schema,
    plain_messages,
)
from eelma.readers.chat.fold import Act, Seen, Turn
from eelma.readers.draft import Record, inside, numbered
from eelma.readers.notes import Notes
from eelma.readers.values import Malformed, as_dict, as_list, as_name, as_text, first, shown, unpacked

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "environment", "env"), "user"),
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "agent", "bot", "chatbot", "chatgpt"), "assistant"),
    **dict.fromkeys(
        ("tool", "function", "observation", "ipython", "tool_response", "function_response"), "tool"
    ),
    "toolresult": "tool",
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    # mini-swe-agent's verdict; and in pi, the user's shell and the recaps of earlier steps
    **dict.fromkeys(("exit", "bashexecution", "compactionsummary", "branchsummary"), "exit"),
}
_CALL_PARTS = {
    *("tool_use", "tool_call", "tool-call", "toolCall", "function_call", "invalid_tool_call"),
    *("server_tool_use", "mcp_tool_use", "server_tool_call"),
}
# OpenAI's form, in which most logs hold most messages, with what clients add that no rule here reads.
_USUAL_KEYS = {"role", "content", "tool_calls", "function_call", "tool_call_id", "reasoning_content"}
_USUAL_KEYS |= {"name", "annotations", "audio", "provider_specific_fields", "extra"}
_REASONING = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_REASONING_PARTS = {"thinking", "reasoning", "redacted_thinking", "redacted-reasoning", "reasoning_content"}
_SILENT = {
    "compaction",
    "item_reference",
    "mcp_list_tools",
    "additional_tools",
    "compaction_trigger",
    "remove",
}
_BOOKKEEPING = {"id", "call_id", "type", "status", "name", "created_by", "pending_safety_checks"}
_OUTPUTS = ("output", "outputs", "results", "result", "error")
_ANSWERED_APART = {"function_call", "tool_search_call"}  # their results are items too, even without an id


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str) or ("from" in value and "value" in value):
        return True
    return is_item(value) or is_dialect(value)


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value[:3]))


def role_of(message: dict[str, Any]) -> str | None:
    """Of a plain message: system, user, assistant, tool, call or exit. None if it is none of these."""
    return _ROLES.get(_name(message))


def _name(message: dict[str, Any]) -> str:
    name = message.get("role") or first(message, "from", "type")
    return name if isinstance(name, str) and name in _ROLES else as_text(name).strip().lower()


def turns(messages: Iterable[Record], notes: Notes, *, answered: bool = False) -> Iterator[Turn]:
    """What the model did and saw. `answered` says that the messages are a prompt, which a reply follows.

    A system message is an observation only where nothing else says what came of the reply before it.
    """
    act: Act | None = None  # the last turn, if it was the model's
    held: list[Seen] = []  # the system messages since then
    prompt: dict[str, Any] | None = None  # the system prompt, which some agents send again
    passed_over: dict[str, Source] = {}
    owed = 0  # results that the last reply has yet to get

    def by_all_rules(record: Record) -> Iterator[Turn]:
        nonlocal prompt
        for message, source in _plain([record]):
            name = _name(message)
            if _ROLES.get(name) == "system":
                if act is None:
                    prompt = prompt or message
                elif message != prompt and (text := text_of(_content(message))).strip():
                    held.append(Seen(source, text, result=bool(act.calls)))
            elif is_mirror(message) or broke_off(message):
                continue
            elif name != "tool" or owed > 0 or not is_written_schema(message):
                yield from _turns(message, name, source, notes)

    for record in messages:
        for turn in _usual(*record) or by_all_rules(record):
            if held and (isinstance(turn, Act) or (held[0].result and not turn.result)):
                answered = True  # this log gives results so, and then its last message is one too
                yield from held
            elif held and isinstance(turn, Seen) and not turn.result:
                passed_over[held[0].text] = held[0].source
            if isinstance(turn, Act):  # replies with nothing between them are one action
                act, owed = turn, max(len(turn.calls) + (owed if act and act.calls else 0), 1)
            else:
                act, owed = None, owed - 1 if turn.result else 0
            held.clear()
            yield turn
    if held and (answered or held[0].result):
        yield from held
    if len(passed_over) > 1:
        warning = "system messages between a reply and the user's turn are left out. If they are results, "
        notes.warn("system-messages", warning + "give them the role tool.", next(iter(passed_over.values())))


def _usual(message: Any, source: Source) -> list[Turn]:
    """What all the rules would make of a message in OpenAI's plain form, or else nothing."""
    if type(message) is not dict or not _USUAL_KEYS.issuperset(message) or message.get("function_call"):
        return []
    role, text, calls = message.get("role"), message.get("content"), message.get("tool_calls") or []
    if role == "tool" and type(text) is str and (call_id := message.get("tool_call_id")):
        return [Seen(source, text_of(text), True, as_name(call_id))]
    if role == "assistant" and type(calls) is list and (text is None or type(text) is str):
        thought = reasoning_of(message.get("reasoning_content"))
        return [_act([text_of(text or "")], list(map(call_of, calls)), [thought], source)]
    return [Seen(source, text_of(text))] if role == "user" and type(text) is str else []


def _plain(messages: Iterable[Record]) -> Iterator[tuple[dict[str, Any], Source]]:
    for value, source in messages:
        message = value if isinstance(value, dict) else _as_object(value, source)
        if message.get("object") == "response":
            yield from _plain(numbered(as_list(message.get("output")), source, "output"))
        else:
            for each in plain_messages(message):
                yield each, inside(source, as_text(each[PLACE])) if each.get(PLACE) else source


def _as_object(value: Any, source: Source) -> dict[str, Any]:
    match message := unpacked(value):
        case [str(role), content] if role in _ROLES:  # LangChain's shorthand
            return {"role": role, "content": content}
        case dict():
            return message
    raise Malformed(f"{source.position} is {shown(message)}. A message must be an object")


def _content(message: dict[str, Any]) -> Any:
    for key in CONTENT_KEYS:
        if (content := message.get(key)) is not None:
            break
    if key == "parts":
        content = unpacked(content)
    elif content and isinstance(content, str):
        return content
    if isinstance(content, list) and (key == "parts" or message.get("type") == "human"):
        content = [{"text": part} if isinstance(part, str) else part for part in content]
    if not content and message.get("images"):  # Ollama keeps them beside the text
        return "[image]"
    return typed_parts(content) if isinstance(content, list) else content


def _turns(message: dict[str, Any], name: str, source: Source, notes: Notes) -> Iterable[Turn]:
    has_role = message.get("role") is not None or "from" in message
    if not has_role and (name not in _ROLES or name == "function_call"):
        return item_turns(message, name, source, notes)
    match _ROLES.get(name):
        case "assistant":
            return _assistant(message, source, notes)
        case "call":
            return [_sharegpt_call(_content(message), source)]
        case "user" | "tool" as role:
            return _given(message, role == "tool", source, notes)
        case "exit":
            return []
    raise Malformed(f"{source.position} has the role {name!r}. Use system, user, assistant or tool")


def _is_result(part: Any) -> bool:
    kind = part.get("type") if isinstance(part, dict) else None
    return isinstance(kind, str) and kind.endswith(("tool_result", "tool-result", "tool_call_response"))


def _result(part: dict[str, Any], source: Source) -> Seen:
    content = _without_ciphers(first(part, "content", "response", "result", "output"))
    call_id = as_name(first(part, "tool_use_id", "toolCallId", "tool_call_id", "id"))
    refused = as_text(as_dict(content).get("type")).endswith("tool_result_error")  # by a server's own tool
    return Seen(source, text_of(content), True, call_id, refused or _failed(part))


def _without_ciphers(value: Any) -> Any:
    """Server tools return opaque copies of what they found."""
    if isinstance(value, list):
        return [_without_ciphers(item) for item in value]
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if not key.startswith("encrypted_")}
    return value


def _failed(result: dict[str, Any]) -> bool | None:
    if result.get("status") in ("error", "success"):
        return bool(result["status"] == "error")
    flag = result.get("is_error", result.get("isError"))
    return flag if isinstance(flag, bool) else None


def _given(message: dict[str, Any], from_tool: bool, source: Source, notes: Notes) -> Iterator[Seen]:
    content = _content(message)
    parts = as_list(content)
    if parts and any(map(_is_result, parts)):
        for part in parts:
            yield _result(part, source) if _is_result(part) else Seen(source, _said(part, source, notes))
    elif from_tool:
        text, error = text_of(content), message.get("error")
        failed = bool(error) if "error" in message and message.get("status") != "error" else _failed(message)
        if error and not isinstance(error, bool):
            problem = as_text(as_dict(error).get("message", error))
            text = text if problem in text else "\n".join(filter(None, (text, problem)))
        call_id = as_name(first(message, "tool_call_id", "toolCallId", "call_id", "id"))
        yield Seen(source, text, True, call_id, failed)
    elif parts and any(isinstance(part, dict) and "type" in part for part in parts):
        yield Seen(source, "\n".join(_said(part, source, notes) for part in parts))
    else:
        yield Seen(source, text_of(content))


def _said(part: Any, source: Source, notes: Notes) -> str:
    """The text of a part of the user's message."""
    if (kind := as_text(as_dict(part).get("type"))) and not is_part(part):
        notes.warn("unknown-type", f"a message part of the unknown type {kind!r} is kept as JSON.", source)
    return part_text(part)


def _assistant(message: dict[str, Any], source: Source, notes: Notes) -> Iterator[Turn]:
    """One act or, where the server ran tools within the message, one for each of their results."""
    content = _content(message)
    thoughts = [] if message.keys().isdisjoint(_REASONING) else [reasoning_of(first(message, *_REASONING))]
    texts: list[str] = []
    calls: list[Call] = []
    made: set[str | None] = set()  # some clients give each call both as a part and in `tool_calls`
    answered = False
    if content is None or isinstance(content, str):
        texts, content = [text_of(content or "")], []
    for part in content if isinstance(content, list) else [content]:
        kind = as_text(as_dict(part).get("type"))
        results = [_result(part, source)] if _is_result(part) else []
        if kind in _REASONING_PARTS:
            thoughts.append(reasoning_of(part.get("reasoning_content") or part))
        elif kind in _CALL_PARTS:
            calls.append(call_of(part))
            if "result" in part:
                text = text_of(part["result"] or part.get("error"))
                results = [Seen(source, text, True, calls[-1].id, bool(part.get("error")))]
        elif kind.endswith("_call") and is_item(part):  # LangChain keeps the Responses API's items as parts
            for turn in item_turns(part, kind, source, notes):
                calls += turn.calls if isinstance(turn, Act) else []
                results += [turn] if isinstance(turn, Seen) else []
        elif not results and kind and isinstance(content, list) and not is_part(part):
            notes.lose("unknown-type", f"a message part of the unknown type {kind!r}", source)
        elif not results:
            texts.append(text_of(part))
        made |= {call.id for call in calls[-1:]}
        if results:
            if calls:
                yield _act(texts, calls, thoughts, source)
                texts, calls, thoughts = [], [], []
            yield from results
            answered = True
    for key in ("tool_calls", "toolCalls", "function_call"):
        if (listed := unpacked(message.get(key))) and listed != "null":
            for call in map(call_of, listed if isinstance(listed, list) else [listed]):
                if call.id is None or call.id not in made:
                    calls.append(call)
            break
    if refusal := message.get("refusal"):
        texts.append(as_text(refusal))
    if message.get("phase") == "commentary":
        thoughts, texts = thoughts + texts, []
    if not answered or calls or any(texts):
        yield _act(texts, calls, thoughts, source)


def _act(texts: list[str], calls: list[Call], thoughts: list[str], source: Source) -> Act:
    thought, text = split_reasoning(whole := "\n".join(filter(None, texts)))
    marked = not thought and text != whole and "</think>" not in whole
    if not calls:
        calls, text = split_calls(text)
    return Act(source, text, calls, "\n".join(filter(None, [*thoughts, thought])), marked)


def _sharegpt_call(content: Any, source: Source) -> Act:
    thought, text = split_reasoning(as_text(content))
    calls, prose = split_calls(text) if isinstance(unpacked(text), str) else ([], "")
    return Act(source, prose, calls, thought) if calls else Act(source, "", json_calls(text), thought)


def is_item(value: dict[str, Any]) -> bool:
    kind = value.get("type")
    return isinstance(kind, str) and (
        (kind.endswith(("_call", "_call_output")) and "call_id" in value)
        or (kind in ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call"))
        or (kind == "reasoning" and "summary" in value)
    )


def reasoning_of(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(reasoning_of, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    keys = ("summary",) if value.get("redacted") else ("thinking", "reasoning", "text", "content", "summary")
    for key in keys:
        if key in value and (text := reasoning_of(value[key])):
            return text
    return ""


def item_turns(item: dict[str, Any], kind: str, source: Source, notes: Notes) -> Iterator[Turn]:
    call_id = as_name(first(item, "call_id", "id"))
    if kind == "reasoning":
        yield Act(source, reasoning=reasoning_of(item))
    elif kind.endswith("_call_output") or kind in ("tool_search_output", "program_output"):
        failed = True if item.get("status") == "failed" else None
        yield Seen(source, text_of(first(item, "output", "tools", "result")), True, call_id, failed)
    elif kind == "program":
        yield Act(source, calls=[Call(kind, item.get("code"), call_id)])
    elif kind.endswith("_call"):
        yield from _call(item, kind, call_id, source)
    elif not kind:
        raise Malformed(f"{source.position} has no `role`. Give it one: system, user, assistant or tool")
    elif kind not in _SILENT:
        notes.lose("unknown-type", f"an item of the unknown type {kind!r}", source)


def _call(item: dict[str, Any], kind: str, call_id: str | None, source: Source) -> Iterator[Turn]:
    rest = {key: value for key, value in item.items() if key not in (*_BOOKKEEPING, *_OUTPUTS)}
    arguments = first(item, "arguments", "input", "action", "operation") if rest else None
    if arguments is None and "name" not in item:
        arguments = rest
    output = first(item, *_OUTPUTS)
    if kind == "web_search_call" and isinstance(arguments, dict):  # what it found is filed under its action
        output = output or arguments.get("sources")
        arguments = {key: value for key, value in arguments.items() if key != "sources"}
    name = as_text(item.get("name")) or kind.removesuffix("_call")
    yield Act(source, calls=[Call(name, arguments, call_id)])
    if kind not in _ANSWERED_APART and (item.get("call_id") is None or output is not None):  # a server ran it
        text = "[image]" if kind == "image_generation_call" else text_of(output)
        yield Seen(source, text, True, call_id, item.get("status") == "failed" or bool(item.get("error")))
