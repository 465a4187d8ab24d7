"""The own format: one episode per line, or one step per line."""

from collections.abc import Iterable, Iterator
from typing import Any

from eelma.episode import Source, Step
from eelma.readers.chat.content import text_of
from eelma.readers.draft import Draft, Piece, Record, inside
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes
from eelma.readers.rows import Row, as_pieces, runs_of, shifted, warn_of_alignment
from eelma.readers.values import (
    Malformed,
    as_name,
    as_reward,
    dig,
    has,
    need_dict,
    need_list,
    shown,
    unpacked,
)
from eelma.steps import load_calls

VERSION = 2  # format 1 is the same without a step's `calls`
_STEP_FIELDS = {name: name for name in ("observation", "action", "reasoning", "failed")} | {
    "step_reward": "reward"
}


def recognises(value: Any) -> bool:
    if _steps_key(value):
        return True
    return has(value, "episode", "step", "observation") or (
        has(value, "format") and _is_newer(value) and "agents" not in value
    )


def _steps_key(value: Any) -> str | None:
    """Other logs have a `steps` too: a count, or a list beside their messages."""
    has_steps = has(value, "steps") and not isinstance(value["steps"], int)
    if has_steps and ("messages" not in value or has(dig(value, "steps.0"), "observation")):
        return "steps"
    is_trajectory = has(value, "trajectory") and has(dig(value, "trajectory.0"), "observation")
    return "trajectory" if is_trajectory else None


def read(record: Record, file: LogFile) -> Iterator[Draft | Piece]:
    value, source = record
    _check_version(value)
    named = file.notes.options.fields.get("steps")
    key = named if named and dig(value, named) is not None else _steps_key(value)
    if key is None:
        episode = None if "episode" in file.notes.options.fields else as_name(value.get("episode"))
        yield Piece(record, _join_lines, group=(episode,))
        return
    steps = []
    renamed = {name: path for name, path in file.notes.options.fields.items() if name in _STEP_FIELDS}
    for n, step in enumerate(need_list({key: unpacked(dig(value, key))} if key == named else value, key)):
        if renamed and isinstance(step, dict):
            step = step | {_STEP_FIELDS[name]: dig(step, path) for name, path in renamed.items()}
        try:
            steps.append(_step(step, inside(source, f"{key}[{n}]")))
        except Malformed as error:
            raise Malformed(f"in {key}[{n}], {error}") from None
    if file.notes.options.observation == "after":
        steps = shifted(steps)
    elif key != "steps" and file.notes.options.observation is None and steps and steps[-1].action is not None:
        warn_of_alignment(file.notes, file.name)
    yield _episode(value, steps, source, as_reward(value.get("reward")))


def _join_lines(episodes: Iterable[tuple[Any, list[Record]]], notes: Notes) -> list[Piece]:
    return as_pieces((runs_of(_rows(records, notes), notes) for _, records in episodes), notes)


def _rows(records: list[Record], notes: Notes) -> list[Row]:
    rows = []
    for value, source in records:
        with notes.reading(source):
            rows.append(step_line(value, source))
    return rows


def step_line(value: Any, source: Source) -> Row:
    """A parsed line that holds one step. Raises Malformed."""
    _check_version(need_dict(value, "the line"))
    if as_name(value.get("episode")) is None:
        raise Malformed("`episode` is missing. Every line that holds one step must name its episode")
    number = value.get("step")
    if isinstance(number, str) and number.strip().isdecimal():
        number = int(number)
    if isinstance(number, bool) or not isinstance(number, int | float) or number % 1:
        raise Malformed(f"`step` is {shown(number)}. It must be a whole number")
    reward = as_reward(value.get("episode_reward"), "episode_reward")
    return Row(_episode(value, [], source, reward), int(number), _step(value, source))


def _is_newer(value: dict[str, Any]) -> bool:
    return isinstance(value.get("format"), int | float) and value["format"] > VERSION


def _check_version(value: dict[str, Any]) -> None:
    if _is_newer(value):
        raise Malformed(
            f"it is in format {value['format']}, and this eelma reads format {VERSION}. Upgrade eelma"
        )
    if value.get("format") not in (None, 1, "1", VERSION, str(VERSION)):
        raise Malformed(f"`format` is {shown(value['format'])}. It must be 1 or {VERSION}")


def _episode(value: dict[str, Any], steps: list[Step], source: Source, reward: float | None) -> Draft:
    metadata = value.get("metadata")
    return Draft(
        steps,
        source,
        agent=as_name(value.get("agent")) or as_name(value.get("model")),
        id=as_name(value.get("episode")),
        task=as_name(value.get("task")),
        goal=_optional_text(value.get("goal")),
        reward=reward,
        metadata={} if metadata is None else need_dict(metadata, "`metadata`"),
        record=value,
    )


def _step(value: Any, source: Source) -> Step:
    if "observation" not in need_dict(value, "the step"):
        keys = ", ".join(map(str, list(value)[:8])) or "nothing"
        raise Malformed(
            f"`observation` is missing (the step has: {keys}). Give every step one, or name it "
            "with --field observation=NAME"
        )
    failed = value.get("failed")
    if failed not in (None, True, False):
        raise Malformed(f"`failed` is {shown(failed)}. It must be true, false or null")
    action, calls = _optional_text(value.get("action")), value.get("calls")
    return Step(
        _optional_text(value["observation"]) or "",
        action,
        reasoning=_optional_text(value.get("reasoning")),
        failed=None if failed is None else bool(failed),
        reward=as_reward(value.get("reward")),
        source=source,
        calls=load_calls(action, calls) if calls else (),
    )


def _optional_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else text_of(value)
