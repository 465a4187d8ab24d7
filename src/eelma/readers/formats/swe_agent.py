"""SWE-agent's .traj files, in which a step holds the result of its own action."""

from collections.abc import Iterator
from typing import Any

from eelma.episode import Source, Step
from eelma.readers.chat.content import text_of
from eelma.readers.draft import Draft, Record, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.paths import stem
from eelma.readers.rows import shifted
from eelma.readers.values import (
    as_list,
    as_name,
    as_reward,
    as_text,
    dig,
    first,
    has,
    need_dict,
    need_list,
    present,
)


def recognises(value: Any) -> bool:
    if has(value, "trajectory"):
        marked = bool(value.keys() & {"history", "replay_config"}) or has(value.get("info"), "exit_status")
        return marked and (not value["trajectory"] or has(dig(value, "trajectory.0"), "action"))
    return has(value, "attempts") and has(dig(value, "attempts.0"), "trajectory")


def read(record: Record, file: LogFile) -> Iterator[Draft]:
    value, source = record
    if "trajectory" in value:  # of several attempts, this is a copy of the best
        yield _episode(value, source, file)
        return
    for n, attempt in enumerate(numbered(value["attempts"], source, "attempts")):
        draft = _episode(value | attempt.value, attempt.source, file)
        draft.id = draft.id and f"{draft.id}/{n}"
        yield draft


def _episode(value: dict[str, Any], source: Source, file: LogFile) -> Draft:
    steps = []
    for entry, place in numbered(need_list(value, "trajectory"), source, "trajectory"):
        action = as_text(need_dict(entry, place.position).get("action")).strip()
        reasoning = as_text(entry.get("thought")).strip() or None
        steps.append(Step(text_of(entry.get("observation")), action, reasoning=reasoning, source=place))
    if steps and not steps[-1].action:  # the harness's note of why it stopped
        steps.pop()
    prompts = (m for m in as_list(value.get("history")) if dig(m, "role") == "user" and not m.get("is_demo"))
    own_file = ".traj" in file.name.lower()
    task = (
        stem(file.name)
        if own_file
        else as_name(first(value, "instance_id", "task_id", "replay_config.problem_statement.id"))
    )
    folders = [name for name in file.folders()[:2] if name != task] if own_file else []
    model = as_name(first(value, "replay_config.agent.model.name", "agent", "model"))
    return Draft(
        shifted(steps),
        source,
        agent=model or next(iter(folders), None),
        id=task,
        task=task,
        goal=text_of(dig(next(prompts, None), "content")) or None,
        reward=as_reward(first(value, "reward", "info.resolved", "resolved")),
        metadata=present(exit_status=as_name(dig(value, "info.exit_status"))),
        settings=present(temperature=dig(value, "replay_config.agent.model.temperature")),
        record=value,
    )
