"""CSV and TSV to records: one dict for each row.

The delimiter is the one that splits a line into the names of known columns. A sniffer such as clevercsv
judges by the shape of the cells, which are free text here: it takes the semicolons in a description for
delimiters, and strips the quotation marks off 'Hello'.
"""

import csv
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers import limits
from eelma.readers.draft import Record, numbered
from eelma.readers.files import frames, streams
from eelma.readers.files.columns import find_columns, key
from eelma.readers.files.file import LogFile
from eelma.readers.files.records import CUT_ARCHIVE, json_records
from eelma.readers.notes import Notes
from eelma.readers.values import Malformed

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 30  # rows of titles and notes that may stand above the header
_LINE_END = regex(r"\r\n?|\n")
_QUOTED = regex(r'"(?:[^"]|"")*+"')
_CUT_ROW = "the last row is incomplete"

IsHeader = Callable[[list[str]], bool]


def find_header(head: bytes, is_header: IsHeader) -> tuple[str, int, list[str]] | None:
    """The delimiter, the line and the names of the first row that passes for a header."""
    lines = _LINE_END.split(head.decode(errors="replace").replace("\0", ""), _HEADER_WITHIN)[:_HEADER_WITHIN]
    for number, line in enumerate(lines, 1):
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
    width = len(names)
    any_short = False
    with _long_cells():
        for cells, source, ended in file.limited(_rows(file, delimiter, header_line, width)):
            if "".join(cells).strip("\x1a\ufeff\0 \t\n") in ("", "```") or (
                names[0] in cells[0] and [cell.strip("\ufeff ") for cell in cells] == names
            ):
                continue
            if len(cells) < width:
                if not ended and not any_short:  # otherwise the writer leaves out empty cells at the end
                    file.notes.lose("cut-line", _CUT_ROW, source, "lost")
                    continue
                cells += [""] * (width - len(cells))
                any_short = True
            elif "".join(cells[width:]).strip():
                problem = f"the row has {len(cells)} cells and the header has {width}"
                file.notes.reject(
                    source, f"{problem}. Put quotation marks around cells that hold {delimiter!r}"
                )
                continue
            yield Record({name: cell for name, cell in zip(names, cells, strict=False) if name}, source)


def _rows(
    file: LogFile, delimiter: str, header_line: int, width: int
) -> Iterator[tuple[list[str], Source, bool]]:
    """The cells of each row below the header, its place, and whether a line end follows it."""
    lines = _Lines(file, header_line - 1)
    header = next(lines)
    padded = any(name != name.strip() for name in header.rstrip("\n").split(delimiter))
    stray = '"' not in header and _has_stray_quote(file, delimiter, header_line, width)
    plain = stray and delimiter == "\t"  # much TSV is written with no quoting at all
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
        skipinitialspace=padded,
        strict=not padded,
    )
    while True:
        start = header_line + reader.line_num + 1
        source = Source(file.name, f"line {start}")
        lines.size = 0
        try:
            cells = next(reader)
        except StopIteration:
            break
        except csv.Error:
            if lines.size >= limits.RECORD_BYTES:
                raise streams.too_large(f"a cell at {source.position}") from None
            swallowed = (text.count(delimiter) >= width - 1 for text in _Lines(file, start))
            if not lines.exhausted or (not lines.cut and any(swallowed)):
                file.notes.reject(source, "a quotation mark is not closed or not doubled. Mend the row")
            elif not lines.cut:
                file.notes.lose("cut-line", _CUT_ROW, source, "lost")
            continue
        if stray and header_line + reader.line_num > start:
            message = (
                "a quoted cell runs over lines that look like rows. If they are, double its quotation "
                "marks and put it in quotation marks."
            )
            file.notes.warn("quotes", message, source)
        yield [cell.strip() for cell in cells] if padded else cells, source, lines.ended
    if lines.cut:
        file.notes.lose("cut-line", CUT_ARCHIVE, source, "cut")


def _has_stray_quote(file: LogFile, delimiter: str, header_line: int, width: int) -> bool:
    """Whether each line with a quotation mark is a row as it stands, and some mark is no valid quoting."""
    stray = is_open = ragged = False  # ragged: the open quotation holds a line that looks like no row
    for line in file.limited(_Lines(file, header_line)):
        if not (is_open or '"' in line) or line.isspace():
            continue
        cells = line.rstrip("\n").split(delimiter)
        ragged = is_open and (ragged or len(cells) != width or not cells[0])
        if '"' in line:
            if len(cells) != width or (ragged and any(cell.endswith('"') for cell in cells)):
                return False
            stray = stray or any('"' in cell and not _QUOTED.fullmatch(cell.strip()) for cell in cells)
            is_open ^= line.count('"') % 2 == 1
    return stray


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(limits.RECORD_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


class _Lines(Iterator[str]):
    """The lines after the first `skip`, blank ones too, each ending in a plain newline."""

    def __init__(self, file: LogFile, skip: int) -> None:
        self.ended = True  # whether the latest line had a line end in the file
        self.exhausted = False
        self.size = 0  # of the lines since it was last set to 0
        self.cut = False  # whether the file is compressed and ends early
        self._lines = islice(streams.lines(self._content(file), blank=True), skip, None)

    def _content(self, file: LogFile) -> Iterator[bytes]:
        head = file.head()
        old_mac = b"\n" not in head.partition(b"\r")[0] + head.partition(b"\r")[2][:1] and b"\r" in head
        chunk = b""
        for chunk in file.utf8():
            yield chunk.replace(b"\r", b"\n") if old_mac else chunk
        self.ended = chunk.endswith(b"\r")  # any line that is still to come has no newline

    def __next__(self) -> str:
        try:
            _, line = next(self._lines)
        except (StopIteration, streams.Cut) as end:
            self.exhausted = True
            self.cut |= isinstance(end, streams.Cut)
            raise StopIteration from None
        self.size += len(line) + 1
        return line.rstrip(b"\r").decode() + "\n"


def rows_of(given: Any, label: str, notes: Notes, is_header: IsHeader) -> list[Record]:
    """The rows of a small table beside the logs: a DataFrame, or a file of CSV, TSV, Parquet or JSON."""
    if frames.is_frame(given):
        return list(frames.frame_records(given, label))
    if not isinstance(given, str | os.PathLike):
        return []
    file = LogFile(label, Path(label), notes)
    if (head := file.head()).startswith(b"PAR1"):
        return list(frames.parquet_records(file))
    if head.lstrip(b" \r\n\t[").startswith(b"{"):
        documents = json_records(file)
        return [
            row for each in documents for row in (numbered(*each) if isinstance(each.value, list) else [each])
        ]
    header = find_header(head, is_header)
    return list(csv_records(file, *header)) if header else []
