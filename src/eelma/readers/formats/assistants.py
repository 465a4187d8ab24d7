"""The sessions of coding assistants, as the rows of a file or as a list in a record."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from eelma.readers.draft import NO_STEPS, Draft, Piece, Record, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.formats import claude_code, codex, copilot_cli, cursor, gemini_cli, opencode, openhands, pi
from eelma.readers.notes import Notes
from eelma.readers.paths import stem
from eelma.readers.sessions import episodes
from eelma.readers.sessions.transcript import Transcript
from eelma.readers.values import Malformed, as_dict, as_list, first, has, shown, unpacked

_FORMATS: tuple[type[Transcript], ...] = (
    claude_code.ClaudeCode,
    codex.Codex,
    codex.CodexExec,
    copilot_cli.CopilotCli,
    cursor.Cursor,
    gemini_cli.GeminiCli,
    gemini_cli.GeminiStream,
    opencode.OpenCode,
    openhands.OpenHands,
    openhands.OpenHandsSdk,
    pi.Pi,
)
_LISTS = ("messages", "events", "items", "history", "trajectory", "transcript")
_LOOKED_AT = 8  # rows at the start of a list, which may open with bookkeeping
_MARKS = ("type", "kind", "subtype", "record_type", "uuid", "source")  # of which bookkeeping has one


def format_of(row: Any) -> type[Transcript] | None:
    return next((each for each in _FORMATS if each.recognises(row)), None) if isinstance(row, dict) else None


def is_bookkeeping(row: Any) -> bool:
    """Whether a row before the first of a session may belong to it."""
    if not has(row, "type") or row.keys() & {"role", "message", "messages", "observation", "steps"}:
        return False
    return bool(row.keys() & {"sessionId", "leafUuid", "snapshot"}) or has(row, "subtype", "session_id")


class Reader:
    """Hands each row to the transcript of its format. There are several if files were joined."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self._transcripts: dict[type[Transcript], Transcript] = {}
        self._current: Transcript | None = None

    def take(self, record: Record) -> None:
        (row, source), current = record, self._current
        if not (current and isinstance(row, dict) and current.recognises(row)):
            if kind := format_of(row):
                current = self._current = self._transcripts.setdefault(kind, kind(self.notes))
            elif not isinstance(row, dict) or row.keys().isdisjoint(_MARKS):
                raise Malformed(f"{shown(row)} is no row of an assistant's session. Mend or remove it")
        if current:
            current.take(row, source)

    def transcripts(self) -> list[Transcript]:
        return list(self._transcripts.values())


def read_rows(records: Iterable[Record], file: LogFile) -> Iterator[Piece | Draft]:
    """The rest of a file, from the first row that `format_of` knows."""
    for transcript in transcripts(records, file.notes):
        claim(transcript.side_files, file)
        yield from episodes.pieces(transcript)


def recognises(value: Any) -> bool:
    return _list_in(value) is not None or _is_crashed_run(value)


def _is_crashed_run(value: Any) -> bool:
    """In the output of an OpenHands evaluation."""
    ended = has(value, "instance_id", "history") and ("test_result" in value or "error" in value)
    return ended and not value["history"] and "messages" not in value


def _list_in(value: Any) -> tuple[str, list[Any]] | None:
    """A list of rows, and its key if a record holds it."""
    lists = (
        [(key, value[key]) for key in _LISTS if key in value] if isinstance(value, dict) else [("", value)]
    )
    for key, rows in lists:
        # Most lists are chats, and their JSON is not worth parsing twice.
        if isinstance(rows, str) and '"role"' not in rows[:20]:
            rows = unpacked(rows)
        if isinstance(rows, list) and rows and not has(rows[0], "role", "content"):
            if key == "history" and isinstance(rows[0], list):  # early OpenHands: pairs of events
                rows = [row for pair in rows for row in as_list(pair) if not _is_filler(row)]
            if any(map(format_of, rows[:_LOOKED_AT])):
                return key, rows
    return None


def _is_filler(event: Any) -> bool:
    """The half of a pair in which nothing happened."""
    return bool(first(event, "action", "observation") == "null")


def read(record: Record, file: LogFile) -> Iterator[Piece | Draft]:
    key, rows = _list_in(record.value) or ("", [])
    holder = {name: value for name, value in as_dict(record.value).items() if name != key}
    found = transcripts(numbered(rows, record.source, key), file.notes)
    if "instance_id" in holder:  # an evaluation by OpenHands logs each run again, call by call
        file.once_per_folder(file.name, lambda: claim(["llm_completions/*/*"], file))
    if not found:
        found = [openhands.OpenHands(file.notes)]
        found[0].thread(record.source).skip = NO_STEPS
    for transcript in found:
        yield from episodes.pieces(transcript, holder)


def transcripts(records: Iterable[Record], notes: Notes) -> list[Transcript]:
    reader = Reader(notes)
    for record in records:
        with notes.reading(record.source):
            reader.take(record)
    return reader.transcripts()


def claim(patterns: Iterable[str], file: LogFile) -> None:
    if file.path and not file.alone:
        for pattern in patterns:
            found = file.path.parent.glob(pattern.format(glob.escape(stem(file.path.name))))
            file.used.update(Path(os.path.realpath(path)) for path in found)
