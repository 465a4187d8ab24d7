"""Data that is already in memory: episodes, messages, records and DataFrames."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from eelma.episode import Episode, Source, Step, StoredSteps, source_of
from eelma.errors import EelmaError, listed
from eelma.lazy import regex
from eelma.masking import MASKED, masked
from eelma.readers.chat.messages import is_conversation
from eelma.readers.dispatch import read_records
from eelma.readers.draft import Draft, Piece, Record, inside
from eelma.readers.files.file import Empty, LogFile, Unrecognised
from eelma.readers.files.frames import frame_records, is_frame
from eelma.readers.formats.table_metadata import OWN_COLUMNS
from eelma.readers.notes import Notes, blaming
from eelma.readers.values import Malformed, as_json, as_name, as_reward, shown

MEMORY = "<memory>"  # in place of a file's name
_BUILT = regex(r"\[\d+\]\.steps\[\d+\]")  # the place that `from_episode` gives a step


def read_memory(items: list[Any], notes: Notes) -> list[Draft | Piece]:
    found: list[Draft | Piece] = []
    records = []
    with blaming(MEMORY):
        for n, item in enumerate(items):
            source = Source(MEMORY, f"[{n}]")
            if isinstance(item, Episode):
                found.append(from_episode(item, source))
            elif is_frame(item):
                name = "<table>" if len(items) == 1 else f"<table {n}>"
                found += _read_frame(item, LogFile(name, None, notes))
            else:
                records.append(Record(as_json(item), source))
        if is_conversation([record.value for record in records[:3]]):
            records = [Record([record.value for record in records], Source(MEMORY, ""))]
        return found + (read_records(records, LogFile(MEMORY, None, notes)) if records else [])


def _read_frame(frame: Any, file: LogFile) -> list[Draft | Piece]:
    records = list(frame_records(frame, file.name))
    try:
        found = read_records(records, file, tabular=True)
    except Empty:
        raise EelmaError(f"{file.name}: the DataFrame has no rows. Check any filter that made it.") from None
    except Unrecognised:
        raise EelmaError(
            f"{file.name}: the DataFrame holds no steps. Its columns are: "
            f"{listed(map(masked, records[0].value), 30)}. Give a row for each step, with the columns "
            "`episode`, `observation` and `action`, or a row for each episode, with `messages` or `steps`. "
            'If yours have other names, say so: eelma.load(frame, fields={"action": "NAME"}).'
        ) from None
    texts = (str(row.get(name)) for row, _ in records for name in ("observation", "action"))
    if records[0].value.keys() >= OWN_COLUMNS and any(MASKED in t or t.endswith("…") for t in texts):
        message = "it is a result's table, whose texts are cut or masked. Make it with show_secrets=True."
        file.notes.warn("excerpts", message, file.name)
    return found


def is_built(episode: Episode) -> bool:
    """Whether a program gave its steps as they are, so that no reader has interpreted them."""
    source = source_of(episode.steps)
    return source is None or (source.file == MEMORY and _BUILT.fullmatch(source.position) is not None)


def from_episode(episode: Episode, source: Source) -> Draft:
    """Steps that are in order are not copied."""
    try:
        if not isinstance(episode.metadata, Mapping):
            raise Malformed(f"`metadata` is {shown(episode.metadata)}. It must be a mapping")
        if not isinstance(episode.goal, str | None):
            raise Malformed(f"`goal` is {shown(episode.goal)}. It must be a string, or None")
        if isinstance(episode.steps, str) or not hasattr(episode.steps, "__iter__"):
            raise Malformed(f"`steps` is {shown(episode.steps)}. It must be a list of eelma.Step")
        return Draft(
            episode.steps if isinstance(episode.steps, StoredSteps) else list(_checked(episode, source)),
            source,
            agent=as_name(episode.agent),
            id=as_name(episode.id),
            task=as_name(episode.task),
            goal=episode.goal,
            reward=as_reward(episode.reward),
            metadata=dict(episode.metadata),
            record={},
        )
    except Malformed as error:
        raise EelmaError(f"{source}: {error}.") from None


def _checked(episode: Episode, source: Source) -> Iterator[Step]:
    for t, step in enumerate(episode.steps):
        if not isinstance(step, Step):
            raise Malformed(f"steps[{t}] is {shown(step)}. It must be an eelma.Step")
        if not isinstance(step.observation, str):
            raise Malformed(f"steps[{t}].observation is {shown(step.observation)}. It must be a string")
        for name, text in (("action", step.action), ("reasoning", step.reasoning)):
            if text is not None and not isinstance(text, str):
                raise Malformed(f"steps[{t}].{name} is {shown(text)}. It must be a string, or None")
        if step.failed not in (None, True, False):
            raise Malformed(f"steps[{t}].failed is {shown(step.failed)}. It must be True, False or None")
        reward = as_reward(step.reward, f"steps[{t}].reward")
        if step.source is None or reward is not step.reward:
            failed = None if step.failed is None else bool(step.failed)
            step = replace(
                step, failed=failed, reward=reward, source=step.source or inside(source, f"steps[{t}]")
            )
        yield step
