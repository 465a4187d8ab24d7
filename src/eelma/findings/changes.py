"""What changed between two versions of an agent, paired by task."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from eelma.endings import why_lost
from eelma.episode import CHANCE, Episode, hashes_of
from eelma.findings import tables
from eelma.findings.conduct import CONDUCT, Conduct
from eelma.findings.failures import Mode
from eelma.findings.notes import RUNS, RunNote
from eelma.findings.records import Change
from eelma.masking import MASKED
from eelma.measures import success
from eelma.measures.job import Job
from eelma.stats import rewards
from eelma.stats.arrays import Floats, Ints
from eelma.stats.clustered import Means
from eelma.steps import MESSAGE, OTHER

_FEWEST_TASKS = 5  # that both sides ran, for the comparison to keep to those
_USED = 3  # episodes, for a tool or a failure mode to be compared
_COMPARED = 40  # the commonest of those


@dataclass(frozen=True, kw_only=True)
class Success:
    """`baseline`, `candidate` and `change` are mean rewards, and are None unless enough runs are graded.

    If some grades are `drawn`, the figures are estimates from that random sample. Otherwise the means are of
    the graded runs, and the interval from `low` to `high` holds whatever the `ungraded` runs have earned.
    """

    ungraded: int
    drawn: int = 0
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False)
class Changes:
    """The job's first agent is the baseline, and its second the candidate."""

    job: Job

    @cached_property
    def notes(self) -> list[RunNote]:
        return RUNS.of(self.job)

    @cached_property
    def conduct(self) -> list[Conduct]:
        return CONDUCT.of(self.job)

    def of_side(self, side: int) -> dict[int, Conduct]:
        return {n: self.conduct[n] for n in np.flatnonzero(self.job.agent == side).tolist()}

    @cached_property
    def _every_task(self) -> Ints:
        """For each episode, its task's number. Where all have one task, each run stands for itself."""
        task, own = self.job.task, np.arange(len(self.job.episodes))
        return np.where(task >= 0, task, task.max() + 1 + own) if np.ptp(task) else own

    @cached_property
    def _tasks_by_side(self) -> list[Ints]:
        return [np.unique(self._every_task[self.job.agent == side]) for side in (0, 1)]

    @cached_property
    def _task(self) -> Ints:
        """The same, with -1 for an episode that is left out because only one side ran its task."""
        shared = np.intersect1d(self._tasks_by_side[0], self._tasks_by_side[1])
        if len(shared) < _FEWEST_TASKS or self._is_traffic:
            return self._every_task
        return np.where(np.isin(self._every_task, shared), self._every_task, -1)

    @cached_property
    def _is_traffic(self) -> bool:
        """Whether the sides are two samples of requests, and not two runs of a suite of tasks."""
        before, after = self._tasks_by_side
        has_ids = len({episode.task for episode in self.job.episodes}) > 1
        return not has_ids and np.isin(after, before).mean() < 0.5

    def lacking(self) -> tuple[int, int]:
        """How many of the baseline's tasks the candidate did not run, and how many the baseline has."""
        before, after = self._tasks_by_side
        return 0 if self._is_traffic else len(np.setdiff1d(before, after)), len(before)

    def _by_task(self, values: Floats) -> tuple[Floats, Ints, Ints]:
        """Each side's mean in each task, so that a task weighs the same however often it was run."""
        known = (self._task >= 0) & ~np.isnan(values)
        cells, cell = np.unique(2 * self._task[known] + self.job.agent[known], return_inverse=True)
        return np.bincount(cell, values[known]) / np.bincount(cell), cells % 2, cells // 2

    def of(self, name: str, values: ArrayLike, tests: int = 1, unit: float = 1) -> Change | None:
        """The change in a value of each episode, or None if a side has too few that are not NaN.

        The interval holds for so many `tests` at once. It allows for a rare run that differs by a `unit`.
        """
        values = np.asarray(values, float) / unit
        by_task, side, task = self._by_task(values)
        if np.bincount(side, minlength=2).min() < 2:
            return None
        means = Means(by_task, side, task)
        runs = np.bincount(self.job.agent[(self._task >= 0) & ~np.isnan(values)]).min()
        before, after = (unit * means.means).tolist()
        change, margin = after - before, unit * means.margin(1, 0, tests, int(runs))
        return Change(
            name=name,
            baseline=before,
            candidate=after,
            change=change,
            low=change - margin,
            high=change + margin,
        )

    @cached_property
    def rewards(self) -> Floats:
        """Each episode's reward, or NaN."""
        return rewards.rewards(self.job.episodes)

    @cached_property
    def reward(self) -> Change | None:
        """Over the runs that have a reward."""
        lowest, highest = rewards.scale(self.rewards)
        return self.of("reward", self.rewards, unit=highest - lowest)

    @cached_property
    def run(self) -> Ints:
        """For each episode, a number that is equal for runs of one task with the very same steps."""
        numbers: dict[tuple[object, ...], int] = {}
        runs = zip(self.job.task.tolist(), self.job.episodes, strict=True)
        keys = ((task, episode.goal, hashes_of(episode.steps)[0]) for task, episode in runs)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    @cached_property
    def _weight(self) -> Floats:
        """Each episode's weight in a change. Those of the baseline are negative."""
        weight = np.zeros(len(self._task))
        for side, sign in ((0, -1), (1, 1)):
            own = (self.job.agent == side) & (self._task >= 0)
            _, task, trials = np.unique(self._task[own], return_inverse=True, return_counts=True)
            weight[own] = sign / trials[task] / len(trials)
        return weight

    @cached_property
    def _surplus(self) -> Floats:
        """For each episode, the weight of all runs that are identical to it. It is 0 if they cancel."""
        return np.bincount(self.run, self._weight).astype(float).round(12)[self.run]

    @cached_property
    def grades(self) -> Floats:
        """The rewards. A run that has none takes that of the runs which are identical to it."""
        graded = ~np.isnan(self.rewards)
        totals, counts = np.bincount(self.run, np.nan_to_num(self.rewards)), np.bincount(self.run, graded)
        return np.where(graded, self.rewards, (totals / np.where(counts, counts, np.nan))[self.run])

    @property
    def ungraded(self) -> int:
        """The runs whose grades would have a bearing on success, and are not known."""
        return int((np.isnan(self.grades) & (self._surplus != 0)).sum())

    @property
    def unchanged(self) -> bool:
        """Whether both sides ran their shared tasks in the very same ways, for the same rewards."""
        return not self._surplus.any() and abs(float(np.nansum(self._weight * self.grades))) < 1e-9

    @cached_property
    def success(self) -> Success:
        """From a random sample of grades, unless the grades tell more whatever the other runs earned."""
        found = Success(ungraded=self.ungraded)
        if reward := self.reward:
            found = replace(found, baseline=reward.baseline, candidate=reward.candidate, change=reward.change)
        if self.unchanged:
            return replace(found, change=0.0, low=0.0, high=0.0)
        worst, best = self._extreme(-1), self._extreme(1)
        if not (worst and best):
            return found
        drawn = sum(CHANCE in episode.metadata for episode in self.job.episodes)
        sampled = self._sampled() if drawn and self.ungraded else None
        if sampled and sampled.high - sampled.low < best.high - worst.low:
            figures = {
                name: getattr(sampled, name) for name in ("baseline", "candidate", "change", "low", "high")
            }
            return replace(found, drawn=drawn, **figures)
        return replace(found, low=worst.low, high=best.high)

    def _sampled(self) -> Change | None:
        """A rate weighs runs alike and leaves out lost ones. Here tasks weigh alike, and lost runs count.

        So the interval is widened by as much as the two ways to weigh could differ.
        """
        job = self.job
        if job.reference or (self._task < 0).any():
            kept = [episode for episode, task in zip(job.episodes, self._task, strict=True) if task >= 0]
            job = replace(job, episodes=kept, reference=(), refusals=job.parsed.refusals)
        found = success.MEASURE.code.fit(job)[1]
        before, after = (agent.value for agent in found.ranking.agents) if found.ranking else (None, None)
        if before is None or after is None or found.between is None:
            return None
        is_lost = np.array([why_lost(episode) is not None for episode in self.job.episodes])
        counts = (self._task >= 0) & ~(is_lost & np.isnan(self.rewards))
        in_rate = counts / np.bincount(self.job.agent, counts)[self.job.agent]
        slack = float(abs(abs(self._weight) - in_rate).sum() / 2 * np.ptp(rewards.scale(self.rewards)))
        gap = found.between(self.job.agents[1], self.job.agents[0], 1)
        low, high = gap.low - slack, gap.high + slack
        return Change(name="success", baseline=before, candidate=after, change=gap.bits, low=low, high=high)

    def _extreme(self, direction: int) -> Change | None:
        """The change if each unknown grade were the worst (-1) or the best (1) for the candidate."""
        lowest, highest = rewards.scale(self.rewards)
        extreme = np.where(direction * self._surplus > 0, highest, lowest)
        grades = np.where(np.isnan(self.grades), extreme, self.grades)
        return self.of("success", grades, unit=highest - lowest)

    @cached_property
    def steps(self) -> Floats:
        return np.diff(self.job.starts).astype(float)

    @cached_property
    def failed_calls(self) -> Change | None:
        return self.of("failed_calls", tables.failures(self.job))

    @cached_property
    def failed_share(self) -> Change | None:
        """The share of a run's steps that failed. It also rises where runs stop at their first error."""
        return self.of("failed_share", tables.failures(self.job) / np.maximum(self.steps, 1))

    def behaviour(self) -> list[Change]:
        """For each episode: its reward, its steps, its failed calls, and whether it was stuck in a loop."""
        stuck = [bool(run.loops) for run in self.notes]
        steps = self.of("steps", self.steps)
        return list(filter(None, (self.reward, steps, self.failed_calls, self.of("loops", stuck))))

    @cached_property
    def tools(self) -> list[tuple[Change, Episode]]:
        uses: dict[str, set[int]] = defaultdict(set)
        for number, run in enumerate(self.notes):
            for tool in {tool for step in run.scored for tool in step.tools}:
                if tool not in (MESSAGE, OTHER, MASKED):
                    uses[tool].add(number)
        return self._shares(uses)

    def failures(self, modes: list[Mode]) -> list[tuple[Change, Episode]]:
        return self._shares({mode.message: set(mode.runs) for mode in modes})

    def _shares(self, runs: Mapping[str, set[int]]) -> list[tuple[Change, Episode]]:
        """What is in clearly more or fewer episodes, or on one side alone. Each comes with an example."""
        common = sorted(
            (name for name in runs if len(runs[name]) >= _USED), key=lambda name: (-len(runs[name]), name)
        )
        one_sided = [name for name in common if not np.ptp(self.job.agent[list(runs[name])])]
        compared, found = dict.fromkeys([*common[:_COMPARED], *one_sided[:_COMPARED]]), []
        for name in compared:
            change = self.of(name, np.isin(range(len(self._task)), list(runs[name])), len(compared))
            if change and (change.clear or (name in one_sided and change.change)):
                change = replace(change, low=max(change.low, -1), high=min(change.high, 1))
                found.append((change, self.job.episodes[min(runs[name])]))
        return sorted(found, key=lambda each: -abs(each[0].change))

    @cached_property
    def shared(self) -> list[tuple[list[int], list[int]]]:
        """For each task that both sides ran, the numbers of the baseline's runs and of the candidate's."""
        runs: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for number in np.flatnonzero(self.job.task >= 0).tolist():
            runs[self.job.task[number]][self.job.agent[number]].append(number)
        return [sides for sides in runs.values() if all(sides)]

    def moved(self, bits: Floats, direction: int) -> list[tuple[int, int]]:
        """The candidate's and the baseline's most typical run of each task, by how far its bits moved.

        `direction` is -1 to list drops, 1 for rises and 0 for both.
        """
        found = []
        for sides in self.shared:
            before, after = ([n for n in runs if not np.isnan(bits[n])] for runs in sides)
            move = bits[after].mean() - bits[before].mean() if before and after else 0
            if (size := direction * move if direction else abs(move)) > 1e-9:
                found.append((-size, typical(after, bits), typical(before, bits)))
        return [(after, before) for _, after, before in sorted(found)]


def typical(runs: list[int], values: Floats) -> int:
    """The one that lies nearest to their mean."""
    return runs[int(np.argmin(abs(values[runs] - values[runs].mean())))]
