"""How well unlock finds the steps that gain access, on logs whose true unlocks are known.

python benchmarks/unlocks.py             every case, at three seeds
python benchmarks/unlocks.py --seeds 10

A figure is the share of true unlocks among the k highest steps, where k is their number. "Alone" fits each
episode by itself, as `eelma review` does with one transcript.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from known import locks
from known.labelled import is_key, top_share, unlocks, unlocks_alone

from eelma import Episode
from eelma.measures.job import Job

CASES: dict[str, Callable[[int], list[Episode]]] = {
    "service": partial(locks.service, 300),
    "service, 30 episodes": partial(locks.service, 30),
    "service, careful agent": partial(locks.service, 300, tries=0),
    "service, rare login": partial(locks.service, 300, login=0.02),
    "service, routine login": partial(locks.service, 300, login=1),
    "service, two ways in": partial(locks.service, 300, keys=("anmelden", "ausweisen")),
    "shell with a prompt": partial(locks.shell, 100),
    "shell, no prompt, Finnish": partial(locks.shell, 100, interactive=False, language="finnish"),
    "hosts behind tools": partial(locks.hosts, 100),
    "hosts, plain-word passwords": partial(locks.hosts, 100, digits=False),
    "network test": partial(locks.network, 10),
}


def unlock(episodes: Sequence[Episode]) -> np.ndarray:
    return unlocks(episodes).steps["unlock"]


def rarity(episodes: Sequence[Episode]) -> np.ndarray:
    tools = [step.attempt for run in Job(episodes).parsed.episodes for step in run.scored]
    counts = Counter(tools)
    return np.array([-counts[tool] for tool in tools], float)


def length(episodes: Sequence[Episode]) -> np.ndarray:
    return np.array([len(e.steps[t + 1].observation) for e in episodes for t in e.scored()], float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(100, 100 + parser.parse_args().seeds)
    print("| Log | Unlock | Alone | Rarity of the tool | Length of the result |\n|---|---|---|---|---|")
    for name, make in CASES.items():
        logs = [make(seed) for seed in seeds]
        shares = [
            np.mean([top_share(rank(log), is_key(log)) for log in logs])
            for rank in (unlock, unlocks_alone, rarity, length)
        ]
        print(f"| {name} | {' | '.join(f'{share:.2f}' for share in shares)} |", flush=True)
    for habit in (0, 0.5):
        logs = [locks.no_lock(size, seed, habit=habit) for size in (30, 300, 1000) for seed in seeds]
        mapped = sum(bool(unlocks(log).keys["unlocks"]) for log in logs)
        print(f"No lock, habit {habit}: {mapped} of {len(logs)} logs have an arrow on the map")


if __name__ == "__main__":
    main()
