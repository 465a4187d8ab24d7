"""Which steps a user has marked, by patterns or in a table."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from eelma.episode import Episode
from eelma.errors import EelmaError, listed
from eelma.findings.analysis import Analysis
from eelma.findings.marks import Marks, judge
from eelma.findings.selection import check_pattern
from eelma.measures.job import Job, ordered
from eelma.readers.files.columns import as_id
from eelma.readers.marks import Mark, read_marks
from eelma.render.text import cell, escaped, guarded
from eelma.stats.arrays import Flags


class Marking:
    """What can be refused without the logs is refused when this is made."""

    def __init__(self, action: str | None, result: str | None, table: Any) -> None:
        if (table is None) == (action is None and result is None):
            raise EelmaError("Mark steps either by patterns or by a table. Give one of the two.")
        self._patterns = (action, result)
        for pattern in self._patterns:
            check_pattern(pattern)
        self._table = None if table is None else read_marks(table)

    def judge(self, analysis: Analysis) -> Marks:
        return judge(analysis, *self._rows(analysis.job))

    def check(self, episodes: Iterable[Episode]) -> None:
        """Refuse marks that do not fit the logs, before long work starts."""
        self._rows(Job(ordered(episodes)))

    def _rows(self, job: Job) -> tuple[Flags, Flags]:
        """For each row: whether it is marked, and whether it is judged at all."""
        marked, judged = self._by_patterns(job) if self._table is None else _by_table(job, self._table)
        if marked.any() and marked[judged].all():
            raise EelmaError("Every step is marked, so there is nothing to tell apart. Mark fewer.")
        if marked.any():
            return marked, judged
        if self._table is not None:
            raise EelmaError(f"{self._table[0].source.file} marks no step. Put 1, yes or x beside some.")
        sides = zip(("an action", "a result"), self._patterns, strict=True)
        wanted = " and ".join(f"{side} that matches {p!r}" for side, p in sides if p is not None)
        raise EelmaError(f"No scored step has {wanted}. `eelma show --full` shows the steps' text.")

    def _by_patterns(self, job: Job) -> tuple[Flags, Flags]:
        action, result = (re.compile(pattern or "", re.IGNORECASE) for pattern in self._patterns)
        marked = [
            bool(action.search(e.steps[t].action or "") and result.search(e.steps[t + 1].observation))
            for e in job.episodes
            for t in e.scored()
        ]
        return np.array(marked, bool), np.ones(len(marked), bool)


def _by_table(job: Job, table: list[Mark]) -> tuple[Flags, Flags]:
    """A table with a column of marks covers the episodes that it names. One without covers them all."""
    by_id = defaultdict(list)
    for number, episode in enumerate(job.episodes):
        for spelling in _spellings(episode.id or ""):
            by_id[spelling].append(number)
    marked, covered = np.zeros(len(job.step), bool), np.full(len(job.episodes), table[0].marked is None)
    for mark in table:
        number = _episode(job, mark, by_id[mark.episode])
        row = job.row(number, mark.step)
        if row == job.starts[number + 1] or job.step[row] != mark.step:
            raise EelmaError(
                f"{mark.source}: episode {mark.episode!r} has no scored step {mark.step}. Steps count "
                "from 0, as `eelma show` numbers them, and an action without a result is not scored."
            )
        marked[row] |= mark.marked is not False
        covered[number] = True
    return marked, covered[job.episode]


def _episode(job: Job, mark: Mark, named: list[int]) -> int:
    found = [n for n in named if mark.agent is None or mark.agent in _spellings(job.episodes[n].agent)]
    if len(found) > 1:
        agents = listed(job.episodes[n].agent for n in found)
        raise EelmaError(
            f"{mark.source}: several agents have an episode {mark.episode!r} ({agents}). Add an agent column."
        )
    if not found:
        owner = f" of {mark.agent!r}" if mark.agent else ""
        examples = listed((f"{episode.id} of {episode.agent}" for episode in job.episodes), 3)
        raise EelmaError(
            f"{mark.source}: the logs have no episode {mark.episode!r}{owner}. They have {examples}."
        )
    return found[0]


def _spellings(name: str) -> set[str]:
    """As it is, and as it comes back from the CSV that `--steps` writes, masked or not."""
    return {name, *(as_id(text.strip()) for text in (cell(name), guarded(escaped(name))))}
