"""What a run reads: the log, and reference runs, which teach the measures and are not reported."""

from collections.abc import Sequence
from typing import Any

from eelma.episode import Episode, hashes_of
from eelma.errors import EelmaError, Notice, counted, listed
from eelma.measures.base import Measure
from eelma.measures.job import task_of
from eelma.readers import Log, load
from eelma.readers.soundness import measurable

_COPIED = 0.9  # the share of an agent's runs that must match: another agent may well solve a task alike


def log(logs: Any, name: str = "") -> Log:
    """The episodes that can be measured. What `load` has returned is not loaded again."""
    try:
        return measurable(logs if _is_loaded(logs) else load(logs))
    except EelmaError as error:
        if not name:
            raise
        raise EelmaError(f"The {name}: {error}") from error


def _is_loaded(logs: Any) -> bool:
    """A log is a list, so it may have been changed since."""
    if not isinstance(logs, Log) or not all(isinstance(each, Episode) and each.steps for each in logs):
        return False
    return 0 < len(logs) == len({(episode.agent, episode.id) for episode in logs if episode.id})


def reference(
    logs: Any, measured: Sequence[Episode], measures: Sequence[Measure], same_tasks: bool = True
) -> Log:
    """The reference episodes, without any that are the measured ones again."""
    if logs is None:
        return Log()
    if not any(measure.uses_reference for measure in measures):
        names = " or ".join(measure.name for measure in measures)
        raise EelmaError(
            f"Reference runs are of no use to {names}. Add --measure steering, or leave them out."
        )
    given = log(logs, "reference")
    kept = _without_copies(given, measured)
    if not kept:
        raise EelmaError(
            "The reference holds only the episodes that are being measured, and a run cannot vouch for "
            "itself. Give other runs of the same tasks: those of other agents, or other trials."
        )
    own, theirs = ({name for e in some for name in (e.task, e.goal) if name} for some in (measured, kept))
    if same_tasks and own and not own & theirs:
        here, there = (
            listed(dict.fromkeys(e.task for e in some if e.task)) or "no task ids"
            for some in (measured, kept)
        )
        raise EelmaError(
            f"The reference shares no task with the logs. The logs have {here}, and the reference has "
            f"{there}. Give runs of the same tasks, or name the field that holds the task with "
            "--field task=PATH."
        )
    notices = [Notice(n.code, f"In the reference: {n.message}") for n in given.warnings]
    if copies := len(given) - len(kept):
        text = f"The reference repeats {counted(copies, 'measured episode')}. The copies were left out."
        notices.append(Notice("reference-repeats", text))
    return Log(kept, notices)


def _without_copies(reference: Sequence[Episode], measured: Sequence[Episode]) -> list[Episode]:
    """A copy has a measured episode's text, and either its name or an agent whose runs nearly all match."""
    texts, named = set(map(_text, measured)), {(_text(e), e.agent, e.id) for e in measured}
    matches: dict[str, list[bool]] = {}
    for episode in reference:
        matches.setdefault(episode.agent, []).append(_text(episode) in texts)
    copied = {agent for agent, same in matches.items() if sum(same) >= _COPIED * len(same)}
    return [
        episode
        for episode in reference
        if (text := _text(episode)) not in texts
        or not (episode.agent in copied or (text, episode.agent, episode.id) in named)
    ]


def _text(episode: Episode) -> int:
    return hash((task_of(episode), hashes_of(episode.steps)[0]))
