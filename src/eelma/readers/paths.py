"""Files, folders and globs to the files to read."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from eelma.errors import EelmaError
from eelma.lazy import regex

# What harnesses write beside their logs.
_SIDE_FILES = regex(
    r"(config|result|summary_info|steps_info|metadata|logs|lock|listing|eval-set|dataset_info)\.json"
    r"|(.*\.)?report\.json|(resolved_by_\w+|patch_stats|ctrf|reward|base_state)\.json|.*\.tar"
    r"|((all_)?preds|predictions|manifest|cost_report|output\.swe\w+)\.jsonl?|(step_\d+|goal_object|study)\.pkl"
    r"|(errors?|error_logs|exception|reward|log_files|merge_log|package_versions|test.(output|std...))\.txt"
    r"|(result|summary)_df.*\.csv|thumbs\.db|desktop\.ini|license.*|\d+\.zip"
    r"|.*\.(md|log|ya?ml|toml|py|pyc|ipynb|sh|png|jpe?g|gif|svg|webp|webm|mp4|wav|pdf|patch|diff|pred|cast)",
    re.IGNORECASE,
)
_SKIPPED_FOLDERS = {"hallucination_discarded", "__pycache__", "__MACOSX", "node_modules"}
_COMPRESSED = regex(r"\.(gz|gzip|zst|zstd|bz2|xz)$", re.IGNORECASE)


class Entry(NamedTuple):
    """A file to read. `named` if the user named it, so that a fault in it is an error."""

    name: str
    path: Path
    named: bool


def entries(paths: Iterable[str]) -> list[Entry]:
    """Each file once, in an order that does not depend on that of `paths`."""
    found: dict[str, Entry] = {}
    real_folder = cache(os.path.realpath)
    for path in sorted(paths):
        for entry in _expanded(path):
            folder, name = os.path.split(entry.path)
            real = _real(real_folder(folder), name)
            if real not in found or entry.named:
                found[real] = entry
    return sorted(found.values(), key=lambda entry: (natural(str(entry.path)), entry.path))


def _real(real_folder: str, name: str) -> str:
    """The real path of a name in a real folder. `realpath` would look at every folder above it again."""
    path = os.path.join(real_folder, name)  # noqa: PTH118
    return os.path.realpath(path) if os.path.islink(path) else path  # noqa: PTH114


def _expanded(given: str) -> list[Entry]:
    name = given if os.path.lexists(given) else os.path.expanduser(given)  # noqa: PTH111
    if not os.path.lexists(name):
        is_pattern = any(character in name for character in "*?[")
        matches = glob.glob(name, recursive=True) if is_pattern else []  # noqa: PTH207
        if not matches:
            problem = (
                f"Nothing matches {given}" if is_pattern else f"There is no file or folder {given[:200]!r}"
            )
            raise EelmaError(f"{problem}. Check the path.")
        return [entry for match in sorted(matches) for entry in _files(match, named=False)]
    files = list(_files(name, named=True))
    if not files:
        raise EelmaError(f"The folder {given} holds no files. Name the folder that holds your logs.")
    return files


def _files(name: str, named: bool) -> Iterator[Entry]:
    if not Path(name).is_dir():
        yield Entry(name, _absolute(name), named)
        return
    top = os.path.realpath(name)
    visited = set(map(str, Path(top).parents))  # a link to a folder above would lead out of the logs
    real = {name: top}
    unreadable: list[OSError] = []
    for folder, folders, files in os.walk(name, onerror=unreadable.append, followlinks=True):
        visited.add(here := real.pop(folder))
        children = {
            child: _real(here, child) for child in sorted(folders) if not _is_set_aside(folder, child)
        }
        folders[:] = [child for child, path in children.items() if path not in visited]
        real |= {os.path.join(folder, child): children[child] for child in folders}  # noqa: PTH118
        for path in (Path(folder, file) for file in sorted(files) if not file.startswith((".", "~$"))):
            if path.is_file() or not path.exists():  # a pipe would never end; a broken link is reported
                yield Entry(str(path), _absolute(path), False)
    yield from (Entry(error.filename, _absolute(error.filename), False) for error in unreadable)


def _is_set_aside(folder: str, name: str) -> bool:
    if name.startswith("_") and os.path.lexists(Path(folder, name, "exp_args.pkl")):  # AgentLab redid the run
        return True
    return name.startswith(".") or name in _SKIPPED_FOLDERS


def _absolute(name: str | Path) -> Path:
    return Path(os.path.abspath(name))  # noqa: PTH100  (links keep the names that the user gave them)


def is_side_file(path: Path) -> bool:
    """A submission may keep its runs as Markdown or as plain logs, and then their loss must be told."""
    name = uncompressed(path.name)
    if path.parent.name == "trajs" and name.endswith((".md", ".log")):
        return False
    return bool(_SIDE_FILES.fullmatch(name)) or "configs" in path.parts[-3:-1]


def uncompressed(name: str) -> str:
    return _COMPRESSED.sub("", name)


def stem(name: str) -> str:
    """A file's name without its endings: "gpt-4.1.jsonl.gz" gives "gpt-4.1"."""
    bare = uncompressed(PurePath(name).name)
    return re.sub(r"(\.traj)?\.[A-Za-z]{2,8}$", "", bare) or bare


def without_serials(name: str) -> str:
    """The name with its numbers, hashes and UUIDs blanked, so that the files of a series look alike."""
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{8,}|\d+", "0", name)


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 10 after 9."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part.lstrip("0")), part.lstrip("0")) if n % 2 else (0, part) for n, part in enumerate(parts)]
