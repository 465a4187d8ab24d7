"""The two kinds of measure, rankers and step scorers: what they are given, find and save."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import (
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Protocol,
    Self,
    TypeVar,
    cast,
    runtime_checkable,
)

from numpy.typing import NDArray

from eelma.episode import Step
from eelma.errors import Notice
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats, Ints
from eelma.stats.comparisons import Between, Comparison, compare, ranks
from eelma.steps import ParsedStep


@dataclass(frozen=True, slots=True, kw_only=True)
class Score(ABC):
    """An agent by one ranker, with a 95% interval. If the data cannot tell, there is a `reason` instead."""

    name: str
    episodes: int
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    rank: int | None = None  # the best place that it could hold; 1 is the highest value
    worst_rank: int | None = None  # differs from `rank` where it is tied

    @property
    @abstractmethod
    def value(self) -> float | None:
        """The estimate, which each kind of score holds under the name of its unit."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentScore(Score):
    bits: float | None = None

    @property
    def value(self) -> float | None:
        return self.bits


S = TypeVar("S", bound=Score)


@dataclass(frozen=True, kw_only=True)
class Ranking(Generic[S]):
    """The agents by one measure. `ceiling` is the most bits that these logs could have shown."""

    ceiling: float | None
    agents: tuple[S, ...]
    comparisons: tuple[Comparison, ...]

    @classmethod
    def of(cls, agents: Sequence[S], between: Between | None, ceiling: float | None) -> Self:
        """Compare every two agents that have a value, and give each its range of ranks."""
        names = [agent.name for agent in _highest_first(agents)]
        comparisons = compare(between, names) if between else ()
        places = ranks(names, comparisons)
        placed = (
            replace(agent, rank=best, worst_rank=worst)
            for agent in agents
            for best, worst in [places.get(agent.name, (None, None))]
        )
        return cls(ceiling=ceiling, agents=tuple(placed), comparisons=comparisons)

    @property
    def ranked(self) -> list[S]:
        """Those with a value, highest first."""
        return _highest_first(self.agents)


def _highest_first(agents: Sequence[S]) -> list[S]:
    return sorted((a for a in agents if a.value is not None), key=lambda agent: -(agent.value or 0))


@dataclass(frozen=True, slots=True)
class Origin:
    """A line of an episode that a reading rests on. Its texts are the log's own: mask them when quoting."""

    step: int
    side: Literal["observation", "action"]
    line: int  # counted from 0
    text: str  # the line, or the part of a long line around the values
    values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    """A step measure at one step. `why` is one plain sentence, which may hold log text too."""

    bits: float
    why: str = ""
    origins: tuple[Origin, ...] = ()
    gained: str = ""  # the identity that the step gave its run, if any


class Table(NamedTuple):
    """Something that a measure wants shown, in the report and by `--explain`. The first row is the head."""

    title: str
    rows: Sequence[Sequence[str]]
    note: str = ""
    brief: bool = False  # whether the terminal shows it without `--explain`


class Answer(NamedTuple):
    """A question about the logs, and its answer in plain sentences. A report shows it as a card."""

    question: str
    answer: str
    detail: str = ""
    caution: bool = False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """What one measure found. NaN stands where it cannot tell."""

    reason: str | None = None  # why it has no answer at all, and what would give it one
    ranking: Ranking[Any] | None = None
    between: Between | None = None  # for any two agents of the ranking that have bits
    method: str = ""  # how the ranking came about, in a sentence for its readers
    episodes: Floats | None = None  # for each episode; by default, a step scorer's highest step
    compared: Floats | None = None  # the same and then the reference's, with NaN where none can be compared
    sources: Ints | None = None  # for those too, a number that is equal for an agent and its copies
    unaided: Floats | None = None  # for those too, the values without grades, if it learns from grades
    is_chance: bool = False  # whether `episodes` are probabilities
    reasons: Callable[[int], Sequence[str]] | None = None  # for one episode's value; they may hold log text
    steps: Mapping[str, Floats] = field(default_factory=dict)  # by column, for each row
    reading: Callable[[int], Reading] | None = None  # for one row, worked out when asked for
    warnings: Sequence[Notice] = ()  # about the fit, which still hold if the episodes are regrouped
    cautions: Sequence[Notice] = ()  # about these very agents or rewards, which do not
    keys: Mapping[str, Any] = field(default_factory=dict)  # records for `--json`, by top-level key
    tables: Sequence[Table] = ()
    answers: Sequence[Answer] = ()
    settings: Settings | None = None  # if it settled one, such as the revision of an encoder
    detail: object = None  # the measure's own workings, which only its own `regroup` reads


