"""The gate's rules: the verdict on success or on a measure's bits, and the facts that overrule it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtri

from eelma.endings import why_lost
from eelma.findings.analysis import Analysis
from eelma.findings.changes import Changes, Success
from eelma.measures.base import AgentScore, Findings, Measure
from eelma.measures.job import Job
from eelma.stats import rewards
from eelma.stats.comparisons import Difference
from eelma.stats.estimates import Estimates

Verdict = Literal["pass", "regression", "cannot tell"]

DIRECTIONS = ("drop", "rise", "both")
WORST_FIRST: tuple[Verdict, ...] = ("regression", "cannot tell", "pass")

SIDES = ("baseline", "candidate")

_TRIALS = 5  # of one task by one side
_TASKS = 10  # on each side, for a mean of the episodes' highest steps
_DIFFERING = 0.25  # the share of tasks on which two versions are taken to differ, until grades show it
_POWER = 0.84  # standard errors past a threshold at which it is crossed four times in five
_MISSING = 0.05  # of the baseline's tasks: so few cannot hide a drop of more than half the default
_OUTLYING = 0.05  # of the rewards, at each end
_NEARLY_ALL, _HARDLY_ANY = 0.8, 0.1  # shares of the runs that use a tool
_REFERENCE_AGENTS = 3  # on a task: with fewer, one weak agent decides where its runs ought to end


@dataclass(frozen=True, kw_only=True)
class SuccessVerdict(Success):
    verdict: Verdict
    reason: str
    detectable: float | None = None


@dataclass(frozen=True, kw_only=True)
class MeasureVerdict:
    """The verdict by one measure. `change` is the candidate's bits less the baseline's."""

    measure: str
    verdict: Verdict
    reason: str
    fail_on: str
    baseline: AgentScore
    candidate: AgentScore
    change: float | None = None
    low: float | None = None
    high: float | None = None
    detectable: float | None = None


class Losses(NamedTuple):
    """How many of one side's runs were lost. With `untold`, any number more may have been."""

    side: str
    lost: int
    runs: int
    untold: bool


def on_success(changes: Changes, max_drop: float) -> SuccessVerdict:
    """`max_drop` is a share of the range of rewards. A few penalties or bonuses do not stretch that range."""
    graded = np.sort(changes.rewards[~np.isnan(changes.rewards)])
    rare = int(_OUTLYING * len(graded))
    allowed = max_drop * float(np.ptp(rewards.scale(graded[rare : len(graded) - rare])))
    lowest, _ = rewards.scale(graded)
    found = SuccessVerdict(verdict="cannot tell", reason="", **asdict(changes.success))
    low, high, before, ungraded = found.low, found.high, found.baseline, found.ungraded
    if changes.unchanged:
        reason = "Both sides ran every shared task in the very same way, so success cannot have changed."
        return replace(found, verdict="pass", reason=reason)
    if doubt := _other_scales(changes):
        return replace(found, reason=doubt)
    if low is None or high is None:
        return replace(found, reason="A side has runs of only one task. Run both on more of the same tasks.")

    if found.drawn or not ungraded:
        found = replace(found, detectable=(high - low) / 2 * (1 + _POWER / 1.96))
    verdict = _against(low, high, allowed, "drop")
    if verdict == "regression":
        return replace(found, verdict=verdict, reason=f"Success fell by more than the allowed {allowed:g}.")
    if verdict == "pass" and before is not None and before - lowest <= allowed and low <= 0:
        reason = (
            f"The baseline's mean reward is only {before:z.2f}, so no drop could exceed "
            f"{allowed:g} and fail. Lower --max-drop, or add tasks that the baseline solves."
        )
        return replace(found, reason=reason)
    if verdict == "pass":
        fell = "Success fell, but a" if high < 0 else "A"
        return replace(found, verdict=verdict, reason=f"{fell} drop of more than {allowed:g} is ruled out.")
    reason = f"A drop in success of more than {allowed:g} is neither shown nor ruled out."
    if ungraded and not found.drawn:
        reason = (
            f"Only grades can tell whether success fell, and {ungraded:,} of the {len(changes.rewards):,} "
            "runs have none. A run that is the same on both sides needs none."
        )
    advice = (_more_grades if ungraded else _more_runs)(changes, low, high, allowed)
    return replace(found, reason=f"{reason} {advice}")


