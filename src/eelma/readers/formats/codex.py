"""Codex: its rollout files, whose conversation is the Responses items, and the events of `exec --json`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from eelma.endings import lost_to
from eelma.episode import Call, Source
from eelma.lazy import regex
from eelma.readers.chat.content import text_of
from eelma.readers.chat.fold import Act, Seen, Turn
from eelma.readers.notes import Notes
from eelma.readers.sessions.transcript import Transcript, exit_failed, number, tags
from eelma.readers.values import as_list, as_name, as_text, dig, first, has, need_dict, unpacked

_KINDS = ("session_meta", "response_item", "turn_context", "event_msg")
_INJECTED = tags(
    "[a-z_ ]+instructions",
    "(?:environment|startup|codex_internal|goal)_context",
    "turn_aborted",
    "user_shell_command",
    "user_action",
    "skill",
    "recommended_plugins",
    "collaboration_mode",
    "model_switch",
)
_PREAMBLE = regex(
    r"\A# AGENTS\.md instructions.*?(?:</INSTRUCTIONS>|\Z)"
    r"|\A# (?:Context from my IDE|Files mentioned by).*?^## My request for Codex:"
    r"|^</?image(?: name=[^\n]*)?>$",
    re.S | re.M,
)
_EARLY_HEADER = {"id", "timestamp", "instructions", "git", "cwd", "model_provider"}
_SILENT = ("ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "other")
# Above a command's output. The id and the time differ from run to run, and say nothing about the command.
_HEADER = regex(r"((?:(?:Chunk ID|Wall time|Exit code|Process|Original|Total)\b.*\n)+)(?:Output:\n?)?")
_EXIT = regex(r"(?:Exit code:|Process exited with code) (-?\d{1,9})")
_ITEM_EVENTS = ("item.started", "item.completed")
_OUTPUTS = ("aggregated_output", "error.message", "result.content", "result", "agents_states")
_NO_ARGUMENTS = {"id", "type", "item_type", "status", "exit_code", "error", "tool", "server", *_OUTPUTS}
_NO_STEPS = ("error", "todo_list")  # a warning; a plan, which stays open until the turn ends


class Codex(Transcript):
    assistant = "codex"

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._replayed: set[str | None] = set()  # the sessions that the current one has come from
        self._own_rows_from = 0.0

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return (row.get("type") in _KINDS and isinstance(row.get("payload"), dict)) or _is_early_header(row)

    def take(self, row: dict[str, Any], source: Source) -> None:
        # The first releases wrote the header and the items bare.
        kind = "session_meta" if _is_early_header(row) else row.get("type") and "response_item"
        kind, payload = (row.get("type"), row["payload"]) if "payload" in row else (kind, row)
        if kind == "session_meta":
            self._begin(need_dict(payload, "`payload`"), source)
        thread = self.thread(source)
        if kind == "turn_context":
            thread.name_model(as_name(dig(payload, "model")))
        elif kind == "event_msg" and dig(payload, "type") == "thread_rolled_back":
            thread.roll_back(int(number(payload.get("num_turns", 1))))
        elif kind == "event_msg" and dig(payload, "type") == "error":
            thread.lost = lost_to(payload.get("message"))
        elif kind == "compacted":  # the reply before it may be the recap
            for turn in thread.last_turns():
                if isinstance(turn, Act) and turn.text and turn.text in as_text(dig(payload, "message")):
                    turn.text = turn.reasoning = ""
        elif kind == "response_item" and self._is_own(row):
            said = self._said(need_dict(payload, "`payload`"), source)
            thread.add(said, stamp=as_name(first(payload, "call_id", "id")))

    def _begin(self, meta: dict[str, Any], source: Source) -> None:
        """A fork's own header is followed by those of the sessions that it replays."""
        name = as_name(meta.get("id"))
        parent = as_name(first(meta, "parent_thread_id", "source.subagent.thread_spawn.parent_thread_id"))
        origins = {parent, as_name(meta.get("forked_from_id"))} - {None}
        if self.session and (name in self._replayed or not self.thread(source).last_turns()):
            self._replayed |= origins
            self.thread(source).may_repeat = True
            return
        self.session, self._replayed = name, origins
        self._own_rows_from = number(meta.get("subagent_history_start_ordinal"))
        thread = self.thread(source)
        thread.subagent = bool(
            parent or dig(meta, "source.subagent") or meta.get("thread_source") == "subagent"
        )
        thread.parent, thread.may_repeat = parent, bool(origins)
        thread.began = as_text(meta.get("timestamp"))
        self.remember(thread, {key: meta[key] for key in meta if not key.endswith("instructions")})

    def _is_own(self, row: dict[str, Any]) -> bool:
        inherited = "ordinal" in row and number(row["ordinal"]) < self._own_rows_from
        return not (inherited or dig(row, "metadata.compaction_output"))

    def _said(self, item: dict[str, Any], source: Source) -> Iterator[Turn]:
        if item.get("type") in _SILENT or item.get("role") in ("developer", "system"):
            return
        if item.get("type") == "agent_message":  # from another agent
            parts = (part for part in as_list(item.get("content")) if has(part, "text"))
            yield Seen(source, text_of(list(parts)))
            return
        if item.get("role") == "user":
            item = item | {"content": "\n".join(filter(None, _typed_by_the_user(item)))}
        for turn in self.turns(item, source):
            yield _result(turn) if isinstance(turn, Seen) and turn.result else turn


