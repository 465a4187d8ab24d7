"""The tasks that changed between two versions, grouped by how they changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eelma.endings import why_lost
from eelma.findings.changes import Changes, typical
from eelma.findings.conduct import Fact
from eelma.findings.failures import Mode
from eelma.stats import rewards
from eelma.stats.arrays import Flags, Floats
from eelma.steps import MESSAGE

_MOST = 0.8  # of the runs: a tool that came or went in so many sets no task apart
_PLAIN = 0.5  # the share of a task's runs that a fact holds of must change by more than this

# In the order in which they are shown. A task is in the first that fits it.
BY_GRADES = ("now fails", "earns less", "now succeeds", "earns more")
BY_FACTS = (
    "now makes no call",
    "now stops short",
    "no longer stops short",
    "now has failed calls",
    "no longer has failed calls",
    "uses other tools",
)
BY_DETAILS = ("makes other calls", "only replies differently", "does the same, and gets other results")


class Move(NamedTuple):
    how: str
    runs: tuple[int, int]  # the numbers of a run of the candidate, and of one of the baseline
    size: float  # of the change in reward or, without grades, in steps
    detail: str = ""  # which may hold log text, of either run
    fact: Fact | None = None  # that came or went


def moves(changes: Changes, modes: Sequence[Mode]) -> dict[str, list[Move]]:
    """Without the tasks that earned the same, or that show no consistent change."""
    groups: dict[str, list[Move]] = {how: [] for how in (*BY_GRADES, *BY_FACTS, *BY_DETAILS)}
    for move in sorted(filter(None, _moves(changes, modes)), key=lambda move: -move.size):
        groups[move.how].append(move)
    return {how: own for how, own in groups.items() if own}


def _moves(changes: Changes, modes: Sequence[Mode]) -> Iterator[Move | None]:
    episodes, failed = changes.job.episodes, rewards.failed(changes.grades)
    endings = {
        hit.episode: Fact(hit.episode, hit.step, mode.message)
        for mode in modes
        if mode.ending
        for hit in mode.hits
    }
    for sides in changes.shared:
        graded = [[n for n in runs if not np.isnan(changes.grades[n])] for runs in sides]
        finished = [[n for n in runs if not why_lost(episodes[n])] for runs in sides]
        if all(graded):
            yield _by_grades(changes.grades, failed, *graded)
        elif all(finished):
            task = _Task(changes, *finished)
            yield task.by_facts(endings) or task.by_tools() or task.by_details()


def _by_grades(grades: Floats, failed: Flags, before: list[int], after: list[int]) -> Move | None:
    old, new = grades[before].mean(), grades[after].mean()
    if abs(new - old) < 1e-9:
        return None
    if new < old:
        how = "now fails" if failed[after].all() and not failed[before].any() else "earns less"
        runs = min(after, key=grades.item), max(before, key=grades.item)
    else:
        how = "now succeeds" if failed[before].all() and not failed[after].any() else "earns more"
        runs = max(after, key=grades.item), min(before, key=grades.item)
    detail = f"The mean reward went from {old:z.2f} to {new:z.2f}" if len(before + after) > 2 else ""
    return Move(how, runs, abs(new - old), detail)


class _Task:
    """The baseline's runs of one task, and the candidate's."""

    def __init__(self, changes: Changes, before: list[int], after: list[int]) -> None:
        self._changes, self._before, self._after = changes, before, after
        self._runs = {n: changes.conduct[n] for n in before + after}
        self._size = abs(changes.steps[after].mean() - changes.steps[before].mean())

    def _rise(self, having: Collection[int]) -> float:
        """In the share of the runs that are among these."""
        old, new = (sum(n in having for n in side) / len(side) for side in (self._before, self._after))
        return round(new - old, 9)

    def _pair(self, having: Collection[int] = ()) -> tuple[int, int]:
        """A typical run of each side. If the runs `having` something rose or fell, the two show that."""
        before, after = self._before, self._after
        if rise := self._rise(having):
            before = [n for n in before if (n in having) == (rise < 0)]
            after = [n for n in after if (n in having) == (rise > 0)]
        return typical(after, self._changes.steps), typical(before, self._changes.steps)

    def by_facts(self, endings: Mapping[int, Fact]) -> Move | None:
        runs = self._runs.items()
        no_call = {n: run.no_call for n, run in runs if run.no_call}
        if self._rise(no_call) > _PLAIN:
            return self._move("now makes no call", no_call)
        short = {n: fact for n, run in runs if (fact := endings.get(n) or run.failed_last)}
        errors = {n: run.first_error for n, run in runs if run.first_error}
        for name, facts in (("stops short", short), ("has failed calls", errors)):
            if abs(rise := self._rise(facts)) > _PLAIN:
                return self._move(f"now {name}" if rise > 0 else f"no longer {name}", facts)
        return None

    def _move(self, how: str, facts: Mapping[int, Fact]) -> Move:
        new, old = runs = self._pair(facts)
        fact, detail = facts.get(new) or facts[old], ""
        if len(self._runs) > 2:
            before, after = (f"{len(facts.keys() & s):,} of {len(s):,}" for s in (self._before, self._after))
            detail = f"In {after} runs, against {before} before"
        return Move(how, runs, self._size, detail, fact)

    def by_tools(self) -> Move | None:
        everywhere = {tool.name for tool, _ in self._changes.tools if abs(tool.change) > _MOST}
        uses: dict[str, dict[int, Fact]] = defaultdict(dict)  # by tool, each run's first
        for number in self._runs:
            steps = self._changes.job.episodes[number].scored()
            for t, step in zip(steps, self._changes.notes[number].scored, strict=True):
                for tool in set(step.tools) - everywhere - {MESSAGE}:
                    uses[tool].setdefault(number, Fact(number, t, ""))
        came = sorted(tool for tool in uses if self._rise(uses[tool]) > _PLAIN)
        went = sorted(tool for tool in uses if self._rise(uses[tool]) < -_PLAIN)
        if not (came or went):
            return None
        lists = (f"{word} {', '.join(own)}" for word, own in (("with", came), ("without", went)) if own)
        move = self._move("uses other tools", uses[(came or went)[0]])
        lead = "Now" if len(self._runs) == 2 else "Now more often"
        return move._replace(detail=f"{lead} {', and '.join(lists)}")

    def by_details(self) -> Move | None:
        """Where some run of each side is alike, the trials of one side differ as much as the sides do."""
        details: list[dict[int, object]] = [
            {n: run.calls for n, run in self._runs.items()},
            {n: run.actions for n, run in self._runs.items()},
            {n: self._changes.run[n] for n in self._runs},
        ]
        for how, ways in zip(BY_DETAILS, details, strict=True):
            if {ways[n] for n in self._before}.isdisjoint(ways[n] for n in self._after):
                return Move(how, self._pair(), self._size)
            if len(set(ways.values())) > 1:
                break
        return None
