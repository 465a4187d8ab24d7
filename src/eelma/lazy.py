"""Work that is put off until it is needed, and then remembered in bounded memory."""

import re
from collections.abc import Callable
from typing import Any, AnyStr, Generic, TypeVar, cast

T = TypeVar("T")

_MOST = 4 << 20  # characters of the texts that one function remembers
_ENTRY = 500  # characters that a text counts for besides its own


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`, but compiled at its first use, so that no command pays for it at its start."""
    return cast("re.Pattern[AnyStr]", _Regex(pattern, flags))


def by_text(function: Callable[[str], T]) -> Callable[[str], T]:
    """Like `lru_cache` for a function of one text, but bounded by the texts' size and not by their number."""
    return Memo(function).__getitem__


class kept(Generic[T]):
    """Like `cached_property`, without the lock that makes that slow in Python 3.11."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return cast("T", self)
        setattr(instance, self._function.__name__, found := self._function(instance))
        return found


class _Regex:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


class Memo(dict[str, T]):
    """What a function gives for the latest texts."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function, self._size = function, 0

    def __missing__(self, text: str) -> T:
        return self.keep(text, self._function(text))

    def keep(self, text: str, found: T) -> T:
        if self._size > _MOST:
            self.clear()
            self._size = 0
        self._size += len(text) + _ENTRY
        self[text] = found
        return found
