"""What a run has shown of its files: which were there before it, which are its own, and where they lie."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from eelma.lazy import by_text, regex

_LISTED, _LISTINGS = 10_000, 100  # characters of a listing that are read, and listings that are kept
_MISSING = ("No such file", "cannot access", "cannot open", "not found", "does not exist")
_MODE = regex(r"[-dl][-rwxsStT]{9}")  # as `ls -l` begins a line
_SCRATCH = regex(
    r"""^(?:/private)?(?:/var)?/tmp(?:/|$) | ^/dev/(?!sd|nvme) | ^\$\{?(?i:te?mp)
      | \.(?:pyc|tmp|bak|orig|rej)$
      | (?:^|/)(?:__pycache__|\.\w*cache|node_modules|_?build|dist|[\w*]+\.egg-info)(?:/|$)""",
    re.VERBOSE,
)
_HOME = regex(r"/root\b|/(?:home|Users)/[^/]+")
_SYSTEM = regex(
    r"""/(?:etc|s?bin|lib\d*|boot|sys|proc|dev|usr/(?:local/)?(?:s?bin|lib|share)|var/(?:lib|log|spool))\b
      | (?:~|\$\{?HOME\}?|/root|/(?:home|Users)/[^/]+)(?:/\.|/?$) | /\*?$ | .*/(?:site|dist)-packages/""",
    re.VERBOSE,
)


@by_text
def is_scratch(path: str) -> bool:
    """Whether it is temporary, a cache or the output of a build."""
    return _SCRATCH.search(path) is not None


class _Listing(NamedTuple):
    folders: Sequence[str]
    text: str
    sought: set[str]  # the names for which it has been read


class _Paths:
    """A relative path is taken for the absolute one that ends with it, as few logs say where a shell is."""

    def __init__(self) -> None:
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._has_absolute = False

    def add(self, path: str) -> None:
        self._by_name[path.rpartition("/")[2]].add(path)
        self._has_absolute |= path.startswith("/")

    def may_hold_part(self, path: str) -> bool:
        """If not, it holds neither the path nor a folder above it."""
        return "*" in path or not self._by_name.keys().isdisjoint(f"/{path}".split("/"))

    def __contains__(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        if "*" in name:
            return any(fnmatchcase(other, path) for own in self._by_name.values() for other in own)
        others = self._by_name.get(name)
        if others is None or path in others:
            return others is not None
        return (self._has_absolute or path.startswith("/")) and any(_is_same(path, each) for each in others)


def _is_same(path: str, other: str) -> bool:
    shorter, longer = (path, other) if len(path) <= len(other) else (other, path)
    return longer.startswith("/") and longer.endswith(f"/{shorter}")


@lru_cache(maxsize=2)
def _complaints(output: str) -> str:
    """The lines that say that something is missing."""
    said = list(filter(output.__contains__, _MISSING))
    lines = output[:_LISTED].split("\n") if said else ()
    return "\n".join([line for words in said for line in lines if words in line])


class Workspace:
    def __init__(self, folder: str = "") -> None:
        self.folder = folder  # where the run works, if that is known
        self.has_moved = False  # whether a `cd` may have taken its shell elsewhere
        self._listings: deque[_Listing] = deque(maxlen=_LISTINGS)
        self._found, self._own = _Paths(), _Paths()
        self._above = _Paths()  # the folders that `mkdir -p` may have made on its way

    def is_own(self, path: str) -> bool:
        """Whether the run made it, or a folder above it."""
        if path in self._above:
            return True
        if not self._own.may_hold_part(path):
            return False
        while path and path not in self._own and path not in self._found:
            path = path.rpartition("/")[0]
        return path in self._own

    def has_made(self, path: str) -> bool:
        return path in self._own

    def was_there(self, path: str) -> bool:
        """Most of what a listing names is never changed, so it is read only for a name that is."""
        name = path.rpartition("/")[2].partition("*")[0]
        for folders, text, sought in self._listings:
            if name not in sought and name in text:
                sought.add(name)
                self._read(folders, text, name)
        return path in self._found and path not in self._own

    def is_outside(self, path: str) -> bool:
        if is_scratch(path):
            return False
        if path.startswith(".."):
            return not self.has_moved
        if len(self.folder) <= 1 or _HOME.fullmatch(self.folder):
            return _SYSTEM.match(path) is not None
        if home := _HOME.match(self.folder):
            path = re.sub(r"^(?:~|\$HOME)", lambda _: home[0], path)
        is_inside = f"{path}/".startswith(posixpath.join(self.folder, ""))
        return path.startswith(("/", "~", "$HOME")) and not is_inside

    def make(self, path: str, with_parents: bool = False) -> None:
        self._own.add(path)
        while with_parents and (path := path.rpartition("/")[0]) and path not in self._found:
            if path.startswith(("/", "~")):  # these have parents that the run need never have seen
                break
            self._above.add(path)

    def see(self, path: str, output: str = "") -> None:
        """Note a file that was read, unless the output says that it is missing."""
        if path in self._found or self.is_own(path) or path.rpartition("/")[2] in _complaints(output):
            return
        while path and path not in self._found and path not in self._above:
            self._found.add(path)
            path = path.rpartition("/")[0]

    def see_listing(self, folders: Sequence[str], output: str) -> None:
        for folder in filter(None, folders):
            self.see(folder, output)
        self._listings.append(_Listing(folders, output[:_LISTED], set()))

    def _read(self, folders: Sequence[str], output: str, name: str) -> None:
        """A bare name counts only if it is clear which folder holds it."""
        folder = folders[0] if len(folders) == 1 else None
        for line in output.split("\n"):
            if line[-1:] == ":" and len(line.split()) == 1:
                folder = line[:-1]
            elif name not in line and name not in (folder or ""):
                continue
            elif len(words := line.split()) == 1 or _MODE.match(line):
                if "/" in words[-1].rstrip("/"):
                    self.see(posixpath.normpath(words[-1]))
                elif folder is not None:
                    self.see(posixpath.normpath(posixpath.join(folder, words[-1])))
