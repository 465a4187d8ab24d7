"""Which episodes are runs of one task.

A task is known by its id. But ids are often places in a list, so after a shuffle, or in another suite, one id
stands for another goal. The goal then decides, unless it is only reworded, as by a simulated user.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eelma.digests import hashed
from eelma.episode import Episode
from eelma.stats.arrays import Ints
from eelma.steps.words import plain, split

if TYPE_CHECKING:
    from scipy import sparse

_EDITED = 0.3  # the cosine from which two fixed goals of one id are one goal, edited
_UNRELATED = 0.05  # the cosine below which two goals are no rewording of each other
_IDS_PER_GOAL = 3  # with more, goals that vary between trials are stock phrases that name no task
_TELLING = 0.3  # the share of ids that reworded goals must give away before they can overrule any
_MOST_MATCHED = 2000  # ids that are matched by reworded goals, which takes the square of that


class _Claim(NamedTuple):
    """What an episode says of its task."""

    id: str
    goal: str


def identify(episodes: Sequence[Episode]) -> Ints:
    """For each episode, its task's number in the order of appearance, or -1 if it has no id and no goal."""
    goals = [goal_of(episode) or None for episode in episodes]
    by_id = numbered(key or goal for key, goal in zip(_by_id(episodes), goals, strict=True))
    by_goal = numbered(goals)
    # Where ids hardly recur and goals do, the ids name episodes.
    return by_goal if _recurring(by_id) < 0.5 <= _recurring(by_goal) else by_id


def clusters(episodes: Sequence[Episode], by_task: bool) -> Ints:
    """For each episode, a number that is equal where episodes do not count as independent.

    Only an id makes a cluster. Runs that merely state the same goal were set up apart.
    """
    keys = _by_id(episodes) if by_task else [None] * len(episodes)
    return numbered(place if key is None else key for place, key in enumerate(keys))


def goal_of(episode: Episode) -> str:
    return (episode.goal or "").strip()


def numbered(keys: Iterable[Hashable]) -> Ints:
    """A number for each distinct key, and -1 for None."""
    numbers: dict[Hashable, int] = {None: -1}
    return np.array([numbers.setdefault(key, len(numbers) - 1) for key in keys], np.int64)


def recur(task: Ints) -> bool:
    """Whether any task has two runs."""
    return bool(np.bincount(task[task >= 0]).max(initial=0) > 1)


def _recurring(task: Ints) -> float:
    """The share of episodes whose task has another run. One task for all is as good as none."""
    if task.max(initial=0) == 0:
        return 0
    return float(np.mean((task >= 0) & (np.bincount(task + 1)[task + 1] > 1)))


def _by_id(episodes: Sequence[Episode]) -> list[Hashable]:
    """Each episode's id, or what takes its place where the goals contradict it."""
    keys: list[Hashable] = [episode.task for episode in episodes]
    places = [place for place, episode in enumerate(episodes) if episode.task and goal_of(episode)]
    stated = [episodes[place] for place in places]
    claims = [_Claim(episode.task or "", goal_of(episode)) for episode in stated]
    if len(set(claims)) > len({claim.id for claim in claims}):
        goals = _Goals(stated, claims)
        for place, key in zip(places, goals.fixed() if goals.are_fixed() else goals.reworded(), strict=True):
            keys[place] = key
    return keys


