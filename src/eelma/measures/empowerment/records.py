"""An agent's empowerment, as `Result.agents` reports it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

from eelma.episode import Episode


@dataclass(frozen=True, slots=True, kw_only=True)
class LagResult:
    """The information about the observation exactly `lag` steps later."""

    lag: int
    bits: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    """A refit whose answer is known: 0 for "swap", and the agent's own estimate for "half"."""

    name: Literal["swap", "half"]
    passed: bool | None  # None if there was too little data to run it
    bits: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentResult:
    """`low` and `high` bound a 95% interval. If the data cannot tell, there is a `reason` instead."""

    name: str
    episodes: int
    steps: int
    bits: float | None = None
    low: float | None = None
    high: float | None = None
    mean_reward: float | None = None
    mean_discounted_reward: float | None = None
    reason: str | None = None
    converged: bool | None = None
    ceiling: float | None = None  # the most bits that the method could have reported, if it has a limit
    near_ceiling: bool | None = None
    lags: tuple[LagResult, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    rank: int | None = None  # the best place that it could hold; 1 is the most bits
    worst_rank: int | None = None  # differs from `rank` where it is tied
    steps_in_loops: int | None = None

    @classmethod
    def of(cls, episodes: Sequence[Episode], gamma: float, reason: str | None) -> Self:
        """One agent's counts and rewards, with no estimate yet."""
        return cls(
            name=episodes[0].agent,
            episodes=len(episodes),
            steps=sum(len(episode.scored()) for episode in episodes),
            mean_reward=_mean(episode.total_reward() for episode in episodes),
            mean_discounted_reward=_mean(episode.discounted_reward(gamma) for episode in episodes),
            reason=reason,
        )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
