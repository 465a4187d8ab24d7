"""The columns of a table that describe a whole episode, as its metadata."""

import re
from collections.abc import Sequence
from typing import Any

from eelma.readers.draft import Record
from eelma.readers.files.columns import find_columns, is_blank, key
from eelma.readers.options import Options
from eelma.readers.rows import Row
from eelma.readers.values import as_dict, unpacked

# The table of step values looks like a log, but holds excerpts of steps that a log has in full.
OWN_COLUMNS = {"influence", "empowerment", "gain"}

_OTHER_MEASURES = {"steering", "detour", "unlock", "source"}
_DESCRIBING = ("model", "trial")  # roles whose columns are metadata too
_FLAGS = {"true": True, "false": False, "yes": True, "no": False}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,20})?")  # with a leading zero or more digits it is an id


def add_constant_columns(runs: list[list[Row]], records: Sequence[Record], options: Options) -> None:
    """For a row for each step: the columns without a role that have one value in each episode."""
    names = dict.fromkeys(name for record in records for name in record.value)
    taken = _with_roles(list(names), options)
    taken |= OWN_COLUMNS | _OTHER_MEASURES if names.keys() >= OWN_COLUMNS else set()
    cells = {id(record.source): record.value for record in records}
    # A last row that only holds the final observation is often left empty otherwise.
    acting = (run[:-1] if len(run) > 1 and run[-1].step.action is None else run for run in runs)
    rows = [[cells[id(row.step.source)] for row in run] for run in acting]
    for name in (name for name in names if name not in taken and not _is_row_number(name)):
        if all(_is_constant([row.get(name) for row in own]) for own in rows):
            for run, value in zip(runs, _typed([own[0].get(name) for own in rows]), strict=True):
                _put(run[0].episode.metadata, name, value)


def with_other_columns(record: Record, options: Options) -> Record:
    """For a row for each episode: the same row, with its other plain cells in `metadata` too."""
    row, metadata = record.value, dict[str, Any]()
    if not isinstance(row, dict) or "role" in row or not isinstance(row.get("metadata"), dict | None):
        return record
    taken = _with_roles(list(row), options) | {"id"}
    for name, cell in row.items():
        if name not in taken and not isinstance(unpacked(cell), list):
            _put(metadata, name, cell)
    return Record(row | {"metadata": metadata}, record.source)


def _with_roles(names: list[str], options: Options) -> set[str]:
    found = find_columns(names, options)
    return {name for role, columns in found.items() if role not in _DESCRIBING for name in columns}


def _is_row_number(name: str) -> bool:
    return key(name) in ("", "index") or name.startswith("Unnamed: ")


def _is_constant(cells: list[Any]) -> bool:
    """Merged cells hold their value in the first row alone."""
    return all(cell == cells[0] for cell in cells) or all(cell in (None, "") for cell in cells[1:])


def _typed(cells: list[Any]) -> list[Any]:
    """CSV has its numbers and flags as text. "none" is a gap among those, and a name among names."""
    if not all(isinstance(cell, str | None) for cell in cells):
        return cells
    texts = [None if is_blank(cell) else cell.strip().casefold() for cell in cells]
    if all(text in _FLAGS for text in texts if text):
        return [text and _FLAGS[text] for text in texts]
    if all(_NUMBER.fullmatch(text) for text in texts if text):
        kind = float if any("." in text for text in texts if text) else int
        return [text and kind(text) for text in texts]
    return [cell and cell.strip() for cell in cells]


def _put(metadata: dict[str, Any], name: str, value: Any) -> None:
    if name == "metadata" and isinstance(unpacked(value), dict):
        metadata |= as_dict(unpacked(value))
    elif value not in (None, ""):
        metadata.setdefault(name, value)
