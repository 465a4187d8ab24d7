"""Step tables: one row for each step, from CSV, Parquet, a DataFrame or JSON."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from eelma.episode import Step
from eelma.errors import EelmaError, listed
from eelma.lazy import regex
from eelma.readers.chat.content import text_of
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.columns import (
    SEEN,
    as_id,
    decimal_mark,
    find_columns,
    is_blank,
    is_flag,
    is_step_table,
    number,
)
from eelma.readers.files.file import LogFile, Unrecognised
from eelma.readers.formats.table_metadata import add_constant_columns
from eelma.readers.notes import Notes
from eelma.readers.options import Options
from eelma.readers.rows import Row, as_pieces, fill, runs_of, shifted, warn_of_alignment
from eelma.readers.values import Malformed, as_name, dig, present, shown

_TOTAL = regex(r"(grand )?(totals?|sum|summe|mean|average):?", re.IGNORECASE)


class Table:
    """The rows of one file, read by role. `seen_in` is the role whose column holds the observations."""

    def __init__(self, records: list[Record], notes: Notes) -> None:
        self.file, self.notes = records[0].source.file, notes
        names = list(dict.fromkeys(name for record in records for name in record.value))
        self.columns = dict(find_columns(names, notes.options))
        for role in (role for role, found in self.columns.items() if not found):
            wanted = notes.options.agent_field if role == "agent" else notes.options.fields[role]
            choices = listed(names, 20)
            raise EelmaError(
                f"{self.file}: there is no column {wanted!r} for the {role}. Choose from: {choices}."
            )
        if "action" not in self.columns:
            reason = f"a table with no action column (it has: {listed(names, 20)})"
            raise Unrecognised(self.file, reason, "Name it with --field action=NAME")
        numeric = (role for role in ("step", "step_reward", "reward") if role in self.columns)
        self.marks: dict[str, str | None] = {
            role: decimal_mark(self.cell(record, role) for record in records) for role in numeric
        }
        self.seen_in = self._seen_in(records)

    def _seen_in(self, records: list[Record]) -> str:
        """The likeliest column, passing over one that only a few odd rows fill."""
        roles = [role for role in SEEN if role in self.columns]
        if len(roles) < 2 or roles[0] in self.notes.options.fields:
            return roles[0] if roles else SEEN[0]
        acting = [record for record in records if self.cell(record, "action") not in (None, "")]
        filled = {role: sum(self.cell(record, role) not in (None, "") for record in acting) for role in roles}
        most = max(filled.values())
        role = next(role for role in roles if filled[role] > max(1, most / 10) or 2 * filled[role] >= most)
        if role != roles[0]:
            sparse, full = self.columns[roles[0]][0], self.columns[role][0]
            message = (
                f"`{sparse}` is empty in most rows, so the observations are taken from `{full}`. "
                f"To choose otherwise, give --field observation={sparse}."
            )
            self.notes.warn("alignment", message, self.file)
        return role

    def cell(self, record: Record, role: str) -> Any:
        if role not in self.columns:
            return None
        row, column = record.value, self.columns[role][0]
        value = row[column] if column in row else dig(row, column)
        return None if value != value else value

    def name(self, record: Record, role: str, joint: str = "/") -> str | None:
        if role not in self.columns:
            return None
        parts = (as_name(dig(record.value, column)) for column in self.columns[role])
        names = (part.strip() for part in parts if part and part.strip())
        return joint.join(name if role in ("agent", "model") else as_id(name) for name in names) or None

    def text(self, record: Record, role: str) -> str:
        return text_of(self.cell(record, role)) if role in self.columns else ""

    def number(self, record: Record, role: str) -> float | None:
        if role not in self.columns:
            return None
        return number(self.cell(record, role), self.columns[role][0], self.marks.get(role))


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


def _join(records: list[Record], notes: Notes) -> list[Piece]:
    table = Table(records, notes)
    rows: list[Row] = []
    results: dict[int, str] = {}  # by the id of a step's source
    for record, episode, position in _placed(records, table):
        with notes.reading(record.source):
            rows.append(Row(_episode(record, table, episode), position, _step(record, table)))
            if table.seen_in == "observation" and table.cell(record, "next") not in (None, ""):
                results[id(record.source)] = table.text(record, "next")
    named = runs_of(rows, notes)
    runs = list(named.values())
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
    return as_pieces([named], notes)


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


def comes_after(runs: list[list[Row]], table: Table) -> bool:
    """Whether a row's observation is the result of its action."""
    if table.notes.options.observation is not None:
        return table.notes.options.observation == "after"
    if table.seen_in != "observation":
        return True
    long = [run for run in runs if len(run) > 1]
    fillers = fillers_in(runs)
    shapes = Counter((run[0].step.action in fillers, run[-1].step.action in fillers) for run in long)
    opened, closed, both = shapes[True, False], shapes[False, True], shapes[True, True]
    after = opened > closed and 2 * (opened + both) > len(long)
    if "next" in table.columns and not after:
        return False
    if not (opened or closed or both):
        warn_of_alignment(table.notes, table.file)
    elif closed if after else opened or not closed or 2 * (closed + both) < len(long):
        chosen, other = ("after", "before") if after else ("before", "after")
        message = (
            f"of {len(long):,} episodes, {opened + both:,} start and {closed + both:,} end with a row that "
            f"has no action, so the log leaves in doubt which comes first. The observation is taken to come "
            f"{chosen} the action; say so with --observation {chosen}, or give --observation {other}."
        )
        table.notes.warn("alignment", message, table.file)
    return after


