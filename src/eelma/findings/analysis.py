"""All that is concluded from a job and from what its measures found. Each part is worked out when needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eelma.errors import Notice
from eelma.findings import correlations, effects, mismatch, notes, signals, tables
from eelma.findings.failures import Grading, Mode, modes
from eelma.findings.records import AgentResult, Correlation, EpisodeResult, Prediction
from eelma.findings.risk import Risks
from eelma.findings.signals import BITS, Signal
from eelma.findings.similarity import Deeds, Duplicates, Situations
from eelma.findings.stakes import Stakes
from eelma.measures import MEASURES, RANKERS, STEP_SCORERS
from eelma.measures.base import Findings, Ranking
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats
from eelma.stats.rewards import rewards
from eelma.steps import hosts

# The keys that measures have in `--json` and on a result, with their values if the measure was not run.
MEASURE_KEYS: dict[str, Any] = {
    **{key: None for measure in MEASURES.values() for key in measure.keys},
    **{key: () for measure in MEASURES.values() for key in measure.records},
}


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    job: Job
    found: Mapping[str, Findings]  # by measure, for those that were asked for
    notices: Sequence[Notice] = ()  # from reading the logs, the reference and the rewards

    @cached_property
    def agents(self) -> tuple[AgentResult, ...]:
        return tuple(tables.agents(self.job, self.found))

    @cached_property
    def episodes(self) -> tuple[EpisodeResult, ...]:
        return tuple(tables.episodes(self.job, self.found))

    @cached_property
    def steps(self) -> tables.Steps:
        return tables.Steps(self.job, self.found)

    @cached_property
    def runs(self) -> list[notes.RunNote]:
        return notes.RUNS.of(self.job)

    @cached_property
    def rows(self) -> list[notes.StepNote]:
        return [step for run in self.runs for step in run.scored]

    @property
    def settings(self) -> Settings:
        return next(filter(None, (found.settings for found in self.found.values())), self.job.settings)

    @cached_property
    def keys(self) -> dict[str, Any]:
        return MEASURE_KEYS | {key: own for found in self.found.values() for key, own in found.keys.items()}

    @cached_property
    def rankings(self) -> dict[str, Ranking[Any]]:
        """Those that rank any agent. The first of them leads."""
        every = {name: found.ranking for name, found in self.found.items()}
        return {name: ranking for name, ranking in every.items() if ranking and ranking.ranked}

    @cached_property
    def in_bits(self) -> dict[str, Ranking[Any]]:
        """The rankings that read no rewards."""
        return {name: ranking for name, ranking in self.rankings.items() if not RANKERS[name].reads_rewards}

    @cached_property
    def compared(self) -> Floats | None:
        """The bits of each episode and reference run, by the first measure that compares them."""
        return next((each.compared for each in self.found.values() if each.compared is not None), None)

    @cached_property
    def risks(self) -> Risks | None:
        return next((Risks(self.job, own, self.compared) for own in self.found.values() if own.reasons), None)

    @cached_property
    def predictions(self) -> tuple[Prediction, ...]:
        return tuple(self.risks.predictions(self.found)) if self.risks else ()

    @cached_property
    def in_order(self) -> list[AgentResult]:
        """All agents, highest first by the leading measure, and those that it leaves out by the next."""
        ranked = dict.fromkeys(agent.name for ranking in self.rankings.values() for agent in ranking.ranked)
        places = {name: place for place, name in enumerate(ranked)}
        return sorted(self.agents, key=lambda agent: places.get(agent.name, len(places)))

    @cached_property
    def correlations(self) -> tuple[Correlation, ...]:
        return tuple(correlations.correlate(self.job, self.found))

    @cached_property
    def contradictions(self) -> dict[str, Notice]:
        """By measure, for each ranking that the log's own rewards clearly contradict."""
        return dict(correlations.contradictions(self.job, self.rankings, self.correlations))

    @cached_property
    def signals(self) -> list[Signal]:
        """The reasons to read a step."""
        return [*signals.reasoned(self.job, self.found), *self.pivotal]

    @cached_property
    def pivotal(self) -> list[Signal]:
        return list(signals.pivotal(self.found))

    @cached_property
    def failures(self) -> list[Mode]:
        return modes(self.job)

    @cached_property
    def grading(self) -> Grading:
        return Grading(rewards(self.job.episodes), self.job.cluster)

    @cached_property
    def deeds(self) -> list[effects.Deed]:
        return effects.deeds(self.job)

    @cached_property
    def stakes(self) -> Stakes:
        return Stakes(self.job)

    @cached_property
    def gains(self) -> list[tuple[Signal, int, str]]:
        """The rows at which a run gained an identity, each with the signal that says so and the identity."""
        return [
            (signal, row, gained)
            for signal in self.signals
            if signal.kind in STEP_SCORERS and signal.reading and not signal.before_action
            for row in sorted(signal.rows.tolist())
            if (gained := signal.reading(row).gained)
        ]

    @cached_property
    def situations(self) -> Situations:
        return Situations(self.job, self.rows)

    def duplicates(self, signal: Signal) -> Duplicates:
        return self.situations if signal.pivotal else self._alike[signal.kind]

    @cached_property
    def _alike(self) -> dict[str, Deeds]:
        return {
            each.kind: Deeds(
                self.job, self.rows, each.values if each.unit == BITS else None, each.before_action
            )
            for each in self.signals
        }

    @cached_property
    def warnings(self) -> tuple[Notice, ...]:
        job = self.job
        compared = {agent.name for ranking in self.rankings.values() for agent in ranking.ranked}
        return (
            *self.contradictions.values(),
            *self.notices,
            *(notice for found in self.found.values() for notice in (*found.warnings, *found.cautions)),
            *mismatch.warnings(job, compared),
            *(hosts.unchecked(notes.HOSTS.of(job)) if job.sandbox else ()),
        )
