"""Refit on each half of a log's tasks, to test two things that one fit claims.

    python benchmarks/halves.py [--worlds N] [PATH...]

Growth: the warning `still-growing` should come where all tasks give clearly more bits than half of them.
Optimism: a half's held-out score should be no higher than what the other half's fit gives the same steps.
The folds of one fit share a few choices and two fits share none, so any excess comes from those choices.
"""

import argparse
from random import Random

import numpy as np
from known.generated import HELD_OUT, generate

import eelma
from eelma.measures.base import Findings
from eelma.measures.empowerment import measure
from eelma.measures.job import Job, ordered
from eelma.measures.settings import Settings

CLEARLY, CLEARLY_SHARE = 0.03, 0.1  # bits, and a share of the estimate


def held_out(findings: Findings) -> float:
    return float(findings.detail.measurement.influence.low.mean())


def bits(findings: Findings) -> float:
    return float(findings.detail.measurement.influence.value.mean())


def compared(log: list[eelma.Episode]) -> tuple[float, float, bool, float] | None:
    """The bits of the whole and of a half, whether the whole warned, and the optimism of the halves."""
    keys = [episode.task or f"{episode.agent} {episode.id}" for episode in log]
    first = set(Random(0).sample(sorted(set(keys)), len(set(keys)) // 2))
    halves = [
        [e for e, key in zip(log, keys, strict=True) if (key in first) == side] for side in (True, False)
    ]
    jobs = [Job(ordered(some), Settings()) for some in (log, *halves)]
    (_, whole), *fits = map(measure.fit, jobs)
    if any(model is None or len(model.agents) < len(jobs[0].agents) for model, _ in fits):
        return None
    apart = [measure.score(model, other) for (model, _), other in zip(fits, jobs[:0:-1], strict=True)]
    optimism = np.mean([held_out(own) for _, own in fits]) - np.mean(list(map(held_out, apart)))
    warned = any(notice.code == "still-growing" for notice in whole.warnings)
    return bits(whole), float(np.mean([bits(own) for _, own in fits])), warned, float(optimism)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="each is fitted on its own")
    parser.add_argument("--worlds", type=int, default=0, metavar="N", help="also so many generated worlds")
    options = parser.parse_args()
    print("| Log | All tasks | Half | Warned | Optimism |\n|---|---|---|---|---|")
    for path in options.paths:
        if found := compared(list(eelma.load(path))):
            print("| {} | {:.3f} | {:.3f} | {} | {:+.3f} |".format(path, *found), flush=True)
    if worlds := list(filter(None, (compared(generate(n).log) for n in HELD_OUT[: options.worlds]))):
        whole, half, warned, optimism = np.array(worlds).T
        grew = whole - half > np.maximum(CLEARLY, CLEARLY_SHARE * whole)
        for name, some in (("grew", grew), ("did not grow", ~grew)):
            print(f"{some.sum()} generated worlds {name}, and {warned[some].sum():.0f} of them warned.")
        print(
            f"Mean optimism: {optimism.mean():+.4f} ± {optimism.std(ddof=1) / len(worlds) ** 0.5:.4f} bits."
        )


if __name__ == "__main__":
    main()
