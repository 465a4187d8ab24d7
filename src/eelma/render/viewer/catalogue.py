"""The episodes of a page: their numbers, their masked names and texts, and the addresses of their views."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import urlencode

import numpy as np
from markupsafe import Markup, escape

from eelma.episode import Episode
from eelma.measures.job import Job, natural, task_of
from eelma.render import names
from eelma.render.quoting import Quoter

_PEERS = 12  # reference runs of one task that a page carries


class Catalogue:
    """The job's episodes keep their numbers. Reference runs follow: `others`, and a few of each task."""

    def __init__(self, job: Job, agents: Sequence[str], others: Iterable[Episode]) -> None:
        by_identity = {id(episode): episode for episode in (*job.episodes, *others, *_peers(job))}
        self.episodes = list(by_identity.values())
        self.references = len(self.episodes) - len(job.episodes)
        self.quoters = [Quoter(episode) for episode in self.episodes]
        parsed = {id(each.episode): each for each in (*job.parsed.episodes, *job.parsed.reference)}
        self.parsed = [parsed[identity] for identity in by_identity]
        self._shared: dict[tuple[str, int], str] = {}
        self._numbers = {identity: number for number, identity in enumerate(by_identity)}
        every = dict.fromkeys([*agents, *(episode.agent for episode in self.episodes)])
        self.agents = dict(zip(every, names.distinct(every), strict=True))
        own, self._runs = defaultdict[str, list[int]](list), defaultdict[int, list[int]](list)
        known = dict(
            zip(map(id, (*job.episodes, *job.reference)), job.task_with_reference.tolist(), strict=True)
        )
        self.task = [known.get(identity, -1) for identity in by_identity]
        for number, episode in enumerate(self.episodes):
            own[episode.agent].append(number)
            self._runs[self.task[number]].append(number)
        labels = {task: task_of(self.episodes[runs[0]]) for task, runs in self._runs.items() if task >= 0}
        self.tasks = {task: self._runs[task] for task in sorted(labels, key=lambda n: natural(labels[n]))}
        self.ids: dict[int, str] = {}
        for numbers in own.values():
            self.ids |= zip(numbers, names.distinct(self.episodes[n].id or "" for n in numbers), strict=True)

    def number(self, episode: Episode) -> int:
        return self._numbers[id(episode)]

    def quoted(self, number: int, text: str | None, length: int) -> str:
        """A text of an episode, masked and cut. Most texts recur, and most episodes hold no secret."""
        quoter, key = self.quoters[number], (text or "", length)
        if not quoter.is_plain:
            return quoter.text(*key)
        if key not in self._shared:
            self._shared[key] = quoter.text(*key)
        return self._shared[key]

    def by_task(self) -> Iterator[int]:
        """All episodes, a task at a time, in an order that favours no task and no agent."""
        groups = [*self.tasks.values(), *([number] for number in self._runs[-1])]
        for group in np.random.default_rng(0).permutation(len(groups)):
            yield from groups[group]

    def run(self, episode: Episode, step: int) -> Markup:
        """The address of a step. It holds names, so it also works in a later report of the same logs."""
        return _address("run", **self._keys(episode), step=step)

    def of_agent(self, name: str) -> Markup:
        return _address("episodes", agent=self.agents[name])

    def compare(self, one: Episode, other: Episode) -> Markup:
        theirs = {f"other-{key}": name for key, name in self._keys(other).items()}
        return _address("compare", **self._keys(one), **theirs)

    def _keys(self, episode: Episode) -> dict[str, str]:
        return {"agent": self.agents[episode.agent], "episode": self.ids[self.number(episode)]}


def _peers(job: Job) -> Iterator[Episode]:
    room = dict.fromkeys(job.task[job.task >= 0].tolist(), _PEERS)
    for episode, task in zip(
        job.reference, job.task_with_reference[len(job.episodes) :].tolist(), strict=True
    ):
        if room.get(task, 0):
            room[task] -= 1
            yield episode


def _address(view: str, **keys: str | int) -> Markup:
    return escape(f"#{view}?{urlencode(keys)}")
