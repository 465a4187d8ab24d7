"""Which judge hears which episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from eelma import progress, workers
from eelma.episode import Episode
from eelma.measures.base import task_of
from eelma.measures.settings import Settings
from eelma.measures.steering import agreement, learned
from eelma.measures.steering.judging import MANY_TRIALS, Fitted, Judge, Panel, Verdicts, trials
from eelma.measures.steering.phrases import indicator
from eelma.measures.steering.runs import Runs
from eelma.stats.arrays import Flags, Ints

Kind = Literal["agreement", "learned", "goals"]

FEWEST_GOALS = 20

_TASKS = 256  # that are told apart at once. More are dealt into several panels, which keeps the time linear.
_GOALS = 512 * learned.FOLDS
_STEPS, _BATCH_STEPS = 50_000, 16_000  # that a judge learns from, given enough trials, and hears at once
_PLAIN = 1 / 3  # of the ceiling: where agreement finds this much, no other judge is tried,
_FEW_WORDS = 200  # unless the log has no more words than this, so that their order must carry the state
_MUCH_MORE, _CLEARLY = 1.25, 0.2  # the factor, and the bits, by which another judge must do better to be used
_OWN_WAY = 3  # the factor for an agent's own trials, which are more alike than any two agents' runs


class Hearing(NamedTuple):
    """One judge's work. A later hearing of an episode replaces an earlier one."""

    members: Ints
    tasks: list[str]  # the candidates, in the judge's order
    kind: Kind
    fitted: Fitted
    unheard: float  # bits of task that no panel of this size could show
    agent: str | None = None  # if it heard one agent's own trials alone


@dataclass(frozen=True)
class _Plan:
    settings: Settings
    dialogue: bool
    kind: Kind | None


def numbered(keys: Sequence[str | None]) -> Ints:
    """A number for each distinct key, and -1 for None."""
    numbers: dict[str | None, int] = {None: -1}
    return np.array([numbers.setdefault(key, len(numbers) - 1) for key in keys], np.int64)


def hear(
    episodes: Sequence[Episode], judged: Flags, shared: bool, settings: Settings, dialogue: bool
) -> list[Hearing]:
    """Judge the marked episodes. The largest panel decides the kind of judge, so that all are comparable."""
    panels = sorted(
        _panels(episodes, np.flatnonzero(judged), shared, settings.seed), key=lambda p: -len(p[0])
    )
    if not panels:
        return []
    if shared:
        parts = [_to_learn_from(episodes, members, settings.seed) for members, _ in panels]
    else:  # a judge of goal text can hear tasks that it did not learn from
        parts = [(panels[0][0], np.setdiff1d(np.flatnonzero(judged), panels[0][0]))]
    pieces = (
        (members, [episodes[n] for n in members.tolist()], unheard)
        for (members, _), (_, unheard) in zip(parts, panels, strict=False)
    )
    with progress.task("Judging tasks", len(parts)) as advance:
        plan, hearings = _Plan(settings, dialogue, None if shared else "goals"), list[Hearing]()
        (first,) = workers.spread(_hear, plan, [next(pieces)])
        others = workers.spread(_hear, replace(plan, kind=first[0].kind), pieces)
        for found, (_, rest) in zip(chain([first], others), parts, strict=True):
            hearings += (_extended(hearing, episodes, rest, plan) for hearing in found)
            advance(1)
    return hearings


def _to_learn_from(episodes: Sequence[Episode], members: Ints, seed: int) -> tuple[Ints, Ints]:
    """A large panel's judge learns from a random share of each agent's trials of each task. Also the rest."""
    own = [episodes[n] for n in members.tolist()]
    share = _STEPS / max(sum(len(episode.steps) for episode in own), 1)
    cell = numbered([repr((episode.agent, task_of(episode))) for episode in own])
    order = np.lexsort((np.random.default_rng(seed).random(len(cell)), cell))
    turn = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    kept = np.sort(order[turn < np.maximum(share * np.bincount(cell), MANY_TRIALS)[cell[order]]])
    return members[kept], np.delete(members, kept)


def _extended(hearing: Hearing, episodes: Sequence[Episode], rest: Ints, plan: _Plan) -> Hearing:
    """With verdicts on further episodes, which take the mean bias allowance of their agent."""
    places = {task: place for place, task in enumerate(hearing.tasks)}
    more = {
        number: episodes[number]
        for number in rest.tolist()
        if hearing.kind == "goals"
        or (task_of(episodes[number]) in places and hearing.agent in (None, episodes[number].agent))
    }
    if not (some := list(more.values())):
        return hearing
    held_out, missed, judge = hearing.fitted
    batches = (some[span] for span in workers.batches((len(e.steps) for e in some), _BATCH_STEPS))
    verdicts = zip(held_out, *workers.spread(_verdicts, (plan, judge, places), batches), strict=True)
    agents = np.array([episodes[n].agent for n in hearing.members.tolist()])
    usual = {name: missed[agents == name].mean() for name in np.unique(agents).tolist()}
    missed = np.r_[missed, [usual.get(episode.agent, max(usual.values())) for episode in some]]
    fitted = Fitted(Verdicts(*map(np.concatenate, verdicts)), missed, judge)
    return hearing._replace(members=np.r_[hearing.members, list(more)], fitted=fitted)


