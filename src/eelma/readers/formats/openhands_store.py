"""OpenHands' own store, in both generations: a folder `events`, with a JSON file for each event."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from eelma.lazy import regex
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import LogFile
from eelma.readers.formats import assistants
from eelma.readers.notes import Notes
from eelma.readers.paths import natural
from eelma.readers.sessions import episodes
from eelma.readers.values import dig, grouped, present

_NAME = regex(r"(event-\d+-.*|\d+)\.json")
_EVENT = regex(rb'"source"\s*:\s*"(user|agent|environment|hook)"|"kind"\s*:\s*"\w+"')


class _Event(NamedTuple):
    folder: Path
    record: Record
    about: dict[str, Any]  # the conversation


def recognises(file: LogFile, head: bytes) -> bool:
    return file.folders()[:1] == ["events"] and bool(
        _NAME.match(Path(file.name).name) and _EVENT.search(head)
    )


def read(file: LogFile) -> Iterator[Piece]:
    assert file.path is not None
    file.once_per_folder("claimed", lambda: assistants.claim(["../event_cache/*"], file))
    model = dig(file.json_beside("base_state.json", up=1), "agent.llm.model")
    about = present(id=file.folders()[1], model=model)
    yield Piece(_Event(file.path.parent, Record(file.json(), file.source), about), _join, across_files=True)


def _join(events: list[_Event], notes: Notes) -> Iterator[Piece | Draft]:
    events.sort(key=lambda event: natural(event.record.source.file))
    for found in grouped(events, lambda event: event.folder).values():
        for transcript in assistants.transcripts((event.record for event in found), notes):
            yield from episodes.pieces(transcript, found[0].about)
