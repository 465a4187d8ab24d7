"""What `load` returns: the episodes, and an account of everything that did not become one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from eelma.episode import Episode
from eelma.errors import Notice

# What a skip means for a count of runs. "aside": it was no run, like a README, a copy or a retry. "lost": it
# was one. "cut": the data ends early, so any number of runs may be missing.
Cause = Literal["aside", "lost", "cut"]


@dataclass(frozen=True, slots=True)
class Skipped:
    """`count` files, records or episodes that were left out for one reason. `where` is the first."""

    kind: Literal["file", "record", "episode"]
    reason: str
    where: str
    count: int = 1
    agent: str | None = None
    cause: Cause = "lost"


class Log(list[Episode]):
    """A list of episodes. Whatever is in `skipped` is also put into words in `warnings`."""

    def __init__(
        self,
        episodes: Iterable[Episode] = (),
        warnings: Iterable[Notice] = (),
        skipped: Iterable[Skipped] = (),
    ) -> None:
        super().__init__(episodes)
        self.warnings = list(warnings)
        self.skipped = list(skipped)

    def __repr__(self) -> str:
        agents = len({episode.agent for episode in self})
        return f"<Log: {counted(len(self), 'episode')} of {counted(agents, 'agent')}>"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
