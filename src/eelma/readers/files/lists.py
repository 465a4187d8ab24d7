"""A JSON document that is one large list, read an item at a time."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from eelma.readers import limits
from eelma.readers.draft import Record, inside
from eelma.readers.files import streams
from eelma.readers.files.file import LogFile
from eelma.readers.values import check_nesting

LARGE = 32 * 2**20  # below this, a document takes little memory, and orjson parses it in half the time
_OPENS_LIST = re.compile(rb"\s*\[\s*[{\[]")
_HALF_PAIR = re.compile(rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F])....")


class _NotStreamable(Exception):
    """ijson refuses NaN, raw control characters and very large numbers, and turns half an emoji into "?"."""


def streamed(
    file: LogFile, is_one: Callable[[list[Any]], bool], whole: Callable[[LogFile], Iterator[Record]]
) -> Iterator[Record] | None:
    """The items of the list, or None if the file is anything else. `whole` takes over where ijson cannot."""
    if not _OPENS_LIST.match(file.head()) or not _is_large(file):
        return None
    items = _items(file)
    try:
        start = list(islice(items, 20))
    except _NotStreamable:
        return None
    return None if is_one(start) else _records(chain(start, items), file, whole)


def _is_large(file: LogFile) -> bool:
    """Whether it is, and holds no second list on a line of its own, as JSON Lines of conversations do."""
    size = 0
    try:
        for chunk in file.utf8():
            if (size := size + len(chunk)) > LARGE:
                return True
            if b"]\n[" in chunk or b"]\r\n[" in chunk:
                break
    except streams.Cut:
        pass
    return False


def _records(
    items: Iterator[Any], file: LogFile, whole: Callable[[LogFile], Iterator[Record]]
) -> Iterator[Record]:
    count = 0
    try:
        for item in items:
            yield Record(item, inside(file.source, f"[{count}]"))
            count += 1
    except _NotStreamable:
        records = whole(file)
        first = next(records)
        for n, item in islice(enumerate(first.value), count, None):
            yield Record(item, inside(first.source, f"[{n}]"))
        yield from records


def _items(file: LogFile) -> Iterator[Any]:
    import ijson

    done = ijson.sendable_list()
    parser = ijson.items_coro(done, "item", use_float=True)
    size = opened = 0  # of the item that is being read
    try:
        for chunk in file.utf8():
            size, opened = size + len(chunk), opened + chunk.count(b"{") + chunk.count(b"[")
            if size > limits.RECORD_BYTES or opened > limits.CONTAINERS:
                raise streams.too_large("an item of the list")
            if _HALF_PAIR.search(chunk):
                raise _NotStreamable
            parser.send(chunk)
            if done:
                size = opened = 0
                yield from map(check_nesting, done)
                done.clear()
        parser.close()
    except (ijson.JSONError, UnicodeDecodeError):
        raise _NotStreamable from None