def _verdicts(shared: tuple[_Plan, Judge, Mapping[str, int]], episodes: Sequence[Episode]) -> Verdicts:
    plan, judge, places = shared
    task = np.array([places.get(task_of(episode) or "", 0) for episode in episodes])
    with threadpool_limits(1):
        return judge.bits(Runs.of(episodes, plan.settings.gamma, plan.dialogue), task)


def _panels(
    episodes: Sequence[Episode], members: Ints, shared: bool, seed: int
) -> Iterator[tuple[Ints, float]]:
    """Agents that share no task, even through others, are judged apart, lest a style give a task away."""
    task = numbered([task_of(episodes[n]) for n in members.tolist()])
    agent = numbered([episodes[n].agent if shared else "" for n in members.tolist()])
    size = int(task.max() + agent.max() + 2)
    links = sparse.csr_array((np.ones(len(task)), (task, task.max() + 1 + agent)), (size, size))
    component = connected_components(links, directed=False)[1][task]
    for number in np.unique(component).tolist():
        tasks, own = np.unique(task[component == number], return_inverse=True)
        count = -(-len(tasks) // (_TASKS if shared else _GOALS))
        panel = (np.random.default_rng(seed).permutation(len(tasks)) % count)[own]
        for place in range(count if len(tasks) > 1 else 0):
            yield members[component == number][panel == place], float(np.log2(count))


def _hear(plan: _Plan, piece: tuple[Ints, list[Episode], float]) -> list[Hearing]:
    with threadpool_limits(1):  # so that the result is the same on any number of cores
        return _hearings(plan, *piece)


def _hearings(plan: _Plan, members: Ints, episodes: list[Episode], unheard: float) -> list[Hearing]:
    panel, tasks = _panel(episodes, plan)
    kind, fitted = (plan.kind, _fit(panel, plan.kind)) if plan.kind else _best(panel)
    unheard += float(np.log2(learned.FOLDS)) * (kind == "goals")
    hearings = [Hearing(members, tasks, kind, fitted, unheard)]
    agents, repeated = np.array(panel.runs.agents), trials(panel.runs.agents, panel.task) > 1
    for name in dict.fromkeys(agents.tolist()) if kind == "agreement" and len(set(agents)) > 1 else ():
        own = np.flatnonzero((agents == name) & repeated)
        found, ceiling, _ = (values[own].sum() for values in fitted.held_out)
        enough = 2 * len(own) > (agents == name).sum() and np.ptp(panel.task[own])
        if enough and _OWN_WAY * found < ceiling and not _stops_short(panel, agents == name):
            alone, tasks = _panel([episodes[n] for n in own.tolist()], plan)
            if _outdoes(by_itself := agreement.fit(alone), found / len(own), _OWN_WAY):
                hearings.append(Hearing(members[own], tasks, kind, by_itself, unheard, name))
    return hearings


def _stops_short(panel: Panel, own: Flags) -> bool:
    """Whether most of these runs end on a step that other agents take in that task too.

    Such an agent is on the others' way. It would agree with itself perfectly by always stopping early.
    """
    runs = panel.runs
    steps = indicator(panel.task[runs.episode], panel.tasks, (~own[runs.episode]).astype(float)) @ runs.recent
    last = runs.recent[runs.ending[own]] >= 1
    return bool(np.mean((last * steps[panel.task[own]]).sum(1) > 0) > 0.5)


def _panel(episodes: Sequence[Episode], plan: _Plan) -> tuple[Panel, list[str]]:
    keys = [task_of(episode) or "" for episode in episodes]
    runs = Runs.of(episodes, plan.settings.gamma, plan.dialogue)
    names = numbered([episode.id or "" for episode in episodes])
    return Panel(runs, numbered(keys), names, plan.settings.seed), list(dict.fromkeys(keys))


def _fit(panel: Panel, kind: Kind) -> Fitted:
    return agreement.fit(panel) if kind == "agreement" else learned.fit(panel, kind == "goals")


def _best(panel: Panel) -> tuple[Kind, Fitted]:
    """Agreement tells good runs from bad ones best, but is blind where all tasks use the same words."""
    if np.median(trials(panel.runs.agents, panel.task)) >= MANY_TRIALS:
        return "learned", _fit(panel, "learned")
    best: tuple[Kind, Fitted] = "agreement", _fit(panel, "agreement")
    found, ceiling, _ = (values.mean() for values in best[1].held_out)
    if ceiling < _CLEARLY or (
        found >= _PLAIN * ceiling and len(best[1].judge.vocabulary.hashes) > _FEW_WORDS
    ):
        return best
    others: list[Kind] = ["learned"]
    goals = np.unique(np.stack([panel.task, panel.runs.goal]), axis=1)[1]
    if panel.tasks >= FEWEST_GOALS and len(goals) == panel.tasks and goals.all() and np.ptp(goals):
        others.append("goals")
    kind, fitted = max(
        ((kind, _fit(panel, kind)) for kind in others), key=lambda pair: pair[1].held_out.bits.mean()
    )
    if _outdoes(fitted, found, _MUCH_MORE):
        return kind, fitted
    highest, own = (float(np.mean(each.held_out.bits + each.missed)) for each in (fitted, best[1]))
    return "agreement", best[1]._replace(missed=best[1].missed + max(highest - own, 0))


def _outdoes(fitted: Fitted, bits: float, factor: float) -> bool:
    return bool(fitted.held_out.bits.mean() > max(factor * bits, bits + _CLEARLY))
