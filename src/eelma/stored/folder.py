"""An estimator's folder: `estimator.json` and one safetensors file.

Format 3 holds one part for each measure, the refusals that were learned from the log, and perhaps how often
each failure came up. In format 2 the refusals are in unlock's part. Format 1 held empowerment alone, and is
read as that one part.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from eelma._version import __version__
from eelma.errors import EelmaError
from eelma.files import check_folder, replacing
from eelma.measures.base import Part
from eelma.measures.settings import Settings
from eelma.stats.arrays import under

_FORMAT = 3
_INDEX, _LOCK = "estimator.json", ".estimator.lock"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")
_MOST_INDEX_BYTES = 256 << 20

Refusals = frozenset[str] | None  # as `eelma.steps` learns them, or None if the estimator has none


def write(
    folder: Path,
    settings: Settings,
    parts: Mapping[str, Part],
    refusals: Refusals,
    failures: Mapping[str, int],
) -> None:
    """Weights are named by content and the index is replaced last, so a save is all or nothing."""
    check_folder(folder)
    weights = safetensors.numpy.save(
        {
            f"{measure}/{name}": np.asarray(array, order="C")
            for measure, part in parts.items()
            for name, array in part.arrays.items()
        }
    )
    index = {
        "format": _FORMAT,
        "version": __version__,
        "weights": _name(weights),
        "settings": asdict(settings),
        "refusals": None if refusals is None else sorted(refusals),
        "failures": dict(sorted(failures.items())),
        "measures": {measure: part.description for measure, part in parts.items()},
    }
    files = {_name(weights): weights, _INDEX: json.dumps(index, allow_nan=False).encode()}
    import filelock  # it is slow to import, and only saving needs it

    try:
        _make_private(folder)
        with filelock.FileLock(folder / _LOCK, mode=0o600):
            for name, content in files.items():
                with replacing(folder / name) as draft:
                    draft.write_bytes(content)
            for path in folder.iterdir():
                if _WEIGHTS.fullmatch(path.name) and path.name not in files:
                    path.unlink()
    except OSError as error:
        raise EelmaError(f"Cannot write in {folder}: {error.strerror}. Choose another folder.") from error


def read(folder: Path) -> tuple[Settings, dict[str, Part], Refusals, dict[str, int]]:
    """This takes no lock, since the folder may be read-only."""
    with intact(folder):
        index = _read_index(folder)
        name = index["weights"]
        if not _WEIGHTS.fullmatch(name):
            raise ValueError(f"{name} is no name of weights")
        try:
            weights = (folder / name).read_bytes()
        except FileNotFoundError:
            if name == _read_index(folder)["weights"]:
                raise
            return read(folder)  # it was saved anew just now
        if _name(weights) != name:
            raise ValueError(f"{name} does not match its checksum")
        settings, arrays = Settings(**index["settings"]), safetensors.numpy.load(weights)
        if index["format"] == 1:
            return settings, {"empowerment": Part(index, arrays)}, None, {}
        measures = index["measures"]
        parts = {name: Part(own, under(f"{name}/", arrays)) for name, own in measures.items()}
        refusals = measures.get("unlock", {}).get("refusals") if index["format"] == 2 else index["refusals"]
        failures = {name: int(count) for name, count in index.get("failures", {}).items()}
        return settings, parts, None if refusals is None else frozenset(refusals), failures


@contextmanager
def intact(folder: Path | None) -> Iterator[None]:
    """Turns the errors that a damaged estimator causes into one that says so."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise EelmaError(
            f"The estimator in {folder} is damaged ({type(error).__name__}: {str(error)[:200]}). "
            "Restore the folder from a copy, or fit it again with `eelma estimate --save`."
        ) from error


def _make_private(folder: Path) -> None:
    """An estimator holds words of the logs. A folder that holds other things too keeps its mode."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # it may be another user's, or on a file system without modes
        if all(path.name in (_INDEX, _LOCK) or _WEIGHTS.fullmatch(path.name) for path in folder.iterdir()):
            folder.chmod(0o700)


def _name(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors"


def _read_index(folder: Path) -> Any:
    path = folder / _INDEX
    if not path.is_file():
        raise EelmaError(
            f"There is no {_INDEX} in {folder}. Name a folder written by `eelma estimate --save`."
        )
    if path.stat().st_size > _MOST_INDEX_BYTES:
        raise ValueError(f"{_INDEX} is larger than {_MOST_INDEX_BYTES >> 20} MiB")
    index = json.loads(path.read_bytes())
    if index["format"] not in range(1, _FORMAT + 1):
        raise EelmaError(
            f"{path} has format {index['format']!r}, and this release reads formats up to {_FORMAT}. "
            "Upgrade eelma."
        )
    return index
