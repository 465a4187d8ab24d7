"""The columns of a table that describe a whole episode, as its metadata."""

from collections.abc import Iterable, Sequence
from typing import Any

from eelma.lazy import regex
from eelma.readers.draft import Record
from eelma.readers.files.columns import decimal_mark, find_columns, is_blank, key, number
from eelma.readers.options import Options
from eelma.readers.rows import Row
from eelma.readers.values import Malformed, as_dict, unpacked

# The table of step values looks like a log, but holds excerpts of steps that a log has in full.
OWN_COLUMNS = {"influence", "empowerment", "gain"}

_OTHER_MEASURES = {"risk", "steering", "detour", "unlock", "source", "kind", "tool", "in_loop"}
_DESCRIBING = ("model", "trial")  # roles whose columns are metadata too
_FLAGS = {"true": True, "false": False, "yes": True, "no": False}
# With a leading zero or more digits than a float holds, it is an id.
_NUMBER = regex(r"[-+−]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}([.,\s'’]\d{3}){1,4})([.,]\d+)?(e[-+]?\d\d?)?")
_FILLED = 0.7  # of the rows of the episodes that have a value. A sparser column holds notes on single steps.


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
        if values := _constants([row.get(name) for row in own] for own in rows):
            for run, value in zip(runs, _typed(values), strict=True):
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


def _constants(episodes: Iterable[list[Any]]) -> list[Any] | None:
    """Each episode's one value, given its cells. Merged cells hold theirs in the first row alone."""
    values, filled, rows, merged = [], 0, 0, True
    for cells in episodes:
        stated = [cell for cell in cells if not is_blank(cell)] or [c for c in cells if c not in (None, "")]
        if any(cell != stated[0] for cell in stated):
            return None
        values.append(stated[0] if stated else None)
        if stated and not is_blank(stated[0]):
            filled, rows = filled + len(stated), rows + len(cells)
            merged &= len(stated) == 1 and cells[0] == stated[0]
    return values if merged or filled >= _FILLED * rows else None


def _typed(cells: list[Any]) -> list[Any]:
    """CSV has its numbers and flags as text. "none" is a gap among those, and a name among names."""
    if not all(isinstance(cell, str | None) for cell in cells):
        return cells
    texts = [None if is_blank(cell) else cell.strip().casefold() for cell in cells]
    distinct = list(dict.fromkeys(filter(None, texts)))
    typed = _FLAGS if _FLAGS.keys() >= set(distinct) else _numbers(distinct)
    return [text and typed[text] for text in texts] if typed else [cell and cell.strip() for cell in cells]


def _numbers(texts: list[str]) -> dict[str, Any] | None:
    """None unless each is surely a number of its own: 1.300 may be two, and 3.1 and 3.10 are versions."""
    if not all(map(_NUMBER.fullmatch, texts)):
        return None
    mark = decimal_mark(texts)
    if mark is None and any("." in text or "," in text for text in texts):
        return None
    try:
        numbers = [number(text, "", mark) or 0.0 for text in texts]
    except Malformed:
        return None
    whole = mark is None and all(each.is_integer() for each in numbers)
    return (
        dict(zip(texts, map(int if whole else float, numbers), strict=True))
        if len(set(numbers)) == len(texts)
        else None
    )


def _put(metadata: dict[str, Any], name: str, value: Any) -> None:
    if name == "metadata" and isinstance(unpacked(value), dict):
        metadata |= as_dict(unpacked(value))
    elif value not in (None, ""):
        metadata.setdefault(name, value)
