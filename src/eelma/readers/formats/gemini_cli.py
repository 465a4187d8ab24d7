"""Gemini CLI: a session as one document or as a log of edits, and the output of `-o stream-json`."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers.chat.calls import call_of
from eelma.readers.chat.content import text_of, typed_parts
from eelma.readers.chat.fold import Act, Seen, Turn
from eelma.readers.draft import Record, inside, numbered
from eelma.readers.notes import Notes
from eelma.readers.sessions.thread import Thread
from eelma.readers.sessions.transcript import Transcript, tags, without
from eelma.readers.values import as_dict, as_list, as_name, as_text, dig, first, has, need_dict

_EDITS = ("$set", "$patch", "$rewindTo")
_KINDS = ("user", "gemini", "info", "warning", "error")
_INJECTED = tags("session_context", "hook_context")
_ASIDE = regex(r"\A(?:System: )?Please continue\.\Z|--- Content from ref.*", re.S)
_COMMAND = regex(r"\A/[a-z-]+(?: [^\n]*)?\Z")  # or else a prompt that starts with a path
_RECAP = ("<state_snapshot>", "Got it. Thanks for the additional context!")
_WRAPPER = regex(r"\A<untrusted_context[^>\n]*>\n|\n</untrusted_context>\Z|\nProcess Group PGID: .*")
_EXIT = regex(r"^Exit Code: [1-9]\d*$", re.M)


class GeminiCli(Transcript):
    """The messages are kept as they are edited, and become a thread when one is asked for."""

    assistant = "gemini-cli"
    side_files = ("../checkpoint-*.json", "../checkpoints/*", "../logs.json", "../tool-outputs/**/*")

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._messages: dict[Thread, dict[str, Record]] = {}
        self._copying = False  # a compression writes the messages that it keeps again, under new ids

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return has(row, "sessionId", "projectHash") or (len(row) == 1 and next(iter(row)) in _EDITS)

    def take(self, row: dict[str, Any], source: Source) -> None:
        if "projectHash" in row:
            self.session = as_name(row.get("sessionId"))
            self._begin(row, source)
        messages = self._messages.setdefault(self.thread(source), {})
        listed = numbered(as_list(row.get("messages")), source, "messages")
        if any(edit in row for edit in _EDITS):
            self._copying = False
        if "$rewindTo" in row:
            if (name := as_text(row["$rewindTo"])) in messages:
                self.notes.warn("branches", "steps that were rewound are left out.", messages[name].source)
            while name in messages:
                messages.popitem()
        elif "$patch" in row:
            _patch(messages, need_dict(row["$patch"], "`$patch`"))
        elif isinstance(replacement := dig(row.get("$set"), "messages"), list):
            # After a compression the model forgets the earlier steps, but it did take them.
            if not any(_opens_recap(message) for message in replacement):
                messages.clear()
                listed = numbered(replacement, inside(source, "$set"), "messages")
        elif "type" in row:
            listed = [Record(row, source)]
        for record in listed:
            self._file(record, messages)

    def _begin(self, header: dict[str, Any], source: Source) -> None:
        thread = self.thread(source)
        if header.get("kind") == "subagent":
            thread.subagent, thread.parent = True, PurePath(source.file).parent.name or None
        self.remember(thread, {key: header[key] for key in header if key != "messages"})

    def _file(self, record: Record, messages: dict[str, Record]) -> None:
        message = need_dict(record.value, record.source.position)
        if message.get("type") not in _KINDS:
            self.pass_over(message.get("type"), record.source)
        elif _opens_recap(message):
            last = next(reversed(messages.values()), None)
            if (
                message.get("type") == "gemini"
                and not self._copying
                and last
                and last.value.get("type") == "user"
            ):
                messages.popitem()  # the recap that this acknowledges
            self._copying = any(known.value.get("type") == "gemini" for known in messages.values())
        elif not self._copying or not message.keys().isdisjoint(("model", "toolCalls", "thoughts")):
            self._copying = False
            messages[as_name(message.get("id")) or str(record.source)] = record

    def threads(self) -> list[Thread]:
        for thread, messages in self._messages.items():
            thread.empty()
            answered: set[str | None] = set()
            kinds = [message.get("type") for message, _ in messages.values()]
            for n, (name, (message, source)) in enumerate(messages.items()):
                said = list(_reply(message, source) if message.get("type") == "gemini" else ())
                if message.get("type") == "user":
                    said = list(_prompt(message.get("content"), answered, source))
                    if kinds[n + 1 : n + 2] != ["gemini"]:  # so the model was not sent it
                        said = without(said, _COMMAND)
                else:
                    answered = {turn.call_id for turn in said if isinstance(turn, Seen)} or answered
                thread.add(said, model=as_name(message.get("model")), stamp=name)
        return super().threads()


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [content]


def _opens_recap(message: Any) -> bool:
    text = _text(as_dict(message).get("content")).strip()
    return _RECAP[0] in text if dig(message, "type") == "user" else text == _RECAP[1]


def _text(content: Any) -> str:
    """Without thoughts, calls and results, which a message also has in fields of their own."""
    apart = ("thought", "functionCall", "functionResponse")
    parts = (part for part in _parts(content) if not any(map(as_dict(part).get, apart)))
    return "\n".join(
        text_of(as_dict(part).get("text", each)) for part in parts for each in typed_parts([part])
    )


def _patch(messages: dict[str, Record], patch: dict[str, Any]) -> None:
    """Patches shorten or drop what the model saw long ago. Only those that add or retract matter here."""
    for update in [patch, *as_list(patch.get("updates"))]:
        if known := messages.get(as_text(dig(update, "id"))):
            known.value["content"] = known.value.get("content") or update.get("content")
            results = {as_name(call["id"]): call.get("result") for call in as_list(update.get("toolCalls"))}
            for call in map(as_dict, as_list(known.value.get("toolCalls"))):
                call["result"] = call.get("result") or results.get(as_name(call.get("id")))


def _reply(message: dict[str, Any], source: Source) -> Iterator[Turn]:
    made = as_list(message.get("toolCalls"))
    inline = [part["functionCall"] for part in _parts(message.get("content")) if has(part, "functionCall")]
    thoughts = (
        ": ".join(as_text(thought[key]) for key in ("subject", "description") if dig(thought, key))
        for thought in as_list(message.get("thoughts"))
    )
    yield Act(source, _text(message.get("content")), list(map(call_of, made or inline)), "\n".join(thoughts))
    for call in made:
        failed, name = call.get("status") in ("error", "cancelled"), as_name(call.get("id"))
        if call.get("result") or failed or call.get("status") == "success":
            parts = _parts(call.get("result"))
            own = [part for part in parts if as_name(dig(part, "functionResponse.id")) in (name, None)]
            yield _result(own or parts, name, failed, source)


def _prompt(content: Any, answered: set[str | None], source: Source) -> Iterator[Turn]:
    """Recent releases write each result a second time, as a message of the user."""
    results = [part for part in _parts(content) if has(part, "functionResponse")]
    for part in results:
        if (name := as_name(dig(part, "functionResponse.id"))) not in answered and (name or not answered):
            yield _result([part], name, False, source)
    if not results:
        yield from without(without([Seen(source, _text(content))], _INJECTED), _ASIDE)


def _result(parts: list[Any], name: str | None, failed: bool, source: Source) -> Seen:
    texts = []
    for part in parts:
        response = dig(as_dict(part), "functionResponse.response")
        keys = [key for key in ("output", "error") if has(response, key)]
        texts += [text_of(response[key]) for key in keys] or [_text(part if response is None else response)]
        failed |= "error" in keys
    text = "\n".join(texts)
    failed |= "\nProcess Group PGID: " in text and _EXIT.search(text) is not None
    return Seen(source, _WRAPPER.sub("", text), True, name, failed)


class GeminiStream(Transcript):
    assistant = "gemini-cli"

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return row.get("type") == "init" and has(row, "session_id", "model")

    def take(self, row: dict[str, Any], source: Source) -> None:
        kind, name, text = row.get("type"), as_name(row.get("tool_id")), as_text(row.get("content"))
        if kind == "init":
            self.session = as_name(row.get("session_id"))
            self.thread(source).name_model(as_name(row.get("model")))
        thread = self.thread(source)
        last = next(iter(thread.last_turns()), None)
        if kind == "message" and row.get("role") != "assistant":
            thread.add(self.turns(row, source))
        elif kind == "message" and row.get("delta") and isinstance(last, Act):
            last.text += text
        elif kind == "message":
            thread.add([Act(source, text)])
        elif kind == "tool_use":
            thread.add([Act(source, calls=[call_of(row | {"id": name})])])
        elif kind == "tool_result":
            output = as_text(first(row, "output", "error.message"))
            thread.add([Seen(source, output, True, name, row.get("status") == "error")])
