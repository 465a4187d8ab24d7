"""How much a request would hold once parsed. Its bytes do not tell: `{},` becomes an object of 64 bytes."""

import re
from itertools import islice
from typing import Any

_TO_COMMA = re.compile(rb'(?:[^",]++|"(?:[^"\\]++|\\.?)*+"?)*+,?', re.DOTALL)  # one that is in no string
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5  # protobuf's wire types


def objects_in(body: bytes, descriptor: Any, most: int) -> int:
    """Its lists and objects, or its values, counted to just past `most`. JSON has no `descriptor`.

    Brackets in strings count too, because messages travel as JSON in strings, and are parsed later.
    """
    brackets = body.count(b"{") + body.count(b"[")
    if descriptor is not None:
        return brackets + _fields_in(body, descriptor, 2 * most + 2) // 2
    if brackets <= most < body.count(b","):  # a long list of bare values costs as much
        return max(brackets, sum(1 for _ in islice(_TO_COMMA.finditer(body), most + 1)))
    return brackets


def _fields_in(body: bytes, descriptor: Any, most: int) -> int:
    """Those of a message and of the messages in it. Damage is left for the parser to report."""
    count, at, within = 0, 0, [(len(body), descriptor)]
    while at < len(body) and count < most:
        while at >= within[-1][0]:
            within.pop()
        tag, at = _varint(body, at)
        count += 1
        if tag & 7 == _VARINT:
            _, at = _varint(body, at)
        elif tag & 7 == _SIZED:
            size, at = _varint(body, at)
            field = within[-1][1].fields_by_number.get(tag >> 3) if tag < 1 << 32 else None
            if field is not None and field.message_type is not None:
                within.append((at + size, field.message_type))
            else:
                at += size
        elif tag & 7 in (_FIXED64, _FIXED32):
            at += 8 if tag & 7 == _FIXED64 else 4
        else:  # a group, which OTLP never uses: assume the worst of the rest
            return count + (len(body) - at) // 2
    return count


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """The number that starts here, and where it ends."""
    if at < len(body) and body[at] < 0x80:
        return body[at], at + 1
    value = 0
    for n, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * n
        if byte < 0x80:
            return value, at + n + 1
    return 0, len(body)
