"""Episodes as arrays of indices into their distinct texts, and what is drawn from them: futures and folds.

The clusters are dealt into ten slices. Each of five folds holds out two for scoring, and its critics train on
the other eight. CCA trains on seven of those, and tests its components on the eighth.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eelma.encoders.tokens import Lines
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.settings import Settings
from eelma.stats.arrays import Flags, Floats, Ints, numbered

Texts = tuple[list[str], list[str | None], str]  # an episode's observations, actions and goal, as measured

_TRIES = 8  # to find an action in another cluster to swap with

_FIXED_LAGS = (1, 2, 4, 8)
_MOST_LAGS = 64  # lags that are told apart
_TAIL = 0.002  # the chance of all lags beyond the last one

FOLDS = 5
SLICES = 2 * FOLDS

_OFFSET = (np.arange(SLICES) - 2 * np.arange(FOLDS)[:, None]) % SLICES
HELD_OUT, VALIDATION, TRAINING = _OFFSET < 2, _OFFSET == 2, _OFFSET > 2  # each [fold, slice]


@dataclass(frozen=True)
class Sample:
    """The steps of all episodes, laid end to end. A *position* is any step, and a *row* a scored one."""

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
        """The position of each row."""
        return np.flatnonzero(self.action >= 0)

    @cached_property
    def row_episode(self) -> Ints:
        return self.episode[self.scored]

    @cached_property
    def row_agent(self) -> Ints:
        return self.agent[self.row_episode]

    @cached_property
    def row_cluster(self) -> Ints:
        return self.cluster[self.row_episode]

    @cached_property
    def lines(self) -> dict[str, Lines]:
        return {"observation": Lines(self.observations), "action": Lines(self.actions)}

    def rows(self, agent: int) -> Ints:
        return np.flatnonzero(self.row_agent == agent)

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

    def situations(self, settings: Settings) -> Ints:
        """For each position, a number that is equal where everything conditioned on is equal."""
        columns = [self.agent[self.episode], self.observation]
        if settings.goal:
            columns.append(self.goal[self.episode])
        for back in range(1, settings.history + 1):
            columns += [self.earlier(self.observation, back), self.earlier(self.action, back)]
        return numbered(*columns)

    def select(self, keep: Flags) -> Self:
        """Some of the episodes, with their texts alone. Agents and clusters keep their numbers."""
        return self if keep.all() else self._part(keep, keep[self.episode])

    def span(self, episodes: slice) -> Self:
        return self._part(episodes, slice(*np.searchsorted(self.episode, [episodes.start, episodes.stop])))

    def _part(self, episodes: Flags | slice, at: Flags | slice) -> Self:
        observations, observation = _renumbered(self.observations, self.observation[at])
        actions, action = _renumbered(self.actions, self.action[at])
        goals, goal = _renumbered(self.goals, self.goal[episodes])
        episode = np.unique(self.episode[at], return_inverse=True)[1]
        agent, cluster = self.agent[episodes], self.cluster[episodes]
        return type(self)(observations, actions, goals, observation, action, episode, agent, cluster, goal)


def _renumbered(texts: list[str], numbers: Ints) -> tuple[list[str], Ints]:
    used = np.unique(numbers[numbers >= 0])
    return [texts[n] for n in used.tolist()], np.where(numbers < 0, -1, np.searchsorted(used, numbers))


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


@dataclass(frozen=True)
class Lags:
    """A distribution over the number of steps to the future."""

    steps: Ints  # increasing
    chances: Floats

    @classmethod
    def of(cls, gamma: float, lag: int | None) -> Self:
        return cls.geometric(gamma) if lag is None else cls.fixed(lag)

    @classmethod
    def fixed(cls, steps: int) -> Self:
        return cls(np.array([steps]), np.ones(1))

    @classmethod
    def geometric(cls, gamma: float) -> Self:
        """P(k) = (1 - γ) γ^(k-1). Where that spreads over too many lags, quantiles stand in for them."""
        if gamma == 0:
            return cls.fixed(1)
        longest = int(np.ceil(np.log(_TAIL) / np.log(gamma)))
        if longest <= _MOST_LAGS:
            beyond = np.append(gamma ** np.arange(longest), 0)
            return cls(np.arange(1, longest + 1), -np.diff(beyond))
        quantiles = np.ceil(np.log1p(-(np.arange(_MOST_LAGS) + 0.5) / _MOST_LAGS) / np.log(gamma))
        steps, counts = np.unique(quantiles.astype(np.int64), return_counts=True)
        return cls(steps, counts / _MOST_LAGS)

    def draw(self, sample: Sample, positions: Ints, rng: np.random.Generator) -> Ints:
        """One future for each position. A lag past the end of an episode lands on its last step."""
        lag = rng.choice(self.steps, positions.shape, p=self.chances)
        return np.asarray(np.minimum(positions + lag, sample.last[positions]))

    def futures(self, sample: Sample, positions: Ints) -> tuple[Ints, Ints, Floats]:
        """Every future of every position: the index into `positions`, the future, and its chance."""
        room = sample.last[positions] - positions
        count = np.minimum(np.searchsorted(self.steps, room) + 1, len(self.steps))
        row = np.repeat(np.arange(len(positions)), count)
        nth = np.arange(len(row)) - (np.cumsum(count) - count)[row]
        from_here = np.cumsum(self.chances[::-1])[::-1]
        chance = np.where(nth == count[row] - 1, from_here[nth], self.chances[nth])
        return row, positions[row] + np.minimum(self.steps[nth], room[row]), chance


def fixed_lags(settings: Settings) -> tuple[int, ...]:
    return _FIXED_LAGS if settings.lags else ()


def shuffled_clusters(sample: Sample, rng: np.random.Generator) -> Ints:
    """In random order, agent by agent, so that every nth one makes a fair share of each agent's."""
    clusters, first = np.unique(sample.cluster, return_index=True)
    return clusters[np.lexsort((rng.random(len(clusters)), sample.agent[first]))]


