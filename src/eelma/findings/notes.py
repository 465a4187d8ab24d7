"""The notes that findings are made from. They are small, so a log need not be held to conclude from it."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from eelma.measures.job import Job, Notes
from eelma.steps import Kind, Loop, ParsedEpisode, ParsedStep


class StepNote(NamedTuple):
    """What sort of step it is. Most steps share theirs with many others."""

    kind: Kind
    tool: str
    tools: tuple[str, ...]
    attempt: Hashable
    is_plain_call: bool  # one that runs no shell
    failed: bool
    prompt: str | None


class RunNote(NamedTuple):
    scored: tuple[StepNote, ...]
    last: StepNote | None  # of an action that nothing answered
    failures: int
    loops: tuple[Loop, ...]

    @property
    def looping(self) -> set[int]:
        """The numbers of the steps that are part of a loop."""
        return {t for loop in self.loops for t in range(loop.start, loop.end + 1)}


_shared = lru_cache(4096)(StepNote)


def _of_step(step: ParsedStep) -> StepNote:
    action = step.action
    is_plain = action.kind == "call" and not action.scripts
    return _shared(action.kind, action.tool, action.tools, step.attempt, is_plain, step.failed, step.prompt)


def _of_run(number: int, episode: ParsedEpisode) -> RunNote:
    scored, last = tuple(map(_of_step, episode.scored)), _of_step(episode.last) if episode.last else None
    return RunNote(scored, last, sum(step.failed for step in scored), tuple(episode.loops))


def _hosts(number: int, episode: ParsedEpisode) -> list[str | None]:
    return list(set(episode.hosts))


RUNS, HOSTS = Notes(_of_run, of_reference=True), Notes(_hosts)


def texts(job: Job, row: int) -> tuple[str, str, str]:
    """A row's observation, action and result. They are read back, and need no parsing."""
    steps, t = job.episodes[job.episode[row]].steps, int(job.step[row])
    return steps[t].observation, steps[t].action or "", steps[t + 1].observation
