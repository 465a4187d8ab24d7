"""Parquet files and DataFrames to records: one dict for each row, as it was before Arrow stored it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from eelma.episode import Source
from eelma.errors import EelmaError, require
from eelma.readers.draft import Record
from eelma.readers.files import streams
from eelma.readers.files.file import LogFile
from eelma.readers.values import Malformed, as_json, parse_json, unpacked

_ROW_BYTES = 50  # the least that a row takes, though Parquet can store equal rows in almost nothing


def parquet_records(file: LogFile) -> Iterator[Record]:
    arrow = require("pyarrow", "parquet", f"Reading {file.name}")
    parquet = require("pyarrow.parquet", "parquet", f"Reading {file.name}")
    path = file.seekable()
    try:
        with path.open("rb") as raw:
            table, size = parquet.ParquetFile(raw), path.stat().st_size
            groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
            declared = sum(group.total_byte_size + _ROW_BYTES * group.num_rows for group in groups)
            streams.check_expansion(declared, size)
            rows = _parquet_rows(table.iter_batches(batch_size=64), size)
            yield from (Record(row, Source(file.name, f"row {n}")) for n, row in enumerate(rows, 1))
    except (arrow.ArrowException, OSError) as error:
        raise Malformed(f"the Parquet file is cut or damaged ({error}). Write it again") from None


def _parquet_rows(batches: Iterable[Any], file_size: int) -> Iterator[Any]:
    size = 0
    for batch in batches:
        size += batch.nbytes
        streams.check_expansion(size, file_size)
        yield from _arrow_rows(batch)


def _arrow_rows(table: Any) -> Iterator[Any]:
    types = {column.name: column.type for column in table.schema}
    for row in table.to_pylist():
        yield {name: _restored(as_json(cell), types[name]) for name, cell in row.items()}


def _restored(value: Any, kind: Any = None, depth: int = 0) -> Any:
    """A cell without the marks of Arrow, whose type for it is `kind` if that is known.

    Arrow gives all objects in one place the same keys, so a call comes back with every other tool's
    arguments as nulls. To avoid that, writers store JSON as text, with Arrow's type for it or without.
    """
    if isinstance(value, str):
        if getattr(kind, "extension_name", None) == "arrow.json":
            with suppress(ValueError):
                return parse_json(value)
        return value
    if isinstance(value, list):
        inner = getattr(kind, "value_type", None)
        if hasattr(kind, "key_type"):  # a map, as pairs
            return {str(key): _restored(item, kind.item_type, depth + 1) for key, item in value}
        if depth == 0 and value and isinstance(value[0], str):
            parsed = list(map(unpacked, value))
            if all(isinstance(item, dict) for item in parsed):
                return parsed
        return [_restored(item, inner, depth + 1) for item in value]
    if isinstance(value, dict):
        # A null is meant in the column's own object, and as the observation of a step in a list.
        return {
            key: _restored(
                item, kind.field(key).type if hasattr(kind, "get_field_index") else None, depth + 1
            )
            for key, item in value.items()
            if item is not None or depth == 0 or (depth == 1 and key == "observation")
        }
    return value


def is_frame(value: Any) -> bool:
    """A table of pandas, Polars or PyArrow, none of which is imported to tell."""
    return hasattr(value, "columns") and any(
        hasattr(value, name) for name in ("to_dicts", "to_pylist", "to_dict")
    )


def frame_records(frame: Any, name: str) -> Iterator[Record]:
    rows: Iterable[Any]
    if hasattr(frame, "to_pylist"):
        rows = _arrow_rows(frame)
    elif hasattr(frame, "to_dicts"):
        rows = ({key: _restored(cell) for key, cell in as_json(row).items()} for row in frame.to_dicts())
    else:
        if twice := list(frame.columns[frame.columns.duplicated()]):
            raise EelmaError(f"{name}: there are two columns called {twice[0]!r}. Drop or rename one.")
        if any(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()
        rows = (  # pandas holds a list that came from Arrow as an array
            {
                str(key): _restored(as_json(cell)) if hasattr(cell, "shape") else as_json(cell)
                for key, cell in row.items()
            }
            for row in frame.astype(object).where(frame.notna(), None).to_dict("records")
        )
    return (Record(row, Source(name, f"row {n}")) for n, row in enumerate(rows))
