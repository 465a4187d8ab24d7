"""A study file, read into the arms that it asks for."""

import hashlib
import inspect
import itertools
import json
import math
import tomllib
import types
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from eelma.agents import Endpoint, Local, Scored, Scripted
from eelma.agents.function import Function
from eelma.errors import EelmaError, nearest_hint
from eelma.measures.settings import Settings, check_choice
from eelma.readers.files.streams import as_utf8
from eelma.worlds import BrowserGym, Gridworld, Gym, Hanoi, Shell, Shop
from eelma.worlds.base import check_range

VERSION = 1
Method = Literal["auto", "counts", "futures", "actions", "infonce"]

_MAX_BYTES = 1_000_000
_MAX_ARMS = 1_000
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
_KINDS: dict[str, dict[str, Callable[..., Any]]] = {
    "world": {
        "gridworld": Gridworld,
        "hanoi": Hanoi,
        "shop": Shop,
        "shell": Shell,
        "gym": Gym,
        "browsergym": BrowserGym,
    },
    "agent": {
        "random": lambda: Scripted(0),
        "scripted": Scripted,
        "function": Function,
        "endpoint": Endpoint,
        "local": Local,
        "scored": Scored,
    },
}
# These say where and how patiently something runs, not what it is. They may change between runs of a
# study, and are never written out.
_PLUMBING = ("base_url", "api_key_env", "timeout", "retries", "device", "chromium")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings at the top of a study file."""

    title: str = ""
    episodes: int = 200
    seed: int = 0
    concurrency: int = 4
    max_calls: int | None = None
    gamma: float = 0.9
    method: Method = "auto"
    compare: Sequence[str] = ()
    encoder: str = "auto"
    collapse_failed: bool = False
    split_by: Literal["task", "episode"] = "task"
    classical_steps: int = 3

    def __post_init__(self) -> None:
        check_range("episodes", self.episodes, 1, 1_000_000)
        check_range("seed", self.seed, 0, 2**32 - 1)
        check_range("concurrency", self.concurrency, 1, 256)
        check_range("max_calls", self.max_calls or 0, 0, 10**12)
        check_range("classical_steps", self.classical_steps, 1, 10)
        encoder = None if self.encoder == "auto" else self.encoder
        Settings(gamma=self.gamma, method=self.method, encoder=encoder)  # refuses what an estimate would
        for method in self.compare:
            check_choice("method", method, list(get_args(Method)))


@dataclass(frozen=True, eq=False)
class Part:
    """One world or one agent, with a single value for each setting."""

    name: str
    kind: str
    values: Mapping[str, Any]
    builder: Callable[..., Any]
    folder: Path  # the study file's, where relative paths start

    def build(self) -> Any:
        values = dict(self.values)
        if ".py:" in values.get("function", ""):
            values["function"] = str(self.folder / values["function"])
        if self.runs_here and (self.folder / values["model"]).is_dir():
            values["model"] = str((self.folder / values["model"]).resolve())
        return self.builder(**values)

    @property
    def runs_here(self) -> bool:
        return self.kind in ("local", "scored")

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What decides the episodes, as it is written out. Code and free-form options give only a digest."""
        values = _with_defaults(self.values, self.builder)
        if options := values.pop("options", None):  # they might hold a secret
            values["options"] = digest(json.dumps(options, sort_keys=True, default=str))
        if self.kind == "function":
            values["code"] = digest(self.build().code)
        return {"kind": self.kind} | {name: values[name] for name in values if name not in _PLUMBING}


@dataclass(frozen=True, eq=False)
class Arm:
    world: Part
    agent: Part

    @property
    def name(self) -> str:
        return f"{self.world.name} / {self.agent.name}"


@dataclass(frozen=True)
class Study:
    title: str
    options: Options
    worlds: list[Part]
    arms: list[Arm]


def read_study(path: Path) -> Study:
    """Read and check the whole file, so that no mistake in it shows up only after hours of play."""
    with _at(str(path)):
        table = _toml(path)
        version = table.pop("format", VERSION)
        if version != VERSION:
            raise EelmaError(
                f"this eelma reads study files of format {VERSION}, not {version!r}. Upgrade it."
            )
        tables = {role: table.pop(role, []) for role in _KINDS}
        _check_settings(table, Options, _KINDS)
        options = Options(**table)
        worlds, agents = (_parts(role, tables[role], path.absolute().parent) for role in _KINDS)
        _check_size(len(worlds) * len(agents))
    arms = [Arm(world, agent) for world in worlds for agent in agents]
    return Study(options.title or path.stem, options, worlds, arms)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except EelmaError as error:
        raise EelmaError(f"{place}: {error}") from error


def _toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise EelmaError(f"a study file has at most {_MAX_BYTES:,} bytes. Is this a log?")
        return tomllib.loads(b"".join(as_utf8(iter([data]), on_guess=lambda _: None)).decode())
    except OSError as error:
        raise EelmaError(f"{error.strerror}. Name a study file, such as those in examples/.") from error
    except (ValueError, RecursionError) as error:
        raise EelmaError(f"this is not valid TOML: {error}. See examples/ for study files.") from error


