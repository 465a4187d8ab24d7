"""Two refits whose answers are known, to catch an estimator that is wrong on this very data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eelma.errors import Notice
from eelma.measures.empowerment.base import numbered
from eelma.measures.empowerment.folds import shuffled_clusters
from eelma.measures.empowerment.records import AgentResult, CheckResult
from eelma.stats.estimates import Interval
from eelma.text.sample import Ints, Sample

_TRIES = 8
_NEGLIGIBLE, _NEGLIGIBLE_SHARE = 0.05, 0.25  # bits, or a share of the estimate


def swapped(sample: Sample, similar: Ints, rng: np.random.Generator) -> Sample:
    """Each step with the action that its agent took at a similar observation in another cluster.

    Actions still follow from observations as before, but no longer tell anything about the future.
    """
    scored = sample.scored
    episode = sample.episode[scored]
    cluster, agent = sample.cluster[episode], sample.agent[episode]
    donor = np.arange(len(scored))
    for group in (numbered(agent, similar[scored]), agent):
        members, sizes = np.argsort(group, kind="stable"), np.bincount(group)
        for _ in range(_TRIES):
            drawn = members[(np.cumsum(sizes) - sizes)[group] + rng.integers(sizes[group])]
            donor = np.where(cluster[donor] == cluster, drawn, donor)
    action = sample.action.copy()
    action[scored] = action[scored[donor]]
    return replace(sample, action=action)


def halved(sample: Sample, rng: np.random.Generator) -> Sample:
    """A random half of each agent's clusters."""
    return sample.select(np.isin(sample.cluster, shuffled_clusters(sample, rng)[::2]))


def judge(whole: Interval, swap: Interval, half: Interval | None) -> tuple[CheckResult, ...]:
    small = abs(swap.bits) <= max(_NEGLIGIBLE, _NEGLIGIBLE_SHARE * whole.bits)
    return (
        CheckResult(name="swap", passed=small and swap.low <= 0, **swap._asdict()),
        CheckResult(name="half", passed=None)
        if half is None
        else CheckResult(name="half", passed=whole.low <= half.bits <= whole.high, **half._asdict()),
    )


def warnings(agent: AgentResult) -> Iterator[Notice]:
    for check in agent.checks:
        if check.passed is None:
            message = "Half of the data is too little to refit on. Add episodes to run this check."
            yield Notice("half-check-skipped", message, agent.name)
        elif not check.passed and check.name == "swap":
            yield Notice(
                "swap-check-failed",
                f"With actions swapped among similar observations the answer should be 0, and was "
                f"{check.bits:.2f} bits. That much of the estimate may be an artefact, so do not rely on it. "
                "Add episodes, or try another --method or --encoder.",
                agent.name,
            )
        elif not check.passed:
            yield Notice(
                "half-check-failed",
                f"Half of the data gave {check.bits:.2f} bits and all of it {agent.bits:.2f}, so the "
                "estimate still moves with the size of the sample. Add episodes, and compare only agents "
                "that were fitted together.",
                agent.name,
            )