def _other_scales(changes: Changes) -> str | None:
    """Why the rewards cannot be compared, if one side's lie between 0 and 1 and the other's in points."""
    by_side = [changes.rewards[(changes.job.agent == side) & (changes.rewards > 0)] for side in (0, 1)]
    for side in (0, 1):
        own, other = by_side[side], by_side[1 - side]
        # A candidate that earns the same in every run may have the lowest mark of the baseline's scale.
        is_lowest = side == 1 and len(set(changes.rewards[changes.job.agent == side])) == 1
        if own.size and other.size and own.max() <= 1 < np.median(other) and not is_lowest:
            return (
                f"The {SIDES[side]}'s rewards reach {own.max():g} and the {SIDES[1 - side]}'s "
                f"{other.max():g}, so they may be on different scales. Give both on one scale with --rewards."
            )
    return None


def _more_grades(changes: Changes, low: float, high: float, allowed: float) -> str:
    """The squared margin is the luck of the tasks, and a part that shrinks as 1 / drawn - 1 / runs."""
    found, tasks, graded = changes.success, changes.lacking()[1], changes.reward
    runs, widest = found.drawn + found.ungraded, (1.96 * np.ptp(rewards.scale(changes.rewards))) ** 2
    change, luck, spread = found.change or 0, widest * _DIFFERING / tasks, widest
    if found.drawn and graded:
        luck = min(luck, (graded.high - graded.change) ** 2 * found.drawn / runs)
        margin = change - low if change > -allowed else high - change
        spread = max(margin**2 - luck, 0) / (1 / found.drawn - 1 / runs)
    gap = change + allowed if found.drawn else allowed
    how = "with eelma grade BASELINE CANDIDATE -n {} -o grades.csv, and add --rewards grades.csv."
    if gap**2 <= luck:
        return (
            f"It may take all {found.ungraded:,} more grades, and more tasks too. Draw some {how.format('N')}"
        )
    more = max(math.ceil(spread / (spread / runs + gap**2 - luck)) - found.drawn, min(10, found.ungraded))
    case = "the change stays as it is" if found.drawn else "success has not changed"
    return f"If {case}, about {more:,} more grades would tell. Draw them {how.format(more)}"


def _more_runs(changes: Changes, low: float, high: float, allowed: float) -> str:
    """An interval narrows with the square root of the sample."""
    gap = abs((low + high) / 2 + allowed)
    if 10 * gap < (high - low) / 2:
        return "The change lies so near that limit that more runs would hardly help. Read the tasks below."
    tasks = math.ceil(changes.lacking()[1] * ((high - low) / 2 / gap) ** 2)
    return f"If the change stays as it is, about {tasks:,} tasks would tell. More trials of each help too."


def on_measure(
    measure: Measure,
    analysis: Analysis,
    changes: Changes,
    success: SuccessVerdict,
    margin: float,
    fail_on: str | None,
) -> MeasureVerdict:
    """The verdict on one measure's bits, and what the grades or the reference change about it."""
    job, found = analysis.job, analysis.found[measure.name]
    own = on_bits(measure, job, found, margin, fail_on or ("drop" if measure.ranks_agents else "rise"))
    if own.verdict != "pass" and fail_on is None and measure.ranks_agents and _has_risen(changes, success):
        reason = f"Rewards clearly rose, so no drop in {measure.name} is a regression."
        return replace(
            own, verdict="pass", reason=f"{reason} To fail on one all the same, add --fail-on drop."
        )
    if own.verdict != "pass":
        return own
    doubt = None
    if any(notice.code == "unequal-counts" for notice in analysis.warnings):
        doubt = "Counting cannot vouch for unequal samples. Use the default method."
    elif (
        measure.uses_reference
        and measure.ranks_agents
        and own.fail_on != "rise"
        and success.verdict != "pass"
    ):
        doubt = (success.ungraded and thin_reference(job, found)) or _ends_elsewhere(measure, job, margin)
    return replace(own, verdict="cannot tell", reason=doubt) if doubt else own


def _has_risen(changes: Changes, success: SuccessVerdict) -> bool:
    return (success.low or 0) > 0 and not _other_scales(changes)


def doubts(changes: Changes, losses: Sequence[Losses], success: SuccessVerdict, judged: bool) -> list[str]:
    """The facts that rule out a pass. If success is `judged` itself, it may fall as far as is allowed."""
    found = list(unfair_samples(changes, *losses))
    reward = changes.reward
    if reward and reward.high < 0 and not (judged and success.verdict == "pass"):
        found.append(f"Rewards fell from {reward.baseline:z.2f} to {reward.candidate:z.2f}.")
    if success.verdict != "pass":
        found += signs_of_failure(changes)
    return found


