"""CSV, TSV, Parquet and DataFrames to records: one dict for each row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from eelma.episode import Source
from eelma.errors import require
from eelma.readers import limits
from eelma.readers.draft import Record
from eelma.readers.files import streams
from eelma.readers.files.columns import find_columns, key
from eelma.readers.files.file import LogFile
from eelma.readers.values import Malformed, as_json, decode

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 30  # rows of titles and notes that may stand above the header
_ROW_BYTES = 50  # the least that a row takes, though Parquet can store equal rows in almost nothing
_LINE_END = re.compile(r"\r\n?|\n")

IsHeader = Callable[[list[str]], bool]


def find_header(head: bytes, is_header: IsHeader) -> tuple[str, int, list[str]] | None:
    """The delimiter, the line and the names of the first row that passes for a header."""
    for number, line in enumerate(islice(_LINE_END.split(decode(head).replace("\0", "")), _HEADER_WITHIN), 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            names = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            if len(names) > 1 and is_header([name.strip() for name in names]):
                return delimiter, number, [name.strip() for name in names]
    return None


def csv_records(file: LogFile, delimiter: str, header_line: int, names: list[str]) -> Iterator[Record]:
    used = {key(name) for found in find_columns(names, file.notes.options).values() for name in found}
    counts = Counter(map(key, names))
    if twice := [name for name in names if key(name) in used and counts[key(name)] > 1]:
        raise Malformed(f"line {header_line} has two columns called {twice[-1]!r}. Rename or remove one")
    header = next(islice(_lines(file), header_line - 1, None))
    padded = any(name != name.strip() for name in header.rstrip("\n").split(delimiter))
    with _long_cells():
        # Much TSV is written with no quoting at all, so that a cell may start with a quotation mark.
        plain = delimiter == "\t" and '"' not in header and _is_unquoted(file, header_line, len(names))
        reader = csv.reader(
            islice(_lines(file), header_line, None),
            delimiter=delimiter,
            quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
            skipinitialspace=padded,
            strict=not padded,
        )
        while True:
            start = reader.line_num + 1
            source = Source(file.name, f"line {header_line + start}")
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if "field limit" in str(error):
                    raise streams.too_large(f"a cell at {source.position}") from None
                if "end of data" in str(error) and not _holds_rows(
                    file, header_line + start, delimiter, len(names)
                ):
                    file.notes.lose("cut-line", "the last row is incomplete", source)
                else:
                    file.notes.reject(source, "a quotation mark is not closed or not doubled. Mend the row")
                continue
            cells = [cell.strip() for cell in cells] if padded else cells
            if (
                not "".join(cells).strip("\x1a\ufeff \t\n")
                or [cell.strip("\ufeff ") for cell in cells] == names
            ):
                continue
            if "".join(cells[len(names) :]).strip():
                problem = f"the row has {len(cells)} cells and the header has {len(names)}"
                file.notes.reject(
                    source, f"{problem}. Put quotation marks around cells that hold {delimiter!r}"
                )
                continue
            cells += [""] * (len(names) - len(cells))
            yield Record({name: cell for name, cell in zip(names, cells, strict=False) if name}, source)


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(limits.RECORD_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _lines(file: LogFile) -> Iterator[str]:
    """Every line, blank ones too, each ending in a plain newline."""
    head = file.head()
    old_mac = b"\n" not in head.partition(b"\r")[0] + head.partition(b"\r")[2][:1] and b"\r" in head
    content = (chunk.replace(b"\r", b"\n") for chunk in file.utf8()) if old_mac else file.utf8()
    for _, line in streams.lines(content, blank=True):
        yield decode(line.rstrip(b"\r")) + "\n"


def _is_unquoted(file: LogFile, header_line: int, width: int) -> bool:
    try:
        rows = csv.reader(islice(_lines(file), header_line, None), delimiter="\t", strict=True)
        for _ in rows:
            pass
    except csv.Error:
        return all(
            line.count("\t") == width - 1 for line in islice(_lines(file), header_line, None) if line.strip()
        )
    return False


def _holds_rows(file: LogFile, line: int, delimiter: str, width: int) -> bool:
    """Whether the lines after this one look like rows, which an open quotation mark has swallowed."""
    return any(text.count(delimiter) >= width - 1 for text in islice(_lines(file), line, None))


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
            yield from (Record(as_json(row), Source(file.name, f"row {n}")) for n, row in enumerate(rows, 1))
    except (arrow.ArrowException, OSError) as error:
        raise Malformed(f"the Parquet file is cut or damaged ({error}). Write it again") from None


def _parquet_rows(batches: Iterable[Any], file_size: int) -> Iterator[Any]:
    size = 0
    for batch in batches:
        size += batch.nbytes
        streams.check_expansion(size, file_size)
        yield from batch.to_pylist()


def is_frame(value: Any) -> bool:
    """A table of pandas, Polars or PyArrow, none of which is imported to tell."""
    return hasattr(value, "columns") and any(
        hasattr(value, name) for name in ("to_dicts", "to_pylist", "to_dict")
    )


def frame_records(frame: Any, name: str) -> Iterator[Record]:
    if hasattr(frame, "to_dicts") or hasattr(frame, "to_pylist"):
        rows = frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_pylist()
    else:
        if any(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return (Record(as_json(row), Source(name, f"row {n}")) for n, row in enumerate(rows))
