"""The cells of a step table, by the role of their column."""

from typing import Any

from eelma.errors import EelmaError
from eelma.readers.chat.content import text_of
from eelma.readers.draft import Record
from eelma.readers.files.columns import SEEN, as_id, decimal_mark, find_columns, number
from eelma.readers.files.file import Unrecognised
from eelma.readers.log import listed
from eelma.readers.notes import Notes
from eelma.readers.values import as_name, dig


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
