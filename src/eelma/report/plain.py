"""Records as JSON would give them back."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from eelma.errors import Notice


def plain(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def plain_warnings(notices: Iterable[Notice]) -> list[dict[str, str | None]]:
    return [{"code": n.code, "agent": n.agent, "message": n.message} for n in notices]
