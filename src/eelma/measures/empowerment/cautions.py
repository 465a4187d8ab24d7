"""Reasons to doubt a number, each put as a warning that says what to do."""

from collections.abc import Iterator, Sequence

import numpy as np

from eelma.errors import Notice
from eelma.measures.empowerment.base import Measurement
from eelma.measures.empowerment.records import AgentResult
from eelma.stats.estimates import Interval
from eelma.text.sample import Ints, Sample
from eelma.text.vocabulary import MASK

NEAR_CEILING = 0.8  # of the ceiling
_HIDDEN, _BY_CHANCE = 0.25, 0.05  # bits
_UNSETTLED, _UNSETTLED_SHARE = 0.15, 0.4  # bits, and a share of the estimate
_MANY, _NEARLY_ALL = 0.25, 0.9  # of an agent's steps


def _masked(texts: list[str], used: Ints) -> float:
    return float(np.array([MASK in text for text in texts])[used].mean())


def _alike_but_for_values(texts: list[str], used: Ints) -> bool:
    commonest = np.bincount(used).argmax()
    return bool(np.mean(used == commonest) >= _NEARLY_ALL) and MASK in texts[commonest]


def cannot_tell(sample: Sample, positions: Ints, measurement: Measurement, found: Interval) -> str | None:
    """Why the fit says nothing about the agent whose steps these are, or None."""
    agent = sample.agent[sample.episode[positions[0]]]
    nothing = found.low <= 0 if measurement.format1 is None else not measurement.influence.value.any()
    hidden = measurement.undetected[agent] if nothing and measurement.ceiling is not None else 0
    return _unmeasurable(sample, positions) or _found_nothing(hidden, len(positions))


def _unmeasurable(sample: Sample, positions: Ints) -> str | None:
    """Why these steps cannot be measured, or None. With one-off values masked, nothing may be left."""
    actions, results = sample.action[positions], sample.observation[positions + 1]
    if _alike_but_for_values(sample.observations, results):
        what = "results of the actions differ only in values that hardly ever recur"
    elif (
        _alike_but_for_values(sample.actions, actions)
        and _masked(sample.observations, results) >= _NEARLY_ALL
    ):
        what = "actions differ only in values that hardly ever recur, and their results hold such values too"
    else:
        return None
    return (
        f"The {what}, so nothing can be learned from them. Add episodes until the values recur or, if they "
        "are measurements, round them."
    )


def _found_nothing(hidden: float, steps: int) -> str | None:
    """Why a score of 0 would say nothing here, or None."""
    if hidden <= _HIDDEN:
        return None
    return (
        f"Too little data: no information was found, but {steps:,} steps of this kind could hide "
        f"{hidden:.1f} bits. Try at least {max(2 * steps, 1500):,} steps, and leave out of the observations "
        "any text that changes by itself."
    )


def about_agent(
    agent: AgentResult, sample: Sample, positions: Ints, measurement: Measurement
) -> Iterator[Notice]:
    if agent.near_ceiling and measurement.capped:
        yield Notice(
            "near-ceiling",
            f"{agent.bits:.2f} bits is near the ceiling of {agent.ceiling:.2f} that the number of candidates "
            "sets. Read it as a lower bound. More episodes raise the ceiling, if the texts then recur.",
            agent.name,
        )
    if (share := _masked(sample.actions, sample.action[positions])) >= _MANY:
        yield Notice(
            "one-off-values",
            f"{share:.0%} of the actions hold a value that neither recurs nor refers to anything seen. "
            "Actions that differ only in such values count as the same. If those values matter, add "
            "episodes until they recur.",
            agent.name,
        )


def about_counting(
    agent: str, sample: Sample, positions: Ints, found: Interval, by_chance: float
) -> Iterator[Notice]:
    """`by_chance` is the count once actions are swapped, so that they tell nothing."""

    def lone(texts: Ints) -> float:
        return float(np.mean(np.bincount(texts)[texts] == 1))

    observations, actions = sample.observation[positions], sample.action[positions]
    if (share := lone(observations * len(sample.actions) + actions)) >= 0.1:
        yield Notice(
            "texts-do-not-recur",
            f"In {share:.0%} of the steps, the pair of observation and action occurs only once. Counting "
            "exact texts is then far off, in either direction. Use the default method.",
            agent,
        )
    elif by_chance > max(found.bits - found.low, _BY_CHANCE):
        yield Notice(
            "counts-run-high",
            f"Counting finds {by_chance:.2f} bits in this sample even when the actions tell nothing. The "
            "estimate may be that much too high, which is more than its interval allows for. Use the "
            "default method.",
            agent,
        )


def about_growth(measurement: Measurement, found: Sequence[tuple[AgentResult, Ints]]) -> Iterator[Notice]:
    """`found` has each agent with an estimate, and its rows. One notice speaks of them all."""
    scores, growing = measurement.influence, []
    for agent, rows in found if measurement.ceiling is not None and measurement.format1 is None else ():
        gap = (scores.high - scores.low)[rows].mean()
        if gap > max(_UNSETTLED, _UNSETTLED_SHARE * (agent.bits or 0)) and scores.low[rows].mean() > 0:
            growing.append(agent.name)
    if growing:
        whom = f"For {len(growing)} of the {len(found)} agents, much" if len(growing) > 1 else "Much"
        yield Notice(
            "still-growing",
            f"{whom} of what the fit learned does not yet carry over to new tasks, so the bits may still "
            "grow with the sample. Compare only agents that were fitted together. --check refits on half of "
            "the data to see.",
            *(growing if len(growing) == 1 else ()),
        )


def about_fit(measurement: Measurement, found: bool) -> Iterator[Notice]:
    """`found` says whether any interval lies above 0."""
    if measurement.ceiling is not None and found and not measurement.gain.any():
        yield Notice(
            "gain-not-learned",
            "No difference between observations held up on held-out steps, so every step has the same "
            "empowerment and a gain of 0. That does not show that no step gained control. Add episodes, or "
            "rank steps by influence.",
        )
    if not measurement.converged:
        yield Notice(
            "not-converged",
            "A regression reached its limit of iterations before it converged, so the estimate may be too "
            "low. Fit unlike environments apart, and compare the answer at another --seed.",
        )
