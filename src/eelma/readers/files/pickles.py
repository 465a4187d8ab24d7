"""The data in a pickle, without importing or calling anything that it names.

`pickle.Unpickler` can be kept from importing, but not from allocating what a damaged file asks for or
from hashing without end. This reads the opcodes itself, and builds only lists, dicts and scalars.
"""

import struct
from typing import Any

from eelma.readers.values import Malformed


class Instance(dict[Any, Any]):
    """Stands for an object: its attributes, with the name of its class and the arguments that built it."""

    __slots__ = ("arguments", "name")

    def __init__(self, name: str, arguments: Any = ()) -> None:
        self.name, self.arguments = name, arguments


# By opcode: the width of the length in front of the data, and what the data is.
_SIZED = {0x58: (4, str), 0x8D: (8, str), 0x8A: (1, int), 0x8B: (4, int)} | {
    code: (width, bytes) for code, width in ((0x43, 1), (0x42, 4), (0x8E, 8), (0x96, 8), (0x55, 1), (0x54, 4))
}
_NUMBERS = {0x4D: struct.Struct("<H"), 0x4A: struct.Struct("<i"), 0x47: struct.Struct(">d")}
_CONSTANTS = {0x4E: None, 0x88: True, 0x89: False}
_NUMPY = {"f8": "d", "f4": "f", "i8": "q", "i4": "i", "u8": "Q", "u4": "I", "b1": "?"}


def read_pickle(data: bytes) -> Any:
    """The value of a pickle of protocol 2 or later. Tuples and sets become lists. It may hold cycles."""
    try:
        return _run(data)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, struct.error):
        raise Malformed("the pickle is cut or damaged. Copy the file again") from None


def _run(data: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    push, at = stack.append, 0
    while True:  # every opcode moves on, and the end of the data raises IndexError
        code = data[at]
        at += 1
        if code == 0x94:  # MEMOIZE; the commonest opcodes come first
            memo[len(memo)] = stack[-1]
        elif code == 0x68:  # BINGET
            push(memo[data[at]])
            at += 1
        elif code == 0x4B:  # BININT1
            push(data[at])
            at += 1
        elif code == 0x8C:  # SHORT_BINUNICODE
            start, at = at + 1, at + 1 + data[at]
            push(data[start:at].decode("utf-8", "replace"))
        elif code == 0x28:  # MARK
            marks.append(len(stack))
        elif code == 0x7D:  # EMPTY_DICT
            push({})
        elif code in (0x5D, 0x29, 0x8F):  # EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET
            push([])
        elif code in _NUMBERS:
            push(_NUMBERS[code].unpack_from(data, at)[0])
            at += _NUMBERS[code].size
        elif code in _CONSTANTS:
            push(_CONSTANTS[code])
        elif code in (0x75, 0x73):  # SETITEMS, SETITEM
            items = _popped(stack, marks.pop() if code == 0x75 else len(stack) - 2)
            pairs = zip(items[::2], items[1::2], strict=True)
            stack[-1].update(pair for pair in pairs if type(pair[0]) is str)
        elif code in (0x65, 0x90, 0x61):  # APPENDS, ADDITEMS, APPEND
            items = _popped(stack, len(stack) - 1 if code == 0x61 else marks.pop())
            if type(stack[-1]) is list:
                stack[-1] += items
        elif code in (0x6A, 0x72, 0x71):  # LONG_BINGET, LONG_BINPUT, BINPUT
            start, at = at, at + (1 if code == 0x71 else 4)
            index = int.from_bytes(data[start:at], "little")
            if code == 0x6A:
                push(memo[index])
            else:
                memo[index] = stack[-1]
        elif code in _SIZED:
            width, kind = _SIZED[code]
            start, at = at + width, at + width + int.from_bytes(data[at : at + width], "little")
            raw = data[start:at]
            push(
                raw.decode("utf-8", "replace")
                if kind is str
                else int.from_bytes(raw[:32], "little", signed=True)
                if kind is int
                else raw
            )
        elif code == 0x63:  # GLOBAL
            start = data.index(b"\n", at) + 1
            at = data.index(b"\n", start) + 1
            push(Instance(data[start : at - 1].decode()))
        elif code in (0x80, 0x95):  # PROTO, FRAME
            at += 1 if code == 0x80 else 8
        elif code == 0x2E:  # STOP
            return stack.pop()
        else:
            _build(code, stack, marks)


def _build(code: int, stack: list[Any], marks: list[int]) -> None:
    """The opcodes that make tuples and objects."""
    if code in (0x74, 0x91, 0x85, 0x86, 0x87):  # TUPLE, FROZENSET, TUPLE1 to TUPLE3
        stack.append(_popped(stack, marks.pop() if code in (0x74, 0x91) else len(stack) - (code - 0x84)))
    elif code == 0x93:  # STACK_GLOBAL
        stack.append(Instance(_popped(stack, len(stack) - 2)[1]))
    elif code in (0x52, 0x81, 0x92):  # REDUCE, NEWOBJ, NEWOBJ_EX
        maker, arguments, *_ = _popped(stack, len(stack) - (3 if code == 0x92 else 2))
        stack.append(_made(maker.name, arguments))
    elif code == 0x62:  # BUILD; an object with slots has its state in two parts
        state = stack.pop()
        for part in state[:2] if type(state) is list else [state]:
            if isinstance(part, dict) and isinstance(stack[-1], Instance) and len(part) < 10_000:
                stack[-1].update(part)
    elif code in (0x30, 0x31):  # POP, POP_MARK
        _popped(stack, len(stack) - 1 if code == 0x30 else marks.pop())
    elif code != 0x98:  # READONLY_BUFFER
        raise ValueError(code)


def _popped(stack: list[Any], start: int) -> list[Any]:
    items = stack[start:]
    del stack[start:]
    return items


def _made(name: Any, arguments: Any) -> Any:
    """Rewards and seeds are often NumPy scalars, whose bytes are read here."""
    if name == "encode" and isinstance(arguments[0], str) and len(arguments[0]) <= 8:  # bytes, in protocol 2
        return arguments[0].encode("latin-1", "replace")
    if name == "scalar" and isinstance(arguments[0], Instance) and isinstance(arguments[1], bytes):
        kind = arguments[0].arguments[0]
        if isinstance(kind, str) and kind in _NUMPY:
            return struct.unpack(f"<{_NUMPY[kind]}", arguments[1])[0]
    return Instance(name if isinstance(name, str) else "", arguments)
