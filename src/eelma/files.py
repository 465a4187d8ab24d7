"""Writing files so that no input is replaced, and a failure or Ctrl-C leaves the old content whole."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from eelma.episode import Episode
from eelma.errors import EelmaError

_outputs: ContextVar[Mapping[Path, bool] | None] = ContextVar("outputs", default=None)


def check_writable(path: Path) -> None:
    """Refuse a hopeless output path before long work starts."""
    with _writing(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISDIR(mode := path.stat().st_mode):
                raise EelmaError(f"{path} is a folder. Name a file to write.")
            if not stat.S_ISREG(mode):
                return
        folder = _real(path).parent if path.is_symlink() else path.parent
        if not folder.is_dir():
            raise EelmaError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
        _check_access(path, folder)


def check_folder(folder: Path) -> None:
    """The same for a folder, which need not exist yet."""
    with _writing(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if _is_there(path))
        if not nearest.is_dir():
            what = "a file" if nearest.exists() else "a link that leads nowhere"
            raise EelmaError(f"Cannot write in {folder}: {nearest} is {what}. Name a folder.")
        _check_access(folder, nearest)


def _is_there(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _check_access(path: Path, folder: Path) -> None:
    if not os.access(path if path.is_file() else folder, os.W_OK):
        raise EelmaError(f"Cannot write {path}: permission is denied. Choose another place.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EelmaError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded.

    It gets the permissions of the file that it replaces. A `private` file is for its owner alone.
    """
    check_writable(path)
    with _writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
            yield path
            return
        target = _real(path)
        old = target.stat() if target.exists() and not private else None
        draft = draft_beside(target)
        try:
            draft.touch(0o600 if private or old else 0o666, exist_ok=False)
            yield draft
            if old:
                with suppress(OSError, AttributeError):  # only root may keep the owner; Windows has none
                    os.chown(draft, -1, old.st_gid)
                    os.chown(draft, old.st_uid, -1)
                with suppress(OSError):  # some file systems have no modes
                    draft.chmod(stat.S_IMODE(old.st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.tmp")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop of links


def is_same(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    try:
        return one.samefile(other)
    except (OSError, ValueError):
        return os.path.normcase(_real(one)) == os.path.normcase(_real(other))


def is_among(path: Path, names: Iterable[str | Path]) -> bool:
    """Whether the path is an existing file that one of the names also leads to."""
    return path.is_file() and any(is_same(path, Path(name)) for name in names)


def spare_logs(path: str | os.PathLike[str], episodes: Iterable[Episode]) -> Path:
    """The path, unless any of these episodes was read from it."""
    check_writable(path := Path(path))
    steps = (step for episode in episodes for step in episode.steps)
    if path.is_file() and is_among(path, {step.source.file for step in steps if step.source}):
        raise EelmaError(f"{path} is one of the logs that were read. Give the output another name.")
    return path


@contextmanager
def about_to_replace(outputs: Mapping[Path, bool]) -> Iterator[None]:
    """Tell the readers which files a command will replace, and whether an earlier run of it wrote each."""
    token = _outputs.set(outputs)
    try:
        yield
    finally:
        _outputs.reset(token)


def to_be_replaced(earlier: bool) -> list[Path]:
    return [path for path, is_earlier in (_outputs.get() or {}).items() if is_earlier == earlier]
