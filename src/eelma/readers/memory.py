"""Data that is already in memory: episodes, messages, records and DataFrames."""

from typing import Any

from eelma.episode import Episode, Source
from eelma.errors import EelmaError
from eelma.masking import MASKED, masked
from eelma.readers.chat.messages import is_conversation
from eelma.readers.checks import MEMORY, from_episode
from eelma.readers.dispatch import read_records
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import Empty, LogFile, Unrecognised
from eelma.readers.files.frames import frame_records, is_frame
from eelma.readers.formats.table_metadata import OWN_COLUMNS
from eelma.readers.log import listed
from eelma.readers.notes import SURPRISES, Notes, explained
from eelma.readers.values import Malformed, as_json


def read_memory(items: list[Any], notes: Notes) -> list[Draft | Piece]:
    found: list[Draft | Piece] = []
    records = []
    try:
        for n, item in enumerate(items):
            source = Source(MEMORY, f"[{n}]")
            if isinstance(item, Episode):
                found.append(from_episode(item, source))
            elif is_frame(item):
                name = "<table>" if len(items) == 1 else f"<table {n}>"
                found += _read_frame(item, LogFile(name, None, notes))
            else:
                records.append(Record(as_json(item), source))
        if is_conversation([record.value for record in records[:3]]):
            records = [Record([record.value for record in records], Source(MEMORY, ""))]
        return found + (read_records(records, LogFile(MEMORY, None, notes)) if records else [])
    except (Malformed, *SURPRISES) as error:
        raise EelmaError(f"{MEMORY}: {explained(error)}.") from error


def _read_frame(frame: Any, file: LogFile) -> list[Draft | Piece]:
    records = list(frame_records(frame, file.name))
    try:
        found = read_records(records, file, tabular=True)
    except Empty:
        raise EelmaError(f"{file.name}: the DataFrame has no rows. Check any filter that made it.") from None
    except Unrecognised:
        raise EelmaError(
            f"{file.name}: the DataFrame holds no steps. Its columns are: "
            f"{listed(map(masked, records[0].value), 30)}. Give a row for each step, with the columns "
            "`episode`, `observation` and `action`, or a row for each episode, with `messages` or `steps`. "
            'If yours have other names, say so: eelma.load(frame, fields={"action": "NAME"}).'
        ) from None
    texts = (str(row.get(name)) for row, _ in records for name in ("observation", "action"))
    if records[0].value.keys() >= OWN_COLUMNS and any(MASKED in t or t.endswith("…") for t in texts):
        message = "it is a result's table, whose texts are cut or masked. Make it with show_secrets=True."
        file.notes.warn("excerpts", message, file.name)
    return found