def _parts(role: str, tables: Any, folder: Path) -> list[Part]:
    tables = [tables] if isinstance(tables, dict) else tables
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise EelmaError(
            f'a study needs a table [[{role}]], with kind = "{next(iter(_KINDS[role]))}" or another.'
        )
    parts: list[Part] = []
    for number, table in enumerate(tables, 1):
        with _at(f"[[{role}]] number {number}"):
            parts += _expand(role, dict(table), folder)
    for name, count in Counter(part.name for part in parts).items():
        if count > 1:
            raise EelmaError(
                f"{count} {role}s are called {name!r}. Drop the repeat, or give each table a name."
            )
    return parts


def _expand(role: str, table: dict[str, Any], folder: Path) -> Iterator[Part]:
    """A list in place of one value gives a part for each item, and several lists give every combination."""
    kind, name = table.pop("kind", ""), table.pop("name", None)
    if not isinstance(kind, str) or kind not in _KINDS[role]:
        problem = f"there is no kind {kind!r}" if kind else "the setting 'kind' is missing"
        raise EelmaError(f"{problem}. {_suggestion(str(kind), _KINDS[role])}")
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise EelmaError(f"name must be text in quotes, not {name!r}.")
    builder = _KINDS[role][kind]
    known = _parameters(builder)
    for key in table.keys() - known.keys():
        if key in _parameters(Options):
            raise EelmaError(f"{key} is a setting of the whole study. Move it above the first table.")
        if key in ("api_key", "key", "token"):
            raise EelmaError("keys come from the environment. Name the key's variable in api_key_env.")
    axes = {
        key: value
        for key, value in table.items()
        if isinstance(value, list) and value and key in known
        if key not in (*_PLUMBING, "options") and not _takes_list(known[key])
    }
    _check_size(math.prod(map(len, axes.values())))
    for combination in itertools.product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        _check_settings(values := table | chosen, builder, ("kind", "name"))
        part = Part(_name(name, kind, values, chosen), kind, values, builder, folder)
        built = part.build()  # cheap, since models and browsers start on first use
        if role == "world":
            built.close()
        yield part


def _name(given: str | None, kind: str, values: Mapping[str, Any], chosen: Mapping[str, Any]) -> str:
    """A name does not depend on the other parts, so that it stays when a study grows."""
    source = next((key for key in ("model", "function", "id") if key in values), None)
    short = values[source].rstrip("/").rpartition("/")[2].rpartition(".py:")[2] if source else kind
    words = [given] if given else []
    if not given or source in chosen:
        words.append(short)
    for key, value in chosen.items():
        if key != source:
            words.append(f"{key}={str(value).lower() if isinstance(value, bool) else value}")
    return " ".join(words)


def _check_size(arms: int) -> None:
    if arms > _MAX_ARMS:
        raise EelmaError(f"that makes {arms:,} arms, and the limit is {_MAX_ARMS:,}. Shorten the lists.")


def _parameters(build: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(build).parameters


def _suggestion(name: str, known: Collection[str]) -> str:
    return nearest_hint(name, known).strip() or f"The choices are: {', '.join(known)}."


def _check_settings(table: Mapping[str, Any], build: Callable[..., Any], also: Iterable[str] = ()) -> None:
    """Refuse a setting that is unknown, missing or of the wrong type. Names in `also` can be suggested."""
    known = _parameters(build)
    for name, value in table.items():
        if name not in known:
            raise EelmaError(f"there is no setting {name!r}. {_suggestion(name, [*known, *also])}")
        expected = _without_none(known[name].annotation)
        if get_origin(expected) is Literal and value not in get_args(expected):
            raise EelmaError(f"{name} cannot be {value!r}. {_suggestion(str(value), get_args(expected))}")
        if not _fits(value, expected):
            words = _WORDS.get(expected) or ("a list of text" if _takes_list(known[name]) else "a table")
            raise EelmaError(f"{name} must be {words}, not {value!r}.")
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in table:
            raise EelmaError(f"the setting {name!r} is missing. Add it.")


def _takes_list(parameter: inspect.Parameter) -> bool:
    return get_origin(parameter.annotation) is Sequence


def _with_defaults(table: Mapping[str, Any], build: Callable[..., Any]) -> dict[str, Any]:
    """Every setting that has a plain value, given or not."""
    values = {name: table.get(name, parameter.default) for name, parameter in _parameters(build).items()}
    return {name: v for name, v in values.items() if isinstance(v, bool | int | float | str | list | dict)}


def _without_none(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) in (Union, types.UnionType) else annotation


def _fits(value: Any, expected: Any) -> bool:
    if get_origin(expected) is Sequence:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    if get_origin(expected) is Mapping:
        return isinstance(value, dict)
    if expected is float:
        return type(value) is int or (type(value) is float and math.isfinite(value))
    return get_origin(expected) is Literal or type(value) is expected