def _is_early_header(row: dict[str, Any]) -> bool:
    return has(row, "id", "timestamp", "instructions") and row.keys() <= _EARLY_HEADER


def _typed_by_the_user(item: dict[str, Any]) -> Iterator[str]:
    """Recent releases say who wrote each part. A subagent's report is kept, as the agent waits for it."""
    origins = dig(item, "internal_chat_message_metadata_passthrough.content_item_metadata")
    for n, part in enumerate(as_list(item.get("content")) or [item.get("content")]):
        text, writer = _PREAMBLE.sub("", text_of(part)).strip(), dig(origins, f"{n}.provenance.type")
        if writer == "user" or text.startswith("<subagent_notification>"):
            yield text
        elif writer != "harness":
            yield _INJECTED.sub("", text).strip() if _INJECTED.match(text) else text


def _result(seen: Seen) -> Seen:
    if has(wrapped := unpacked(seen.text), "output", "metadata"):
        exit_code = dig(wrapped, "metadata.exit_code")
        return replace(seen, text=as_text(wrapped["output"]), failed=exit_failed(exit_code))
    if has(wrapped, "content", "success") and len(wrapped) == 2:
        return replace(seen, text=as_text(wrapped["content"]), failed=wrapped["success"] is False)
    if not (header := _HEADER.match(seen.text)) or "Wall time" not in header[1]:
        return seen
    code = _EXIT.search(header[1])
    failed = exit_failed(int(code[1])) if code else None
    status = [line for line in header[1].splitlines() if line.startswith("Process running")]
    status += [code[0]] if code and failed else []
    return replace(seen, text="\n".join([*status, seen.text[header.end() :]]), failed=failed)


class CodexExec(Transcript):
    """The events name no prompt and no model."""

    assistant = "codex"

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._running: set[str | None] = set()

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        kind = row.get("type")
        return (kind == "thread.started" and "thread_id" in row) or (
            kind in _ITEM_EVENTS and has(row, "item")
        )

    def take(self, row: dict[str, Any], source: Source) -> None:
        if row.get("type") == "thread.started":
            self.session = as_name(row.get("thread_id"))
            self._running.clear()
        # The prompt that opens a turn is not there, so the turn cannot follow on from the one before.
        thread = self.clear(source) if row.get("type") == "turn.started" else self.thread(source)
        if row.get("type") == "turn.failed":
            thread.lost = lost_to(first(row, "error.message", "type"))
        if row.get("type") not in _ITEM_EVENTS:
            return
        item, done = need_dict(row.get("item"), "`item`"), row["type"] == "item.completed"
        kind, name = as_text(first(item, "type", "item_type")), as_name(item.get("id"))
        if kind in ("reasoning", "agent_message", "assistant_message"):
            text = as_text(item.get("text")) if done else ""
            thread.add([Act(source, reasoning=text) if kind == "reasoning" else Act(source, text)])
        elif kind not in _NO_STEPS:
            # Calls that start before any has completed are one step, as nothing is seen between them.
            if name not in self._running and (done or kind != "web_search"):  # its query comes at the end
                self._running.add(name)
                thread.add([Act(source, calls=[_item_call(kind, item)])])
            if done:
                self._running.discard(name)
                failed = item.get("status") in ("failed", "declined") or exit_failed(item.get("exit_code"))
                thread.add([Seen(source, text_of(first(item, *_OUTPUTS)), True, name, failed)])


def _item_call(kind: str, item: dict[str, Any]) -> Call:
    tool = ".".join(as_text(item[key]) for key in ("server", "tool") if item.get(key))
    rest = {key: item[key] for key in item if key not in _NO_ARGUMENTS and "thread_id" not in key}
    return Call(tool or kind, item.get("arguments", rest), as_name(item.get("id")))
