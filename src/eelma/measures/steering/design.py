"""Which runs are evidence for which, so that no agent vouches for itself and all are on an equal footing."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from eelma.measures import tasks
from eelma.measures.steering import copies
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.survey import Notes
from eelma.stats.arrays import Flags, Floats, Ints, numbered, sizes, turns

MORE_RUNS = "Add more agents, trials that differ, or other runs of these tasks with --reference."

Peers = Literal["other agents", "few trials", "many trials", "other tasks"]


class CannotTell(Exception):
    """Its text says why, and what would help."""


@dataclass(frozen=True, eq=False)
class Design:
    """What each run is scored against. The arrays have an entry for each run.

    - *other agents*: each other source has one vote on a task, however many trials and names it has.
    - *many trials* by every agent: each one's own futures can be learned, whatever the others do.
    - *few trials*, where there are too few sources: the other trials too, as many for one as for another.
    - *other tasks*, through their goals, where each was run once.
    """

    peers: Peers
    task: Ints
    source: Ints  # equal for an agent and its copies
    original: Ints  # itself, unless it only repeats that run
    scored: Flags
    foreign: Flags  # its agent shares no tools with the others
    trial: Ints  # its place among the trials that its source has a vote for. Further trials share a place.
    teaches: Flags  # it is the first in that place
    weight: Floats  # its share of that place's vote

    def only(self, runs: Ints) -> "Design":
        return replace(self, **{key: value[runs] for key, value in vars(self).items() if key != "peers"})


def plan(notes: Notes, named: Ints, measured: int, settings: SteeringSettings) -> Design:
    """`named` is each run's task, or -1. The first `measured` are scored, and the rest are the reference."""
    runs, task = notes.runs, notes.task
    is_measured = np.arange(len(runs)) < measured
    of_interest = _of_measured_tasks(named, is_measured)
    source, original = copies.find(notes, settings)
    distinct = original == np.arange(len(runs))
    usable = of_interest & distinct
    cell = numbered(source, task, usable.astype(np.int64))
    ids = tasks.numbered(run.episode.id or "" for run in runs)
    by_id = np.random.default_rng(settings.seed).permutation(len(runs))[ids]
    trials, turn = sizes(cell), turns(cell, by_id)
    usual = np.ones(source.max() + 1)  # each source's trials of a task
    for number in np.unique(source[usable]).tolist():
        usual[number] = np.median(trials[usable & (source == number)])
    # An agent that has too few episodes to be ranked does not decide how the others are scored.
    episodes = np.bincount(source, usable & is_measured)
    ranked = episodes >= min(settings.fewest_episodes, episodes.max())
    least = usual[ranked].min()

    def mostly(which: Flags, among: Flags) -> bool:
        """Whether that holds of half of the measured agents' tasks."""
        counted = among & is_measured & (turn == 0)
        return bool(counted.any() and which[counted].mean() >= 0.5)

    foreign = _foreign(notes, source, settings)
    sources = np.bincount(task, usable & ~foreign & (turn == 0))[task]
    scored = usable & (np.bincount(task, usable)[task] > 1)
    votes = np.ceil(trials * np.minimum(least / usual, 1)[source]).astype(np.int64)
    advice = MORE_RUNS if distinct.all() else f"Runs that only repeat other runs add no evidence. {MORE_RUNS}"
    peers: Peers
    if np.median(trials[usable]) >= settings.many_trials and 2 * least >= settings.many_trials:
        peers = "many trials"
    elif mostly(sources >= (2 if ranked.sum() == 1 else 3), usable & ~foreign):
        peers, scored, votes = "other agents", usable & ~foreign & (sources > 1), np.ones_like(votes)
    elif least >= 2:
        peers = "few trials"
    elif mostly(scored, usable):
        if foreign.any():
            advice = f"{runs[int(foreign.argmax())].agent} shares almost no tools with the others. {advice}"
        raise CannotTell(
            "Most tasks were run by at most two agents that can be compared, and one of them has a single "
            f"trial. Each could be scored only by the other, so both would score the same. {advice}"
        )
    elif (goals := len({run.goal.strip() for run in runs} - {""})) < settings.fewest_goals:
        raise CannotTell(
            f"Most tasks were run once, and learning from goal text takes {settings.fewest_goals} different "
            f"goals, where there are {goals}. {advice}"
        )
    else:
        peers, scored, votes = "other tasks", np.array([bool(run.goal.strip()) for run in runs]), trials
    teaches = distinct & (turn < votes)
    return Design(
        peers=peers,
        task=task,
        source=source,
        original=original,
        scored=scored[original],
        foreign=foreign & (peers == "other agents"),
        trial=(turn % votes)[original],
        teaches=teaches,
        # An agent's own trials count one by one, lest the mean of more of them be easier to agree with.
        weight=distinct / trials if peers == "other agents" else teaches.astype(float),
    )


def _of_measured_tasks(task: Ints, is_measured: Flags) -> Flags:
    own = np.unique(task[is_measured & (task >= 0)])
    if not len(own):
        raise CannotTell(
            "No episode has a task or a goal. Name them with --field task=PATH or --field goal=PATH."
        )
    if len(own) == 1:
        raise CannotTell("All episodes have the same task, so there is nothing to tell. Add other tasks.")
    return np.isin(task, own)


def is_foreign(tools: Counter[str], is_shared: Callable[[str], bool], settings: SteeringSettings) -> bool:
    """Whether an agent acts, but by tools of its own, so that no other run shows where its own should end."""
    own = sum(count for tool, count in tools.items() if not is_shared(tool))
    return own > 0 and own >= settings.own_tools * tools.total()


def _foreign(notes: Notes, source: Ints, settings: SteeringSettings) -> Flags:
    used = [Counter[str]() for _ in range(source.max() + 1)]
    for agent, number in dict(zip((run.agent for run in notes.runs), source.tolist(), strict=True)).items():
        used[number].update(notes.tools[agent])
    users = Counter(tool for tools in used for tool in tools)
    return np.array([is_foreign(tools, lambda tool: users[tool] > 1, settings) for tools in used])[source]
