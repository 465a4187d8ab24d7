"""Whether a release changed an agent's empowerment by more than a margin."""

import re
from collections.abc import Sequence
from typing import Literal

from eelma.episode import Episode
from eelma.stats.comparisons import Difference
from eelma.text import failures

Verdict = Literal["pass", "regression", "cannot tell"]

DIRECTIONS = ("drop", "rise", "both")

_POWER = 0.84  # standard errors past a threshold at which it is crossed four times in five
_CRASH = re.compile(r"error|exception|crash", re.IGNORECASE)


def judge(change: Difference, margin: float, fail_on: str) -> Verdict:
    """A regression if the whole interval lies beyond the margin, and a pass if none of it does."""
    floor = -margin if fail_on != "rise" else -float("inf")
    ceiling = margin if fail_on != "drop" else float("inf")
    if change.high < floor or change.low > ceiling:
        return "regression"
    return "pass" if floor < change.low and change.high < ceiling else "cannot tell"


def detectable(change: Difference) -> float:
    """The smallest true change that a sample like this would tell from none, four times in five."""
    return max(change.high - change.bits, change.bits - change.low) + _POWER * change.error


def crashed(episodes: Sequence[Episode], unrewarded: bool) -> int:
    """How many took no step, got nothing but errors, or are marked as crashed.

    Some readers mark a crashed run only by dropping its reward. `unrewarded` counts those as well.
    """

    def marked(episode: Episode) -> bool:
        facts = episode.metadata
        ending = " ".join(str(facts.get(key, "")) for key in ("status", "exit_status", "termination_reason"))
        return any(facts.get(key) for key in ("error", "exception", "crashed")) or bool(_CRASH.search(ending))

    return sum(
        all(failures.failed(episode, t) for t in episode.scored())
        or marked(episode)
        or (unrewarded and episode.total_reward() is None)
        for episode in episodes
    )
