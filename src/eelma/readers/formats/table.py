"""Step tables: one row for each step, from CSV, Parquet, a DataFrame or JSON."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from eelma.episode import Step
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.columns import (
    find_columns,
    is_blank,
    is_step_table,
)
from eelma.readers.files.file import LogFile
from eelma.readers.formats.table_cells import Table
from eelma.readers.formats.table_conventions import closing_word, comes_after, fillers_in, settle_rewards
from eelma.readers.formats.table_metadata import add_constant_columns
from eelma.readers.notes import Notes
from eelma.readers.options import Options
from eelma.readers.rows import Row, as_pieces, fill, runs_of, shifted
from eelma.readers.values import Malformed, present, shown

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|mean|average):?", re.IGNORECASE)


def is_row(value: Any, options: Options) -> bool:
    if not isinstance(value, dict):
        return False
    columns = find_columns(value, options)
    # In JSON, an episode's last row may leave its action out.
    return is_step_table(columns) or bool(
        columns.get("observation") and (columns.get("episode") or columns.get("step"))
    )


def read(record: Record, file: LogFile) -> Iterator[Piece]:
    yield Piece(record, _join)


def _join(records: list[Record], notes: Notes) -> Iterator[Piece]:
    table = Table(records, notes)
    rows: list[Row] = []
    results: dict[int, str] = {}  # by the id of a step's source
    for record, episode, position in _placed(records, table):
        with notes.reading(record.source):
            rows.append(Row(_episode(record, table, episode), position, _step(record, table)))
            if table.seen_in == "observation" and table.cell(record, "next") not in (None, ""):
                results[id(record.source)] = table.text(record, "next")
    runs = runs_of(rows, notes)
    add_constant_columns(runs, records, notes.options)
    settle_rewards(runs, table)
    after = comes_after(runs, table)
    fillers = fillers_in(runs) if after and table.seen_in == "observation" else set()
    for run in runs:
        last = run[-1].step
        if after:
            if run[0].step.action in fillers:
                run[0] = run[0]._replace(step=replace(run[0].step, action=None))
            steps = shifted([row.step for row in run])
            acting = run[len(run) + 1 - len(steps) :]  # without a row that only holds the opening observation
            if acting:
                fill(acting[0].episode, run[0].episode)
            ending = Row(run[-1].episode, run[-1].number + 1, steps[-1])
            run[:] = [*(row._replace(step=step) for row, step in zip(acting, steps, strict=False)), ending]
        elif last.action is not None and id(last.source) in results:
            run.append(
                Row(run[-1].episode, run[-1].number + 1, Step(results[id(last.source)], source=last.source))
            )
    return as_pieces(runs)


def _placed(records: list[Record], table: Table) -> Iterator[tuple[Record, str | None, float]]:
    """Each row with the id of its episode and its number there."""
    records = [record for record in records if not _is_note(record, table)]
    if "step" not in table.columns and "time" in table.columns:
        records = _by_time(records, table)
    numbers: list[tuple[Record, float]] = []
    for record in records:
        with table.notes.reading(record.source):
            numbers.append((record, _step_number(record, table)))
    names = _episode_names(numbers, table)
    counts: dict[Any, int] = {}
    for (record, position), name in zip(numbers, names, strict=True):
        if "step" not in table.columns:
            owner = name, table.name(record, "agent"), table.name(record, "task")
            position = counts[owner] = counts.get(owner, -1) + 1
        yield record, name, position


def _is_note(record: Record, table: Table) -> bool:
    """A row of totals or of units, or a remark such as "Exported on …" in the first cell."""
    if not is_blank(table.cell(record, "step")) and table.cell(record, table.seen_in) not in (None, ""):
        return False
    filled = [str(cell).strip() for cell in record.value.values() if not is_blank(cell)]
    if any(
        table.cell(record, role) not in (None, "") for role in ("observation", "next", "result", "action")
    ):
        note = len(filled) == 1 and "step" in table.columns and is_blank(table.cell(record, "step"))
    else:
        note = not filled or any(map(_TOTAL.fullmatch, filled)) or (len(filled) == 1 and " " in filled[0])
    if note:
        table.notes.lose("bad-record", "a row that is no step", record.source)
    return note


def _step_number(record: Record, table: Table) -> float:
    position = table.number(record, "step")
    if position is None and "step" in table.columns:
        raise Malformed(
            f"`{table.columns['step'][0]}` is {shown(table.cell(record, 'step'))}. Number every step"
        )
    return position or 0


def _by_time(records: list[Record], table: Table) -> list[Record]:
    cells = [str(table.cell(record, "time")).strip() for record in records]
    for parse in (float, datetime.fromisoformat):
        try:
            times: list[Any] = [parse(cell) for cell in cells]
            return [records[n] for n in sorted(range(len(records)), key=times.__getitem__)]
        except (ValueError, TypeError):
            continue
    table.notes.warn(
        "row-order", "the times are not numbers or ISO dates, so the rows keep their order.", table.file
    )
    return records


def _episode_names(rows: list[tuple[Record, float]], table: Table) -> list[str | None]:
    trials = [table.name(record, "trial") for record, _ in rows]
    if "episode" not in table.columns:
        owners = [
            (table.name(record, "agent"), table.name(record, "task"), trial)
            for (record, _), trial in zip(rows, trials, strict=True)
        ]
        parts = _parts(rows, owners, table)
        several = len(set(zip(owners, parts, strict=True))) > 1
        return [
            "/".join(filter(None, (task, trial, str(part) if any(parts) else None))) or None
            if several
            else None
            for (_, task, trial), part in zip(owners, parts, strict=True)
        ]
    names: list[str | None] = []
    for record, _ in rows:  # merged cells name the episode in its first row only
        names.append(table.name(record, "episode") or (names[-1] if names else None))
    if len(set(zip(names, trials, strict=True))) == len(set(names)) or None in trials:
        return names
    return [f"{name}/{trial}" for name, trial in zip(names, trials, strict=True)]


def _parts(rows: list[tuple[Record, float]], owners: list[Any], table: Table) -> list[int]:
    """With no episode column, an episode ends where the table says so, or where the steps start again."""
    numbered = "step" in table.columns
    repeats = len({(owner, position) for owner, (_, position) in zip(owners, rows, strict=True)}) < len(rows)
    actions = [table.text(record, "action").strip() for record, _ in rows]
    word = None if numbered else closing_word(actions)
    if word and actions.count(word) > 1:
        message = (
            f"the action {word!r} is taken to end an episode. If it is a real action, add an episode column."
        )
        table.notes.warn("episode-ends", message, table.file)
    acting = [action not in ("", word) for action in actions]
    order = table.notes.options.observation
    idle_opens = order == "after" or (order is None and acting[:1] == [False] and acting[-1])
    state: dict[Any, tuple[int, float, bool]] = {}
    parts = []
    for owner, (record, position), acts in zip(owners, rows, acting, strict=True):
        part, before, ended = state.get(owner, (0, -float("inf"), False))
        idle = not acts and before >= 0
        part += (repeats and position <= before) if numbered else (ended and acts) or (idle and idle_opens)
        done = False
        with table.notes.reading(record.source):
            done = bool(table.number(record, "done") or table.number(record, "truncated"))
        state[owner] = part, position, done or (idle and not idle_opens)
        parts.append(part)
    return parts


def _episode(record: Record, table: Table, name: str | None) -> Draft:
    try:
        reward = table.number(record, "reward")
    except Malformed:
        if "reward" in table.notes.options.fields:
            raise
        reward = None  # a column that only shares a usual name
    grouped = table.notes.options.agent_field is not None
    return Draft(
        [],
        record.source,
        agent=table.name(record, "agent", ", "),
        id=name,
        task=table.name(record, "task"),
        goal=table.text(record, "goal") or None,
        reward=reward,
        settings={} if grouped else present(model=table.name(record, "model")),
    )


def _step(record: Record, table: Table) -> Step:
    action, failed = table.text(record, "action"), table.number(record, "failed")
    seen = table.text(record, table.seen_in)
    return Step(
        seen if seen or action.strip() else table.text(record, "observation"),
        action if action.strip() else None,
        reasoning=table.text(record, "reasoning") or None,
        failed=None if failed is None else bool(failed),
        reward=table.number(record, "step_reward"),
        source=record.source,
    )
