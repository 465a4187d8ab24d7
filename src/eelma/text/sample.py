"""Episodes as arrays of indices into their distinct texts: what the estimators work on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eelma import progress, workers
from eelma.episode import Episode, Step
from eelma.text import failures
from eelma.text.references import Resolver

Ints = NDArray[np.int64]
Texts = tuple[list[str], list[str | None], str]  # an episode's observations, actions and goal, as measured

FAILED = "(failed)"
_FITTING_CHARACTERS = 30_000_000  # the resolver learns from this much text,
_LEAST_CLUSTERS = 100  # and from at least this many clusters of each agent
_BATCH_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Sample:
    """The steps of all episodes, laid end to end. A *position* is a place in that row of steps."""

    observations: list[str]
    actions: list[str]
    goals: list[str]
    # For each position:
    observation: Ints
    action: Ints  # -1 where the step is not scored
    episode: Ints
    # For each episode:
    agent: Ints
    cluster: Ints
    goal: Ints

    @cached_property
    def scored(self) -> Ints:
        return np.flatnonzero(self.action >= 0)

    @cached_property
    def first(self) -> Ints:
        """For each position, the position at which its episode begins."""
        return np.searchsorted(self.episode, self.episode)

    @cached_property
    def last(self) -> Ints:
        return np.searchsorted(self.episode, self.episode, side="right") - 1

    def earlier(self, values: Ints, back: int) -> Ints:
        """For each position, the value `back` steps before it, or -1 if the episode had not begun."""
        at = np.arange(len(values)) - back
        return np.where(at >= self.first, values[at.clip(min=0)], -1)

    def select(self, keep: NDArray[np.bool_]) -> Self:
        """Some of the episodes, with their texts alone. Agents and clusters keep their numbers."""
        return self if keep.all() else self._part(keep, keep[self.episode])

    def span(self, episodes: slice) -> Self:
        return self._part(episodes, slice(*np.searchsorted(self.episode, [episodes.start, episodes.stop])))

    def _part(self, episodes: NDArray[np.bool_] | slice, at: NDArray[np.bool_] | slice) -> Self:
        observations, observation = _renumbered(self.observations, self.observation[at])
        actions, action = _renumbered(self.actions, self.action[at])
        goals, goal = _renumbered(self.goals, self.goal[episodes])
        episode = np.unique(self.episode[at], return_inverse=True)[1]
        agent, cluster = self.agent[episodes], self.cluster[episodes]
        return type(self)(observations, actions, goals, observation, action, episode, agent, cluster, goal)


def _renumbered(texts: list[str], numbers: Ints) -> tuple[list[str], Ints]:
    used = np.unique(numbers[numbers >= 0])
    return [texts[number] for number in used.tolist()], np.where(
        numbers < 0, -1, np.searchsorted(used, numbers)
    )


def fit_resolver(episodes: Sequence[Episode], cluster: Ints) -> Resolver:
    """Learn about identifiers from whole clusters. Of a large log, that is a random share of each agent's."""
    groups: dict[int, list[Episode]] = {}
    by_agent: dict[str, set[int]] = {}
    for episode, number in zip(episodes, cluster.tolist(), strict=True):
        groups.setdefault(number, []).append(episode)
        by_agent.setdefault(episode.agent, set()).add(number)
    share = _FITTING_CHARACTERS / max(sum(map(_size, episodes)), 1)
    turn = dict(zip(groups, np.random.default_rng(0).permutation(len(groups)).tolist(), strict=True))
    chosen: set[int] = set()
    for own in by_agent.values():
        chosen.update(sorted(own, key=turn.__getitem__)[: max(_LEAST_CLUSTERS, int(share * len(own)))])
    return Resolver.fit([group for number, group in groups.items() if number in chosen])


def _size(episode: Episode) -> int:
    return sum(len(step.observation) + len(step.action or "") for step in episode.steps)


class Measuring:
    """Prepares one episode a step at a time. An action is settled by the step after it, which may fail it."""

    def __init__(self, resolver: Resolver, goal: str | None, collapse_failed: bool) -> None:
        self._memory = resolver.follow(goal)
        self._collapse_failed = collapse_failed
        self._last: Step | None = None
        self._observation = ""
        self.goal = self._memory.goal

    def add(self, step: Step) -> tuple[str | None, str]:
        """The action of the step before, unless that is not scored, and the observation of this one."""
        last, self._last = self._last, step
        action = None
        if last is not None and last.action is not None:
            if self._collapse_failed and failures.failed(Episode([last, step]), 0):
                return FAILED, self._observation
            action = self._memory.act(last.action)
        seen = self._memory.observe(step.observation)
        self._observation = step.observation if seen == step.observation else seen  # no second copy
        return action, self._observation

    def amend(self, step: Step) -> None:
        """Replace the latest step with one of the same observation, once its action is known."""
        self._last = step


def measured(episode: Episode, resolver: Resolver, collapse_failed: bool) -> Texts:
    measuring = Measuring(resolver, episode.goal, collapse_failed)
    pairs = [measuring.add(step) for step in episode.steps]
    actions = [action for action, _ in pairs[1:]] + [None] * bool(pairs)
    return [observation for _, observation in pairs], actions, measuring.goal


def _all_measured(how: tuple[Resolver, bool], episodes: Sequence[Episode]) -> list[Texts]:
    return [measured(episode, *how) for episode in episodes]


def prepare(
    episodes: Sequence[Episode], agent: Ints, cluster: Ints, resolver: Resolver, collapse_failed: bool
) -> Sample:
    def texts(advance: progress.Advance) -> Iterator[Texts]:
        batches = (episodes[span] for span in workers.batches(map(_size, episodes), _BATCH_CHARACTERS))
        for some in workers.spread(_all_measured, (resolver, collapse_failed), batches):
            yield from some
            advance(len(some))

    with progress.task("Preparing text", len(episodes)) as advance:
        return laid_out(texts(advance), agent, cluster)


def laid_out(episodes: Iterable[Texts], agent: Ints, cluster: Ints) -> Sample:
    observations: dict[str, int] = {}
    actions: dict[str, int] = {}
    goals: dict[str, int] = {}
    observation, action, goal, lengths = [], [], [], []
    for seen, done, aim in episodes:
        observation += [observations.setdefault(text, len(observations)) for text in seen]
        action += [-1 if text is None else actions.setdefault(text, len(actions)) for text in done]
        goal.append(goals.setdefault(aim, len(goals)))
        lengths.append(len(seen))
    return Sample(
        observations=list(observations),
        actions=list(actions),
        goals=list(goals),
        observation=np.array(observation, np.int64),
        action=np.array(action, np.int64),
        episode=np.repeat(np.arange(len(lengths)), lengths),
        agent=agent,
        cluster=cluster,
        goal=np.array(goal, np.int64),
    )
