"""Records as JSON would give them back, with likely secrets masked."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from eelma.errors import Notice
from eelma.masking import MASKED, masked


def plain(value: Any) -> Any:
    if isinstance(value, str):
        return masked(value)
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {plain(key): _field(key, item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def _field(key: Any, value: Any) -> Any:
    """A value may be a secret by its key alone."""
    if type(value) in (str, int) and isinstance(key, str):
        start = str(value)[:100]
        if masked(f"{key}={start!r}").endswith(f"={MASKED!r}"):
            return MASKED
    return plain(value)


def plain_warnings(notices: Iterable[Notice]) -> list[dict[str, str | None]]:
    return [{"code": n.code, "agent": plain(n.agent), "message": masked(n.message)} for n in notices]
