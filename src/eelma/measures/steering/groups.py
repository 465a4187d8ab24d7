"""Dealing the runs into groups that can be held, and fitting one classifier for each."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from eelma import progress, spool, workers
from eelma.measures.job import Job
from eelma.measures.steering import agreement, learned
from eelma.measures.steering.classifier import Classifier, Fitted, Scores, TaskGroup
from eelma.measures.steering.design import Design
from eelma.measures.steering.likeness import components
from eelma.measures.steering.runs import Run, Runs
from eelma.measures.steering.settings import SteeringSettings
from eelma.stats.arrays import Floats, Ints, numbered, sizes

Kind = Literal["agreement", "learned", "goals"]


class Fit(NamedTuple):
    """One classifier's work."""

    members: Ints
    task: Ints  # for each member, its place among the candidates
    kind: Kind
    held_out: Scores
    missed: Floats
    beyond: float  # bits of task that no group of this size could show
    narrowed: float  # those of them that are lost only so that it can be held
    classifier: Classifier | None  # if it is one of those that are saved


class _Group(NamedTuple):
    members: Ints  # that its classifier learns from,
    rest: Ints  # and those that it only scores
    among: int  # the number of groups into which its kind of tasks was dealt,
    needed: int  # and would have been if any size could be held
    panel: int  # its number among the groups that have the same tasks, and other sources


def fit_all(job: Job, runs: Sequence[Run], design: Design, settings: SteeringSettings) -> list[Fit]:
    """The largest group decides the kind of classifier, so that all are comparable."""
    size = job.sizes * np.array([run.share_read(settings) for run in runs], float)
    groups = sorted(_groups(size, design, settings), key=lambda group: -len(group.members))
    if not groups:
        return []
    kind: Kind | None = None
    if design.peers == "other tasks":  # a classifier of goal text can score tasks that it did not learn from
        rest = np.setdiff1d(np.flatnonzero(design.scored), groups[0].members)
        kind, groups = "goals", [groups[0]._replace(rest=rest)]
    elif design.peers == "many trials":
        kind, groups = "learned", [_thinned(group, runs, design, settings) for group in groups]
    pieces = (([runs[n] for n in own.members.tolist()], design.only(own.members)) for own in groups)
    fits, room = list[Fit](), settings.saved_groups * spool.MOST_HELD
    with progress.task("Telling tasks apart", len(groups)) as advance:
        (largest,) = workers.spread(_fit_piece, (kind, settings), [next(pieces)], processes=job.streamed)
        others = workers.spread(_fit_piece, (largest[0], settings), pieces, processes=job.streamed)
        for (kind, fitted), group in zip(chain([largest], others), groups, strict=True):
            beyond = math.log2(group.among * settings.learned_folds if kind == "goals" else group.among)
            members = np.r_[group.members, group.rest]
            task = numbered(design.task[members])
            if len(group.rest):
                fitted = _extended(fitted, [runs[n] for n in members.tolist()], task, settings, job.streamed)
            is_saved = not fits or (room > 0 and group.panel == 0)
            room -= is_saved * int(size[group.members].sum())
            saved = fitted.classifier if is_saved else None
            narrowed = math.log2(group.among / group.needed)
            fits.append(Fit(members, task, kind, fitted.held_out, fitted.missed, beyond, narrowed, saved))
            advance(1)
    return fits


