"""`grade`: a random sample of runs, on a sheet for someone to grade.

Each run has a permanent random number, which the runs of other agents on its task share. An agent's sample
is its runs with the lowest numbers. So agents are paired, and a later draw continues the first.
"""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eelma import masking
from eelma.api import reading
from eelma.digests import digest
from eelma.endings import why_lost
from eelma.episode import CHANCE, Episode
from eelma.errors import EelmaError, Notice, counted
from eelma.files import is_same, replacing_from
from eelma.measures import success
from eelma.measures.job import Job, ordered, task_of
from eelma.readers.draft import is_subagent
from eelma.readers.sheet import KEY, POOL, Sheet, agent_of, key_of, locate
from eelma.render import grading
from eelma.render.grading import Drawn
from eelma.render.text import cell


@dataclass(frozen=True, repr=False)
class Draw:
    """What `grade` put on a sheet. `episodes` are the sheet's runs, in its order."""

    path: Path
    added: int
    agents: tuple[Drawn, ...]
    episodes: tuple[Episode, ...]
    warnings: tuple[Notice, ...]
    _sheet: Sheet
    _rows: Sequence[int]  # of the episodes
    _masker: masking.Masker
    _show_secrets: bool

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file in which the runs can be graded. It shows no agent, reward or measure."""
        with masking.applied(self._masker, self._show_secrets), replacing_from(path, self.episodes) as draft:
            if is_same(Path(path), self.path):
                raise EelmaError(f"{path} is the sheet. Give the page another name.")
            draft.write_text(
                grading.page(self.episodes, self._sheet, self._rows, self.path), encoding="utf-8"
            )

    def __repr__(self) -> str:
        with masking.applied(self._masker, self._show_secrets):
            return grading.summary(self.agents, self.added, self.path)


def grade(
    episodes: Any,
    path: str | os.PathLike[str],
    *,
    n: int = 50,
    seed: int = 0,
    show_secrets: bool = False,
    force: bool = False,
) -> Draw:
    """Draw runs at random, evenly among agents and paired by task, and write them to a CSV file to grade.

    Args:
        episodes: What `eelma.load` returns, or anything that it takes. Lost runs, and runs that have a
            reward, are not drawn.
        path: The sheet. If it exists, the runs are added to it, and all that it holds is kept.
        n: How many runs to draw, over all agents.
        seed: Decides the draw of a new sheet.
        show_secrets: Do not mask likely passwords and keys.
        force: Replace a file that is no sheet.

    Raises:
        EelmaError: If the input is bad, or holds no run to grade.
    """
    if not isinstance(n, int) or n < 0:
        raise EelmaError(f"Cannot draw {n!r} runs. Give a whole number, such as 50.")
    path, log = Path(path), reading.log(episodes)
    job, sheet = Job(ordered(log)), Sheet.read(path, force)
    seed_text = sheet.seed() or str(seed)
    keys = sheet.keys()
    places = locate(keys.values(), job.episodes)
    on_sheet = {row: job.episodes[places[key]] for row, key in keys.items() if key in places}
    absent = [key for key in keys.values() if key not in places]
    _check_same_runs(path, absent, places, job.episodes)

    queues = _queues(job, seed_text)
    drawn = _next_runs(queues, on_sheet.values(), n, seed_text)
    if not drawn and not on_sheet:
        reason = "-n is 0" if queues else "each has a reward already, or was lost"
        raise EelmaError(f"There is no run to grade: {reason}. `eelma show` says what was read.")
    with masking.applied(job.masker, show_secrets):
        for episode, _ in drawn:
            cells = _cells(episode) | {POOL: str(len(queues[episode.agent])), "seed": seed_text}
            on_sheet[sheet.add(cells)] = episode
    # Every run up to the last that was drawn is on the sheet. If the logs have grown, an earlier row may have
    # had a higher chance than that, which it keeps.
    reached = {episode.agent: (place + 1) / len(queues[episode.agent]) for episode, place in drawn}
    for row, episode in on_sheet.items():
        sheet.raise_chance(row, reached.get(episode.agent, 0))
    if drawn:
        with replacing_from(path, job.episodes) as draft:
            sheet.write(draft)

    notices = list(log.warnings)
    if absent:
        message = f"{path} has {counted(len(absent), 'row')} for no episode of these logs. They are kept."
        notices.append(Notice("unmatched-reward", message))
    agents = []
    for agent, runs in Counter(e.agent for e in job.episodes if not _is_lost(e)).items():
        if agent in queues:
            rows = [row for row, episode in on_sheet.items() if episode.agent == agent]
            margin = success.expected_margin(len(rows), len(queues[agent]), runs)
            agents.append(Drawn(agent, runs, len(rows), sum(map(sheet.is_graded, rows)), margin))
    return Draw(
        path,
        len(drawn),
        tuple(agents),
        tuple(on_sheet.values()),
        tuple(notices),
        sheet,
        list(on_sheet),
        job.masker,
        show_secrets,
    )


def _is_lost(episode: Episode) -> bool:
    return episode.total_reward() is None and why_lost(episode) is not None


def _check_same_runs(path: Path, absent: list[str], found: Collection[str], runs: Sequence[Episode]) -> None:
    strangers = set(map(agent_of, absent)) - set(map(agent_of, found))
    if strangers and any(agent_of(key_of(run)) in strangers for run in runs):
        raise EelmaError(
            f"{path} was drawn from other runs of the same agent. Give these a sheet of their own."
        )


def _queues(job: Job, seed: str) -> dict[str, list[Episode]]:
    """Each agent's runs that can be drawn, by their random numbers. A sub-agent's run is not graded."""
    names: dict[int, str | None] = {}
    trials = Counter[tuple[str, int]]()
    numbered = []
    for episode, task in zip(job.episodes, job.task.tolist(), strict=True):
        trials[episode.agent, task] += 1
        if task < 0:
            slot = f"{episode.agent} {episode.id}"
        else:
            slot = f"{names.setdefault(task, task_of(episode))} {trials[episode.agent, task]}"
        is_open = episode.total_reward() is None or CHANCE in episode.metadata
        if is_open and not _is_lost(episode) and not is_subagent(episode.agent, episode.metadata):
            numbered.append((digest(f"{seed} {slot}"), episode))
    queues: dict[str, list[Episode]] = {}
    for _, episode in sorted(numbered, key=lambda pair: pair[0]):
        queues.setdefault(episode.agent, []).append(episode)
    return queues


def _next_runs(
    queues: dict[str, list[Episode]], taken: Collection[Episode], n: int, seed: str
) -> list[tuple[Episode, int]]:
    """Each with its place in its queue. Agents take turns, in a random order, the one with fewest first."""
    identities, counts = set(map(id, taken)), Counter(episode.agent for episode in taken)
    turns = []
    for agent, queue in queues.items():
        for place, episode in enumerate(queue):
            if id(episode) not in identities and episode.total_reward() is None:
                counts[agent] += 1
                turns.append((counts[agent], digest(f"{seed} {agent} {counts[agent]}"), episode, place))
    turns.sort(key=lambda turn: turn[:2])
    return [(episode, place) for _, _, episode, place in turns[:n]]


def _cells(episode: Episode) -> dict[str, str]:
    source = episode.steps[0].source
    return {
        "agent": cell(episode.agent),
        "episode": cell(episode.id),
        "task": cell(episode.task),
        "file": cell(source.file if source else None),
        "position": cell(source.position if source else None),
        KEY: key_of(episode),
    }
