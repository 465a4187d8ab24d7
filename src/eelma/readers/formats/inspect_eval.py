"""Inspect AI's .eval archives, which hold the same samples as its JSON logs."""

import re
from collections.abc import Iterator
from typing import Any

from eelma.episode import Source
from eelma.lazy import regex
from eelma.readers.draft import Draft, Record
from eelma.readers.files import archive
from eelma.readers.files.file import LogFile, Unrecognised
from eelma.readers.formats import inspect_json
from eelma.readers.paths import natural
from eelma.readers.values import as_list, need_dict

_SAMPLE = regex(r"samples/.*_epoch_\d+(\.json|/sample\.json)", re.DOTALL)
_CHUNK = regex(r"(samples/.*)/(messages|attachments)/([0-9]+)\.json", re.DOTALL)


def recognises(file: LogFile, head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def read(file: LogFile) -> Iterator[Draft]:
    with file.seekable().open("rb") as raw:
        log = archive.Archive(raw)
        start = next((name for name in ("header.json", "_journal/start.json") if name in log.members), None)
        if start is None:
            raise _other_archive(file, log)
        header = inspect_json.checked(log.json(start), file)
        chunks: dict[tuple[str, str], list[tuple[int, str]]] = {}
        for found in filter(None, map(_CHUNK.fullmatch, log.members)):
            chunks.setdefault((found[1], found[2]), []).append((int(found[3]), found[0]))
        names = sorted(filter(_SAMPLE.fullmatch, log.members), key=natural)
        if not names:
            raise inspect_json.no_samples(file)
        for name in names:
            source = Source(file.name, name)
            with file.notes.reading(source):
                sample = need_dict(log.json(name), "the sample")
                if name.endswith("/sample.json"):
                    sample |= _unchunked(log, sample, name.removesuffix("/sample.json"), chunks)
                yield from inspect_json.episodes(Record(sample, source), header, file.notes)


def _unchunked(
    log: archive.Archive,
    shell: dict[str, Any],
    folder: str,
    chunks: dict[tuple[str, str], list[tuple[int, str]]],
) -> dict[str, Any]:
    """A large sample keeps its messages and attachments in numbered members."""
    pool, attachments = (
        [item for _, name in sorted(chunks.get((folder, kind), [])) for item in as_list(log.json(name))]
        for kind in ("messages", "attachments")
    )
    metadata = f"{folder}/metadata.json"
    return {
        "messages": inspect_json.pooled(shell.get("message_refs"), pool),
        "attachments": {str(n): text for n, text in enumerate(attachments)},
        "metadata": log.json(metadata) if metadata in log.members else {},
    }


def _other_archive(file: LogFile, log: archive.Archive) -> Unrecognised:
    if any(name.endswith(".trace") for name in log.members):
        remedy = "For WebArena, name the folder that holds the render_*.html files"
        return Unrecognised(file.name, "a Playwright recording, which holds no transcript", remedy)
    if "xl/workbook.xml" in log.members or "content.xml" in log.members:
        return Unrecognised(file.name, "a spreadsheet", "Save it as CSV")
    return Unrecognised(file.name, "a zip archive that is no Inspect log", "Unpack it, and name the folder")
