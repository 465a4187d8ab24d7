"""Direct counting of exact texts: the paper's baseline.

It runs high when there are few steps for each pair of texts, and finds nothing when texts do not recur.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from eelma.errors import Notice
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import Measurement, Scores
from eelma.measures.empowerment.sample import Lags, Sample, dealt, fixed_lags
from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats, Ints, numbered

_STEPS = 50_000  # whose futures are held at a time


def measure(sample: Sample, settings: Settings, rng: np.random.Generator) -> Measurement:
    situation = sample.situations(settings)
    half = dealt(sample, rng) % 2
    scored = sample.scored

    def scores(lags: Lags) -> Scores:
        whole = _influence(sample, situation, lags)
        halved = _influence(sample, numbered(situation, half), lags)
        return Scores(whole, whole - HYPER.counting_bias * (halved - whole), whole)

    def expected(influence: Floats) -> Floats:
        """For each position, the mean influence in its situation, or 0 if no action was taken there."""
        size = situation.max() + 1
        steps = np.bincount(situation[scored], minlength=size)
        return np.asarray(np.bincount(situation[scored], influence, size) / np.maximum(steps, 1))[situation]

    influence = scores(Lags.geometric(settings.gamma))
    options = expected(_influence(sample, situation, Lags.fixed(1)))
    # A situation that occurs once scores 0 whatever was done there.
    alone = np.bincount(situation[scored])[situation[scored]] == 1
    agent = sample.row_agent
    unknown = alone * np.log2(len(np.unique(sample.action[scored])))
    return Measurement(
        sample,
        influence,
        empowerment=expected(influence.value)[scored],
        gain=options[scored + 1] - options[scored],
        by_lag={lag: scores(Lags.fixed(lag)) for lag in fixed_lags(settings)},
        undetected=np.bincount(agent, unknown) / np.maximum(np.bincount(agent), 1),
    )


def warnings(agents: Sequence[str], found: Measurement, swapped: Measurement) -> Iterator[Notice]:
    """Counting is cheap and often runs high, so what it finds once actions are swapped is always measured."""
    sample = found.sample
    for number, agent in enumerate(agents):
        rows = sample.rows(number)
        at, interval = sample.scored[rows], found.interval(rows)
        pair = numbered(sample.observation[at], sample.action[at])
        by_chance = swapped.influence.value[rows].mean()
        if (share := np.mean(np.bincount(pair)[pair] == 1)) >= HYPER.lone_pairs:
            yield Notice(
                "texts-do-not-recur",
                f"In {share:.0%} of the steps, the pair of observation and action occurs only once. Counting "
                "exact texts is then far off, in either direction. Use the default method.",
                agent,
            )
        elif by_chance > max(interval.bits - interval.low, HYPER.negligible):
            yield Notice(
                "counts-run-high",
                f"Counting finds {by_chance:.2f} bits in this sample even when the actions tell nothing. The "
                "estimate may be that much too high, which is more than its interval allows for. Use the "
                "default method.",
                agent,
            )


def _influence(sample: Sample, situation: Ints, lags: Lags) -> Floats:
    """Only steps in one situation are counted together, so a share of the situations is taken at a time."""
    values, share = (
        np.zeros(len(sample.scored)),
        situation[sample.scored] % (len(sample.scored) // _STEPS + 1),
    )
    for number in np.unique(share):
        values[share == number] = _counted(sample, situation, lags, sample.scored[share == number])
    return values


def _counted(sample: Sample, situation: Ints, lags: Lags, at: Ints) -> Floats:
    row, future, chance = lags.futures(sample, at)
    here, action = situation[at][row], sample.action[at][row]
    later = sample.observation[future]

    def log_count(*columns: Ints) -> Floats:
        cell = numbered(*columns)
        return np.log2(np.bincount(cell, chance))[cell]

    ratio = (
        log_count(here, action, later) - log_count(here, action) - log_count(here, later) + log_count(here)
    )
    return np.asarray(np.bincount(row, chance * ratio), np.float64)
