"""Episodes to the own format, which docs/formats.md describes."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from eelma.episode import Episode
from eelma.files import logs_of, replacing
from eelma.readers.files import streams
from eelma.readers.files.file import LogFile
from eelma.readers.files.streams import compressing
from eelma.readers.formats.own import VERSION
from eelma.readers.notes import Notes
from eelma.readers.values import Malformed, plain, present
from eelma.steps import dump_calls


def to_line(episode: Episode) -> str:
    """One episode as one line of JSON, without the line end."""
    calls = [dump_calls(step) for step in episode.steps]
    record = present(
        format=VERSION if any(calls) else 1,  # the lowest that holds it, which most programs read
        agent=episode.agent,
        episode=episode.id,
        task=episode.task,
        goal=episode.goal,
        reward=episode.reward,
        metadata=dict(episode.metadata) or None,
        steps=[
            present(
                observation=step.observation,
                action=step.action,
                reasoning=step.reasoning,
                failed=step.failed,
                reward=step.reward,
                calls=dumped,
            )
            for step, dumped in zip(episode.steps, calls, strict=True)
        ],
    )
    return json.dumps(record, default=plain, separators=(",", ":"))


def write(episodes: Iterable[Episode], path: str | os.PathLike[str]) -> None:
    """Write a whole log, or leave the file as it was. The endings .gz, .zst, .bz2 and .xz compress."""
    path = Path(path)
    logs: set[str] = set()  # complete by the time that the permissions are set
    with replacing(path, logs) as draft, draft.open("wb") as raw, compressing(raw, path.suffix) as stream:
        for episode in episodes:
            logs |= logs_of(episode)
            stream.write(to_line(episode).encode() + b"\n")


def content_of(path: Path) -> Iterator[bytes]:
    """The text of a file, in chunks and decompressed."""
    return LogFile(str(path), path, Notes()).utf8()


def would_lose(episodes: Iterable[Episode], path: Path, changing: Collection[str] = ()) -> bool:
    """Whether the file has a line that writing these episodes over it would not bring back.

    An episode comes back if its text does, perhaps with more steps, and with the agent and the reward that
    it had. `changing` names those of the two that are meant to differ.
    """
    wanted: dict[int, list[dict[str, Any]]] = defaultdict(list)  # the facts of its lines, by their text
    try:
        for _, line in streams.lines(content_of(path)):
            old = json.loads(line)
            steps = ((step.get("observation"), step.get("action")) for step in old["steps"])
            facts = {name: old[name] for name in ("agent", "reward") if name in old and name not in changing}
            wanted[_beginnings(old.get("goal"), steps)[-1]].append(facts)
    except (OSError, Malformed, ValueError, LookupError, TypeError, AttributeError):
        return True
    for new in episodes:
        for text in wanted.keys() & _beginnings(new.goal, ((s.observation, s.action) for s in new.steps)):
            wanted[text] = [old for old in wanted[text] if old != {name: getattr(new, name) for name in old}]
    return any(wanted.values())


def _beginnings(goal: str | None, steps: Iterable[tuple[str | None, str | None]]) -> list[int]:
    """A hash of the episode up to each of its texts."""
    hashes = [hash(goal)]
    for text in chain.from_iterable(steps):
        if text:
            hashes.append(hash((hashes[-1], text)))
    return hashes
