"""The runs to read by their risk, and how well each measure told the graded runs that failed."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from eelma.endings import why_lost
from eelma.findings import tables
from eelma.findings.records import Prediction
from eelma.findings.runs import Listed, known_to_have_failed, side_by_side
from eelma.measures.base import Findings
from eelma.measures.job import Job
from eelma.stats import rewards
from eelma.stats.arrays import Flags, Floats, mean_ranks

RISK, UNAIDED = "risk", "risk_without_grades"  # as `Prediction` names them

_SUSPECT = 0.8  # the share of the runs that a rewarded one must look worse than
_FEWEST = 5  # graded runs that failed, and that did not, for an AUC


class Risks:
    """`found` is by the measure that gives reasons. `bits` are shown beside the runs."""

    def __init__(self, job: Job, found: Findings, bits: Floats | None) -> None:
        assert found.episodes is not None and found.unaided is not None and found.reasons
        self._job, self._bits, self._reasons = job, bits, found.reasons
        self.risk, self.unaided, self.is_chance = found.episodes, found.unaided, found.is_chance
        reward = rewards.rewards([*job.episodes, *job.reference])
        self._no_examples = known_to_have_failed(job)
        self.failed = rewards.failed(reward)
        self.succeeded = ~self.failed & ~np.isnan(reward)

    def riskiest(self, top: int, agent: str | None) -> Iterator[Listed]:
        """Up to `top` runs of each agent, of those that are not known to have succeeded."""
        return self._listed(self.risk, ~self.succeeded[: len(self.risk)], self.is_chance, top, agent)

    def suspect(self, top: int, agent: str | None) -> Iterator[Listed]:
        """Runs that earned the full reward and look as if they had failed, going by no grades."""
        own = self.unaided[: len(self.risk)]
        among = self.succeeded[: len(own)] & (own > np.quantile(own, _SUSPECT))
        return self._listed(own, among, False, top, agent)

    def _listed(
        self, risk: Floats, among: Flags, chance: bool, top: int, only: str | None
    ) -> Iterator[Listed]:
        """A run in which nothing stands out is not worth reading. A lost one says nothing of its agent."""
        listed: Counter[str] = Counter()
        for place, number in enumerate(np.argsort(-risk, kind="stable").tolist(), 1):
            episode = self._job.episodes[number]
            if not among[number] or only not in (None, episode.agent) or listed[episode.agent] >= top:
                continue
            if not why_lost(episode) and (reasons := self._reasons(number)):
                listed[episode.agent] += 1
                sides = side_by_side(self._job, (number, *self._example(number)), self._bits)
                yield Listed(sides, float(risk[number]) if chance else None, place, reasons)

    def _example(self, number: int) -> list[int]:
        """The soundest other run of its task, if that looks sounder and is not known to have failed."""
        task = self._job.task_with_reference
        sounder = (self.unaided < self.unaided[number]) | self.succeeded & ~self.succeeded[number]
        others = np.flatnonzero((task == task[number]) & (task >= 0) & sounder).tolist()
        others = [other for other in others if other not in self._no_examples]
        return sorted(others, key=lambda other: (not self.succeeded[other], self.unaided[other]))[:1]

    def predictions(self, found: Mapping[str, Findings]) -> Iterator[Prediction]:
        """Risk is held out, and no other measure reads a grade."""
        job, scores = self._job, {RISK: -self.risk, UNAIDED: -self.unaided[: len(self.risk)]}
        scores |= tables.episode_values(job, {name: own for name, own in found.items() if not own.reasons})
        scores |= {"few_steps": -np.diff(job.starts).astype(float), "few_failed_calls": -tables.failures(job)}
        graded = (self.succeeded | self.failed)[: len(self.risk)]
        by_agent = [np.flatnonzero(graded & (job.agent == agent)) for agent in range(len(job.agents))]
        for name, values in scores.items():
            won, pairs, good, bad = 0.0, 0, 0, 0
            for own in by_agent:
                runs = own[~np.isnan(values[own])]
                wins, losses = int(self.succeeded[runs].sum()), int(self.failed[runs].sum())
                if wins and losses:
                    won += mean_ranks(values[runs])[self.succeeded[runs]].sum() - wins**2 / 2
                    pairs, good, bad = pairs + wins * losses, good + wins, bad + losses
            if min(good, bad) >= _FEWEST:
                yield Prediction(measure=name, auc=float(won / pairs), succeeded=good, failed=bad)