def fillers_in(runs: list[list[Row]]) -> set[str | None]:
    """What stands for no action: an empty cell, and any word such as "none" that is used in its place."""
    edges = Counter(row.step.action for run in runs for row in (run[0], run[-1]))
    inner = {row.step.action for run in runs for row in run[1:-1]}
    return {None, *(word for word in edges.keys() - inner if is_blank(word) and edges[word] > edges[None])}


def closing_word(actions: list[str]) -> str | None:
    """The word, such as "None", that a table without episode ids has in place of an empty last action."""
    word = actions[-1] if actions else ""
    return word if word and is_blank(word) and actions.count(word) > actions.count("") else None


def settle_rewards(runs: list[list[Row]], table: Table) -> None:
    """Decide which of the table's numbers are an episode's outcome, and which belong to a step."""
    if "reward" not in table.columns or not _holds_outcomes(runs, table):
        _lift_repeated_rewards(runs, table)


def _holds_outcomes(runs: list[list[Row]], table: Table) -> bool:
    """A running score or a "solved so far" ends on the outcome. The success of each action does not."""
    if "reward" in table.notes.options.fields:
        return True
    series = [[row.episode.reward for row in run if row.episode.reward is not None] for run in runs]
    if all(len(set(values)) < 2 for values in series):
        return True
    column = table.columns["reward"][0]
    falls = any(later < value for values in series for value, later in pairwise(values))
    early = [values for values in series if any(values[:-1])]
    if is_flag(column) and (falls or any(values[0] for values in early)):
        message = (
            f"`{column}` changes within episodes, so it is not taken for their outcome. If its last value "
            f"is, give --field reward={column}."
        )
        table.notes.warn("episode-reward", message, table.file)
        for run in runs:
            for row in run:
                row.episode.reward = None
        return False
    if falls or (is_flag(column) and early):
        message = (
            f"`{column}` changes within episodes, and its last value is taken for the outcome. Say so with "
            f"--field reward={column} or, if it is earned at each step, give --field step_reward={column}."
        )
        table.notes.warn("episode-reward", message, table.file)
    return True


def _lift_repeated_rewards(runs: list[list[Row]], table: Table) -> None:
    """A `reward` that is the same on every row of each episode is the episode's, unless it is a cost."""
    if "step_reward" in table.notes.options.fields:
        return
    values = [{row.step.reward for row in run} for run in runs]
    if (
        any(len(each) > 1 for each in values)
        or not any((reward or 0) > 0 for (reward,) in values)
        or all(len(run) < 2 for run in runs)
    ):
        return
    column = table.columns["step_reward"][0]
    message = (
        f"`{column}` is constant in each episode, so it counts once. If it is earned at every step, "
        f"give --field step_reward={column}."
    )
    table.notes.warn("episode-reward", message, table.file)
    for run in runs:
        run[-1].episode.reward = run[-1].step.reward
        run[:] = [row._replace(step=replace(row.step, reward=None)) for row in run]
