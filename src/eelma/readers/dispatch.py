"""Recognising what a file or a record is, and handing it to the module that reads it.

A record format defines `recognises(value)` and `read(record, file)`. A file format defines
`recognises(file, head)` and `read(file)`. Both yield drafts, or pieces of them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import PurePath
from typing import Any

from eelma import spool
from eelma.episode import Source
from eelma.errors import listed
from eelma.lazy import regex
from eelma.readers.advice import advice
from eelma.readers.chat.labels import SESSION, label
from eelma.readers.chat.messages import is_conversation
from eelma.readers.draft import Draft, Piece, Record, numbered
from eelma.readers.files import tabular as tables
from eelma.readers.files.columns import find_columns, is_step_table, key
from eelma.readers.files.file import Empty, LogFile, Unrecognised
from eelma.readers.files.frames import parquet_records
from eelma.readers.files.records import json_records
from eelma.readers.formats import (
    agentdojo,
    assistants,
    atif,
    browsergym,
    chat,
    harbor,
    inspect_eval,
    inspect_json,
    langfuse,
    langgraph,
    langsmith,
    litellm,
    mini_swe_agent,
    opencode_store,
    openhands_store,
    own,
    requests,
    swe_agent,
    table,
    tau,
    tau2,
    traces,
    verifiers,
    verl,
    webarena,
)
from eelma.readers.formats.table_metadata import OWN_COLUMNS, with_other_columns
from eelma.readers.notes import Notes, blaming
from eelma.readers.options import Options, apply_fields
from eelma.readers.values import as_name, dig, first, shown

# The more particular formats come first.
_RECORD_FORMATS: tuple[Any, ...] = (
    atif,
    harbor,
    tau,
    tau2,
    verifiers,
    agentdojo,
    inspect_json,
    swe_agent,
    mini_swe_agent,
    assistants,
    own,
    langfuse,
    langsmith,
    traces,
    litellm,
    verl,
    requests,
    langgraph,
    chat,
)
_FILE_FORMATS: tuple[Any, ...] = (inspect_eval, browsergym, webarena, opencode_store, openhands_store)
_WRAPPERS = ("episodes", "data", "results", "trajectories", "runs", "records", "logs", "conversations")
_OPENS_JSON = regex(rb'\s*(\{|\[\s*([\[\]{"]|\d+\s*[,\]]|$)|$)')
_JSON_NAME = regex(r"\.(json|ndjson|traj)", re.IGNORECASE)
_STORE_COLUMNS = (("traceid", "type", "input", "output"), ("runtype", "inputs"))  # Langfuse and LangSmith
_ROW_FIELDS = {"observation", "action", "step", "reasoning", "failed", "step_reward"}
_OWN_OUTPUT = OWN_COLUMNS | {"file", "position", "format"}


def read_file(file: LogFile, plugins: Sequence[Any] = ()) -> list[Draft | Piece]:
    """Everything in one file. Raises EelmaError if it cannot be read."""
    with blaming(file.name):
        head = file.head()
        for module in (*plugins, *_FILE_FORMATS):
            if module.recognises(file, head):
                return _gathered(module.read(file), file.notes)
        if head.startswith(b"PAR1"):
            return read_records(parquet_records(file), file, tabular=True)
        if not head.strip() and len(head) < 2**16:
            raise Empty(file.name, "the file is empty", "Name a log that holds episodes")
        is_json = _OPENS_JSON.match(head)
        if not is_json and (
            header := tables.find_header(head, lambda names: _is_header(names, file.notes.options))
        ):
            if set(header[2]) >= _OWN_OUTPUT:
                raise Unrecognised(file.name, "a table that --steps wrote", "Name the logs that it came from")
            return read_records(tables.csv_records(file, *header), file, tabular=True)
        if is_json or b'\n{"' in head or (_JSON_NAME.search(PurePath(file.name).name) and b"\0" not in head):
            return read_records(json_records(file, _is_one_record), file)
        raise _unknown_text(file, head)


def _is_header(names: list[str], options: Options) -> bool:
    keys = set(map(key, names))
    chats = (
        {"role", "content"} <= keys
        or bool({"messages", "conversations"} & set(names))
        or options.fields.get("messages") in names
        or any(set(columns) <= keys for columns in _STORE_COLUMNS)
    )
    return chats or is_step_table(find_columns(names, options))


def _unknown_text(file: LogFile, head: bytes) -> Unrecognised:
    if head.startswith(b"\x80"):
        return Unrecognised(file.name, "a pickle", "For BrowserGym, name the folder that holds exp_args.pkl")
    looks_tabular = ".csv" in file.name.lower() or ".tsv" in file.name.lower() or file.alone
    if looks_tabular and (header := tables.find_header(head, lambda names: sum(map(bool, names)) > 1)):
        reason = f"a table with no observation and action columns (it has: {listed(header[2], 20)})"
        remedy = advice(
            dict.fromkeys(header[2], ""), "Name them with --field observation=NAME --field action=NAME"
        )
        return Unrecognised(file.name, reason, remedy)
    return Unrecognised(file.name, "not a log in a known format")


def read_records(records: Iterable[Record], file: LogFile, tabular: bool = False) -> list[Draft | Piece]:
    return _gathered(_read_records(records, file, tabular), file.notes)


def _read_records(records: Iterable[Record], file: LogFile, tabular: bool) -> Iterator[Draft | Piece]:
    strangers: dict[tuple[str, bool], list[Source]] = {}
    last = example = None
    for record in (rest := file.limited(_flattened(records))):
        if last is None and _opens_session(record.value, file.notes.options):
            last, strangers = assistants, {}  # what came before was the session's bookkeeping
            file.is_session = True
            yield from assistants.read_rows(chain([record], rest), file)
            break
        module = _format_of(record.value, file, tabular, last)
        if module is None:
            strangers.setdefault(_described(record.value), []).append(record.source)
            example = example or record.value
            continue
        last = module
        if tabular and file.path is None and module in (chat, own):
            record = with_other_columns(record, file.notes.options)
        with file.notes.reading(record.source):
            yield from module.read(record, file)
    if last is None:
        if not strangers:
            raise Empty(file.name, "it holds no records", "Name a log that holds episodes")
        kinds = listed((kind for kind, _ in strangers), 4)
        raise Unrecognised(file.name, f"not a log in a known format: it holds {kinds}", advice(example))
    for (description, typed), sources in strangers.items():
        for source in sources:
            if typed:
                file.notes.lose("unknown-type", description, source)
            else:
                file.notes.reject(source, f"{description} is not an episode or a step. Mend or remove it")


def _opens_session(value: Any, options: Options) -> bool:
    has_fields = options.fields.keys() & {"messages", "steps", "observation", "action"}
    return not has_fields and bool(assistants.format_of(value))


def _flattened(records: Iterable[Record]) -> Iterator[Record]:
    """Open up lists of records, also where an object such as {"episodes": […]} wraps one."""
    for record in records:
        value, source = record
        if isinstance(value, list) and not _is_one_record(value):
            yield from numbered(value, source)
        elif wrapper := _wrapper(value):
            shared = {name: item for name, item in value.items() if name in ("agent", "model", "format")}
            items = (shared | item if isinstance(item, dict) else item for item in value[wrapper])
            yield from numbered(items, source, wrapper)
        else:
            yield record


def _is_one_record(items: list[Any]) -> bool:
    return assistants.recognises(items) or (is_conversation(items) and label(items[0], *SESSION) is None)


def _wrapper(value: Any) -> str | None:
    if not isinstance(value, dict) or not (
        names := [name for name in _WRAPPERS if isinstance(value.get(name), list) and value[name]]
    ):
        return None
    inner = value[names[0]][0]
    holds = not is_conversation([inner]) and any(module.recognises(inner) for module in _RECORD_FORMATS)
    return names[0] if holds and not any(module.recognises(value) for module in _RECORD_FORMATS) else None


def _format_of(value: Any, file: LogFile, tabular: bool, last: Any) -> Any:
    options = file.notes.options
    if (path := options.fields.get("messages")) and dig(value, path) is not None:
        return chat
    if (path := options.fields.get("steps")) and dig(value, path) is not None:
        return own
    if mini_swe_agent.is_early_file(value, file):
        return mini_swe_agent
    # A line of the own format that holds one step is also a row, which the options for tables apply to.
    as_rows = tabular or last is table or options.observation or options.fields.keys() & _ROW_FIELDS
    if as_rows and table.is_row(value, options):
        return table
    module = next((module for module in _RECORD_FORMATS if module.recognises(value)), None)
    if module is None and table.is_row(value, options):
        return own if last is own else table
    return module


def _described(value: Any) -> tuple[str, bool]:
    """A record in a few words, and whether it declares a type."""
    if not isinstance(value, dict):
        return f"{shown(value)}", False
    if kind := as_name(first(value, "type", "event", "kind", "object", "event_type", "record_type")):
        return f"a record of the unknown type {shown(kind)}", True
    return f"a record with the fields {listed(value, 8)}" if value else "an empty record", False


def _gathered(found: Iterable[Draft | Piece], notes: Notes, last: bool = False) -> list[Draft | Piece]:
    """Join the pieces that can be joined by now, and apply the user's fields to every draft."""
    done: list[Draft | Piece] = []
    waiting: dict[Any, Any] = {}
    for item in found:
        if isinstance(item, Draft):
            apply_fields(item, notes.options)
            notes.keep(item)
        if isinstance(item, Draft) or (item.across_files and not last):
            done.append(item)
        elif item.group:
            value, source = item.value
            shelf = waiting.get(item.join) or waiting.setdefault(item.join, spool.Shelf())
            shelf.add(item.group, (value, source.file, source.position))
        else:
            waiting.setdefault(item.join, []).append(item.value)
    for join, values in waiting.items():
        done += _gathered(join(values if isinstance(values, list) else _groups(values), notes), notes, last)
    return done


def _groups(shelf: spool.Shelf) -> Iterator[tuple[Any, list[Record]]]:
    for group, records in shelf:
        yield group, [Record(value, Source(file, position)) for value, file, position in records]


def joined(found: Iterable[Draft | Piece], notes: Notes) -> list[Draft]:
    """The drafts of all files, once the pieces that lie across files have been joined."""
    return [item for item in _gathered(found, notes, last=True) if isinstance(item, Draft)]
