"""From the episodes' bits to each agent's interval, and to the warnings about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eelma.errors import Notice
from eelma.measures.base import AgentScore, Findings, Ranking
from eelma.measures.job import Job, group_means
from eelma.measures.regrouping import Regrouping
from eelma.measures.steering.settings import SteeringSettings
from eelma.stats.arrays import TINY, Flags, Floats, Ints, numbered
from eelma.stats.comparisons import Difference
from eelma.stats.estimates import Estimates

_METHODS = {
    "agreement": "Each run is compared with the other runs of its task, which gives a lower bound.",
    "learned": "A classifier learned each task from its other runs.",
    "goals": "A classifier learned from other tasks where a goal leads, which gives a lower bound.",
}
_NARROWED = " In so large a log, few tasks are told apart at once, which lowers all bits."
OWN_TOOLS = (
    "It shares almost no tools with the other agents, so their runs do not show where its own should end. "
    "Add runs of other agents that use its tools with --reference."
)


@dataclass(frozen=True, eq=False)
class Scored:
    """What is known of each episode: first the measured ones, and then those of the reference."""

    values: Floats  # [episode, bits or ceiling or entropy or bias allowance]; NaN if it has none
    task: Ints
    original: Ints  # equal for an episode and its repeats
    foreign: Flags  # its agent shares no tools with the others
    kind: str
    by_episode: bool  # whether each task has so many runs that they, and not the tasks, are the sample
    settings: SteeringSettings
    training_bits: float = 0  # the mean of a saved classifier's own episodes


def cannot_tell(job: Job, reason: str) -> Findings:
    counts = Counter(episode.agent for episode in job.episodes)
    agents = [AgentScore(name=name, episodes=count, reason=reason) for name, count in counts.items()]
    ranking = Ranking.of(agents, None, None)
    return Findings(reason=reason, ranking=ranking, keys={"steering": ranking})


def regroup(found: Findings, regrouping: Regrouping) -> Findings:
    """Every episode keeps its bits, its ceiling and its bias allowance."""
    if not isinstance(old := found.detail, Scored) or found.episodes is None:
        return cannot_tell(regrouping.after, found.reason or "")
    order = regrouping.with_reference[: len(old.task)]
    moved = {name: getattr(old, name)[order] for name in ("values", "task", "original", "foreign")}
    anew = findings(regrouping.after, replace(old, **moved), twins=regrouping.twins)
    return replace(anew, episodes=found.episodes[regrouping.episodes])


def findings(job: Job, scored: Scored, notices: Sequence[Notice] = (), twins: Ints | None = None) -> Findings:
    """`twins` are as in `Regrouping`."""
    settings, agents = scored.settings, len(job.agents)
    known = np.flatnonzero(~np.isnan(scored.values[: len(job.episodes), 0]))
    by_task = job.settings.split_by == "task" and not scored.by_episode
    units = scored.task if by_task else scored.original if twins is None else twins
    # An agent's task weighs the same however often it was run, and a run however often it was repeated.
    cell = numbered(job.agent[known], units[known] if by_task else scored.original[known])
    first = known[np.unique(cell, return_index=True)[1]]
    agent, cluster = job.agent[first], units[first]
    bits, ceiling, entropy, missed = (
        group_means(column, cell, len(first)) for column in scored.values[known].T
    )
    ceilings, above = group_means(ceiling, agent, agents), group_means(missed, agent, agents).clip(0)
    estimates = Estimates(bits, agent, cluster, above=above[: agent.max() + 1])

    scores = []
    for number, name in enumerate(job.agents):
        own = job.agent == number
        score = AgentScore(name=name, episodes=int(own.sum()))
        distinct = len(np.unique(scored.original[known[own[known]]]))
        if scored.foreign[: len(own)][own].all():
            score = replace(score, reason=OWN_TOOLS)
        elif reason := _shortfall(distinct, len(np.unique(cluster[agent == number])), settings):
            score = replace(score, reason=reason)
        else:
            mean, low, high = estimates.interval(number)
            score = replace(score, bits=mean, low=low, high=max(mean, min(high, float(ceilings[number]))))
        scores.append(score)

    numbers = {name: number for number, name in enumerate(job.agents)}
    allowance, most = above.tolist(), ceilings.tolist()
    # Groups that were cut to be held show only this share of the ceiling, and perhaps of a difference.
    shown = max(1 - settings.narrowed / max(float(entropy.mean()), TINY), TINY)

    def between(first: str, second: str, pairs: int) -> Difference:
        """Tasks differ in how much they can show, so agents are compared on those that both ran."""
        a, b = numbers[first], numbers[second]
        paired = estimates.shared(a, b) >= settings.fewest_tasks
        found = estimates.on_shared(a, b, pairs) if paired else estimates.difference(a, b, pairs)

        def hidden(one: int, other: int) -> float:
            """Bits that one agent may hold unseen, beyond those of the other."""
            if scored.kind == "agreement":  # which misses alike in all that ran the same tasks
                is_alike = paired or not by_task
                unseen = settings.peer_allowance * abs(found.bits) if is_alike else allowance[one]
            else:
                unseen = max(allowance[one] - allowance[other], settings.unshared_misfit * allowance[one])
            return unseen if paired else unseen + max(most[other] - most[one], 0)

        low, high = found.low - hidden(b, a), found.high + hidden(a, b)
        low, high = min(low, low / shown), max(high, high / shown)
        return Difference(found.bits, low, high, found.error, found.shared_tasks)

    highest = max((ceilings[n] for n, score in enumerate(scores) if not score.reason), default=ceiling.mean())
    ranking = Ranking.of(scores, between, float(highest))
    others = scored.values[len(job.episodes) :, 0]
    taught = float(np.nanmean(others)) if not np.isnan(others).all() else scored.training_bits
    doubts = list(_doubts(ranking, ceiling.mean(), entropy.mean(), taught, shown, settings))
    unordered = any(notice.code == "runs-hardly-agree" for notice in doubts)
    return Findings(
        reason=None if ranking.ranked else scores[0].reason,
        ranking=ranking,
        between=between,
        method=_METHODS[scored.kind] + (_NARROWED if settings.narrowed else ""),
        episodes=scored.values[: len(job.episodes), 0],
        compared=None if unordered else scored.values[:, 0],
        warnings=[*notices, *doubts],
        keys={"steering": ranking},
        detail=scored,
    )


def _shortfall(episodes: int, tasks: int, settings: SteeringSettings) -> str | None:
    if episodes < settings.fewest_episodes:
        return (
            f"Too little data: steering needs {settings.fewest_episodes} episodes that can be scored and are "
            f"no repeats, and there are {episodes}. Add episodes, or other runs of these tasks with "
            "--reference."
        )
    if tasks < settings.fewest_tasks:
        return (
            f"Too few tasks: steering needs {settings.fewest_tasks}, and there are {tasks}. Add tasks or, "
            "for an answer about these tasks alone, use --split-by episode."
        )
    return None


def _doubts(
    ranking: Ranking[AgentScore],
    ceiling: float,
    entropy: float,
    others: float,
    shown: float,
    settings: SteeringSettings,
) -> Iterator[Notice]:
    """`others` are the mean bits of the runs that only taught. A share of the ceiling could be `shown`."""
    if ceiling < (1 - settings.given_away) * entropy:
        yield Notice(
            "task-given-away",
            f"The first observation already tells {entropy - ceiling:.1f} of the {entropy:.1f} bits of the "
            f"task, which leaves {ceiling:z.1f} for steering to show. If it quotes the task, log that text "
            "as the goal instead.",
        )
    elif (
        ranking.ranked
        and (top := max(ranking.ranked[0].bits or 0, others)) < settings.hardly_agree * ceiling * shown
    ):
        yield Notice(
            "runs-hardly-agree",
            f"The runs of a task hardly agree: no agent has more than {top:z.1f} of {ceiling:.1f} bits of "
            "steering. Where nearly all runs fail, a rare success looks odd, so steering does not order "
            "these runs. Add runs of a stronger agent with --reference.",
        )
