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

_SHARED = 10_000  # masked texts that are remembered
_PEERS = 12  # reference runs of one task that a page carries
_ROWS = 10_000  # episodes of a streamed job that it carries, beside the listed ones


class Catalogue:
    """The page's episodes, in the job's order. Reference runs follow: `listed` ones, and a few of each task.

    `runs` gives their numbers in the job. All other numbers here are places in `episodes`.
    """

    def __init__(self, job: Job, agents: Sequence[str], listed: Iterable[Episode]) -> None:
        in_job = {id(episode): number for number, episode in enumerate(job.runs)}
        wanted = [in_job[id(episode)] for episode in listed]
        kept = sorted({*_carried(job), *(run for run in wanted if run < len(job.episodes))})
        self.runs = list(dict.fromkeys([*kept, *wanted, *_peers(job, kept)]))
        self.episodes = [job.runs[run] for run in self.runs]
        self.measured, self.left_out = len(kept), len(job.episodes) - len(kept)
        self.quoters = [Quoter(episode) for episode in self.episodes]
        self._shared: dict[tuple[str, int], str] = {}
        self._numbers = {id(episode): number for number, episode in enumerate(self.episodes)}
        every = dict.fromkeys([*agents, *(episode.agent for episode in self.episodes)])
        self.agents = dict(zip(every, names.distinct(every), strict=True))
        own, self._runs = defaultdict[str, list[int]](list), defaultdict[int, list[int]](list)
        self.task: list[int] = job.task_with_reference[self.runs].tolist()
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
            if len(self._shared) >= _SHARED:
                self._shared.clear()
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


def _carried(job: Job) -> list[int]:
    """The episodes that get a row. Where there are too many, they are those of tasks drawn at random."""
    rng = np.random.default_rng(0)
    own, of_task = rng.random(len(job.task)), rng.random(job.task.max(initial=0) + 1)
    order = np.lexsort((own, np.where(job.task < 0, own, of_task[job.task])))
    return list(order[: _ROWS if job.streamed else None].tolist())


def _peers(job: Job, episodes: list[int]) -> Iterator[int]:
    room = dict.fromkeys(set(job.task[episodes].tolist()) - {-1}, _PEERS)
    for run in range(len(job.episodes), len(job.runs)):
        if room.get(task := int(job.task_with_reference[run]), 0):
            room[task] -= 1
            yield run


def _address(view: str, **keys: str | int) -> Markup:
    return escape(f"#{view}?{urlencode(keys)}")
