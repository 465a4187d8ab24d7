"""Taking values of the expected kind out of parsed JSON, which may hold anything."""

import gc
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from json.encoder import encode_basestring as _quoted
from numbers import Real
from typing import Any, TypeVar

import msgspec

from eelma.episode import Step, StoredSteps
from eelma.lazy import regex
from eelma.masking import masked
from eelma.readers import limits

T = TypeVar("T")
JSON = json.JSONDecoder(strict=False)  # real logs hold raw control characters
_STRICT = msgspec.json.Decoder()
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}
_OPENS_JSON = regex(r"\s*[{\[]")
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
_LARGEST_REWARD = 1e100  # so that no sum or square of rewards overflows


class Malformed(Exception):
    """A record is not what its format requires. Whoever catches this adds the file and the place."""


@contextmanager
def without_collecting() -> Iterator[None]:
    """Looking for garbage among the many new lists and objects of a log takes as long as parsing them."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError for broken JSON, and Malformed past the limits on nesting and on size."""
    try:
        if len(text) <= limits.NESTING:
            return _decoded(text)
        check_containers(text)
        return check_nesting(_decoded(text))
    except RecursionError:
        raise too_deep() from None


def _decoded(text: str | bytes) -> Any:
    """msgspec is quick, but refuses what Python's harnesses write: NaN, and half of a surrogate pair."""
    try:
        return _STRICT.decode(text)
    except ValueError:
        return JSON.decode(text if isinstance(text, str) else text.decode(errors="replace"))


def parse_line(line: bytes) -> Any:
    """A line of a stream, which is too little to guess an encoding from. What is no UTF-8 is Windows-1252."""
    return parse_json(line.decode(errors="surrogateescape").translate(_WINDOWS_1252))


def check_containers(text: Any) -> None:
    """Refuse JSON that would fill the memory, before it is parsed."""
    brackets = "{[" if isinstance(text, str) else b"{["
    if len(text) > limits.CONTAINERS and sum(map(text.count, brackets)) > limits.CONTAINERS:
        raise Malformed(
            f"the record holds more lists and objects than the limit of {limits.CONTAINERS:,}. "
            "Split it, or save one episode per line"
        )


def check_nesting(value: Any) -> Any:
    level = [value]
    for _ in range(limits.NESTING):
        if not (level := gc.get_referents(*level)):  # what the lists and objects hold, without a Python loop
            return value
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep()
    return value


def too_deep() -> Malformed:
    return Malformed(f"the nesting is deeper than the limit of {limits.NESTING} levels. Flatten the record")


def whole(text: str) -> str:
    """Text that can be encoded: half a surrogate pair becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unpacked(value: Any) -> Any:
    """The object or list that a string spells in JSON, or else the value itself."""
    if isinstance(value, str) and _OPENS_JSON.match(value):
        try:
            return parse_json(value)
        except (ValueError, Malformed):
            pass
    return value


def as_json(value: Any, depth: int = 0) -> Any:
    """Plain lists and dicts, also from tuples, arrays and the message objects of API clients."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if depth > limits.NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        return {str(key): as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | StoredSteps):
        return [as_json(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Step):
        return {
            name: getattr(value, name) for name in ("observation", "action", "reasoning", "failed", "reward")
        }
    if isinstance(value, Enum):
        return as_json(value.value, depth + 1)
    return as_json(value.model_dump() if hasattr(value, "model_dump") else plain(value), depth + 1)


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """Text as it is, null as nothing, and anything else as JSON with sorted keys."""
    if value is None or isinstance(value, str):
        return value or ""
    if type(value) is dict and {*map(type, value), *map(type, value.values())} == {str}:  # as most arguments
        return "{" + ", ".join([f"{_quoted(key)}: {_quoted(value[key])}" for key in sorted(value)]) + "}"
    return _SORTED.encode(value)


def plain(value: Any) -> Any:
    """What stands for a Python object in JSON: NumPy values keep their numbers."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


_SORTED = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=plain)


def as_name(value: Any) -> str | None:
    """An identifier as text, so that 7, 7.0 and "7" are one. None if it is empty."""
    if type(value) is str and value.isascii():
        return value or None
    if isinstance(value, float):
        value = None if math.isnan(value) else int(value) if value.is_integer() else value
    return whole(as_text(value)) or None


def as_reward(value: Any, name: str = "reward") -> float | None:
    """A number, from a number, true or false, or digits. Null, NaN and "" mean that there is none."""
    if value is None or value == "":
        return None
    try:
        number = float(value if isinstance(value, Real | str) else plain(value))
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"`{name}` is {shown(value)}. It must be a number, or null") from None
    if math.isinf(number):
        raise Malformed(f"`{name}` is infinite. It must be a finite number, or null")
    if abs(number) > _LARGEST_REWARD:
        raise Malformed(f"`{name}` is {number:g}. It must be at most {_LARGEST_REWARD:g} either way, or null")
    return None if math.isnan(number) else number


def need_list(record: Any, key: str) -> list[Any]:
    value = as_dict(record).get(key)
    if not isinstance(value, list):
        raise Malformed(f"`{key}` is {shown(value)}. It must be a list")
    return value


def need_dict(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Malformed(f"{name} is {shown(value)}. It must be an object")
    return value


def shown(value: Any) -> str:
    """A bad value in a few words, for an error message."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        text = repr(masked(value, 1000) if isinstance(value, str) else value)
        return text if len(text) <= 40 else text[:39] + "…"
    return _KINDS.get(type(value), f"a {type(value).__name__}")


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path such as "info.scores.0", or None. Keys may hold dots themselves."""
    if type(value) is not dict:
        value = unpacked(value)
        if isinstance(value, list):
            head, dot, rest = path.partition(".")
            if not (head.isdecimal() and int(head) < len(value)):
                return None
            return dig(value[int(head)], rest) if dot else value[int(head)]
        if value is None or not isinstance(value, Mapping):
            return None
    if path in value:
        return value[path]
    cut = -1
    while (cut := path.find(".", cut + 1)) >= 0:
        if path[:cut] in value and (found := dig(value[path[:cut]], path[cut + 1 :])) is not None:
            return found
    return None


def first(value: Any, *paths: str) -> Any:
    """The value at the first of these paths that holds one."""
    for path in paths:
        found = value.get(path) if type(value) is dict and "." not in path else dig(value, path)
        if found is not None and found != "":
            return found
    return None


def has(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(map(value.__contains__, keys))


def grouped(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def present(**values: Any) -> dict[str, Any]:
    """The keyword arguments that are not None."""
    return {key: value for key, value in values.items() if value is not None}