class _Goals:
    """The goals of episodes among which some id has several."""

    def __init__(self, episodes: Sequence[Episode], claims: Sequence[_Claim]) -> None:
        self._episodes, self._claims = episodes, claims
        # Each agent has one vote for a claim, however many trials it ran.
        self._votes = list(dict.fromkeys(zip((e.agent for e in episodes), claims, strict=True)))
        self._support = Counter(claim for _, claim in self._votes)
        # Whether some agent met one id under several goals, as in trials with a simulated user.
        self._varies = len({(agent, claim.id) for agent, claim in self._votes}) < len(self._votes)
        self._row = {goal: row for row, goal in enumerate(dict.fromkeys(claim.goal for claim in claims))}
        self._vectors = _tf_idf(list(self._row))

    def are_fixed(self) -> bool:
        """Whether each task is always put in the same words. Agents with equal claims count once."""
        of_agent: dict[str, set[_Claim]] = defaultdict(set)
        for agent, claim in self._votes:
            of_agent[agent].add(claim)
        of_goal = Counter(claim.goal for claims in set(map(frozenset, of_agent.values())) for claim in claims)
        if self._varies and _IDS_PER_GOAL * len(of_goal) < len({claim.id for claim in self._support}):
            return False
        if 2 * sum(count for count in of_goal.values() if count > 1) > of_goal.total():
            return True
        likeness = float(np.median(list(self._likeness(self._support).values())))
        recurs = np.median(list(self._support.values())) > 1
        return likeness < _UNRELATED and bool(recurs or not self._varies)

    def fixed(self) -> list[Hashable]:
        """A claim that most others contradict joins the task that has its goal.

        Where several tasks have that goal, its first observation decides. Those that it cannot tell apart
        become one task for every agent, so that none is held to a task that it did not run.
        """
        settled = self._settled()
        likeness, least = self._likeness(settled), _UNRELATED if self._varies else _EDITED
        task = {claim: claim.id if likeness.get(claim, 1) >= least else claim for claim in settled}
        disputed = {claim.goal for claim in self._claims if claim not in task}
        starts = [  # only these are read back from a large log
            hashed(episode.steps[0].observation if claim.goal in disputed and episode.steps else "")
            for episode, claim in zip(self._episodes, self._claims, strict=True)
        ]
        homes: dict[Hashable, set[Hashable]] = defaultdict(set)
        for claim, start in zip(self._claims, starts, strict=True):
            if claim in task:
                homes[claim.goal].add(task[claim])
                homes[claim.goal, start].add(task[claim])
        keys: list[Hashable] = []
        joined: dict[Hashable, Hashable] = {}
        for claim, start in zip(self._claims, starts, strict=True):
            if claim in task:
                keys.append(task[claim])
                continue
            found = homes[claim.goal, start] or homes[claim.goal] or {(claim.goal,)}
            joined |= dict.fromkeys(found, frozenset(found))
            keys.append(min(found, key=repr))
        return [joined.get(key, key) for key in keys]

    def _settled(self) -> list[_Claim]:
        """The claims that have most votes for their id or for their goal, the best supported first."""
        of_id = Counter(claim.id for _, claim in self._votes)
        of_goal = Counter(claim.goal for _, claim in self._votes)
        return [
            claim
            for claim, votes in self._support.most_common()
            if 2 * votes > min(of_id[claim.id], of_goal[claim.goal])
        ]

    def _likeness(self, claims: Iterable[_Claim]) -> dict[_Claim, float]:
        """For each claim but the first of its id, the cosine of its goal with that of the first."""
        first: dict[str, _Claim] = {}
        later = [claim for claim in claims if first.setdefault(claim.id, claim) != claim]
        own = self._vectors[[self._row[claim.goal] for claim in later]]
        theirs = self._vectors[[self._row[first[claim.id].goal] for claim in later]]
        return dict(zip(later, (own * theirs).sum(1).tolist(), strict=True))

    def reworded(self) -> list[Hashable]:
        """The ids hold, but for an agent whose goals fit them far worse than the other agents' goals do."""
        ids = {name: number for number, name in enumerate(dict.fromkeys(c.id for c in self._claims))}
        by_agent: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for agent, claim in self._votes:
            by_agent[agent].append((ids[claim.id], self._row[claim.goal]))
        moved: dict[tuple[str, str], Hashable] = {}
        if len(by_agent) > 2 and len(ids) <= _MOST_MATCHED:
            moved = self._matched(by_agent, list(ids))
        pairs = zip(self._episodes, self._claims, strict=True)
        return [moved.get((episode.agent, claim.id), claim.id) for episode, claim in pairs]

    def _matched(
        self, by_agent: dict[str, list[tuple[int, int]]], ids: list[str]
    ) -> dict[tuple[str, str], Hashable]:
        """For each id of such an agent, the task that it stands for. Votes are rows of an id and a goal."""
        from scipy import sparse
        from scipy.optimize import linear_sum_assignment

        def summed(votes: list[tuple[int, int]]) -> sparse.csr_array:
            where = tuple(np.array(votes).T)
            return sparse.csr_array((np.ones(len(votes)), where), (len(ids), len(self._row))) @ self._vectors

        words = {agent: summed(votes) for agent, votes in by_agent.items()}
        everyone = sum(words.values())

        def cosines(agent: str) -> tuple[Ints, sparse.csr_array]:
            own = np.unique([number for number, _ in by_agent[agent]])
            return own, _unit(words[agent][own]) @ _unit(everyone - words[agent]).T

        fit = {}
        for agent in by_agent:
            own, likeness = cosines(agent)
            shared = (everyone - words[agent])[own].sum(1) > 1e-6
            if shared.sum() * _TELLING >= 3:
                fit[agent] = float(np.mean((likeness.toarray().argmax(1) == own)[shared]))
        usual = float(np.median(list(fit.values()) or [0]))
        moved: dict[tuple[str, str], Hashable] = {}
        for agent in (agent for agent in fit if usual >= _TELLING and fit[agent] < usual / 3):
            own, likeness = cosines(agent)
            rows, columns = linear_sum_assignment(likeness.toarray(), maximize=True)
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
                name = ids[own[row]]
                moved[agent, name] = ids[column] if likeness[row, column] >= _UNRELATED else (agent, name)
        return moved


def _tf_idf(texts: Sequence[str]) -> "sparse.csr_array":
    """[text, word]. A word that all texts hold has no weight."""
    from eelma.encoders.characters import tally  # SciPy is slow to import, and most logs have no use for it

    _, held = tally(dict.fromkeys(split(plain(text))) for text in texts)
    held.data = np.log(len(texts) / np.bincount(held.indices))[held.indices]
    return _unit(held)


def _unit(rows: "sparse.csr_array") -> "sparse.csr_array":
    from scipy import sparse

    return sparse.csr_array(sparse.diags_array(1 / np.sqrt(rows.power(2).sum(1)).clip(1e-6)) @ rows)
