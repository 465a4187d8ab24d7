"""Saved estimators: a folder with `estimator.json` and one safetensors file.

Format 2 holds one part for each measure. Format 1 held empowerment alone, and is read as that one part.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from eelma._version import __version__
from eelma.errors import EelmaError
from eelma.files import check_folder, replacing
from eelma.measures import MEASURES
from eelma.measures.base import Model, Part
from eelma.measures.settings import Settings

_FORMAT = 2
_INDEX = "estimator.json"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")
_MOST_INDEX_BYTES = 256 << 20


@dataclass(frozen=True)
class Estimator:
    settings: Settings
    parts: Mapping[str, Part]  # by measure
    folder: Path | None = None  # where it was read

    def model(self, measure: str, device: str = "auto") -> Model:
        """Only now is that measure's code imported."""
        with _intact(self.folder):
            return MEASURES[measure].code.load(self.parts[measure], self.settings, device)

    def write(self, folder: Path) -> None:
        """Weights are named by content and the index is replaced last, so a save is all or nothing."""
        check_folder(folder)
        weights = safetensors.numpy.save(
            {
                f"{measure}/{name}": np.asarray(array, order="C")
                for measure, part in self.parts.items()
                for name, array in part.arrays.items()
            }
        )
        index = {
            "format": _FORMAT,
            "version": __version__,
            "weights": _name(weights),
            "settings": asdict(self.settings),
            "measures": {measure: part.description for measure, part in self.parts.items()},
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise EelmaError(f"Cannot create {folder}: {error.strerror}. Choose another folder.") from error
        with replacing(folder / _name(weights)) as draft:
            draft.write_bytes(weights)
        with replacing(folder / _INDEX) as draft:
            draft.write_text(json.dumps(index, allow_nan=False), encoding="utf-8")
        for path in folder.iterdir():
            if _WEIGHTS.fullmatch(path.name) and path.name != index["weights"]:
                path.unlink(missing_ok=True)

    @classmethod
    def read(cls, folder: Path) -> Self:
        with _intact(folder):
            index = _read_index(folder)
            arrays = _read_weights(folder, index["weights"])
            if index["format"] == 1:
                parts = {"empowerment": Part(index, arrays)}
            else:
                parts = {name: Part(own, _under(name, arrays)) for name, own in index["measures"].items()}
            return cls(Settings(**index["settings"]), parts, folder)


@contextmanager
def _intact(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise EelmaError(
            f"The estimator in {folder} is damaged ({type(error).__name__}: {str(error)[:200]}). "
            "Restore the folder from a copy, or fit it again with `eelma estimate --save`."
        ) from error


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


def _read_weights(folder: Path, name: str) -> dict[str, NDArray[Any]]:
    if not _WEIGHTS.fullmatch(name) or _name(weights := (folder / name).read_bytes()) != name:
        raise ValueError(f"{name} does not match its checksum")
    return safetensors.numpy.load(weights)


def _under(measure: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    prefix = f"{measure}/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