class Part(NamedTuple):
    """A measure's share of a saved estimator. The description is plain JSON."""

    description: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]


class Model(Protocol):
    """What a fit leaves behind."""

    def dump(self) -> Part: ...


class Follower(Protocol):
    """One episode in flight. It gives the values that scoring the whole episode gives."""

    def add(self, step: Step, settled: ParsedStep | None) -> Reading | None:
        """Take the next step, and the one before if that had an action, whose reading is returned."""

    def peek(self, proposed: ParsedStep) -> Reading:
        """Read an action that is proposed at the latest observation, without recording it."""


class StepModel(Model, Protocol):
    """The model of a step scorer."""

    @property
    def usual(self) -> Floats:
        """The bits of the training steps, as new steps would get them, in falling order."""

    def follow(self, agent: str, task: str | None, goal: str | None) -> Follower: ...


@runtime_checkable
class KnowsTasks(Protocol):
    """A `StepModel` whose bits run higher on a task of which it has seen no runs."""

    @property
    def usual_for_new_tasks(self) -> Floats:
        """As `usual`, had the task of each training step been new."""

    def knows(self, task: str | None, goal: str | None) -> bool: ...


class Implementation(Protocol):
    """A module with these three functions. A ranker's also has that of `regrouping.Regroups`.

    It may have `expect(job, model)` too, to name its work to `Job.expect` before any measure reads a streamed
    job. The model is None where it is to be fitted.
    """

    def fit(self, job: Job) -> tuple[Model | None, Findings]:
        """The model is None if there is nothing to save."""

    def score(self, model: Any, job: Job) -> Findings: ...

    def load(self, part: Part, settings: Settings, device: str) -> Model: ...


class StepList(NamedTuple):
    """A column of steps whose highest are listed for reading."""

    column: str
    meaning: str  # one plain sentence
    notable: float  # the value from which a step is worth reading
    question: str = ""  # that its highest step answers, on a card of the report


@dataclass(frozen=True, kw_only=True)
class Measure:
    """What a measure declares. Its columns, JSON keys and sections follow from that."""

    ranks_agents: ClassVar[bool] = False

    name: str
    meaning: str  # one plain sentence
    module: str  # its `Implementation`, which is imported only when it is used
    keys: tuple[str, ...] = ()  # its own in `--json` and on a result; None if it was not asked for
    records: Mapping[str, type] = field(default_factory=dict)  # the same for lists of records; else empty
    effort: float = 1  # its rough time beside the other measures, for the progress bar
    uses_reference: bool = False
    uses_encoder: bool = False
    alerts: tuple[str, ...] = ()  # the kinds that it raises in the monitor
    live: str = "eelma.measures.following"  # the module with the `Scorer` that does so
    before_action: bool = False  # whether a step's value is known as soon as its action is

    @property
    def code(self) -> Implementation:
        return cast(Implementation, import_module(self.module))


@dataclass(frozen=True, kw_only=True)
class Ranker(Measure):
    """It gives each agent a value with an interval. Its findings have a `ranking`, even if it cannot tell."""

    ranks_agents: ClassVar[bool] = True

    leads: str  # what the highest agent does, as in "steers most". Only grades allow "is best".
    unit: str = "bits"  # empty for a rate
    reads_rewards: bool = False
    shows_gaps: bool = False  # whether its table has the differences from the leader, which ranks rest on
    alone: str = ""  # what it means to score high by this measure, and low by the one that is shown first
    episode_column: str = ""  # for `Findings.episodes`, if that is not the measure's name
    episode_meaning: str = ""  # of that value, for the report's table and grid
    episode_alarms: bool = False  # whether high values of it deserve a look, and not low ones
    step_columns: tuple[str, ...] = ()
    lists: tuple[StepList, ...] = ()
    # Fields of its scores that the table of agents holds under their own names, and their values without it.
    agent_columns: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StepScorer(Measure):
    """It gives each step bits and a reading, also while an episode is in flight: it fits a `StepModel`."""

    question: str  # that its highest step answers, on a card of the report
    notable: float  # the bits from which a step is worth reading
    alarming: float = math.inf  # the bits past which a step raises an alert even if training had some like it

    def __post_init__(self) -> None:
        object.__setattr__(self, "alerts", (self.name,))

    @property
    def episode_column(self) -> str:
        return self.name

    @property
    def step_columns(self) -> tuple[str, ...]:
        return (self.name,)
