"""JSON, JSON Lines and runs of JSON documents to records."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers import limits
from eelma.readers.draft import Record, inside
from eelma.readers.files import streams
from eelma.readers.files.file import LogFile
from eelma.readers.values import JSON, Malformed, check_containers, check_nesting, parse_json, too_deep

LARGE = 32 * 2**20  # below this, a whole document takes little memory
_INDENTED = regex(rb'\{\r?\n\s*"')
_OPENS_LIST = regex(rb"\s*\[\s*[{\[]")
_BEFORE_ITEM = regex(r"\s*(?:,|\[|\]\s*\[)\s*")
_UNFINISHED = regex(r"""(?:"(?:[^"\\]|\\.)*+\\?|[\w.+-]{,8})\s*\Z""", re.DOTALL)  # text, a number or a word
_BETWEEN = regex(r"[\s\ufeff\x1a]*")
_PADDING = b"\xef\xbb\xbf\x00\x1a \t\r"  # the marks of joined files, and what a crash leaves behind
_CUT = b"{ "  # stands for the rest of a compressed file that ends early. No real line ends in a space
CUT_ARCHIVE = "the compressed data ends early, and any number of records may be missing"


def json_records(file: LogFile, is_one: Callable[[list[Any]], bool] | None = None) -> Iterator[Record]:
    """Each line or document of the file. JSON Lines are streamed.

    So is a large list, item by item, if `is_one` says of its first items that it is not one record.
    """
    if _INDENTED.match(file.head()):
        return _documents(file)
    if is_one and _is_large_list(file):
        items = _items(file)
        opening = list(islice(items, 20))
        if not is_one(opening):
            return (
                Record(item, inside(file.source, f"[{n}]")) for n, item in enumerate(chain(opening, items))
            )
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
            _pass_over(file, *broken)
            broken = None
        source = Source(file.name, f"line {number}")
        try:
            value = parse_json(line)
        except ValueError as error:
            broken = source, f"not valid JSON ({_fault(error)}). Mend or remove the line"
            if line.endswith(b"}") and not _ran_out(error):  # whole, so wrong even if it is the last
                _pass_over(file, *broken)
                broken = None
        except Malformed as error:
            file.notes.reject(source, str(error))
        else:
            yield Record(value, source)
    if broken:
        reason = CUT_ARCHIVE if line == _CUT else "the last line is incomplete"
        file.notes.lose("cut-line", reason, broken[0], "cut" if line == _CUT else "lost")


def _pass_over(file: LogFile, source: Source, problem: str) -> None:
    if file.is_session:
        file.notes.lose("bad-record", "a broken line, so a step may be missing", source)
    else:
        file.notes.reject(source, problem)


def _documents(file: LogFile) -> Iterator[Record]:
    data = streams.joined(file.utf8(), "the JSON document").rstrip(b"\x1a \t\r\n")
    try:
        value = parse_json(data)
    except ValueError:
        return _in_a_row(file)
    is_line = file.name.lower().endswith((".jsonl", ".ndjson")) and isinstance(value, dict)
    return iter([Record(value, Source(file.name, "line 1" if is_line and b"\n" not in data else ""))])


def _in_a_row(file: LogFile) -> Iterator[Record]:
    """Documents that follow one another, as jq and console exporters write them."""
    text = streams.joined(file.utf8()).decode()
    line, counted, end = 1, 0, 0
    while (start := _after_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        source, is_first = Source(file.name, f"line {line}"), not end
        try:
            value, end = _value_at(text, start)
        except json.JSONDecodeError as error:
            if not is_first and _ran_out(error):
                file.notes.lose("cut-line", "the last record is incomplete", source, "lost")
                return
            remedy = "If it is still being written, wait; otherwise mend it" if _ran_out(error) else "Mend it"
            raise Malformed(f"line {error.lineno} is not valid JSON ({_fault(error)}). {remedy}") from None
        yield Record(value, source)


def _is_large_list(file: LogFile) -> bool:
    """Whether it is, and holds no second list on a line of its own, as JSON Lines of conversations do."""
    start: list[bytes] = []
    size = 0
    with suppress(streams.Cut):
        for chunk in file.utf8() if _OPENS_LIST.match(file.head()) else ():
            if (size := size + len(chunk)) > LARGE:
                return not any(b"]\n[" in each or b"]\r\n[" in each for each in start)
            start.append(chunk)
    return False


def _items(file: LogFile) -> Iterator[Any]:
    """The items of a list, with the limits on each. ijson would refuse NaN, and spoil half an emoji."""
    chunks = file.utf8()
    text, end, count = "", 0, 0
    while True:
        with suppress(json.JSONDecodeError):  # the item goes on in the next chunks
            while gap := _BEFORE_ITEM.match(text, end):
                item, end = _value_at(text, gap.end())
                count += 1
                yield item
        text, end = text[end:], 0
        if len(text) > limits.RECORD_BYTES:
            raise streams.too_large("an item of the list")
        more = bytearray()
        while len(more) <= len(text) and (chunk := next(chunks, None)) is not None:
            more += chunk  # twice as much each time, so that a long item is parsed a few times only
        if not more:
            break
        check_containers(text := text + more.decode())
    if text.strip() != "]":
        raise Malformed(f"item {count} of the list is cut or not valid JSON. Mend it")


def _value_at(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = JSON.raw_decode(text, start)
    except RecursionError:
        raise too_deep() from None
    return check_nesting(value), end


def _after_space(text: str, position: int) -> int:
    found: Any = _BETWEEN.match(text, position)
    return int(found.end())


def _ran_out(error: ValueError) -> bool:
    """Whether the text ended before the value did."""
    return isinstance(error, json.JSONDecodeError) and bool(_UNFINISHED.match(error.doc, error.pos))


def _fault(error: ValueError) -> str:
    return f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else str(error)
