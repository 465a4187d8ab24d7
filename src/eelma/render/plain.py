"""Records as JSON would give them back, with likely secrets masked."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from typing import Any, cast

from eelma.errors import Notice
from eelma.masking import MASKED, masked

_Mask = Callable[[str], str]

_FEW = 20  # items of a list, which are not worth a cache


def plain(value: Any) -> Any:
    return _plain(value, (), masked)


def plain_each(values: Iterable[Any]) -> Iterator[Any]:
    """One at a time, for a long list. Its records share most of their texts, which are masked once."""
    mask = lru_cache(4096)(masked)
    return (_plain(value, (), mask) for value in values)


def _plain(value: Any, keys: tuple[str, ...], mask: _Mask) -> Any:
    """`keys` lead to the value. A text may be a secret by any of them alone, and a number by the last."""
    if isinstance(value, str):
        return MASKED if keys and any(_is_secret(key, value, mask) for key in keys) else mask(value)
    if value is None or isinstance(value, (int, float)):
        return MASKED if keys and type(value) is int and _is_secret(keys[-1], value, mask) else value
    if isinstance(value, (list, tuple)):
        singular = keys and (*keys[:-1], keys[-1].removesuffix("s"))
        mask = lru_cache(4096)(mask) if mask is masked and len(value) > _FEW else mask
        return [_plain(item, singular if isinstance(item, str) else keys, mask) for item in value]
    if names := _names(cast(Hashable, type(value))):
        return {name: _plain(getattr(value, name), (), mask) for name in names}
    if isinstance(value, Mapping):
        return {
            _plain(key, (), mask): _plain(item, (*keys, *str(key).split(".")), mask)
            for key, item in value.items()
        }
    return value


@cache
def _names(record: Any) -> list[str]:
    return [field.name for field in fields(record)] if is_dataclass(record) else []


def _is_secret(key: str, value: str | int, mask: _Mask) -> bool:
    return mask(f"{key}={str(value)[:100]!r}").endswith(f"={MASKED!r}")


def plain_warnings(notices: Iterable[Notice]) -> list[dict[str, str | None]]:
    return [{"code": n.code, "agent": plain(n.agent), "message": masked(n.message)} for n in notices]
