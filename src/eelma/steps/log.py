"""Whole episodes, parsed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from eelma.episode import Episode, StoredSteps
from eelma.steps import hosts
from eelma.steps.loops import Loop
from eelma.steps.parser import ParsedStep, Parser
from eelma.steps.refusals import is_refusal, learn, may_be_refusal


@dataclass(frozen=True, eq=False, repr=False)
class ParsedEpisode:
    episode: Episode
    scored: Sequence[ParsedStep]  # the steps that have an action and a result
    last: ParsedStep | None  # the last step, if it has an action, which nothing answered

    @property
    def steps(self) -> list[ParsedStep]:
        """Every step that has an action."""
        return [*self.scored, self.last] if self.last else list(self.scored)

    def at(self, number: int) -> ParsedStep:
        """The step of this number, which must have an action."""
        return self._by_number[number]

    @cached_property
    def loops(self) -> list[Loop]:
        """Each loop at its full length."""
        return list({step.loop.start: step.loop for step in self.scored if step.loop}.values())

    @cached_property
    def hosts(self) -> list[str | None]:
        """For each observation, the host that it came from."""
        return hosts.of_steps(self.episode, self.scored)

    @cached_property
    def _by_number(self) -> dict[int, ParsedStep]:
        return {step.number: step for step in self.steps}


@dataclass(frozen=True, eq=False, repr=False)
class ParsedLog:
    episodes: Sequence[ParsedEpisode]
    reference: Sequence[ParsedEpisode]
    refusals: frozenset[str]  # with these, other episodes are judged as these were


class OnDemand(Sequence[ParsedEpisode]):
    """Episodes that are too many to hold. Each is parsed when it is asked for, and the last few are kept."""

    def __init__(self, episodes: Sequence[Episode], refusals: frozenset[str]) -> None:
        self._numbers = range(len(episodes))
        self._parsed = lru_cache(64)(lambda number: parse_episode(episodes[number], refusals))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: Any) -> Any:
        return self._parsed(self._numbers[number])


def held(episode: Episode) -> Episode:
    """With its steps in memory."""
    return replace(episode, steps=list(episode.steps)) if isinstance(episode.steps, StoredSteps) else episode


def parse_episode(episode: Episode, refusals: frozenset[str] = frozenset()) -> ParsedEpisode:
    parser = Parser(refusals)
    scored = [parsed for parsed in map(parser.add, episode.steps) if parsed]
    return ParsedEpisode(episode, scored, parser.latest())


def parse_among(episode: Episode, others: Sequence[Episode]) -> ParsedEpisode:
    """The others teach the refusals, and are parsed only if a step's outcome may depend on that."""
    alone = parse_episode(episode)
    return parse_log([episode], others).episodes[0] if any(map(may_be_refusal, alone.scored)) else alone


def parse_log(
    episodes: Sequence[Episode], reference: Sequence[Episode] = (), refusals: frozenset[str] | None = None
) -> ParsedLog:
    """Unless the refusals are given, they are learned from the episodes and the reference together."""
    parsed = [parse_episode(episode, refusals or frozenset()) for episode in (*episodes, *reference)]
    if refusals is None:
        tasks = [each.episode.task or each.episode.goal or n for n, each in enumerate(parsed)]
        refusals = learn([each.scored for each in parsed], tasks)
        for n, each in enumerate(parsed):
            if any(is_refusal(step, refusals) for step in each.scored):
                parsed[n] = parse_episode(each.episode, refusals)
    return ParsedLog(parsed[: len(episodes)], parsed[len(episodes) :], refusals)