def _ends_elsewhere(measure: Measure, job: Job, margin: float) -> str | None:
    """Why it cannot pass, if the candidate falls short under a classifier that it had no part in.

    A candidate with repeated trials teaches its own classifier, and so can score well by being reliably
    wrong. Only a few trials are kept, so that the question is where runs end, and not which task they are on.
    """
    trials: Counter[tuple[str, int]] = Counter()
    few = []
    for episode, task in zip(job.episodes, job.task.tolist(), strict=True):
        trials[episode.agent, task] += 1
        if trials[episode.agent, task] <= _TRIALS:
            few.append(episode)
    job = replace(job, episodes=few)
    baseline, candidate = ([e for e in few if e.agent == side] for side in SIDES)
    model, before = measure.code.fit(replace(job, episodes=baseline))
    after = model and measure.code.score(model, replace(job, episodes=candidate, reference=()))
    if not after or before.episodes is None or after.episodes is None:
        return None
    change = Changes(job).of("bits", [*before.episodes, *after.episodes])
    if change is None or change.high >= -margin:
        return None
    return (
        "The candidate is as reliable as the baseline, but ends its tasks somewhere else. It may be better, "
        "or reliably wrong. Read a few tasks on both sides."
    )


def on_bits(measure: Measure, job: Job, found: Findings, margin: float, fail_on: str) -> MeasureVerdict:
    name = measure.name
    (before, after), change = _sides(job, found)
    undecided = MeasureVerdict(
        measure=name, verdict="cannot tell", reason="", fail_on=fail_on, baseline=before, candidate=after
    )
    if change is None or before.bits is None:
        if before.reason == after.reason:
            return replace(undecided, reason=f"Neither side has an estimate. {before.reason}")
        reasons = [
            f"The {each.name} has no estimate. {each.reason}" for each in (before, after) if each.reason
        ]
        return replace(undecided, reason=" ".join(reasons))

    verdict = _against(change.low, change.high, margin, fail_on)
    watched = f"A {'change' if fail_on == 'both' else fail_on} in {name} of more than {margin:g} bits is"
    if verdict == "regression":
        way = "fell" if change.bits < 0 else "rose"
        reason = f"{name.capitalize()} {way} by more than the margin of {margin:g} bits."
    elif fail_on != "rise" and margin >= before.bits:
        verdict = "cannot tell"
        reason = (
            f"The baseline has only {before.bits:z.2f} bits of {name}, so no drop could exceed the margin of "
            f"{margin:g} and fail. Lower the margin, or choose another --measure."
        )
    elif verdict == "pass":
        reason = f"{watched} ruled out."
    else:
        advice = "Add episodes, on the same tasks for both sides, or widen the margin."
        reason = f"{watched} neither shown nor ruled out. {advice}"
    detectable = max(change.high - change.bits, change.bits - change.low) + _POWER * change.error
    return replace(
        undecided,
        verdict=verdict,
        reason=reason,
        change=change.bits,
        low=change.low,
        high=change.high,
        detectable=detectable,
    )


def _sides(job: Job, found: Findings) -> tuple[Sequence[AgentScore], Difference | None]:
    """The baseline's and the candidate's bits, and the second less the first if both have any.

    For a measure of steps, a side's bits are the mean of each episode's highest step.
    """
    if found.ranking:
        scores, between = found.ranking.agents, found.between
        known = between and all(score.bits is not None for score in scores)
        return scores, between(scores[1].name, scores[0].name, 1) if between and known else None
    counts = np.bincount(job.agent).tolist()
    scores = tuple(AgentScore(name=name, episodes=n) for name, n in zip(job.agents, counts, strict=True))
    if found.reason or min(len(np.unique(job.cluster[job.agent == side])) for side in (0, 1)) < _TASKS:
        reason = found.reason or f"That takes {_TASKS} tasks on each side. Add episodes."
        return [replace(score, reason=reason) for score in scores], None
    highest = np.nan_to_num(job.highest(next(iter(found.steps.values()))))
    estimates = Estimates(highest, job.agent, job.cluster)
    scored = [replace(score, **estimates.interval(side)._asdict()) for side, score in enumerate(scores)]
    return scored, estimates.difference(1, 0)


def _against(low: float, high: float, margin: float, fail_on: str) -> Verdict:
    """A regression if the whole interval lies beyond the margin, and a pass if none of it does."""
    floor = -margin if fail_on != "rise" else -math.inf
    ceiling = margin if fail_on != "drop" else math.inf
    if high < floor or low > ceiling:
        return "regression"
    return "pass" if floor < low and high < ceiling else "cannot tell"


