"""Data that is already in memory: episodes, messages, records and DataFrames."""

from typing import Any

from eelma.episode import Episode, Source
from eelma.errors import EelmaError
from eelma.readers.chat.messages import is_conversation
from eelma.readers.checks import MEMORY, from_episode
from eelma.readers.dispatch import read_records
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import LogFile
from eelma.readers.files.frames import frame_records, is_frame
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
                found += read_records(frame_records(item, name), LogFile(name, None, notes), tabular=True)
            else:
                records.append(Record(as_json(item), source))
        if is_conversation([record.value for record in records[:3]]):
            records = [Record([record.value for record in records], Source(MEMORY, ""))]
        return found + (read_records(records, LogFile(MEMORY, None, notes)) if records else [])
    except (Malformed, *SURPRISES) as error:
        raise EelmaError(f"{MEMORY}: {explained(error)}.") from error
