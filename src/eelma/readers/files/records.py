"""JSON, JSON Lines and runs of JSON documents to records."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from eelma.episode import Source
from eelma.readers.draft import Record
from eelma.readers.files import lists, streams
from eelma.readers.files.file import LogFile
from eelma.readers.values import Malformed, check_nesting, decode, parse_json, too_deep

_BETWEEN = re.compile(r"[\s\ufeff\x1a]*")
_PADDING = b"\xef\xbb\xbf\x00\x1a \t\r"  # the marks of joined files, and what a crash leaves behind
_CUT = b"{ "  # stands for the rest of a compressed file that ends early. No real line ends in a space
CUT_ARCHIVE = "the compressed data ends early, and any number of records may be missing"


def json_records(file: LogFile, is_one: Callable[[list[Any]], bool] | None = None) -> Iterator[Record]:
    """Each line or document of the file. JSON Lines are streamed.

    So is a large list, item by item, if `is_one` says of its first items that it is not one record.
    """
    if is_one and (records := lists.streamed(file, is_one, json_records)):
        return records
    start = [line for _, line in islice(_lines(file), 3)]
    return _json_lines(file) if len(start) > 1 and _are_json_lines(start) else _documents(file)


def _lines(file: LogFile) -> Iterator[tuple[int, bytes]]:
    count = 0
    try:
        for count, line in streams.lines(file.utf8()):
            if line := line.strip(_PADDING):
                yield count, line
    except streams.Cut:
        if not count:
            raise
        yield count + 1, _CUT


def _are_json_lines(start: list[bytes]) -> bool:
    """Whether the first line is a whole record or, if it is damaged, the next ones are."""

    def is_record(line: bytes) -> bool:
        try:
            return line[-1:] in b"}]" and isinstance(parse_json(line), dict | list)
        except ValueError:
            return False
        except Malformed:
            return True

    return is_record(start[0]) or all(map(is_record, start[1:]))


def _json_lines(file: LogFile) -> Iterator[Record]:
    broken: tuple[Source, str] | None = None  # held back until it is known whether it is the last
    for number, line in _lines(file):
        if broken:
            file.notes.reject(*broken)
            broken = None
        source = Source(file.name, f"line {number}")
        try:
            value = parse_json(line)
        except ValueError as error:
            broken = source, f"not valid JSON ({_fault(error)}). Mend or remove the line"
            if line.endswith(b"}") and not _ran_out(error):  # whole, so wrong even if it is the last
                file.notes.reject(*broken)
                broken = None
        except Malformed as error:
            file.notes.reject(source, str(error))
        else:
            yield Record(value, source)
    if broken:
        reason = CUT_ARCHIVE if line == _CUT else "the last line is incomplete"
        file.notes.lose("cut-line", reason, broken[0], "cut" if line == _CUT else "lost")


def _documents(file: LogFile) -> Iterator[Record]:
    data = streams.joined(file.utf8(), "the JSON document")
    try:
        value = parse_json(data)
    except ValueError:
        yield from _run_of_documents(decode(data), file)
    else:
        one_line = isinstance(value, dict) and file.name.lower().endswith((".jsonl", ".ndjson"))
        position = "line 1" if one_line and data.find(b"\n", 0, len(data) - 1) < 0 else ""
        del data
        yield Record(value, Source(file.name, position))


def _run_of_documents(text: str, file: LogFile) -> Iterator[Record]:
    """Documents that follow one another, as jq and console exporters write them."""
    decoder = json.JSONDecoder(strict=False)
    line, counted, end = 1, 0, 0
    while (start := _after_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        source = Source(file.name, f"line {line}")
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise too_deep() from None
        except json.JSONDecodeError as error:
            rest = text[error.pos :].strip()
            cut = _ran_out(error) or (len(rest) < len("Infinity") and not rest.endswith(("}", "]")))
            if end and cut:
                file.notes.lose("cut-line", "the last record is incomplete", source)
                return
            remedy = "If it is still being written, wait; otherwise mend it" if cut else "Mend it"
            raise Malformed(f"line {error.lineno} is not valid JSON ({_fault(error)}). {remedy}") from None
        yield Record(check_nesting(value), source)


def _after_space(text: str, position: int) -> int:
    found: Any = _BETWEEN.match(text, position)
    return int(found.end())


def _ran_out(error: ValueError) -> bool:
    """Whether the text ended before the value did."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc)


def _fault(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return str(error).partition(";")[0]
