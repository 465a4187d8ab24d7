"""The errors and warnings that users see, and the phrases that they share."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


class EelmaError(Exception):
    """Bad input or usage. The message says what is wrong, where, and what to do."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning that travels with a result. Programs may rely on `code`; `message` is for people."""

    code: str
    message: str
    agent: str | None = None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a space before it. Empty if none is near."""
    from difflib import get_close_matches

    near = get_close_matches(name, list(known), 1)
    return f" Did you mean {near[0]!r}?" if near else ""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise EelmaError(f"{purpose} needs the '{extra}' extra ({error}). {_remedy(extra)}") from error


def _remedy(extra: str) -> str:
    """eelma is on no index, so its name serves only in the environment that has it already."""
    from importlib.metadata import distributions

    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    has_pip = find_spec("pip") is not None
    install = f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"
    if any(True for _ in distributions(name="eelma")):
        return f'Run: {install} "eelma[{extra}]"'
    return f'In your clone of eelma, run: {install} ".[{extra}]"'
