"""Episode, Step and Call: the types that every stage shares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

CHANCE = "grade_chance"  # in an episode's metadata: the probability with which it was drawn for grading
WORKSPACE = "cwd"  # there too: the folder in which it works
ANNOTATIONS = "tool_annotations"  # and what each tool says of itself, in the Model Context Protocol's words

_STEP_SIZE = 200  # characters that take as much memory as a step without its text


@dataclass(frozen=True, slots=True)
class Source:
    """Where something was read: a file, and a place in it such as "line 3, steps[2]"."""

    file: str
    position: str

    def __str__(self) -> str:
        return f"{self.file}, {self.position}" if self.position else self.file


@dataclass(slots=True)
class Call:
    """One call of a tool."""

    name: str
    arguments: Any = None  # usually a dict; text where the model wrote no object
    id: str | None = field(default=None, compare=False)
    failed: bool | None = None  # None if the log does not say
    text: str = field(default="", compare=False, repr=False)  # how its step's action spells it


@dataclass(frozen=True, slots=True)
class Step:
    """What the agent saw, and what it did next. An episode's last step usually has no action."""

    observation: str
    action: str | None = None
    _: KW_ONLY
    reasoning: str | None = None
    failed: bool | None = None  # whether this step's action failed; None if the log does not say
    reward: float | None = None  # earned by this step's action
    source: Source | None = field(default=None, compare=False)
    calls: Sequence[Call] = field(default=(), compare=False, repr=False)  # if the log records them as such


# What a reader may have got wrong about an action and about its result, and at how many steps.
Flaws = Mapping[tuple[str | None, str | None], int]


class Outline(NamedTuple):
    """What is known of steps without reading them. The functions below give these of any steps."""

    length: int
    size: int
    actionless: tuple[int, ...]
    earned: tuple[tuple[int, float], ...]
    source: Source | None
    files: tuple[str, ...]
    hashes: tuple[int, int]
    flaws: Flaws | None  # if a reader has looked

    @classmethod
    def of(cls, steps: Sequence[Step], flaws: Flaws | None = None) -> "Outline":
        facts = size_of(steps), actionless(steps), earned(steps), source_of(steps), files_of(steps)
        return cls(len(steps), *facts, hashes_of(steps), flaws)


class StoredSteps(Sequence[Step]):
    """Steps that are not in memory, and stand in for a list. Indexing them reads them all back."""

    __slots__ = ()
    outline: Outline

    def __len__(self) -> int:
        return self.outline.length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | StoredSteps) and len(self) == len(other) and [*self] == [*other]

    def __add__(self, other: Iterable[Step]) -> list[Step]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Step]) -> list[Step]:
        return [*other, *self]

    def __repr__(self) -> str:
        return repr([*self])


def size_of(steps: Sequence[Step]) -> int:
    """About how many bytes they take in memory."""
    if isinstance(steps, StoredSteps):
        return steps.outline.size
    texts = [len(step.observation) + len(step.action or "") + len(step.reasoning or "") for step in steps]
    return sum(texts) + _STEP_SIZE * len(steps)


def actionless(steps: Sequence[Step]) -> tuple[int, ...]:
    """The numbers of the steps without an action."""
    if isinstance(steps, StoredSteps):
        return steps.outline.actionless
    return tuple([t for t, step in enumerate(steps) if step.action is None])


def earned(steps: Sequence[Step]) -> tuple[tuple[int, float], ...]:
    """The number of each step that has a reward, and the reward."""
    if isinstance(steps, StoredSteps):
        return steps.outline.earned
    return tuple([(t, step.reward) for t, step in enumerate(steps) if step.reward is not None])


def source_of(steps: Sequence[Step]) -> Source | None:
    """That of the first step that has one."""
    if isinstance(steps, StoredSteps):
        return steps.outline.source
    return next((step.source for step in steps if step.source), None)


def files_of(steps: Sequence[Step]) -> tuple[str, ...]:
    """The files that they were read from. A step that names none gives the empty name."""
    if isinstance(steps, StoredSteps):
        return steps.outline.files
    return tuple({step.source.file if step.source else "" for step in steps})


def hashes_of(steps: Sequence[Step]) -> tuple[int, int]:
    """Of the observations and actions, and of the rest that equal steps share. They hold in this process."""
    if isinstance(steps, StoredSteps):
        return steps.outline.hashes
    texts = tuple([(step.observation, step.action) for step in steps])
    rest = tuple([(step.reasoning, step.failed) for step in steps])
    return hash(texts), hash((rest, repr(earned(steps))))  # -1 and -2 have one hash


@dataclass(frozen=True, slots=True)
class Episode:
    """One run of one agent. The goal is kept apart because it is no part of any observation."""

    steps: Sequence[Step]
    _: KW_ONLY
    agent: str = "agent"
    id: str | None = None
    task: str | None = None
    goal: str | None = None
    reward: float | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def scored(self) -> list[int]:
        """The numbers of the steps that have an action and a following observation."""
        return self._acting(len(self.steps) - 1)

    def acted(self) -> int:
        """How many steps have an action."""
        return len(self.steps) - len(actionless(self.steps))

    def size(self) -> int:
        """About how many bytes its steps take in memory."""
        return size_of(self.steps)

    def _acting(self, end: int) -> list[int]:
        idle = set(actionless(self.steps))
        return [t for t in range(end) if t not in idle]

    def total_reward(self) -> float | None:
        """The episode's reward, or else the sum over its steps. None if the log gives neither."""
        return self.reward if self.reward is not None else self.discounted_reward(1.0)

    def discounted_reward(self, gamma: float) -> float | None:
        """The sum of gamma^t times each step's reward. A lone episode reward counts at the last action."""
        if rewards := earned(self.steps):
            return sum(gamma**t * reward for t, reward in rewards)
        if self.reward is None:
            return None
        last = max(self._acting(len(self.steps)), default=0)
        return gamma**last * self.reward
