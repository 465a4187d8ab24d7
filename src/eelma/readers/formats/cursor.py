"""Cursor's agent transcripts: Anthropic's messages, with the role outside the message."""

import re
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers.chat.fold import Act, Seen, Turn
from eelma.readers.notes import Notes
from eelma.readers.sessions.thread import Thread
from eelma.readers.sessions.transcript import Transcript
from eelma.readers.values import as_name, has

# Around it stands the editor's state.
_QUERY = regex(r"<user_query>(.*?)(?:</user_query>|\Z)", re.DOTALL)


class Cursor(Transcript):
    assistant = "cursor"

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._answered: set[Thread] = set()

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        wraps = (
            isinstance(row.get("role"), str) and "content" not in row and has(row.get("message"), "content")
        )
        return wraps or row.get("type") == "cursor_session_meta"

    def take(self, row: dict[str, Any], source: Source) -> None:
        if not self.recognises(row):
            return
        self.session = self.named_session(row) or self.session
        thread = self.thread(source)
        thread.subagent = PurePath(source.file).parent.name == "subagents"
        thread.name_model(as_name(row.get("model")))
        self.remember(thread, row)
        if "role" not in row or row["role"] == "system":
            return
        said = self.turns(row["message"] | {"role": row["role"]}, source)
        if any(isinstance(turn, Seen) and turn.result for turn in said):
            self._answered.add(thread)
            thread.skip = None
        elif thread not in self._answered and any(
            isinstance(t, Act) and t.calls for t in thread.last_turns()
        ):
            thread.skip = "Cursor did not record what its tools returned"
        thread.add(map(_typed, said), model=as_name(row["message"].get("model")))


def _typed(turn: Turn) -> Turn:
    queries = _QUERY.findall(turn.text) if isinstance(turn, Seen) and not turn.result else []
    return replace(turn, text="\n".join(map(str.strip, queries))) if queries else turn
