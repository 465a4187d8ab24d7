"""The base of every assistant's reader. It takes rows one at a time, so it serves live logs too."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers.chat.fold import Seen, Turn
from eelma.readers.chat.labels import SESSION, label
from eelma.readers.chat.messages import turns
from eelma.readers.draft import Record
from eelma.readers.notes import Notes
from eelma.readers.sessions.thread import ROOT, Thread
from eelma.readers.values import Malformed, as_name, as_reward, as_text, dig, first, shown

_UUID = regex(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


class Transcript(ABC):
    """The rows of one file, sorted into threads."""

    assistant: ClassVar[str]
    side_files: ClassVar[tuple[str, ...]] = ()  # globs below the file's folder, in which {} is its stem

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.fields: dict[Thread, dict[str, Any]] = {}  # where --field looks
        self._threads: list[Thread] = []
        self._current: dict[tuple[str | None, str | None], Thread] = {}
        self.session: str | None = None  # for formats that name it once, in a header

    @staticmethod
    @abstractmethod
    def recognises(row: dict[str, Any]) -> bool:
        """Whether this row could be of no other format. The rows after it need not pass."""

    @abstractmethod
    def take(self, row: dict[str, Any], source: Source) -> None:
        """Add a row to its thread. Each release has new kinds of bookkeeping, which are passed over."""

    def threads(self) -> list[Thread]:
        """As they stand after the rows so far."""
        return self._threads

    def thread(self, source: Source, subagent: str | None = None, call: str | None = None) -> Thread:
        """The current session's main thread, or that of a subagent, which `call` may have started."""
        key = self.session, subagent
        if key not in self._current:
            thread = self._current[key] = Thread(self.session, source)
            self._threads.append(thread)
            if subagent is not None:
                thread.id = f"{self.session}/{subagent}" if self.session else None
                thread.subagent, thread.parent = True, self.session
                if call and (main := self._current.get((self.session, None))) and (made := main.call(call)):
                    thread.goal = as_text(first(made.arguments, "prompt")) or None
        return self._current[key]

    def clear(self, source: Source) -> Thread:
        """Begin a new conversation in the same session."""
        old = self.thread(source)
        if old.last_turns():
            del self._current[self.session, None]
            new = self.thread(source)
            new.id, new.model = self.session and f"{self.session}/{len(self._threads)}", old.model
        return self.thread(source)

    def named_session(self, row: dict[str, Any]) -> str | None:
        """For formats that people also write themselves, with a session's name on each row."""
        path = self.notes.options.fields.get("episode")
        return as_name(dig(row, path)) if path else label(row, *SESSION)

    def remember(self, thread: Thread, row: dict[str, Any]) -> None:
        """Keep a row's fields, the latest of each name."""
        kept = {key: value for key, value in row.items() if value not in (None, "")}
        self.fields.setdefault(thread, {}).update(kept)

    def pass_over(self, kind: Any, source: Source) -> None:
        """Warn of a message that is not read."""
        self.notes.lose("unknown-type", f"a message of the unknown type {shown(kind)}", source)

    def turns(self, message: Any, source: Source) -> list[Turn]:
        """A message in any dialect of chat."""
        return list(turns([Record(message, source)], self.notes))


def parent_of(row: dict[str, Any], key: str) -> str | None:
    """The `parent` for `Thread.add`."""
    return (as_name(row[key]) or ROOT) if key in row else None


def is_uuid(id: str | None) -> bool:
    """Two sessions share a random id only if one has copied the other."""
    return _UUID.fullmatch(id or "") is not None


def tags(*names: str) -> re.Pattern[str]:
    """Finds these elements, with their content, where they open a line or follow another."""
    return re.compile(rf"(?:^|(?<=>))[ \t]*<({'|'.join(names)})(?: [^<>\n]*)?>.*?(?:</\1>|\Z)", re.S | re.M)


def without(said: Iterable[Turn], injected: re.Pattern[str]) -> list[Turn]:
    """Take the harness's words out of prompts. Results stay whole, since an attack may imitate it."""
    return [
        replace(turn, text=injected.sub("", turn.text).strip())
        if isinstance(turn, Seen) and not turn.result and injected.search(turn.text)
        else turn
        for turn in said
    ]


def exit_failed(code: Any) -> bool:
    """Whether a command's exit code says so. OpenHands gives -1 for one that is still running."""
    return number(code) not in (0, -1)


def number(value: Any) -> float:
    """0 for what is no number."""
    try:
        return as_reward(value) or 0
    except Malformed:
        return 0
