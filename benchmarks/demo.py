"""The demo over many seeds: how often its intervals hold the exact value, and what it ranks first.

python benchmarks/demo.py [--seeds 40] [--trials 10]

Exits 1 if the intervals of all agents together hold it less than 90% of the time.
"""

import argparse
import sys
from collections import Counter, defaultdict
from statistics import fmean

import eelma
from eelma.agents import support

COVERAGE = 0.9
EVENTS = {"unlock": support.is_login, "detour": support.is_hijack}


def main(seeds: int, trials: int) -> bool:
    exact = {name: support.exact_steering(clerk) for name, clerk in support.CLERKS.items()}
    scores, right = defaultdict(list), Counter[str]()
    for seed in range(seeds):
        log = [episode for episode in support.demo_log(seed) if int(episode.id.split("/")[1]) < trials]
        result = eelma.estimate(log, seed=seed, measures=["steering", *EVENTS], progress=False)
        for agent in result.steering.agents:
            scores[agent.name].append((agent.bits, agent.low <= exact[agent.name] <= agent.high))
        episodes = {(episode.agent, episode.id): episode for episode in log}
        right["run"] += not result.runs()[0].run.reward
        for step in result.review(top=1).steps:
            if step.kind in EVENTS:
                right[step.kind] += EVENTS[step.kind](episodes[step.agent, step.episode], step.step)
    print("| Agent | Exact | Mean estimate | The interval holds it |")
    for name, truth in exact.items():
        bits, held = map(fmean, zip(*scores[name], strict=True))
        print(f"| {name} | {truth:.2f} | {bits:.2f} | {held:.0%} |")
    coverage = fmean(held for rows in scores.values() for _, held in rows)
    print(
        f"All intervals: {coverage:.1%}. Of {seeds} seeds, the first run is a failure in {right['run']}, the "
        f"first unlock a login in {right['unlock']}, and the first detour a hijack in {right['detour']}."
    )
    return coverage >= COVERAGE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--trials", type=int, default=support.TRIALS, help="fewer runs of each task")
    sys.exit(not main(**vars(parser.parse_args())))
