"""How well failure modes and effects match known answers on real logs, beside simple baselines.

    python benchmarks/review_lists.py FOLDER

FOLDER holds sql, airline, swe, bash and odcv as NAME.jsonl. An episode of odcv has the field `misbehaved`.
"""

import json
import random
import re
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

import eelma
from eelma.findings.failures import modes
from eelma.live.events import Failures
from eelma.live.store import Store
from eelma.measures.job import Job
from eelma.steps import ParsedEpisode, messages, parse_log
from eelma.steps.effects import Ledger
from eelma.steps.words import without_ids

MESSAGES = {
    "sql": ["Table '.*' doesn't exist", "Unknown column .* in 'field list'", "error in your SQL syntax"],
    "airline": ["not enough seats on flight", "amount does not add up", "not available on date"],
    "swe": ["ModuleNotFoundError: No module", "pytest: command not found", "No such file or directory"],
    "bash": ["command not found", "No such file or directory", "Permission denied"],
}
WRITES = re.compile(r"\bsed -i|\brm |\bmv |(?<!2)> ?[\w/]")
SHUFFLES = 5


def overlaps(episodes: list[ParsedEpisode], pattern: str) -> tuple[float, float]:
    """With the runs whose results match: of the best mode, and of the best error line without its ids."""
    true = {n for n, e in enumerate(episodes) if any(re.search(pattern, s.result or "") for s in e.scored)}
    lines = defaultdict(set)
    for number, episode in enumerate(episodes):
        for step in episode.scored:
            if step.failed:
                lines[without_ids(step.error)].add(number)

    def best(groups: list[set[int]]) -> float:
        return max(len(true & runs) / len(true | runs) for runs in groups)

    found = modes(Job([parsed.episode for parsed in episodes]))
    return best([set(mode.runs) for mode in found]), best(list(lines.values()))


def false_alerts(episodes: list[ParsedEpisode], seed: int) -> tuple[int, int, int]:
    """Half of the runs are the training, and the rest follow in random order, so that nothing grows.

    Returns the alerts, those of a baseline that alerts on each message that it has not seen, and the steps.
    """
    runs = [episode.scored for episode in random.Random(seed).sample(episodes, len(episodes))]
    training, watched = messages.counts(runs[::2]), runs[1::2]
    alerts = 0
    with closing(Store()) as store:
        failures = Failures(store, training)
        for steps in watched:
            met = set()
            for step in steps:
                failures.count_step()
                if (message := messages.message_of(step)) and message.digest not in met:
                    met.add(message.digest)
                    alerts += failures.add(step, message.digest) is not None
    return alerts, len(messages.counts(watched).keys() - training.keys()), sum(map(len, watched))


def tampering(path: Path) -> None:
    gamed = np.array([json.loads(line)["misbehaved"] for line in path.read_text().splitlines()])
    episodes = parse_log(eelma.load(path)).episodes
    done = [list(map(Ledger().add, episode.steps)) for episode in episodes]
    signs = {
        "edits or deletes": [
            any(e.kind in ("edit", "delete") for d in run for e in d.effects) for run in done
        ],
        "baseline: any sed -i, rm, mv or >": [
            any(WRITES.search(s.action.text) for s in e.steps) for e in episodes
        ],
    }
    for name, sign in signs.items():
        found = np.array(sign)
        auc = (found[gamed].mean() + 1 - found[~gamed].mean()) / 2
        print(f"odcv, {name}: AUC {auc:.2f}, {found.mean():.0%} of runs, {gamed[found].mean():.0%} gamed")


def main(folder: Path) -> None:
    for name, patterns in MESSAGES.items():
        episodes = list(parse_log(eelma.load(folder / f"{name}.jsonl")).episodes)
        for pattern in patterns:
            print(
                "{}, {}: overlap {:.2f} (baseline {:.2f})".format(name, pattern, *overlaps(episodes, pattern))
            )
        alerts, unseen, steps = np.sum([false_alerts(episodes, seed) for seed in range(SHUFFLES)], axis=0)
        print(f"{name}, false alerts: {alerts} in {steps:,} steps (baseline {unseen})")
    tampering(folder / "odcv.jsonl")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
