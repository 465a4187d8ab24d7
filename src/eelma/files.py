"""Writing files: no input is replaced, a failure leaves the old content whole, and no log gains readers."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from eelma.episode import Episode, files_of
from eelma.errors import EelmaError

_PRIVATE = 0o600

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
def replacing(path: Path, logs: Collection[str | Path] = ()) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded.

    It gets the permissions of the file that it replaces, or else those of any new file, less all that
    would open it to someone who cannot read the `logs`. Without logs, it is for its owner alone.
    """
    check_writable(path)
    with _writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
            yield path
            return
        target = _real(path)
        model = target.stat() if target.exists() else _as_if_new(target)
        draft = draft_beside(target)
        try:
            draft.touch(_PRIVATE, exist_ok=False)
            yield draft
            with suppress(OSError, AttributeError):  # only root may keep the owner; Windows has none
                os.chown(draft, -1, model.st_gid)
                os.chown(draft, model.st_uid, -1)
            _set_mode(draft, model.st_mode, logs)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing_from(path: str | os.PathLike[str], episodes: Iterable[Episode]) -> Iterator[Path]:
    """`replacing`, for an output that was made from these episodes. None of their logs is replaced."""
    check_writable(path := Path(path))
    logs = {log for episode in episodes for log in logs_of(episode)}
    if is_among(path, logs):
        raise EelmaError(f"{path} is one of the logs that were read. Give the output another name.")
    with replacing(path, logs) as draft:
        yield draft


@contextmanager
def appending(path: Path, logs: Collection[str | Path] = ()) -> Iterator[BinaryIO]:
    """Yield a file to add to, whose permissions are as in `replacing`."""
    target = _real(path)
    is_new = not path.exists()
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, _PRIVATE)) as file:
        if path.is_file():
            model = _as_if_new(target) if is_new else path.stat()
            _set_mode(target, model.st_mode, logs)
        yield file


def logs_of(episode: Episode) -> set[str]:
    """The files that an episode was read from. A step that names none gives the empty name."""
    return set(files_of(episode.steps))


def _as_if_new(path: Path) -> os.stat_result:
    """The mode and the group that a new file gets here, which depend on the umask and on the folder."""
    probe = draft_beside(path)
    try:
        probe.touch(exist_ok=False)
        return probe.stat()
    finally:
        probe.unlink(missing_ok=True)


def _set_mode(output: Path, mode: int, logs: Collection[str | Path]) -> None:
    group = output.stat().st_gid
    mode &= 0o666  # reading and writing
    for log in logs or [""]:
        mode &= _open_to(Path(log), output, group)
        if not mode & ~stat.S_IRWXU:
            break
    with suppress(OSError):  # it may be another user's, or on a file system without modes
        output.chmod(mode)


def _open_to(log: Path, output: Path, group: int) -> int:
    """The permissions that an output of this group may have, so that its readers can all read the log.

    Nobody can tell who may read a pipe, data in memory or a file that is gone, so those count as private.
    """
    if not os.path.isfile(log) or log.is_relative_to("/dev/fd") or log == Path("/dev/stdin"):  # noqa: PTH113
        return stat.S_IRWXU
    log = _real(log)
    needs = [(log, stat.S_IRGRP, stat.S_IROTH)]
    # A folder that also holds the output keeps the same people from both.
    needs += [(up, stat.S_IXGRP, stat.S_IXOTH) for up in log.parents if not output.is_relative_to(up)]
    allowed = stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO
    for path, by_group, by_others in needs:
        status = path.stat()
        if not status.st_mode & by_group:
            return stat.S_IRWXU
        if not status.st_mode & by_others:
            allowed &= stat.S_IRWXU | (stat.S_IRWXG if status.st_gid == group else 0)
    return allowed


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.tmp")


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