def _groups(size: Floats, design: Design, settings: SteeringSettings) -> Iterator[_Group]:
    members = np.flatnonzero(design.scored)
    task = numbered(design.task[members])
    if design.peers == "other tasks":
        kind, most = np.zeros_like(task), settings.goals_at_once
    else:
        kind, most = _kept_apart(task, design.source[members], design, settings)[task], settings.tasks_at_once
    if design.peers == "many trials":  # the further ones need not be learned from
        size = size * (design.trial < settings.many_trials)
    for number in np.unique(kind).tolist():
        own = members[kind == number]
        yield from _dealt(own, -(-int(size[own].sum()) // spool.MOST_HELD), most, design, settings)


def _dealt(
    members: Ints, fewest: int, most: int, design: Design, settings: SteeringSettings
) -> Iterator[_Group]:
    """Into `fewest` groups or more, as far as each can be spared the rest, with at `most` so many tasks each.

    Where few tasks are still too large, their sources are dealt into panels too, and anew for each few.
    """
    task, source = numbered(design.task[members]), numbered(design.source[members])
    tasks, rng = int(task.max()) + 1, np.random.default_rng(settings.seed)
    count = max(-(-tasks // most), min(fewest, tasks // settings.fewest_at_once))
    share = 1 / sizes(numbered(task, source))  # of its source's runs of its task
    peers = round(np.median(np.bincount(task, share)))
    panels = max(min(-(-fewest // count), peers // settings.fewest_at_once), 1)
    group = (rng.permutation(tasks) % count)[task]
    for place in range(count if tasks > 1 else 0):
        own = np.flatnonzero(group == place)
        panel = (rng.permutation(source.max() + 1) % panels)[source[own]]
        for number in range(panels):
            some = own[panel == number]
            if panels > 1:  # a panel may be left with one source for a task, which then has no peer
                some = some[np.bincount(task[some], share[some])[task[some]] > 1.5]
            if panels == 1 or len(np.unique(task[some])) > 1:
                yield _Group(members[some], members[:0], count, -(-tasks // most), number)


def _kept_apart(task: Ints, source: Ints, design: Design, settings: SteeringSettings) -> Ints:
    """A number for each task, which differs where an agent's style alone would tell two tasks apart."""
    ran = sparse.csr_array((np.ones(len(task)), (task, source))).sign()
    if design.peers == "few trials":  # where an agent's own runs count, so does its own style
        kind = np.unique(ran.toarray(), axis=0, return_inverse=True)[1].ravel()
        return np.where(sizes(kind) >= settings.fewest_tasks, kind, np.bincount(kind).argmax())
    links = sparse.block_array([[None, ran], [ran.T, None]])
    return components(links.tocsr())[: ran.shape[0]]


def _thinned(group: _Group, runs: Sequence[Run], design: Design, settings: SteeringSettings) -> _Group:
    """A large group's classifier learns from a share of each agent's trials of each task."""
    members, teaches = group.members, design.teaches[group.members]
    teachers = [runs[n] for n in members[teaches].tolist()]
    share = min(
        settings.learned_steps / sum(len(run.outcomes) + 1 for run in teachers),
        spool.MOST_HELD / max(sum(run.episode.size() for run in teachers), 1),
    )
    cell = numbered(design.source[members], design.task[members])
    most = np.maximum(share * np.bincount(cell, teaches), settings.many_trials)
    learned_from = members[teaches & (design.trial[members] < most[cell])]
    kept = np.isin(design.original[members], learned_from)  # a repeat is held out together with its original
    return group._replace(members=members[kept], rest=members[~kept])


def _extended(fitted: Fitted, runs: list[Run], task: Ints, settings: SteeringSettings, apart: bool) -> Fitted:
    """With scores for the later runs, which it did not learn from. They take their agent's mean allowance."""
    held_out, missed, classifier = fitted
    rest, task = runs[len(missed) :], task[len(missed) :]
    shares = (
        (len(run.outcomes) + 1) / settings.batch_steps + run.episode.size() / spool.MOST_HELD for run in rest
    )
    batches = ((rest[span], task[span]) for span in workers.batches(shares, 1))
    more = workers.spread(_score_batch, (classifier, settings), batches, processes=apart)
    scores = Scores(*map(np.concatenate, zip(held_out, *more, strict=True)))
    agents = np.array([run.agent for run in runs[: len(missed)]])
    usual = {name: missed[agents == name].mean() for name in np.unique(agents).tolist()}
    highest = max(usual.values())
    return Fitted(scores, np.r_[missed, [usual.get(run.agent, highest) for run in rest]], classifier)


def _score_batch(shared: tuple[Classifier, SteeringSettings], batch: tuple[list[Run], Ints]) -> Scores:
    (classifier, settings), (runs, task) = shared, batch
    with threadpool_limits(1):
        return classifier.scores(Runs.of(runs, settings), task)


def _fit_piece(
    shared: tuple[Kind | None, SteeringSettings], piece: tuple[list[Run], Design]
) -> tuple[Kind, Fitted]:
    (kind, settings), (runs, design) = shared, piece
    many_trials = design.peers == "many trials"
    group = TaskGroup(
        runs=Runs.of(runs, settings),
        task=numbered(design.task),
        source=numbered(design.source),
        # With many trials, agents' episodes of one id stay together, as they often share a start as well.
        fold=design.trial if many_trials else numbered(design.source, design.trial),
        vote=numbered(design.source, design.task, design.trial),
        weight=design.weight,
        teaches=design.teaches,
        many_trials=many_trials,
    )
    with threadpool_limits(1):  # so that the result is the same on any number of cores
        return (kind, _fit(group, kind)) if kind else _best(group)


def _fit(group: TaskGroup, kind: Kind) -> Fitted:
    return agreement.fit(group) if kind == "agreement" else learned.fit(group, kind == "goals")


def _best(group: TaskGroup) -> tuple[Kind, Fitted]:
    """Agreement tells good runs from bad ones best, but is blind where all tasks use the same words."""
    settings = group.runs.settings

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=group.weight))

    plain = _fit(group, "agreement")
    found, ceiling, _ = map(mean, plain.held_out)
    wordy = len(plain.classifier.vocabulary.hashes) > settings.few_words
    if ceiling < settings.better_bits or (wordy and found >= settings.plain_share * ceiling):
        return "agreement", plain
    others: list[Kind] = ["learned"]
    goals = np.unique(np.stack([group.task, group.runs.goal]), axis=1)[1]
    if group.tasks >= settings.fewest_goals and len(goals) == group.tasks and goals.all() and np.ptp(goals):
        others.append("goals")
    kind, fitted = max(
        ((kind, _fit(group, kind)) for kind in others), key=lambda pair: mean(pair[1].held_out.bits)
    )
    if mean(fitted.held_out.bits) > max(settings.better_factor * found, found + settings.better_bits):
        return kind, fitted
    highest, own = (mean(each.held_out.bits + each.missed) for each in (fitted, plain))
    return "agreement", plain._replace(missed=plain.missed + max(highest - own, 0))
