"""Risk without grades: fit its weights, and measure it on suites that the fit has not seen.

python benchmarks/success.py FAMILY=LOG...            the AUC for failed runs, with each family left out
python benchmarks/success.py FAMILY=LOG... --write    also write the weights of a fit on all of them
python benchmarks/success.py --scale EPISODES         time and memory on short episodes, with 5,000 grades

Each LOG has rewards. Suites of one FAMILY share a harness or a kind of task, and are left out together.
"""

import argparse
import json
import resource
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import eelma
from eelma.episode import CHANCE
from eelma.measures.job import Job, ordered
from eelma.measures.success import prior
from eelma.measures.success.agreement import ASPECTS
from eelma.measures.success.measure import survey
from eelma.measures.success.prior import Prior, Weights
from eelma.measures.success.signals import SIGNALS
from eelma.measures.success.survey import Held
from eelma.stats.rewards import failed, rewards

GRADES = 5000  # with --scale
PAIRS = 4000  # of a failed run and a good one of the same agent, from each suite
PENALTY = 0.04  # on the squared weights of standardised signals, for each pair


@dataclass
class Suite:
    name: str
    family: str
    held: Held
    agent: np.ndarray
    failed: np.ndarray

    @classmethod
    def of(cls, name: str, family: str, episodes: list[eelma.Episode]) -> "Suite":
        job = Job(ordered(episodes))
        return cls(name, family, survey(job, None).hold(job), job.agent, failed(rewards(job.episodes)))

    def mixed_agents(self) -> list[np.ndarray]:
        groups = (np.flatnonzero(self.agent == agent) for agent in np.unique(self.agent))
        return [runs for runs in groups if 0 < self.failed[runs].sum() < len(runs)]

    def auc(self, risk: np.ndarray) -> float:
        return float(np.mean([roc_auc_score(self.failed[runs], risk[runs]) for runs in self.mixed_agents()]))

    def agreements(self, weights: Weights) -> np.ndarray:
        prior = Prior(self.held.notes(weights.signals), weights, self.held.runs.__getitem__)
        return prior.values[:, len(SIGNALS) :]

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """A failed run's values less those of a good run, for random pairs within each agent."""
        rng, agents, found = np.random.default_rng(0), self.mixed_agents(), []
        for runs in agents:
            bad, good = (rng.choice(runs[self.failed[runs] == side], PAIRS // len(agents)) for side in (1, 0))
            found.append(values[bad] - values[good])
        return np.vstack(found)


def ranking_weights(suites: list[Suite], values: list[np.ndarray], penalty: float) -> np.ndarray:
    """A logistic regression on pairs, which maximises a smooth AUC."""
    spread = np.sqrt(np.mean([own.var(0) for own in values], 0))
    gaps = np.vstack([suite.gaps(own) for suite, own in zip(suites, values, strict=True)]) / spread
    sign = np.where(np.arange(len(gaps)) % 2, 1, -1)
    model = LogisticRegression(C=1 / (penalty * len(gaps)), fit_intercept=False)
    return model.fit(gaps * sign[:, None], sign).coef_[0] / spread


def fit(suites: list[Suite]) -> Weights:
    """First the signals, and then what agreement adds to their sum."""
    signals = ranking_weights(suites, [suite.held.signals for suite in suites], PENALTY)
    first = Weights(signals, np.zeros(len(ASPECTS)), np.zeros(len(ASPECTS)))
    with_others = [suite for suite in suites if suite.agreements(first).any()]
    values = [np.column_stack([s.held.signals @ signals, s.agreements(first)]) for s in with_others]
    alone, *agreement = ranking_weights(with_others, values, PENALTY)
    return Weights(signals, np.array(agreement) / alone, np.mean([own.mean(0)[1:] for own in values], 0))


def risk(suite: Suite, weights: Weights) -> np.ndarray:
    return suite.held.signals @ weights.signals + suite.agreements(weights) @ weights.agreement


def traffic(suite: Suite) -> list[Suite]:
    """The two agents whose outcomes are most mixed, each alone, with one run of each task and no task ids."""
    logs = defaultdict(dict)
    for run, task in zip(suite.held.runs, suite.held.task.tolist(), strict=True):
        logs[run.episode.agent].setdefault(task, replace(run.episode, task=None))
    alone = [list(log.values()) for log in logs.values()]
    alone.sort(key=lambda log: (len(log) < 40, abs(failed(rewards(log)).mean() - 0.5)))
    return [Suite.of(suite.name, suite.family, log) for log in alone[:2]]


def write(weights: Weights) -> None:
    names = {"signals": SIGNALS, "agreement": ASPECTS, "usual_agreement": ASPECTS}
    stored = {
        key: dict(zip(names[key], getattr(weights, key).round(2).tolist(), strict=True)) for key in names
    }
    Path(prior.__file__).with_name("weights.json").write_text(json.dumps(stored, indent=2) + "\n")


def errand(number: int, rng: Random, chance: float) -> eelma.Episode:
    """Four steps. Five agents run each task, and every order has a name of its own."""
    task, agent = divmod(number, 5)
    order, tool = f"A{task:06}", rng.choices(["refund", "cancel", "archive"], [4 + agent, 2, 1])[0]
    steps = [
        eelma.Step("(start)", f'find_order {{"order": "{order}"}}'),
        eelma.Step(f"Order {order} holds lamp L{rng.randrange(10**6)}.", f'check {{"order": "{order}"}}'),
        eelma.Step(f"Order {order} was paid by card.", f'{tool} {{"order": "{order}"}}'),
        eelma.Step("Error: too old" if tool == "archive" else f"Done: {tool} {order}.", "That is all."),
    ]
    episode = eelma.Episode(steps, agent=f"a{agent}", id=order, task=order, goal=f"Refund order {order}.")
    if rng.random() < chance:
        return replace(
            episode, reward=float((tool == "refund") != (rng.random() < 0.1)), metadata={CHANCE: chance}
        )
    return episode


def at_scale(count: int) -> None:
    rng = Random(0)
    log = eelma.load([errand(number, rng, min(1, GRADES / count)) for number in range(count)])
    marks = [time.process_time()]
    result = eelma.estimate(log, measures="success", progress=False)
    for work in (lambda: None, result.to_text, lambda: result.episodes):
        work()
        marks.append(time.process_time())
    fit, text, reasons = np.diff(marks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count:,} runs: fit {fit:.1f} s, output {text:.1f} s, reasons {reasons:.1f} s, {peak:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", metavar="FAMILY=LOG")
    parser.add_argument("--scale", type=int, metavar="EPISODES")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.scale:
        at_scale(options.scale)
        return
    if not options.logs:
        parser.error("Give some logs, or --scale.")
    named = [each.split("=", 1) for each in options.logs]
    suites = [Suite.of(Path(path).name.partition(".")[0], family, eelma.load(path)) for family, path in named]
    everything = fit(suites)
    if options.write:
        write(everything)
    without = {family: fit([s for s in suites if s.family != family]) for family in dict(named)}
    print("| Suite | Length | Risk | In the fit | Length, one agent | Risk, one agent | In the fit |")
    rows = []
    for suite in suites:
        row = []
        for logs in ([suite], traffic(suite)):
            row.append(np.mean([log.auc(log.held.signals[:, 0]) for log in logs]))
            for weights in (without[suite.family], everything):
                row.append(np.mean([log.auc(risk(log, weights)) for log in logs]))
        rows.append(row)
        print(f"| {suite.name} | {' | '.join(f'{value:.2f}' for value in row)} |")
    print(f"| Mean | {' | '.join(f'{value:.3f}' for value in np.mean(rows, 0))} |")


if __name__ == "__main__":
    main()
