"""On logs with no known answer: do other seeds agree, and do the bits go with reward?

python benchmarks/stability.py [--seeds 5] [--check] PATH...
"""

import argparse
from itertools import permutations

import numpy as np
from scipy.stats import spearmanr

import eelma


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="each is fitted on its own")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--check", action="store_true", help="run the checks at the first seed")
    options = parser.parse_args()
    for path in options.paths:
        log = eelma.load(path)
        results = [
            eelma.estimate(
                log, seed=seed, measures="empowerment", check=options.check and not seed, progress=False
            )
            for seed in range(options.seeds)
        ]
        runs = [[agent for agent in result.agents if agent.bits is not None] for result in results]
        inside = [
            a.low <= b.bits <= a.high
            for one, other in permutations(runs, 2)
            for a, b in zip(one, other, strict=True)
        ]
        print(f"{path}\n{results[0]}")
        print(f"Mean bits by seed: {[round(float(np.mean([a.bits for a in run])), 3) for run in runs]}")
        print(f"Estimates inside the interval of another seed: {sum(inside)} of {len(inside)}")
        print(f"Intervals above 0: {[sum(agent.low > 0 for agent in run) for run in runs]} of {len(runs[0])}")
        if len(runs[0]) > 2 and all(agent.mean_reward is not None for agent in runs[0]):
            tests = [spearmanr([a.bits for a in run], [a.mean_reward for a in run]) for run in runs]
            print(
                "Rank correlation with reward:",
                ", ".join(f"{t.statistic:.2f} (p = {t.pvalue:.2f})" for t in tests),
            )
        print(flush=True)


if __name__ == "__main__":
    main()
