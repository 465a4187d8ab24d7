"""A grading sheet: a table of drawn runs, which people edit, with a key that ties each row to its run.

Names and ids could not do that. They may be masked, a spreadsheet turns "007" and "1-2" into a number and a
date, and next week's runs have the same ones. So a key is the sheet's version, a digest of the agent's name,
and a digest of the run's id and text.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from eelma.digests import digest
from eelma.episode import Episode, Source
from eelma.errors import EelmaError
from eelma.lazy import regex
from eelma.readers.draft import Draft
from eelma.readers.files import columns, tabular
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes, blaming
from eelma.readers.options import Options
from eelma.readers.values import Malformed, shown

VERSION = 1
KEY = "eelma_key"
POOL = "drawn_from"  # how many runs of its agent a row was drawn from

_COLUMNS = ("agent", "episode", "reward", "chance", "task", "file", "position", POOL, "seed", KEY)
_KEY = regex(r"v(\d{1,9})-(.*)")


def key_of(run: Episode | Draft, name: str | None = None) -> str:
    """With a `name`, the key that the run would have under that id."""
    content = blake2b(digest_size=8)
    for text in (name or run.id, *(text for step in run.steps for text in (step.observation, step.action))):
        content.update(f"{text or ''}\0".encode(errors="surrogatepass"))
    return f"v{VERSION}-{digest(run.agent or 'agent')[:8]}-{content.hexdigest()}"


def agent_of(key: str) -> str:
    return key.rpartition("-")[0]


def checked_chance(cell: Any, mark: str | None) -> float | None:
    chance = columns.number(cell, "chance", mark)
    if chance is not None and not 0 < chance <= 1:
        raise Malformed(
            f"`chance` is {shown(cell)}. Give the probability with which the run was drawn for grading: "
            "above 0, and at most 1"
        )
    return chance


def checked_pool(cell: Any) -> int | None:
    pool = columns.number(cell, POOL, ".")
    if pool is not None and not (pool >= 1 and pool % 1 == 0):
        raise Malformed(f"`{POOL}` is {shown(cell)}, which is no number of runs. Restore the cell")
    return None if pool is None else int(pool)


def shares(pools: Iterable[int]) -> dict[int, float]:
    """For each pool, the share of the runs new to it that these rows of one agent take.

    A draw from logs that have grown first takes new runs until they have caught up, and then any run. So
    where later rows are a larger share than earlier ones, they are all one sample (pool adjacent violators).
    """
    counts = Counter(pools)
    found: dict[int, float] = {}
    while counts:
        start, ends = max(found, default=0), sorted(counts)
        taken = dict(zip(ends, accumulate(counts[end] for end in ends), strict=True))
        share, last = max((taken[end] / (end - start), end) for end in ends)
        for end in ends[: ends.index(last) + 1]:
            found[end] = share
            del counts[end]
    return found


def checked_key(cell: str, source: Source) -> str:
    key = cell.strip().lower()
    parts = _KEY.fullmatch(key)
    if parts and int(parts[1]) > VERSION:
        raise EelmaError(
            f"{source}: the sheet has version {parts[1]}, and this eelma reads {VERSION}. Upgrade."
        )
    if not parts or len(parts[2].split("-")) != 2:
        raise EelmaError(
            f"{source}: `{KEY}` is {shown(cell)}, which is no key. Restore the cell, or empty it."
        )
    return key


def locate(keys: Iterable[str], runs: Sequence[Episode | Draft]) -> dict[str, int]:
    """The place of each key's run. An agent under another name is known by having all of its runs."""
    held: dict[str, dict[str, int]] = {}
    for n, run in enumerate(runs):
        agent, _, content = key_of(run).rpartition("-")
        held.setdefault(agent, {})[content] = n
        # Read with other files, an id may gain a suffix or its file's name.
        name = run.id or ""
        for bare in {name.rpartition("~")[0], name.partition("/")[2]} - {""}:
            held[agent].setdefault(key_of(run, bare).rpartition("-")[2], n)
    wanted: dict[str, set[str]] = {}
    for key in keys:
        agent, _, content = key.rpartition("-")
        wanted.setdefault(agent, set()).add(content)
    places: dict[str, int] = {}
    for agent, contents in wanted.items():
        renamed = [own for name, own in held.items() if name not in wanted and contents <= own.keys()]
        own = held.get(agent) or (renamed[0] if len(renamed) == 1 else {})
        places |= {f"{agent}-{content}": own[content] for content in contents & own.keys()}
    return places


