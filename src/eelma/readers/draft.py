"""What the format readers hand over, before agents are named and duplicates dropped."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from eelma import spool
from eelma.episode import Source, Step, actionless, earned, hashes_of
from eelma.readers.log import Cause

NO_STEPS, NO_REPLY = "no steps", "the model never replied"


class Record(NamedTuple):
    """A parsed value, and where it stands."""

    value: Any
    source: Source


def inside(source: Source, path: str) -> Source:
    """The place of a part of what stands at `source`, as in "line 3, steps[2]" or "[3].traj[2]"."""
    position = source.position
    joint = "" if not position else ", " if position[-1] != "]" else "" if path[0] == "[" else "."
    return Source(source.file, position + joint + path)


def numbered(values: Iterable[Any], source: Source, key: str = "") -> list[Record]:
    """The items of the list called `key`, each with its place."""
    file, start = source.file, inside(source, f"{key}[").position
    return [Record(value, Source(file, f"{start}{n}]")) for n, value in enumerate(values)]


def is_subagent(agent: str | None, metadata: Mapping[str, Any]) -> bool:
    return "subagent_of" in metadata or (agent or "").endswith(" subagent")


class Attempt(NamedTuple):
    """One of the records that a harness may keep of a run. That of the highest rank counts."""

    run: Hashable  # a path names one run, even if its records name different agents
    rank: tuple[Any, ...]
    redoes: Hashable = None  # the run that this one is a new record of, if it has a name of its own


class Suite(NamedTuple):
    """What tells two tasks of one id apart, if they are different problems."""

    labels: dict[str, str]
    problem: str  # its text, or a digest of it


class Stage(NamedTuple):
    """Marks a run that is one stage of a trial, which its harness grades as a whole too."""

    trial: Hashable
    reward: float | None  # of the whole trial


@dataclass(slots=True)
class Draft:
    """A run as its reader describes it. `agent` and `id` are None where the log is silent."""

    steps: Sequence[Step]
    source: Source
    _: KW_ONLY
    agent: str | None = None
    id: str | None = None
    task: str | None = None
    goal: str | None = None
    reward: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # what tells two agents of one name apart
    details: dict[str, Any] = field(default_factory=dict)  # what does so where the settings are equal
    record: Any = None  # where --field and --agent-by look; let go of once they have
    skip: str | None = None  # why this episode cannot be used
    cause: Cause = "lost"  # of the skip
    lost: str | None = None  # the fault that ended the run, if it was not the agent's
    owner: Hashable = None  # the harness's own key for the agent, whose runs all get one name
    job: Path | None = None  # the folder of all runs that the harness started together with this one
    logs: Path | None = None  # for a record without steps: the folder whose logs, of any format, hold them
    stage: Stage | None = None
    attempt: Attempt | None = None
    suite: Suite | None = None
    named_by: str | None = None  # where the agent's name came from, and
    graded_by: str | None = None  # the reward. Such a reward counts even if the run took no step

    @property
    def is_subagent(self) -> bool:
        return is_subagent(self.agent, self.metadata)

    @property
    def actions(self) -> int:
        return len(self.steps) - len(actionless(self.steps))

    def rate(self, reward: float | None, graded_by: str) -> None:
        """Put this reward in place of the log's. What disagrees with it would outrank it, and goes."""
        rewards = [each for _, each in earned(self.steps)]
        own = sum(rewards) if rewards and self.reward is None else self.reward
        if rewards and (reward is None or not math.isclose(sum(rewards), reward, abs_tol=1e-9)):
            self.steps = spool.amended(self.steps, [replace(step, reward=None) for step in self.steps])
        if reward != own:
            self.metadata = {key: value for key, value in self.metadata.items() if key != "success"}
        self.reward, self.graded_by, self.stage = reward, graded_by, None

    def content(self) -> tuple[Any, ...]:
        return self.task, self.goal, self.reward, self.skip, hashes_of(self.steps)


class Piece(NamedTuple):
    """A part of an episode, such as one step, request or span.

    All values with the same `join` are handed to it together: at the end of their file or,
    if `across_files`, once every file has been read. Records with a `group` wait on a shelf,
    and `join` is given each group's name and records in turn.
    """

    value: Any
    join: Callable[[Any, Any], Iterable["Draft | Piece"]]
    across_files: bool = False
    group: tuple[str | None, ...] = ()
