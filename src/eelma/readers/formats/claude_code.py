"""Claude Code: its session files, its `stream-json` output, and the messages of the Agent SDK."""

import re
from dataclasses import replace
from typing import Any

from eelma.endings import lost_to
from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers.chat.content import text_of
from eelma.readers.chat.fold import Act, Seen, Turn
from eelma.readers.notes import Notes
from eelma.readers.sessions.thread import Thread
from eelma.readers.sessions.transcript import Transcript, parent_of, tags, without
from eelma.readers.values import as_dict, as_name, as_text, dig, first, has, need_dict

_INJECTED = tags(
    "system-reminder",
    "local-command-[a-z]+",
    "command-[a-z]+",
    "ide_[a-z_]+",
    "bash-(?:input|stdout|stderr)",  # the user's own shell
    "user-memory-input",
    "[a-z-]+-hook",
)
_NOTICE = regex(
    r"^\[Request interrupted by user[a-z ]*\]$"
    r"|\A(?:This session is being continued from a previous conv|Caveat: The messages below were gen).*",
    re.M | re.S,
)
_COMMAND = regex(
    r"<command-name>([^<]*)</command-name>(?:.*?<command-args>(.*?)(?:</command-args>|\Z))?", re.S
)
_NO_PROMPTS = ("isMeta", "isCompactSummary", "isSynthetic", "isVisibleInTranscriptOnly")
_HOUSEKEEPING = ("acompact-", "aprompt_suggestion-", "model-calls")  # its own calls, filed as subagents
_SDK_BLOCKS = {"tool_use_id": "tool_result", "input": "tool_use", "thinking": "thinking", "text": "text"}


class ClaudeCode(Transcript):
    assistant = "claude-code"
    side_files = ("{}/tool-results/**/*", "{}.meta.json", "sessions-index.json")

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._owners: dict[tuple[str | None, bool], Thread] = {}  # by a row's uuid, and its being a sidechain
        self._commands: dict[Thread, Seen] = {}  # until it is known whether they were meant for the model

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        if row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict):
            return "content" in row["message"] or "parts" in row["message"]
        return (
            has(row, "uuid", "parentUuid", "sessionId")
            or has(row, "content", "parent_tool_use_id")
            or (row.get("subtype") == "init" and first(row, "session_id", "data.session_id") is not None)
        )

    def take(self, row: dict[str, Any], source: Source) -> None:
        message, uuid = _message(row), as_name(row.get("uuid"))
        if not message and has(row.get("message"), "role") and row.get("type") != "api-request-blob":
            self.pass_over(row.get("type"), source)
        if not (message or "parentUuid" in row or row.get("subtype") == "init"):
            return
        if as_text(row.get("agentId")).startswith(_HOUSEKEEPING):
            return
        thread = self._thread(row, source)
        if uuid in thread:
            return
        said = self._said(row, message, thread, source)
        if thread in self._commands and self._commands[thread].text == "/clear":
            del self._commands[thread]
            thread = self.clear(source)
        if thread.subagent and [turn.text for turn in said] == ["Warmup"] and not thread.last_turns():
            self._threads.remove(thread)
        thread.may_repeat, thread.began = True, thread.began or as_text(row.get("timestamp"))
        self._owners[uuid, thread.subagent] = thread
        if message:
            self.remember(thread, row | {"toolUseResult": None})  # a second, often larger, copy of a result
        thread.add(
            said,
            id=uuid,
            parent=_parent(row),
            reply=as_name(message.get("id")),
            model=as_name(message.get("model")),
            stamp=as_name(dig(row, "forkedFrom.messageUuid")) or uuid,
        )
        if row.get("isApiErrorMessage"):
            thread.lost = lost_to(text_of(message.get("content")) or "an API error")

    def _thread(self, row: dict[str, Any], source: Source) -> Thread:
        self.session = self.named_session(row) or as_name(dig(row, "data.session_id")) or self.session
        aside = row.get("isSidechain") is True
        parent = self._owners.get((as_name(row.get("parentUuid")) or "", aside))
        if call := as_name(row.get("parent_tool_use_id")):
            return self.thread(source, as_name(row.get("agent_id")) or call, call)
        if aside:  # without ids of their own, only their parents tell subagents apart
            name = as_name(row.get("agentId"))
            return parent if parent and not name else self.thread(source, name or as_text(row.get("uuid")))
        if parent and (self.session, None) not in self._current:
            # In early releases, a resumed file changes its session id where the new rows begin.
            self._current[self.session, None], parent.id = parent, self.session
        return self.thread(source)

    def _said(self, row: dict[str, Any], message: Any, thread: Thread, source: Source) -> list[Turn]:
        if not message or message.get("model") == "<synthetic>" or row.get("isApiErrorMessage"):
            return []
        said = self.turns(message, source)
        # A success is not marked.
        said = [replace(t, failed=bool(t.failed)) if isinstance(t, Seen) and t.result else t for t in said]
        command = self._commands.pop(thread, None)
        if any(isinstance(turn, Act) for turn in said):
            has_input = any(isinstance(turn, Seen) for turn in thread.last_turns())
            return [command, *said] if command and not has_input else said
        results: list[Turn] = [turn for turn in said if isinstance(turn, Seen) and turn.result]
        text = "\n".join(turn.text for turn in said if turn not in results).lstrip()
        if any(map(row.get, _NO_PROMPTS)):  # the text that a custom command stands for follows it
            is_expansion = row.get("isMeta") and not _INJECTED.match(text) and not _NOTICE.match(text)
            if is_expansion and not command and text and thread.last_turns():
                self._commands[thread] = Seen(source, text)  # a hook's feedback, if the model answers it
            return [*results, command] if command and is_expansion else results
        if text.startswith("<command-") and (found := _COMMAND.search(text)):
            self._commands[thread] = Seen(source, " ".join(filter(None, found.groups())).strip())
        return without(without(said, _INJECTED), _NOTICE)


def _message(row: dict[str, Any]) -> dict[str, Any]:
    """What the row adds to the conversation, as a chat message."""
    kind, message = row.get("type"), as_dict(row.get("message"))
    if kind in ("user", "assistant"):
        return {"role": kind} | need_dict(row.get("message"), "`message`")
    if "role" in message and ("uuid" in row or kind == message["role"]):  # from programs that imitate it
        return message
    if dig(row, "attachment.type") == "queued_command":  # typed while the model was working
        return {"role": "user", "content": dig(row, "attachment.prompt")}
    if has(row, "content", "parent_tool_use_id"):  # the Python SDK's classes, which carry no types
        content = list(map(_typed, row["content"])) if isinstance(row["content"], list) else row["content"]
        role = "assistant" if "model" in row else "user"
        return {"role": role, "content": content, "id": row.get("message_id"), "model": row.get("model")}
    return {}


def _typed(block: dict[str, Any]) -> dict[str, Any]:
    return {"type": next((kind for key, kind in _SDK_BLOCKS.items() if key in block), None)} | block


def _parent(row: dict[str, Any]) -> str | None:
    """A compaction that keeps some messages may name a parent from before those that it sums up."""
    if row.get("logicalParentUuid") and not dig(row, "compactMetadata.preservedSegment"):
        return as_name(row["logicalParentUuid"])
    return parent_of(row, "parentUuid")
