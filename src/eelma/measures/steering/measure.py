"""Steering behind the protocol of all measures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eelma.episode import Episode
from eelma.errors import Notice
from eelma.measures.base import Findings, Job, task_of
from eelma.measures.steering import panels, summary
from eelma.measures.steering.judging import MANY_TRIALS, Verdicts, trials
from eelma.measures.steering.panels import Hearing, numbered
from eelma.measures.steering.runs import Runs, is_dialogue
from eelma.measures.steering.storage import Model, fingerprints, load
from eelma.measures.steering.summary import regroup
from eelma.stats.arrays import Flags, Ints

__all__ = ["fit", "load", "regroup", "score"]

_MORE_RUNS = "Add repeated trials, more agents, or other runs of these tasks with --reference."
_METHODS = {
    "agreement": "Each run is compared with the other runs of its task, which gives a lower bound.",
    "learned": "The judge learned each task from its other runs.",
    "goals": "The judge learned from other tasks where a goal leads, which gives a lower bound.",
}


def fit(job: Job) -> tuple[Model | None, Findings]:
    measured = len(job.episodes)
    episodes = _by_best_key([*job.episodes, *job.reference], measured)
    task = _tasks(episodes)
    named = task >= 0
    judged, shared, reason = _eligible(episodes, named, measured)
    dialogue = is_dialogue(episodes)
    hearings = [] if reason else panels.hear(episodes, judged, shared, job.settings, dialogue)
    if not any(hearing.members.min() < measured for hearing in hearings):
        reason = reason or "Each agent ran one task alone. Run every agent on several tasks."
        return None, summary.cannot_tell(job, reason)
    ledger = _ledger(hearings, task)
    ledger.by_episode = hearings[0].kind == "learned" and _many_trials(episodes, judged)
    if lone := int(np.isnan(ledger.bits[:measured]).sum()):
        ledger.notices.append(
            Notice(
                "tasks-without-peers",
                f"No other run can judge {lone:,} of the {measured:,} episodes. They show a steering of 0, "
                f"and are left out of their agents' bits. {_MORE_RUNS}",
            )
        )
    return Model.of(episodes, hearings, ledger, dialogue), summary.findings(job, ledger, 0)


def score(model: Model, job: Job) -> Findings:
    """Episodes of the fit keep the bits that they had when held out. A reference teaches a new judge."""
    if job.reference:
        return fit(job)[1]
    ledger = summary.Ledger(
        _tasks(_by_best_key(list(job.episodes), len(job.episodes))),
        model.method,
        model.by_episode,
        model.comparable,
    )
    ledger.taught_by = float(model.known[:, 0].mean())
    for saved in model.judges:
        task = saved.places(job.episodes)
        if len(members := np.flatnonzero(task >= 0)):
            runs = Runs.of([job.episodes[n] for n in members.tolist()], job.settings.gamma, model.dialogue)
            ledger.enter(members, saved.judge.bits(runs, task[members]), saved.above)
    rows = {key: number for number, keys in enumerate(model.fingerprints.tolist()) for key in keys}
    keys = map(fingerprints, job.episodes)
    row = np.array([rows.get(named, rows.get(unnamed, -1)) for named, unnamed in keys], np.int64)
    *verdicts, above = model.known[row[row >= 0]].T
    ledger.enter(np.flatnonzero(row >= 0), Verdicts(*verdicts), above)
    advice = "Give other runs of those tasks with --reference, or fit anew."
    if (unknown := int(np.isnan(ledger.bits).sum())) == len(job.episodes):
        return summary.cannot_tell(job, f"The estimator knows none of these tasks. {advice}")
    if unknown:
        text = (
            f"The estimator does not know the tasks of {unknown:,} episodes, which get no steering. {advice}"
        )
        ledger.notices.append(Notice("unknown-tasks", text))
    return summary.findings(job, ledger)


def _by_best_key(episodes: list[Episode], measured: int) -> list[Episode]:
    """Where task ids hardly recur and goals do, the ids name episodes, and the goal is the task."""
    by_goal = [replace(episode, task=None) for episode in episodes]
    return by_goal if _recurring(episodes, measured) < 0.5 <= _recurring(by_goal, measured) else episodes


def _recurring(episodes: Sequence[Episode], measured: int) -> float:
    """The share of measured episodes whose task has another run. One task for all is as good as none."""
    task = _tasks(episodes)
    recurs = (task >= 0) & (np.bincount(task + 1)[task + 1] > 1)
    return float(recurs[:measured].mean()) if task.max(initial=0) > 0 else 0


def _tasks(episodes: Sequence[Episode]) -> Ints:
    return numbered([task_of(episode) for episode in episodes])


def _eligible(episodes: Sequence[Episode], named: Flags, measured: int) -> tuple[Flags, bool, str | None]:
    """Which episodes can be judged, whether by other runs of their tasks, and if none can, why not."""
    task = _tasks(episodes)
    own = task[:measured][named[:measured]]
    if not len(own):
        return (
            named,
            False,
            "No episode has a task or a goal. Name them with --field task=PATH or --field goal=PATH.",
        )
    if not np.ptp(own):
        return named, False, "All episodes have the same task, so there is nothing to tell. Add other tasks."
    runs = np.bincount(task + 1)[task + 1]
    judged = named & (runs > 1) & np.isin(task, own)
    if 2 * judged[:measured].sum() >= len(own):
        pairs = judged & (runs == 2) & (trials([episode.agent for episode in episodes], task) == 1)
        symmetric = (
            "Most tasks have one run by each of two agents. Each run can be judged only by the other, so "
            f"both would score the same. {_MORE_RUNS}"
        )
        return judged, True, symmetric if 2 * pairs[:measured].sum() > judged[:measured].sum() else None
    stated = np.array([bool(episode.goal and episode.goal.strip()) for episode in episodes])
    goals = len({episode.goal for episode in episodes} - {None, ""})
    lacking = (
        f"Most tasks were run once, and learning from goal text takes {panels.FEWEST_GOALS} different goals, "
        f"where there are {goals}. {_MORE_RUNS}"
    )
    return stated, False, lacking if goals < panels.FEWEST_GOALS else None


def _many_trials(episodes: Sequence[Episode], judged: Flags) -> bool:
    task = _tasks(episodes)
    return bool(np.median(trials([episode.agent for episode in episodes], task)[judged]) >= MANY_TRIALS)


def _ledger(hearings: Sequence[Hearing], task: Ints) -> summary.Ledger:
    ledger = summary.Ledger(task, _METHODS[hearings[0].kind], comparable=hearings[0].kind == "agreement")
    for hearing in hearings:
        held_out, missed, _ = hearing.fitted
        # The nearer the bits are to a panel's ceiling, the more of what lies beyond it they may hold too.
        filled = np.clip(held_out.bits.mean() / max(held_out.ceiling.mean(), 1e-9), 0, 1)
        ledger.enter(hearing.members, held_out, missed + hearing.unheard * filled**2)
    ledger.notices += (
        Notice(
            "own-way",
            "Its trials of a task agree with each other far more than with the other agents' runs, so its "
            "steering is judged by its own trials. It is reliable, but may be reliably wrong: read its runs.",
            name,
        )
        for name in dict.fromkeys(hearing.agent for hearing in hearings if hearing.agent)
    )
    return ledger