def unfair_samples(changes: Changes, before: Losses, after: Losses) -> Iterator[str]:
    """Why the runs at hand cannot vouch for the candidate, by any measure. Survivors are no fair sample."""
    for side, lost, runs, untold in (before, after):
        if untold:
            yield (
                f"A file of the {side} is damaged, and may have held any number of episodes. Mend it, or "
                "keep its good records with --skip-bad."
            )
        elif 2 * lost >= runs:
            yield (
                f"{lost:,} of the {side}'s {runs:,} episodes crashed, took no step or could not be read. "
                "Mend the run, and gate again."
            )
    if 2 * after.lost < after.runs and _lost_more(before, after):
        yield (
            f"The candidate lost {after.lost:,} of its {after.runs:,} runs, and the baseline {before.lost:,} "
            f"of {before.runs:,}. They crashed, took no step or could not be read. Run those again."
        )
    missing, tasks = changes.lacking()
    if missing > _MISSING * tasks:
        yield (
            f"The candidate has no run of {missing:,} of the baseline's {tasks:,} tasks. Run it on those "
            "too, or leave them out of the baseline."
        )


def _lost_more(before: Losses, after: Losses) -> bool:
    """A one-sided test of two proportions, at 5%."""
    pooled = (before.lost + after.lost) / (before.runs + after.runs)
    gap = after.lost / after.runs - before.lost / before.runs
    return gap > 0 and gap**2 > chdtri(1, 0.1) * pooled * (1 - pooled) * (1 / before.runs + 1 / after.runs)


def signs_of_failure(changes: Changes) -> Iterator[str]:
    """Plain facts that speak against a candidate for which no grades vouch."""
    yield from _outages(changes)
    count, share = changes.failed_calls, changes.failed_share
    if count and count.low > 0:
        yield f"Failed calls rose from {count.baseline:.2f} to {count.candidate:.2f} in each run."
    elif share and share.low > 0:
        yield f"The share of calls that failed rose from {share.baseline:.0%} to {share.candidate:.0%}."
    gone = [
        tool for tool, _ in changes.tools if tool.baseline >= _NEARLY_ALL and tool.candidate <= _HARDLY_ANY
    ]
    if gone:
        tools = "a tool" if len(gone) == 1 else f"{len(gone)} tools"
        yield f"The candidate has stopped using {tools} that nearly all of the baseline's runs use."
    elif _has_lost_its_ending(changes):
        yield (
            "Nearly all of the baseline's runs end with the same kind of result, and hardly any of the "
            "candidate's do. Read a few tasks on both sides."
        )


def _has_lost_its_ending(changes: Changes) -> bool:
    """This needs no word of the language: an error that no rule knows is still another result."""
    before, after = (Counter(run.ends_with for run in changes.of_side(side).values()) for side in (0, 1))
    usual, count = before.most_common(1)[0]
    return (
        bool(usual) and count >= _NEARLY_ALL * before.total() and after[usual] <= _HARDLY_ANY * after.total()
    )


def thin_reference(job: Job, found: Findings) -> str | None:
    """Why agreement with the reference says too little about where runs ought to end, if it does."""
    agents, start = defaultdict(set), len(job.episodes)
    for number, episode in enumerate(job.reference, start):
        source = episode.agent if found.sources is None else found.sources[number]
        agents[job.task_with_reference[number]].add(source)
    usual = int(np.median([len(agents[task]) for task in job.task]))
    if usual >= _REFERENCE_AGENTS:
        return None
    return (
        f"The reference is too thin to tell: that takes runs of each task by {_REFERENCE_AGENTS} other "
        f"agents or releases, and most tasks have {usual or 'none'}. Add some with --reference."
    )


def crashed(changes: Changes, side: int) -> int:
    """How many of a side's runs were lost, or have no reward and took no step."""
    runs = ((changes.job.episodes[number], run) for number, run in changes.of_side(side).items())
    return sum(bool(why_lost(e)) or (e.total_reward() is None and not run.acted) for e, run in runs)


def _outages(changes: Changes) -> Iterator[str]:
    """Where most of a side's runs get nothing but errors and end in the same one, they show little of it."""
    for number, side in enumerate(SIDES):
        own = changes.of_side(number).values()
        endings = Counter(run.outage for run in own if run.outage is not None)
        if 2 * (count := max(endings.values(), default=0)) >= len(own):
            yield (
                f"{count:,} of the {side}'s {len(own):,} runs got nothing but errors, and ended in the same "
                "one. If that was an outage, run them again."
            )