def _is_header(names: list[str]) -> bool:
    return columns.key(KEY) in map(columns.key, names)


class Sheet:
    """Every cell as it was saved, so that titles, notes and the user's own columns are written back."""

    def __init__(self, table: list[list[str]], delimiter: str, sources: Mapping[int, Source]) -> None:
        """The table ends with the header and the rows that have `sources`."""
        self.table, self.delimiter, self._sources = table, delimiter, sources
        self._header = table[-1 - len(sources)]
        found = [columns.key(name) for name in self._header]
        self.columns = {
            name: found.index(columns.key(name)) for name in _COLUMNS if columns.key(name) in found
        }
        if missing := [name for name in ("reward", "chance") if name not in self.columns]:
            raise Malformed(f"the sheet has no column `{missing[0]}`. Give that column its name again")
        self._mark = columns.decimal_mark(self.column("chance"))

    @classmethod
    def read(cls, path: Path, force: bool) -> Self:
        """An empty sheet, if there is no file or one may be replaced."""
        with blaming(str(path)):
            if path.is_file() and path.stat().st_size:
                file = LogFile(str(path), path, Notes(Options(strict=True)))
                head = file.head()
                if header := tabular.find_header(head, _is_header):
                    delimiter, line, names = header
                    titles = [text.decode() for text in head.splitlines()[: line - 1]]
                    table = [*csv.reader(titles, delimiter=delimiter), names]
                    numbers = [str(n) for n in range(len(names))]  # a column of notes may have no name
                    sources = {}
                    for cells, source in tabular.csv_records(file, delimiter, line, numbers):
                        sources[len(table)] = source
                        table.append(list(cells.values()))
                    return cls(table, delimiter, sources)
                if not force or re.search(rb"(?i)eelma.?key", head):
                    raise Malformed("it is no CSV file that `grade` wrote. Write to another place")
        return cls([list(_COLUMNS)], ",", {})

    def column(self, name: str) -> list[str]:
        """Its cells in the rows that were read."""
        return [self.table[row][self.columns[name]] for row in self._sources if name in self.columns]

    def keys(self) -> dict[int, str]:
        """By row. A row that someone added has none."""
        cells = zip(self._sources.items(), self.column(KEY), strict=True)
        return {row: checked_key(cell, source) for (row, source), cell in cells if not columns.is_blank(cell)}

    def seed(self) -> str | None:
        """That of the first draw."""
        seeds = (columns.as_id(cell.strip()) for cell in self.column("seed"))
        return next((seed for seed in seeds if seed.removeprefix("-").isdecimal()), None)

    def is_graded(self, row: int) -> bool:
        return not columns.is_blank(self.table[row][self.columns["reward"]])

    def add(self, cells: Mapping[str, str]) -> int:
        """The number of the new row."""
        names = {place: name for name, place in self.columns.items()}
        self.table.append([cells.get(names.get(place, ""), "") for place in range(len(self._header))])
        return len(self.table) - 1

    def raise_chance(self, row: int, chance: float) -> None:
        cells, place = self.table[row], self.columns["chance"]
        with blaming(str(self._sources.get(row))):
            if chance > (checked_chance(cells[place], self._mark) or 0):
                cells[place] = f"{chance:.6g}".replace(".", self._mark or ".")

    def write(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=self.delimiter).writerows(self.table)
