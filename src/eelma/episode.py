"""Episode, Step and Call: the types that every stage shares."""

from collections.abc import Mapping, Sequence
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


class Outline(NamedTuple):
    """What is known of steps without reading them."""

    length: int
    size: int
    actionless: tuple[int, ...]  # the numbers of the steps without an action
    earned: tuple[tuple[int, float], ...]  # each step that has a reward, and the reward

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "Outline":
        actionless = tuple(t for t, step in enumerate(steps) if step.action is None)
        return cls(len(steps), _size(steps), actionless, _earned(steps))


class StoredSteps(Sequence[Step]):
    """Steps that are not in memory. Indexing them or going through them reads them all back."""

    __slots__ = ()
    outline: Outline

    def __len__(self) -> int:
        return self.outline.length


def _size(steps: Sequence[Step]) -> int:
    texts = (len(step.observation) + len(step.action or "") + len(step.reasoning or "") for step in steps)
    return sum(texts) + _STEP_SIZE * len(steps)


def _earned(steps: Sequence[Step]) -> tuple[tuple[int, float], ...]:
    if isinstance(steps, StoredSteps):
        return steps.outline.earned
    return tuple((t, step.reward) for t, step in enumerate(steps) if step.reward is not None)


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
        return len(self._acting(len(self.steps)))

    def size(self) -> int:
        """About how many bytes its steps take in memory."""
        return self.steps.outline.size if isinstance(self.steps, StoredSteps) else _size(self.steps)

    def _acting(self, end: int) -> list[int]:
        if isinstance(self.steps, StoredSteps):
            actionless = set(self.steps.outline.actionless)
            return [t for t in range(end) if t not in actionless]
        return [t for t in range(end) if self.steps[t].action is not None]

    def total_reward(self) -> float | None:
        """The episode's reward, or else the sum over its steps. None if the log gives neither."""
        return self.reward if self.reward is not None else self.discounted_reward(1.0)

    def discounted_reward(self, gamma: float) -> float | None:
        """The sum of gamma^t times each step's reward. A lone episode reward counts at the last action."""
        earned = [gamma**t * reward for t, reward in _earned(self.steps)]
        if earned:
            return sum(earned)
        if self.reward is None:
            return None
        last = max(self._acting(len(self.steps)), default=0)
        return gamma**last * self.reward
