"""Runs that add no evidence: an agent's repeats of its own runs, and its copies under other names.

Honest agents often solve a task in the very same way, so being alike is not enough. As in the detection of
copied data (Dong, Berti-Equille and Srivastava, 2009), what gives a copy away is that it shares nearly
everything, and among that what nobody would do by chance.
"""

import numpy as np
from scipy import sparse

from eelma.measures import tasks
from eelma.measures.steering.likeness import components
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.survey import Notes
from eelma.stats.arrays import Flags, Ints, numbered, sizes, summing, turns

_OUTVOTED = 0.15  # of the runs that two agents share, beyond which they share their mistakes


def find(notes: Notes, settings: SteeringSettings) -> tuple[Ints, Ints]:
    """For each run, its *source*, which an agent shares with its copies, and the run that it repeats.

    A run that repeats none is given as its own original.
    """
    copies = _Copies(notes, settings)
    source = copies.sources()
    return source, copies.originals(source)


class _Copies:
    def __init__(self, notes: Notes, settings: SteeringSettings) -> None:
        self._task, self._traits, self._settings = notes.task, notes.traits, settings
        self._agent, self._like = tasks.numbered(run.agent for run in notes.runs), notes.traits.classes()
        spread = 1 / sizes(numbered(self._agent, self._task))
        self._shares = sparse.csc_array((spread, (self._agent, self._like)))  # of its runs of a task

    def sources(self) -> Ints:
        """Agents that are alike are one source if what they share has mistakes, or is peculiar."""
        alike = self._alike()
        outvoted = self._outvoted(components(sparse.csr_array(alike))[self._agent])
        for agent in np.flatnonzero(alike.any(1)).tolist():
            own = np.flatnonzero(self._agent == agent)
            common = self._shares[:, self._like[own]].sign()  # [other agent, own run]
            task = numbered(self._task[own])
            peculiar = (common @ summing(task, task.max() + 1, self._traits.peculiar[own]).T > 0).sum(1)
            has_mistakes = common @ outvoted[own] > _OUTVOTED * common.sum(1)
            alike[agent] &= has_mistakes | (peculiar >= self._settings.peculiar_runs)
        return components(sparse.csr_array(alike))[self._agent]

    def _alike(self) -> Flags:
        """[agent, later agent]: whether they spread their runs alike over nearly all their shared tasks."""
        ran = sparse.csr_array((np.ones(len(self._agent)), (self._agent, self._task))).sign()
        shared = (ran @ ran.T).toarray()
        overlap, by_agent = np.zeros_like(shared), self._shares.tocsr()
        for agent in range(len(shared)):
            own = slice(*by_agent.indptr[agent : agent + 2])
            others = self._shares[:, by_agent.indices[own]]
            both = np.minimum(others.data, np.repeat(by_agent.data[own], np.diff(others.indptr)))
            overlap[agent] = np.bincount(others.indices, both, len(shared))
        enough = shared >= min(self._settings.fewest_episodes, shared.max())
        return np.asarray(np.triu(enough & (overlap > self._settings.copied * shared), 1))

    def _outvoted(self, family: Ints) -> Flags:
        """The runs that no unlike agent makes, where two such agents agree on another that is no shorter.

        They are likely mistakes, however plain they look. Agents that only give up alike outvote nobody.
        """
        voters = np.bincount(np.unique(np.stack([self._like, family]), axis=1)[0])[self._like]
        length, agreed = self._traits.length, np.full(self._task.max() + 1, -1)
        np.maximum.at(agreed, self._task[voters > 1], length[voters > 1])
        return np.asarray((voters == 1) & (length <= agreed[self._task]), bool)

    def originals(self, source: Ints) -> Ints:
        """Where nearly every run of a source comes so many times, only one in so many is its own."""
        group = numbered(source, self._like)
        turn, size = turns(group), sizes(group)
        times = np.ones(len(group), np.int64)
        for number in np.unique(source[size > 1]).tolist():
            distinct = np.flatnonzero((source == number) & (turn == 0))
            usual = int(np.quantile(size[distinct], self._settings.unrepeated, method="lower"))
            peculiar = distinct[(size[distinct] > 1) & self._traits.peculiar[distinct]]
            if len(set(self._task[peculiar])) >= self._settings.peculiar_runs:
                times[source == number] = usual
        kept = np.maximum(np.rint(size / times), 1).astype(np.int64)
        stands_for = numbered(group, turn % kept)
        return np.unique(stands_for, return_index=True)[1][stands_for]
