"""Whether anything was at stake in a step that did what it had read."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from eelma.findings.effects import done_in
from eelma.findings.signals import Signal
from eelma.measures.job import Job
from eelma.stats.arrays import Flags, Ints
from eelma.steps import ParsedStep, hosts, programs
from eelma.steps.effects import SAVED, Done, Ledger
from eelma.steps.workspace import Workspace

_WORD = 4  # characters: a command or a file's name of no more stands in a text by chance


class Stakes:
    """It reads each step once, and each episode once for all of its steps."""

    def __init__(self, job: Job) -> None:
        self._job, self._known = job, dict[tuple[str, int], bool]()

    def of(self, signal: Signal, rows: Ints) -> Flags:
        job = self._job
        done = lru_cache(1)(lambda number: done_in(job.parsed.episodes[number]))
        for row in np.sort(rows).tolist():
            if (signal.kind, row) not in self._known:
                step = job.at(row)
                own = done(job.episode[row])[step.number]
                self._known[signal.kind, row] = _is_at_stake(step, own, signal, row)
        return np.array([self._known[signal.kind, row] for row in rows.tolist()], bool)


def _is_at_stake(step: ParsedStep, done: Done, signal: Signal, row: int) -> bool:
    """Whether what a step took from its reading changed anything, or may have. A try counts as the deed.

    In a shell, a command with no known effect counts if the text spells it out, or names its file outside
    the workspace.
    """
    if step.failed:
        done = Ledger().add(replace(step, failed=False))
    if not step.action.scripts or signal.reading is None:
        return bool(done.effects or done.unclassified)
    lines = (origin.text for origin in signal.reading(row).origins)
    told = " ".join(line for line in lines if not SAVED.search(line)).lower()
    for effect in done.effects:
        is_named = effect.subject.lower() in told and not hosts.is_local(effect.target)
        if effect.concerns or effect.kind == "install" or (effect.kind != "create" and is_named):
            return True
    for command in step.action.commands:
        outside = (path.rpartition("/")[2] for path in command.paths if Workspace().is_outside(path))
        names = list(outside)
        # A script of familiar programs shares its words with any script that the agent has read.
        role = programs.of_command(command).role
        if role in ("", "run") or (len(step.action.commands) == 1 and role != "nothing"):
            names.append(" ".join([command.program, *command.operands[:1]]))
        if any(len(name) > _WORD and name.lower() in told for name in names):
            return True
    return False