def dealt(sample: Sample, rng: np.random.Generator) -> Ints:
    """The slice of each position."""
    clusters = shuffled_clusters(sample, rng)
    slices = np.zeros(clusters.max() + 1, np.int64)
    slices[clusters] = np.arange(len(clusters)) % SLICES
    return slices[sample.cluster[sample.episode]]


def to_learn_from(steps: Ints, sizes: Ints, agent: Ints, cluster: Ints, rng: np.random.Generator) -> Flags:
    """For each episode, whether the model learns from it. The others are only scored."""
    if steps.sum() <= HYPER.most_steps and sizes.sum() <= HYPER.most_size:
        return np.ones(len(steps), bool)
    chosen = np.zeros(len(steps), bool)
    part = min(HYPER.few_agents / (agent.max() + 1), 1)
    most_steps = max(_share(np.bincount(agent, steps), HYPER.most_steps), part * HYPER.least_steps)
    most_size, at_need = (_share(np.bincount(agent, sizes), n * HYPER.most_size) for n in (1, 2))
    for number in range(agent.max() + 1):
        own = rng.permutation(np.flatnonzero(agent == number))
        keep = np.cumsum(steps[own]) - steps[own] < max(most_steps, HYPER.enough_steps)
        keep[: int(part * HYPER.least_episodes)] = True
        # However uneven the clusters are, there must be enough of them to fill every slice.
        firsts = np.sort(np.unique(cluster[own], return_index=True)[1])[: 2 * SLICES]
        own = np.append(own[firsts], np.delete(own, firsts)[np.delete(keep, firsts)])
        needed = np.cumsum(steps[own]) - steps[own] < HYPER.enough_steps
        needed[: HYPER.enough_tasks] = True
        keep = np.cumsum(sizes[own]) - sizes[own] < np.where(needed, at_need, most_size)
        keep[: max(2, -(-SLICES // (agent.max() + 1)))] = True  # however large they are
        chosen[own[keep]] = True
    return chosen


def _share(totals: Floats | Ints, most: int) -> float:
    """How much each may have of `most`, where what the smaller ones do not need goes to the others."""
    rising = np.sort(totals)
    return float(((most - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)).max())


def swapped(sample: Sample, similar: Ints, rng: np.random.Generator) -> Sample:
    """Each step with the action that its agent took at a similar observation in another cluster.

    Actions still follow from observations as before, but no longer tell anything about the future.
    """
    scored, cluster, agent = sample.scored, sample.row_cluster, sample.row_agent
    donor = np.arange(len(scored))
    for group in (numbered(agent, similar[scored]), agent):
        members, sizes = np.argsort(group, kind="stable"), np.bincount(group)
        for _ in range(_TRIES):
            drawn = members[(np.cumsum(sizes) - sizes)[group] + rng.integers(sizes[group])]
            donor = np.where(cluster[donor] == cluster, drawn, donor)
    action = sample.action.copy()
    action[scored] = action[scored[donor]]
    return replace(sample, action=action)


def halved(sample: Sample, rng: np.random.Generator) -> Sample:
    """A random half of each agent's clusters."""
    return sample.select(np.isin(sample.cluster, shuffled_clusters(sample, rng)[::2]))
